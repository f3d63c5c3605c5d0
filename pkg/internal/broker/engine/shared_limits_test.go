package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// sendTime is how long the producers take to send so many messages each, in turn, pausing as a connection does.
func sendTime(count int, producers ...*producer) time.Duration {
	start := time.Now()
	for range count {
		for _, p := range producers {
			must(p.send(new(pb.MessageMetadata), "x"))
			time.Sleep(p.Throttle())
		}
	}
	return time.Since(start).Round(time.Second)
}

func TestResourceGroupSharesItsPublishRate(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.check(r.Catalog.ResourceGroups.Put("g", api.ResourceGroup{PublishMessages: new(int32(10))}))
		var members []*producer
		for i := range 2 {
			name := fmt.Sprintf("public/n%d/t", i)
			r.check(r.Catalog.Namespaces.Create(named(name).Namespace, nil))
			members = append(members, r.producer(name))
			r.check(r.Catalog.ResourceGroups.Join(named(name).Namespace, "g"))
		}
		equal(r, "a second's worth at once, and 50 more at 10 a second", sendTime(30, members...), 5*time.Second)
		equal(r, "a namespace outside the group", sendTime(30, r.producer("t")), 0)

		r.check(r.Catalog.ResourceGroups.Put("g", api.ResourceGroup{PublishMessages: new(int32(20))}))
		equal(r, "the same producers after an update", sendTime(30, members...), 2*time.Second)

		r.restart(time.Minute)
		equal(r, "after a restart", sendTime(60, r.producer("public/n0/t")), 2*time.Second)
	})
}

func TestDynamicSettingReachesConnectedProducers(t *testing.T) {
	inBubble(t, func(r *rig) {
		p := r.producer("t")
		r.check(r.Catalog.Dynamic.Set("maxPublishRatePerTopicInMessages", "10"))
		equal(r, "with the limit", sendTime(40, p), 3*time.Second)
		r.check(r.Catalog.Dynamic.Delete("maxPublishRatePerTopicInMessages"))
		equal(r, "without it", sendTime(40, p), 0)
	})
}
