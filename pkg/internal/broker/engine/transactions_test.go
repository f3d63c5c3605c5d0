package engine_test

import (
	"errors"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/txn"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

const withTransactions = "transactionCoordinatorEnabled=true"

func await(start func(done func(error))) error {
	result := make(chan error, 1)
	start(func(err error) { result <- err })
	return <-result
}

// transaction is a client's end of one, which lasts a minute.
type transaction struct {
	*rig
	id api.TxnID
}

func (r *rig) tryBegin(owner string) (x transaction, err error) {
	x.rig = r
	err = await(func(done func(error)) {
		r.Txns.Begin(0, owner, 60_000, func(id api.TxnID, err error) { x.id = id; done(err) })
	})
	return x, err
}

func (r *rig) begin() transaction { return must(r.tryBegin("")) }

func (x transaction) enlist(name, subscription string) error {
	return await(func(done func(error)) {
		x.Txns.Enlist(x.id, txn.Caller{}, []records.TxnPart{{Topic: name, Subscription: subscription}}, done)
	})
}

func (x transaction) end(isCommit bool) error {
	outcome := records.Aborted
	if isCommit {
		outcome = records.Committed
	}
	return await(func(done func(error)) { x.Txns.End(x.id, txn.Caller{}, outcome, done) })
}

func (x transaction) commit() error { return x.end(true) }
func (x transaction) abort() error  { return x.end(false) }

// send names the transaction only in the SEND, as pulsar-client-go does, unless the metadata has it.
func (x transaction) send(name string, metadata *pb.MessageMetadata, payload string) error {
	p, err := x.tryProducer(name, topic.ProducerSpec{})
	if err != nil {
		return err
	}
	defer p.Close(func() {})
	metadata.ProducerName, metadata.SequenceId, metadata.PublishTime = new(
		"p",
	), new(uint64(0)), new(uint64(time.Now().UnixMilli()))
	return await(func(done func(error)) {
		err := p.PublishIn(
			x.id,
			must(wire.NewEntry(metadata, []byte(payload))),
			func(_ api.MessageID, err error) { done(err) },
		)
		if err != nil {
			done(err)
		}
	})
}

// sendBatch sends a batch of one message.
func (x transaction) sendBatch(payload string) error {
	return x.send("out", &pb.MessageMetadata{NumMessagesInBatch: new(int32(1))}, batchOf(payload))
}

func batchOf(payloads ...string) string {
	var messages []wire.Message
	for _, payload := range payloads {
		messages = append(messages, wire.Message{Metadata: new(pb.SingleMessageMetadata), Payload: []byte(payload)})
	}
	return string(must(wire.JoinBatch(messages)))
}

func (x transaction) produce(name string, messages ...string) error {
	err := x.enlist(name, "")
	for i := 0; i < len(messages) && err == nil; i++ {
		err = x.send(name, &pb.MessageMetadata{PartitionKey: new(messages[i][:1])}, messages[i])
	}
	return err
}

// ack is for a consumer of the subscription s on the topic in.
func (x transaction) ack(c *consumer, position topic.Position, isCumulative bool) error {
	if err := x.enlist("in", "s"); err != nil {
		return err
	}
	return await(func(done func(error)) { c.AckIn(x.id, []topic.Position{position}, isCumulative, done) })
}

func (c *consumer) at(place int) topic.Position { return topic.Position{ID: c.taken[place].ID} }

func TestConsumersWaitForAnOpenTransactionAndSkipAnAbortedOne(t *testing.T) {
	for _, kind := range api.SubscriptionTypes() {
		inBubble(t, func(r *rig) {
			c := r.subscribe("out", "s", kind)
			r.wait(time.Second)
			kept := r.begin()
			dropped := r.begin()
			r.produce("out", "before")
			r.check(dropped.produce("out", "d1"))
			r.check(kept.produce("out", "k1"))
			r.produce("out", "between")
			r.check(dropped.produce("out", "d2"))
			r.wantList("while both are open", c.take(), "before")
			equal(r, "the last message", must(c.LastMessage()).ID, c.taken[0].ID)
			r.check(kept.commit())
			r.wantList("behind the older one", c.take())
			r.check(dropped.abort())
			r.wantList("after both", c.take(), "k1", "between")
			equal(r, "the last message", must(c.LastMessage()).ID, c.taken[1].ID)
			stats := must(r.Stats(named("out"), topic.StatsOptions{}))
			equal(
				r,
				"the counts",
				[3]int64{stats.OngoingTxnCount, stats.CommittedTxnCount, stats.AbortedTxnCount},
				[3]int64{0, 1, 1},
			)
			equal(r, "entries and markers", r.stored("out"), 7)
			r.restart(0)
			r.wantList("for a reader after a restart",
				must(r.trySubscribe("out", "reader", topic.ConsumerSpec{})).take(), "before", "k1", "between")
		}, withTransactions)
	}
}

func TestAnOpenTransactionOutlivesACrashAndAnUnload(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.addSubscription("out", "s")
		r.produce("in", "a", "b")
		x := r.begin()
		in := r.subscribe("in", "s", api.Shared)
		in.take()
		r.check(x.ack(in, in.at(0), false))
		r.check(x.produce("out", "A"))
		r.crash()
		r.check(r.Unload(named("out")))
		in, out := r.subscribe("in", "s", api.Shared), r.subscribe("out", "s", api.Shared)
		r.wantList("what is not claimed", in.take(), "b")
		r.wantList("before the commit", out.take())
		equal(r, "a new id", r.begin().id, api.TxnID{Number: 1})
		r.check(x.commit())
		r.wantList("after the commit", out.take(), "A")
		equal(r, "the backlog", r.backlog("in", "s"), 1)
		r.wantRefusal(x.commit(), pb.ServerError_TransactionNotFound, "(0,0)")
	}, withTransactions)
}

