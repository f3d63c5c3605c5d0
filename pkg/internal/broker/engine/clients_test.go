package engine_test

import (
	"errors"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

func TestAccessModes(t *testing.T) {
	inBubble(t, func(r *rig) {
		in := func(mode pb.ProducerAccessMode) (*producer, error) {
			return r.tryProducer("t", topic.ProducerSpec{Mode: mode})
		}
		shared := r.producer("t")
		_, err := in(pb.ProducerAccessMode_Exclusive)
		r.wantRefusal(err, pb.ServerError_ProducerFenced, "Topic has existing shared producers")

		first := must(in(pb.ProducerAccessMode_WaitForExclusive))
		second := must(in(pb.ProducerAccessMode_WaitForExclusive))
		_, err = in(pb.ProducerAccessMode_Shared)
		r.wantRefusal(err, pb.ServerError_ProducerBusy, "Topic has an existing exclusive producer")
		shared.Close(func() {})
		r.wantList("the first in line", first.news(), "waiting", "ready")
		equal(r, "its epoch", *first.grant.TopicEpoch, 0)

		fencer := must(in(pb.ProducerAccessMode_ExclusiveWithFencing))
		r.wantList("the second in line", second.news(), "waiting", "Fenced out")
		if _, err := first.send(new(pb.MessageMetadata), "late"); !errors.Is(err, topic.ErrFenced) {
			r.Fatalf("the fenced producer's send gave %v", err)
		}
		equal(r, "the fencer's epoch", *fencer.grant.TopicEpoch, 1)

		r.restart(0)
		_, err = r.tryProducer(
			"t",
			topic.ProducerSpec{Mode: pb.ProducerAccessMode_Exclusive, TopicEpoch: first.grant.TopicEpoch},
		)
		r.wantRefusal(err, pb.ServerError_ProducerFenced, "Topic epoch has already moved")
		back := must(
			r.tryProducer(
				"t",
				topic.ProducerSpec{Mode: pb.ProducerAccessMode_Exclusive, TopicEpoch: fencer.grant.TopicEpoch},
			),
		)
		equal(r, "the epoch of one that reconnects", *back.grant.TopicEpoch, 1)
	})
}

func TestAReaderFindsItsNewPositionAfterASeek(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.produce("t", "a")
		r.wait(time.Second)
		later := time.Now().UnixMilli()
		r.produce("t", "b", "c")
		reader := must(r.trySubscribe("t", "reader", topic.ConsumerSpec{}))
		reader.take()
		r.check(reader.SeekTime(later))
		r.wantList("events", reader.news(), "disconnected")

		again := must(r.trySubscribe("t", "reader", topic.ConsumerSpec{Start: &reader.taken[2].ID}))
		r.wantList("after the seek", again.take(), "b", "c")
		again.Close()
		r.wantList("subscriptions", must(r.Subscriptions(named("t"))))
		r.wantList(
			"from an id",
			must(r.trySubscribe("t", "reader", topic.ConsumerSpec{Start: &reader.taken[2].ID})).take(),
			"c",
		)
	})
}

func TestATerminatedTopicEndsOnceItsBacklogIsAcked(t *testing.T) {
	inBubble(t, func(r *rig) {
		c := r.subscribe("t", "s", api.Shared)
		p := r.producer("t")
		id := must(p.send(new(pb.MessageMetadata), "last"))
		equal(r, "the last id", must(r.Terminate(named("t"))).MessageID, id)
		r.wantList("the producer", p.news(), "disconnected")
		c.take()
		r.wantList("before the ack", c.news())
		r.check(c.ack(0))
		r.wantList("after the ack", c.news(), "end")
	})
}

func TestNewPartitionsGetTheSubscriptions(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.check(r.Catalog.Topics.CreatePartitioned(named("p"), 1, nil))
		r.addSubscription("p", "s")
		_, err := r.tryProducer("p-partition-1", topic.ProducerSpec{})
		r.wantRefusal(err, pb.ServerError_TopicNotFound, "Topic not found")
		r.check(r.Catalog.Topics.Grow(named("p"), 2))
		r.produce("p-partition-1", "early")
		equal(r, "backlog", r.backlog("p-partition-1", "s"), 1)
	})
}

func TestANonPersistentTopicDeliversOnlyToWhoIsThere(t *testing.T) {
	inBubble(t, func(r *rig) {
		const name = "non-persistent://public/default/n"
		r.produce(name, "missed")
		c := r.subscribe(name, "s", api.Shared)
		r.produce(name, "seen")
		r.wantList("delivered", c.take(), "seen")
		c.Close()
		r.wantList("subscriptions", must(r.Subscriptions(named(name))))
	})
}

func TestCompactionKeepsTheLastOfEachKeyBeyondRetention(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.produce("t", "a=1", "gone=1", "keyless", "gone=")
		var batch []wire.Message
		for _, pair := range [][2]string{{"b", "1"}, {"a", "2"}, {"b", "2"}, {"c", "1"}} {
			batch = append(
				batch,
				wire.Message{
					Metadata: &pb.SingleMessageMetadata{PartitionKey: &pair[0]},
					Payload:  []byte(pair[0] + pair[1]),
				},
			)
		}
		p := r.producer("t")
		batchID := must(
			p.send(&pb.MessageMetadata{NumMessagesInBatch: new(int32(4))}, string(must(wire.JoinBatch(batch)))),
		)
		r.produce("t", "c=")
		r.check(r.Compact(named("t")))
		equal(r, "status", must(r.CompactionStatus(named("t"))).Status, api.Success)

		r.restart(5 * time.Hour) // The ledger rolls and is trimmed.
		equal(r, "stored entries", r.stored("t"), 0)
		c := must(r.trySubscribe("t", "view", topic.ConsumerSpec{ReadCompacted: true}))
		r.wantList("the view", c.take(), "a2", "b2")
		last := must(c.LastMessage())
		equal(r, "the last id", last.ID, batchID)
		equal(r, "its index", last.BatchIndex, 2)

		r.produce("t", "a=3")
		r.wantList("the tail", c.take(), "3")
		r.check(r.Compact(named("t")))
		r.crash()
		r.wantList(
			"the next view",
			must(r.trySubscribe("t", "view", topic.ConsumerSpec{ReadCompacted: true})).take(),
			"b2",
			"3",
		)
	})
}

func TestAnEmptySubscriptionNameGetsPulsarsCode(t *testing.T) {
	inBubble(t, func(r *rig) {
		_, err := r.trySubscribe("t", "", topic.ConsumerSpec{Durable: true})
		r.wantRefusal(err, pb.ServerError_ProducerBusy, "Empty subscription name")
	})
}
