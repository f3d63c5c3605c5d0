package engine_test

import (
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

func TestANewPartitionInheritsNoClaims(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.check(r.CreatePartitionedTopic(topic("in"), 1, nil))
		old := r.subscribe("in-partition-0", "s", api.Shared)
		r.produce("in-partition-0", "claimed")
		old.take()
		x := r.begin()
		r.check(x.enlist("in-partition-0", "s"))
		r.check(await(func(done func(error)) { old.AckIn(x.id, []engine.Position{old.at(0)}, false, done) }))

		r.check(r.GrowPartitionedTopic(topic("in"), 2))
		r.produce("in-partition-1", "first", "second")
		r.check(x.commit())
		r.wantList("on the new partition", r.subscribe("in-partition-1", "s", api.Shared).take(), "first", "second")
	}, withTransactions)
}

func TestTheGrantsOnPartitionsGoWithTheirTopic(t *testing.T) {
	inBubble(t, func(r *rig) {
		for _, name := range []string{"gone", "kept"} {
			r.check(r.CreatePartitionedTopic(topic(name), 2, nil))
			r.check(r.GrantOnTopic(topic(name).Partition(1), "guest", []api.Action{"consume"}))
		}
		r.check(r.DeletePartitionedTopic(topic("gone"), false))
		r.check(r.CreatePartitionedTopic(topic("gone"), 2, nil))
		equal(r, "the roles on the new topic", len(must(r.TopicGrants(topic("gone-partition-1")))), 0)
		equal(r, "the roles on another", len(must(r.TopicGrants(topic("kept-partition-1")))), 1)
	})
}

func TestAWatchHearsOfEveryNewTopicAndPartition(t *testing.T) {
	for _, domain := range []string{"persistent", "non-persistent"} {
		inBubble(t, func(r *rig) {
			prefix, changed := domain+"://public/default/", make(chan struct{}, 1)
			defer r.Watch(topic("t").Namespace, changed)()
			wantSignal := func(after string) {
				equal(r, domain+": signals after "+after, len(changed), 1)
				<-changed
			}
			r.producer(prefix + "used")
			wantSignal("first use")
			r.check(r.CreatePartitionedTopic(topic(prefix+"wide"), 1, nil))
			wantSignal("a creation")
			r.check(r.GrowPartitionedTopic(topic(prefix+"wide"), 2))
			wantSignal("growth")
		})
	}
}