func TestACommitThatACrashHasFinishedCanBeAskedForAgain(t *testing.T) {
	inBubble(t, func(r *rig) {
		x := r.begin()
		r.check(x.produce("out", "A"))
		r.check(x.commit())
		r.crash()
		r.check(x.commit())
		r.wantRefusal(x.abort(), pb.ServerError_TransactionNotFound, "")
		r.wantList("once", r.subscribe("out", "s", api.Exclusive).take(), "A")
	}, withTransactions)
}

func TestATransactionIsAbortedWhenItsTimeIsUp(t *testing.T) {
	for _, isDown := range []bool{false, true} {
		inBubble(t, func(r *rig) {
			r.addSubscription("out", "s")
			r.produce("in", "a")
			x := r.begin()
			in := r.subscribe("in", "s", api.Shared)
			in.take()
			claimed := in.at(0)
			r.check(x.ack(in, claimed, false))
			r.check(x.produce("out", "A"))
			r.produce("out", "plain")
			r.wait(time.Minute - time.Millisecond)
			equal(r, "its status", must(r.Transaction(x.id)).Status, "OPEN")
			if isDown {
				r.restart(time.Second)
				in = r.subscribe("in", "s", api.Shared)
			} else {
				r.wait(time.Second)
			}
			r.wantList("what it had claimed", in.take(), "a")
			equal(r, "a batch in doubt fails", errors.Is(x.sendBatch("too late"), topic.ErrMaybeInEndedTxn), true)
			r.wantList("what it held back", r.subscribe("out", "s", api.Shared).take(), "plain")
			r.wantRefusal(x.commit(), pb.ServerError_TransactionNotFound, "")
			r.wantRefusal(await(func(done func(error)) { in.AckIn(x.id, []topic.Position{claimed}, false, done) }),
				pb.ServerError_TransactionNotFound, "")
			r.wantList("what it claimed too late", in.take(), "a")
			r.wait(6 * time.Second)
			r.check(x.sendBatch("from a later batch"))
			r.wantList("once its client knows",
				must(r.trySubscribe("out", "reader", topic.ConsumerSpec{})).take(), "plain", "from a later batch")
			equal(r, "time-outs", must(r.Txns.Stats(0)).TimedOut, 1)
		}, withTransactions)
	}
}

func TestAPlainMessageIsKeptThoughItsClientNamesAnEndedTransaction(t *testing.T) {
	inBubble(t, func(r *rig) {
		c := r.subscribe("out", "s", api.Exclusive)
		x := r.begin()
		r.check(x.produce("out", "dropped"))
		r.check(x.abort())
		r.check(x.sendBatch("from a later batch"))
		named := new(pb.MessageMetadata)
		named.TxnidMostBits, named.TxnidLeastBits = wire.TxnBits(&x.id)
		r.wantRefusal(x.send("out", named, "really in it"), pb.ServerError_NotAllowedError, "has ended")
		equal(
			r,
			"an unbatched one fails",
			errors.Is(x.send("out", new(pb.MessageMetadata), "in it too"), topic.ErrMaybeInEndedTxn),
			true,
		)
		must(r.producer("out").send(named, "copied from another broker"))
		r.wantList("the messages", c.take(), "from a later batch", "copied from another broker")
		r.crash()
		r.wantList("after a crash",
			r.subscribe("out", "s", api.Exclusive).take(), "from a later batch", "copied from another broker")
	}, withTransactions)
}

