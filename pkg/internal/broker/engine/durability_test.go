package engine_test

import (
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/faultfs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

func TestAcksSurviveACleanStopAtOnceAndACrashAfterASecond(t *testing.T) {
	inBubble(t, func(r *rig) {
		c := r.subscribe("t", "s", api.Shared)
		r.produce("t", "a", "b", "c", "d")
		c.take()
		r.check(c.ack(0, 2))
		r.restart(0)
		c = r.subscribe("t", "s", api.Shared)
		r.wantList("after a stop", c.take(), "b", "d")

		r.check(c.ack(1))
		r.wait(time.Second)
		r.produce("t", "e")
		r.crash()
		r.wantList("after a crash", r.subscribe("t", "s", api.Shared).take(), "b", "e")
	})
}

func TestAdminChangesSurviveACrashAtOnce(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.addSubscription("t", "skipped")
		r.addSubscription("t", "deleted")
		r.produce("t", "a", "b", "c")
		r.check(r.Skip(named("t"), "skipped", 2))
		r.check(r.DeleteSubscription(named("t"), "deleted", false))
		r.check(r.Catalog.Topics.Create(named("non-persistent://public/default/created"), nil))
		r.produce("non-persistent://public/default/used", "x")
		must(r.Terminate(named("t")))
		r.crash()
		r.wantList("subscriptions", must(r.Subscriptions(named("t"))), "skipped")
		equal(r, "backlog", r.backlog("t", "skipped"), 1)
		r.wantList("topics", r.topics(), "t", "created")
		_, err := r.tryProducer("t", topic.ProducerSpec{})
		r.wantRefusal(err, pb.ServerError_TopicTerminatedError, "Topic was already terminated")
	})
}

func TestDeduplicationSurvivesACrashBeforeItsMarksAreSaved(t *testing.T) {
	inBubble(t, func(r *rig) {
		setOnNamespace(r, policy.Deduplication, true)
		named := topic.ProducerSpec{Name: "p"}
		p := must(r.tryProducer("t", named))
		must(p.send(new(pb.MessageMetadata), "a"))
		must(p.send(new(pb.MessageMetadata), "b"))
		r.crash()

		p = must(r.tryProducer("t", named))
		equal(r, "last sequence id", p.grant.LastSequence, 1)
		equal(r,
			"id of a duplicate", must(p.send(&pb.MessageMetadata{SequenceId: new(uint64(1))}, "b")), api.Earliest())
		for chunk := range int32(2) { // Chunks share a sequence id.
			must(
				p.send(
					&pb.MessageMetadata{SequenceId: new(uint64(2)), NumChunksFromMsg: new(int32(2)), ChunkId: &chunk},
					"c",
				),
			)
		}
		r.produce("t", "from an unnamed producer")
		r.wantList("stored",
			r.subscribe("t", "s", api.Exclusive).take(), "a", "b", "c", "c", "from an unnamed producer")
	})
}

func TestARetryAfterAFailedWriteIsStoredOnce(t *testing.T) {
	// The first failure stores nothing, and the second leaves the entry in the log without a receipt.
	for _, failing := range []string{"allocate", "sync"} {
		inBubble(t, func(r *rig) {
			setOnNamespace(r, policy.Deduplication, true)
			r.produce("t", "earlier")
			r.restart(0)
			send := func() error {
				p := must(r.tryProducer("t", topic.ProducerSpec{Name: "p"}))
				defer p.Close(func() {})
				_, err := p.send(&pb.MessageMetadata{SequenceId: new(uint64(0))}, "once")
				return err
			}
			r.fs.Intercept(
				func(operation string) error { return map[bool]error{true: faultfs.ErrInjected}[operation == failing] },
			)
			r.wantRefusal(send(), pb.ServerError_PersistenceError, "injected")
			r.fs.Intercept(nil)
			if failing == "sync" {
				r.restart(0)
			}
			r.check(send())
			r.check(send())
			r.wantList("after a failed "+failing, r.subscribe("t", "s", api.Exclusive).take(), "earlier", "once")
		})
	}
}

