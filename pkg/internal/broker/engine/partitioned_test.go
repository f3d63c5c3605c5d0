package engine_test

import (
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

func TestANewPartitionInheritsNoClaims(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.check(r.Catalog.Topics.CreatePartitioned(named("in"), 1, nil))
		old := r.subscribe("in-partition-0", "s", api.Shared)
		r.produce("in-partition-0", "claimed")
		old.take()
		x := r.begin()
		r.check(x.enlist("in-partition-0", "s"))
		r.check(await(func(done func(error)) { old.AckIn(x.id, []topic.Position{old.at(0)}, false, done) }))

		r.check(r.Catalog.Topics.Grow(named("in"), 2))
		r.produce("in-partition-1", "first", "second")
		r.check(x.commit())
		r.wantList("on the new partition", r.subscribe("in-partition-1", "s", api.Shared).take(), "first", "second")
	}, withTransactions)
}

func TestTheGrantsOnPartitionsGoWithTheirTopic(t *testing.T) {
	inBubble(t, func(r *rig) {
		for _, name := range []string{"gone", "kept"} {
			r.check(r.Catalog.Topics.CreatePartitioned(named(name), 2, nil))
			r.check(r.grant(name+"-partition-1", "guest", "consume"))
		}
		r.check(r.DeletePartitionedTopic(named("gone"), false))
		r.check(r.Catalog.Topics.CreatePartitioned(named("gone"), 2, nil))
		equal(r, "the roles on the new topic", len(must(r.Catalog.Grants.OnTopic(named("gone-partition-1")))), 0)
		equal(r, "the roles on another", len(must(r.Catalog.Grants.OnTopic(named("kept-partition-1")))), 1)
	})
}

func TestAWatchHearsOfEveryNewTopicAndPartition(t *testing.T) {
	for _, domain := range []string{"persistent", "non-persistent"} {
		inBubble(t, func(r *rig) {
			prefix := domain + "://public/default/"
			hasHeard := false
			defer r.Catalog.Topics.Watch(named("t").Namespace, func([]names.Topic) { hasHeard = true })()
			wantSignal := func(after string) {
				equal(r, domain+": signals after "+after, hasHeard, true)
				hasHeard = false
			}
			r.producer(prefix + "used")
			wantSignal("first use")
			r.check(r.Catalog.Topics.CreatePartitioned(named(prefix+"wide"), 1, nil))
			wantSignal("a creation")
			r.check(r.Catalog.Topics.Grow(named(prefix+"wide"), 2))
			wantSignal("growth")
		})
	}
}