func TestAcknowledgementsConflictUntilTheirTransactionEnds(t *testing.T) {
	for _, kind := range api.SubscriptionTypes() {
		inBubble(t, func(r *rig) {
			c := r.subscribe("in", "s", kind)
			r.wait(time.Second)
			r.produce("in", "a", "b", "c")
			c.take()
			a := c.at(0)
			b := c.at(1)
			third := c.at(2)
			r.check(c.ack(2))
			first := r.begin()
			second := r.begin()
			r.check(first.ack(c, a, false))
			r.check(second.ack(c, b, false))
			r.wantRefusal(second.ack(c, a, false), pb.ServerError_TransactionConflict, "in pending ack status")
			r.wantRefusal(second.ack(c, third, false), pb.ServerError_TransactionConflict, "already acked before")
			c.Redeliver(nil, subscription.NoEpoch)
			r.wantList("while they are claimed", c.take())
			r.check(first.abort())
			r.wantList("after the abort", c.take(), "a")
			if kind == api.Shared || kind == api.KeyShared {
				equal(r, "its redeliveries", c.taken[0].Redeliveries, 1)
			}
			r.check(second.ack(c, a, false))
			equal(r, "the backlog before the commit", r.backlog("in", "s"), 2)
			r.check(second.commit())
			equal(r, "the backlog", r.backlog("in", "s"), 0)
		}, withTransactions)
	}
}

func TestTransactionsShareABatchByItsMessages(t *testing.T) {
	inBubble(t, func(r *rig) {
		c := r.subscribe("in", "s", api.Shared)
		must(r.producer("in").send(&pb.MessageMetadata{NumMessagesInBatch: new(int32(3))}, ""))
		left := func() (sets []int64) {
			r.wait(0)
			c.mu.Lock()
			defer c.mu.Unlock()
			for _, d := range c.got {
				sets = append(sets, append(d.AckSet, 0b111)[0])
				c.taken = c.got
			}
			c.got = nil
			return sets
		}
		equal(r, "at first", left()[0], 0b111)
		message := func(index int) topic.Position {
			return topic.Position{ID: c.taken[0].ID, AckSet: subscription.AckSet{0b111 &^ (1 << index)}, BatchSize: 3}
		}
		first := r.begin()
		second := r.begin()
		r.check(first.ack(c, message(0), false))
		r.check(second.ack(c, message(1), false))
		r.check(second.ack(c, message(2), false))
		r.wantRefusal(first.ack(c, message(1), false), pb.ServerError_TransactionConflict, "in pending ack status")
		equal(r, "its state", must(r.txnStats("in").Position("s", c.taken[0].ID, 1)).State, "PendingAck")
		r.check(first.commit())
		r.wantRefusal(second.ack(c, message(0), false), pb.ServerError_TransactionConflict, "already acked before")
		r.check(second.abort())
		equal(r, "after the abort", left()[0], 0b110)
		r.crash()
		c = r.subscribe("in", "s", api.Shared)
		equal(r, "after a crash", left()[0], 0b110)
	}, withTransactions)
}

func TestOneTransactionAtATimeAcknowledgesCumulatively(t *testing.T) {
	inBubble(t, func(r *rig) {
		c := r.subscribe("in", "s", api.Exclusive)
		r.produce("in", "a", "b", "c")
		c.take()
		first := r.begin()
		second := r.begin()
		r.check(first.ack(c, c.at(0), true))
		r.check(first.ack(c, c.at(1), true))
		r.wantRefusal(first.ack(c, c.at(0), true), pb.ServerError_TransactionConflict, "")
		r.wantRefusal(second.ack(c, c.at(2), true), pb.ServerError_TransactionConflict, "")
		equal(r, "its position", must(r.Transaction(first.id)).Acked["in"]["s"].CumulativeAckPosition,
			c.taken[1].ID.String())
		r.check(first.commit())
		r.check(second.ack(c, c.at(2), true))
		r.check(second.abort())
		equal(r, "the backlog", r.backlog("in", "s"), 1)
	}, withTransactions)
}