func TestADelayedMessageKeepsItsTimeAcrossARestart(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.subscribe("t", "s", api.Shared)
		must(
			r.producer("t").
				send(&pb.MessageMetadata{DeliverAtTime: new(time.Now().Add(time.Minute).UnixMilli())}, "invoice"),
		)
		r.restart(30 * time.Second)
		c := r.subscribe("t", "s", api.Shared)
		r.wait(30*time.Second - time.Millisecond)
		r.wantList("before its time", c.take())
		r.wait(time.Millisecond)
		r.wantList("at its time", c.take(), "invoice")
	})
}

func TestAMessageOnATopicThatStoodEmptyIsNotTrimmedAtOnce(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.check(r.Catalog.Topics.Create(named("t"), nil))
		r.restart(5 * time.Hour)
		r.produce("t", "a")
		r.restart(0)
		r.wait(10 * time.Minute)
		r.wantList("messages", r.subscribe("t", "s", api.Exclusive).take(), "a")
	})
}

func TestACumulativeAckMayNameTheEntryBeforeALedger(t *testing.T) {
	inBubble(t, func(r *rig) {
		c := r.subscribe("t", "s", api.Exclusive)
		r.produce("t", "a", "b", "c")
		c.take()
		before := api.MessageID{Ledger: c.taken[2].ID.Ledger, Entry: -1}
		r.check(c.Ack([]topic.Position{{ID: api.MessageID{Ledger: before.Ledger + 100, Entry: -1}}}, true))
		equal(r, "backlog after an unknown ledger", r.backlog("t", "s"), 3)
		r.check(c.Ack([]topic.Position{{ID: before}}, true))
		equal(r, "backlog", r.backlog("t", "s"), 1)
	}, "managedLedgerMaxEntriesPerLedger=2", "managedLedgerMinLedgerRolloverTimeMinutes=0")
}

func TestCompactionKeepsAChunkedMessageThatIsUnderWay(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.produce("t", "k=old")
		p := r.producer("t")
		for i, payload := range []string{"c0", "c1"} {
			must(
				p.send(
					&pb.MessageMetadata{
						PartitionKey:     new("k"),
						Uuid:             new("u"),
						ChunkId:          new(int32(i)),
						NumChunksFromMsg: new(int32(2)),
					},
					payload,
				),
			)
			r.check(r.Compact(named("t")))
		}
		r.wantList(
			"the view",
			must(r.trySubscribe("t", "r", topic.ConsumerSpec{ReadCompacted: true})).take(),
			"c0",
			"c1",
		)
	})
}

func TestAcksAreSavedWhileAnAdminOperationWaits(t *testing.T) {
	inBubble(t, func(r *rig) {
		c := r.subscribe("t", "s", api.Shared)
		r.produce("t", "a", "b")
		c.take()
		var cut disk
		r.check(r.OnPersistent(named("t"), "Waiting", func(*topic.Topic) error {
			err := c.ack(0)
			time.Sleep(999 * time.Millisecond)
			cut = r.kill()
			return err
		}))
		r.moveTo(cut)
		equal(r, "backlog", r.backlog("t", "s"), 1)
	})
}

// faultyPeer panics at its first delivery.
type faultyPeer struct{ *peer }

func (faultyPeer) Deliver(subscription.Delivery, topic.Source) { panic("a fault in one connection") }

func TestAPanicInOneDispatchSparesTheOthers(t *testing.T) {
	inBubble(t, func(r *rig) {
		other := r.subscribe("t", "other", api.Shared)
		faulty := faultyPeer{new(peer)}
		must(
			r.Subscribe(
				topic.ConsumerSpec{
					Topic:        named("t"),
					Subscription: "s",
					Type:         api.Shared,
					Durable:      true,
					Client:       faulty,
					Events:       faulty,
				},
			),
		).Flow(1)
		r.produce("t", "a")
		r.wantList("the other subscription", other.take(), "a")
		r.wantList("its own consumer", faulty.news(), "disconnected")
		again := r.subscribe("t", "s", api.Shared)
		r.wait(5 * time.Second)
		r.wantList("its next consumer", again.take(), "a")
	})
}
