package topic_test

import (
	"fmt"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

func TestAnEntryThatManySubscriptionsWantIsReadOnce(t *testing.T) {
	inBubble(t, func(r *rig) {
		const size = 300_000
		var clients []*client
		for i := range 50 {
			_, c := r.subscribe(fmt.Sprint("s", i))
			clients = append(clients, c)
		}
		before := r.fs.BytesRead()
		r.produce("", 1, size, 0)
		for _, c := range clients {
			r.want("deliveries", len(c.take()), 1)
		}
		r.want("reads", (r.fs.BytesRead()-before)/size, 1)
		r.want("memory that is still taken", r.env.Memory.Reads.Taken(), 0)
	})
}

func TestAPublishDoesNoWorkForSubscriptionsWithoutConsumers(t *testing.T) {
	inBubble(t, func(r *rig) {
		var clockReads atomic.Int64 // A subscription that is woken reads the clock.
		r.env.Now = func() time.Time {
			clockReads.Add(1)
			return time.Now()
		}
		cost := func() int64 {
			before := clockReads.Load()
			r.produce("", 100, 10, 0)
			return clockReads.Load() - before
		}
		alone := cost()
		for i := range 200 {
			consumer, c := r.subscribe(fmt.Sprint("s", i))
			c.take()
			consumer.Close()
		}
		r.want("readings of the clock", cost(), alone)
	})
}

func TestALargeCursorIsSavedByItsChanges(t *testing.T) {
	inBubble(t, func(r *rig) {
		const batches = 2000
		stored := func() records.Subscription {
			key := must(records.Keys(r.env.Store, records.Subscriptions))[0]
			return must(records.Get(r.env.Store, records.Subscriptions, key))
		}
		consumer, c := r.subscribe("s")
		r.produce("", batches, 10, 2)
		ids := c.take()
		for _, id := range ids {
			r.check(consumer.Ack([]topic.Position{{ID: id, AckSet: subscription.AckSet{0b10}, BatchSize: 2}}, false))
		}
		r.save()
		whole := stored()
		r.want("unsaved while nothing happens", r.HasUnsaved(), false)

		for _, id := range ids[10:13] {
			r.check(consumer.Ack([]topic.Position{{ID: id}}, false))
			r.save()
		}
		r.want("the whole record is as it was", reflect.DeepEqual(stored(), whole), true)
		backlog := func() int64 { return must(r.Report().Stats(topic.StatsOptions{})).Subscriptions["s"].MsgBacklog }
		r.reload(topic.Past{})
		r.want("the backlog after a crash", backlog(), batches-3)

		r.check(records.FoldCursorChanges(r.env.Store))
		r.want("the journal is empty after a stop", must(records.IsEmpty(r.env.Store, records.CursorChanges)), true)
		r.reload(topic.Past{})
		r.want("the backlog after a stop", backlog(), batches-3)
	}, "acknowledgmentAtBatchIndexLevelEnabled=true")
}

func TestATrickleDoesNotRewriteTheMarksOfManyProducers(t *testing.T) {
	inBubble(t, func(r *rig) {
		for i := range 500 {
			r.produce(fmt.Sprint("short-lived-", i), 1, 10, 0)
		}
		r.save()
		r.produce("steady", 10, 10, 0)
		r.want("has marks to save", r.HasUnsaved(), false)
		last := r.sent
		r.reload(topic.Past{})
		r.want("its mark after a crash", r.produce("steady", 0, 0, 0), last)
	}, "brokerDeduplicationEnabled=true")
}

func TestABrokerThatLivesForOneCommandForgetsOldMarks(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.produce("old", 1, 10, 0)
		time.Sleep(5 * time.Hour)
		r.produce("recent", 1, 10, 0)
		r.save()
		time.Sleep(2 * time.Hour)
		r.env.Ephemeral = true
		r.env.OpenedAt = time.Now()
		r.reload(topic.Past{})
		r.want("the mark from seven hours ago", r.produce("old", 0, 0, 0), -1)
		r.want("the mark from two hours ago", r.produce("recent", 0, 0, 0), 2)
	}, "brokerDeduplicationEnabled=true")
}

func TestAnIdleTopicSaysWhenUpkeepIsDue(t *testing.T) {
	inBubble(t, func(r *rig) {
		dueIn := func() any {
			r.check(r.RefreshPolicies())
			if at, isEver := r.Upkeep().NextDue(time.Now()); isEver {
				return time.Until(at)
			}
			return "never"
		}
		r.want("an empty topic, for inactivity", dueIn(), time.Minute)
		consumer, c := r.subscribe("s")
		r.produce("", 1, 10, 0)
		c.take()
		r.want("idle with a consumer", r.IsIdle(), false)
		consumer.Close()
		r.want("idle without", r.IsIdle(), true)
		r.want("a backlog", dueIn(), "never")
		r.layers.Namespace = policy.MessageTTL.Put(nil, 600)
		r.want("a backlog with a TTL", dueIn(), 10*time.Minute)
		r.Subscription("s").ClearBacklog()
		r.want("no backlog, for its ledger to close", dueIn(), time.Hour)
	})
}

func TestCountersCarryOverToTheNextLoad(t *testing.T) {
	inBubble(t, func(r *rig) {
		consumer, c := r.subscribe("s")
		r.produce("", 3, 10, 0)
		r.check(consumer.Ack([]topic.Position{{ID: c.take()[0]}}, false))
		consumer.Close()
		r.save()
		time.Sleep(time.Minute)
		before := must(r.Report().Stats(topic.StatsOptions{}))
		r.reload(topic.Past{Counters: r.Counters()})
		after := must(r.Report().Stats(topic.StatsOptions{}))
		r.want("messages out", after.Subscriptions["s"].MsgOutCounter, 3)
		r.want("the rate in", after.MsgRateIn, 3.0/60)
		after.Storage = before.Storage // Only the metrics show it.
		r.want("all statistics are as they were", reflect.DeepEqual(after, before), true)
	})
}