func TestCompactionSeesOnlyWhatIsCommitted(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.produce("out", "k=k1", "j=j1")
		dropped := r.begin()
		open := r.begin()
		r.check(dropped.produce("out", "k2"))
		r.check(dropped.abort())
		r.check(open.produce("out", "j2"))
		view := func() []string {
			r.check(r.Compact(named("out")))
			c := must(r.trySubscribe("out", "reader", topic.ConsumerSpec{ReadCompacted: true}))
			defer c.Close()
			return c.take()
		}
		r.wantList("while one is open", view(), "k1", "j1")
		r.check(open.commit())
		r.wantList("after it", view(), "k1", "j2")
	}, withTransactions)
}

func TestAnOpenTransactionKeepsItsEntriesAndAnAbortedOneIsForgottenWithThem(t *testing.T) {
	inBubble(t, func(r *rig) {
		x := r.begin()
		r.check(x.produce("out", "a", "b", "c"))
		r.wait(5 * time.Second)
		equal(r, "what is stored, with no subscription", r.stored("out"), 3)
		r.check(x.abort())
		equal(r, "aborted", r.txnStats("out").InBuffer(x.id).Aborted, true)
		r.wait(5 * time.Second)
		r.restart(0)
		equal(r, "what is stored", r.stored("out"), 0)
		equal(r, "remembered", r.txnStats("out").Buffer().Aborted, 0)
	}, storySettings()...)
}

func TestACommitPassesOverWhatHasBeenDeleted(t *testing.T) {
	inBubble(t, func(r *rig) {
		c := r.subscribe("in", "s", api.Shared)
		r.produce("in", "a")
		c.take()
		x := r.begin()
		r.check(x.ack(c, c.at(0), false))
		r.check(x.produce("gone", "A"))
		r.check(x.produce("out", "A"))
		r.check(r.DeleteTopic(named("gone"), true))
		r.check(r.DeleteSubscription(named("in"), "s", true))
		r.addSubscription("in", "s")
		r.check(x.commit())
		equal(r, "the new subscription's backlog", r.backlog("in", "s"), 1)
		r.wantList("the topics", r.topics(), "in", "out")
		r.wantList("the rest of it", r.subscribe("out", "s", api.Shared).take(), "A")
	}, withTransactions)
}

func TestTheCoordinatorRefuses(t *testing.T) {
	inBubble(t, func(r *rig) {
		x := must(r.tryBegin("ann"))
		r.wantRefusal(x.commit(), pb.ServerError_TransactionNotFound, "neither the owner")
		open := r.begin()
		_, err := r.tryBegin("")
		r.wantRefusal(err, pb.ServerError_NotAllowedError, "its limit of 2 open transactions")
		r.check(await(func(done func(error)) {
			r.Txns.End(x.id, txn.Caller{Role: "root", IsSuperUser: true}, records.Aborted, done)
		}))
		r.begin()
		r.wantRefusal(open.send("out", new(pb.MessageMetadata), "A"),
			pb.ServerError_NotAllowedError, "has not been added")
		r.wantRefusal(open.enlist("no/such", ""), pb.ServerError_InvalidTopicName, "")
		r.wantRefusal(r.Txns.Check(1), pb.ServerError_TransactionCoordinatorNotFound, "")
		r.check(r.Catalog.ScaleCoordinators(2))
		r.check(r.Txns.Check(1))
		stats := must(r.Txns.Stats(0))
		equal(r,
			"the statistics", [3]int64{stats.LastNumber, stats.LowWaterMark, int64(stats.Ongoing)}, [3]int64{2, 0, 2})
	}, withTransactions, "maxActiveTransactionsPerCoordinator=2")
}

func TestWhatIsLeftOpenTimesOutThoughTransactionsAreTurnedOff(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.addSubscription("out", "s")
		r.check(r.begin().produce("out", "A"))
		r.produce("out", "plain")
		r.settings.Transactions = false
		r.restart(0)
		_, err := r.tryBegin("")
		r.wantRefusal(err, pb.ServerError_NotAllowedError, "Transactions are not enabled.")
		c := r.subscribe("out", "s", api.Shared)
		r.wantList("at first", c.take())
		r.wait(time.Minute + time.Second)
		r.wantList("after the time-out", c.take(), "plain")
	}, withTransactions)
}
