package engine_test

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/faultfs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

func (r *rig) failNextCommit() {
	var hasFailed atomic.Bool
	r.fs.Intercept(func(operation string) error {
		if operation == "commit" && !hasFailed.Swap(true) {
			return faultfs.ErrInjected
		}
		return nil
	})
}

func (r *rig) readAll(name string) []string {
	c := must(r.trySubscribe(name, "reader", topic.ConsumerSpec{}))
	defer c.Close()
	return c.take()
}

func TestAnAbortIsRememberedUntilTheTrimOfItsEntriesIsOnDisk(t *testing.T) {
	inBubble(t, func(r *rig) {
		x := r.begin()
		r.check(x.produce("out", "a", "b", "c"))
		r.check(x.abort())
		backup := must(r.Snapshot()) // Nothing is reclaimed meanwhile, so no checkpoint follows the trim.
		r.wait(10 * time.Second)
		equal(r, "what is stored", r.stored("out"), 0)
		setOnNamespace(r, policy.Retention, api.Retention{Minutes: -1, Megabytes: -1})
		killed := r.kill()
		r.check(backup.Close())
		r.moveTo(killed)
		equal(r, "what has come back", r.stored("out"), 4)
		r.wantList("for a reader", r.readAll("out"))
	}, storySettings()...)
}

func TestASendThatFailedIsNotTakenForADuplicateWhenItComesAgain(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.addSubscription("out", "s")
		x := r.begin()
		r.check(x.enlist("out", ""))
		sendBoth := func(prepare func()) (failures int) {
			p := must(r.tryProducer("out", topic.ProducerSpec{Name: "p"}))
			defer p.Close(func() {})
			p.news()
			prepare()
			for i, payload := range []string{"first", "second"} {
				metadata := &pb.MessageMetadata{
					ProducerName: new("p"),
					SequenceId:   new(uint64(i)),
					PublishTime:  new(uint64(1)),
				}
				if await(func(done func(error)) {
					err := p.PublishIn(
						x.id,
						must(wire.NewEntry(metadata, []byte(payload))),
						func(_ api.MessageID, err error) { done(err) },
					)
					if err != nil {
						done(err)
					}
				}) != nil {
					failures++
				}
			}
			return failures
		}
		equal(r, "whether a send failed", sendBoth(r.failNextCommit) > 0, true)
		equal(r, "failures after reconnecting", sendBoth(func() {}), 0)
		r.check(x.commit())
		r.wantList("the transaction", r.backlogOf("out"), "first", "second")
	}, withTransactions, "brokerDeduplicationEnabled=true")
}

func TestAnAcknowledgementThatAnUnloadFailedToSaveIsNotConfirmed(t *testing.T) {
	inBubble(t, func(r *rig) {
		c := r.subscribe("in", "s", api.Shared)
		x := r.begin()
		r.produce("in", "a")
		c.take()
		r.check(x.enlist("in", "s"))
		busy := make(chan struct{})
		answer := make(chan error, 1)
		r.Txns.Begin(0, "", 60_000, func(api.TxnID, error) { <-busy }) // This keeps the next round from starting.
		synctest.Wait()
		c.AckIn(x.id, []topic.Position{c.at(0)}, false, func(err error) { answer <- err })
		r.failNextCommit()
		unloadErr := r.Unload(named("in"))
		close(busy)
		equal(r, "whether the unload and the acknowledgement failed", [2]bool{unloadErr != nil, <-answer != nil},
			[2]bool{true, true})
		r.wantList("the backlog", r.backlogOf("in"), "a")
	}, withTransactions)
}

func TestATruncationUnderAnOpenTransactionLeavesReadersWaiting(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.produce("out", "k=before")
		x := r.begin()
		r.check(x.produce("out", "gone", "gone"))
		r.check(r.Truncate(named("out")))
		r.check(x.produce("out", "kept"))
		r.check(r.Compact(named("out")))
		c := must(r.trySubscribe("out", "reader", topic.ConsumerSpec{ReadCompacted: true}))
		r.wantList("while it is open", c.take())
		r.check(x.commit())
		r.wantList("after the commit", c.take(), "kept")
	}, withTransactions)
}

func TestARepairKeepsAbortedMessagesHiddenAndLaterOnesVisible(t *testing.T) {
	for what, damage := range map[string]func(*rig) (name string){
		"the abort's key":   func(r *rig) string { r.spoil("txn-aborted"); return "out" },
		"the buffer's key":  func(r *rig) string { r.spoil("txn-buffers"); return "out" },
		"the counter's key": func(r *rig) string { r.spoil("txn-coordinators"); return "out" },
		"the whole file": func(r *rig) string {
			r.check(os.Remove(filepath.Join(r.dir, "meta.db")))
			return "public/lost-and-found/stream-1"
		},
	} {
		t.Run(what, func(t *testing.T) {
			inBubble(t, func(r *rig) {
				dropped := r.begin()
				kept := r.begin()
				r.check(dropped.produce("out", "aborted"))
				r.check(kept.produce("out", "committed"))
				r.check(dropped.abort())
				r.check(kept.commit())
				var name string
				r.offline(func() { name = damage(r); r.repair() })
				r.wantList("after the repair", r.readAll(name), "committed")
				later := r.begin()
				r.check(later.produce(name, "later"))
				r.check(later.commit())
				r.restart(0)
				r.wantList("after another transaction", r.readAll(name), "committed", "later")
			}, withTransactions)
		})
	}
}
