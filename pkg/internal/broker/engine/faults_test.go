package engine_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/faultfs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// facts is what a user can see of a broker. A fact whose text is "" is absent.
type facts map[string]string

// step is one thing that a user does, and the facts that it changes once it has succeeded.
type step struct {
	do      func(*history) error
	changes facts
}

// history is one run of the story.
type history struct {
	*rig
	ids map[string]api.MessageID // by the name of the message
	txn transaction
}

// send stores a message such as k1, whose key is k, and whose payload is large enough to fill segments.
func send(name, message string) func(*history) error {
	return func(h *history) error {
		p, err := h.tryProducer(name, topic.ProducerSpec{Name: "p"})
		if err != nil {
			return err
		}
		defer p.Close(func() {})
		id, err := p.send(&pb.MessageMetadata{PartitionKey: new(message[:1])}, message+strings.Repeat(" ", 900))
		if err == nil {
			h.ids[message] = id
		}
		return err
	}
}

func subscribe(name string) func(*history) error {
	return func(h *history) error {
		return h.CreateSubscription(named(name), "s", api.PositionAt(api.Earliest()), false)
	}
}

// acknowledge has not succeeded before a second has passed. A save that fails is tried again within it.
func acknowledge(name, subscription string, places ...int) func(*history) error {
	return func(h *history) error {
		c, err := h.trySubscribe(name, subscription, topic.ConsumerSpec{Type: api.Shared, Durable: true})
		if err != nil {
			return err
		}
		defer c.Close()
		c.take()
		defer h.wait(time.Second)
		return c.ack(places...)
	}
}

// maintain lets the broker trim ledgers, copy survivors and remove segments.
func maintain(h *history) error {
	h.wait(3 * time.Second)
	return nil
}

// transform begins a transaction that takes the next message of in, and sends it to two topics.
func transform(h *history) (err error) {
	h.txn, err = h.tryBegin("")
	if err != nil {
		return err
	}
	c, err := h.trySubscribe("in", "s", topic.ConsumerSpec{Type: api.Shared, Durable: true})
	if err != nil {
		return err
	}
	defer c.Close()
	taken := c.take()
	if len(taken) == 0 {
		return errors.New("the topic cannot be read")
	}
	result := strings.ToUpper(taken[0])
	return errors.Join(h.txn.produce("left", result), h.txn.ack(c, c.at(0), false), h.txn.produce("right", result))
}

func compact(h *history) error {
	err := h.Compact(named("keyed"))
	if status, failure := h.CompactionStatus(named("keyed")); status.Status != api.Success {
		return errors.Join(err, failure, errors.New(status.LastError))
	}
	return err
}

func story() []step {
	ns := named("t").Namespace
	return []step{
		{func(h *history) error {
			return h.Catalog.Policies.ChangeNamespace(
				ns,
				func(l policy.Layers) (policy.Set, error) { return policy.Deduplication.Put(l.Namespace, true), nil },
			)
		}, facts{"deduplication": "on"}},
		{func(h *history) error { return h.Catalog.Topics.Create(named("orders"), nil) }, facts{"orders": "exists"}},
		{subscribe("orders"), facts{"orders/s": "[]"}},
		{
			func(h *history) error { return h.Catalog.Topics.CreatePartitioned(named("bulk"), 2, nil) },
			facts{"bulk-partition-0": "exists", "bulk-partition-1": "exists"},
		},
		{subscribe("bulk"), facts{"bulk-partition-0/s": "[]", "bulk-partition-1/s": "[]"}},
		{func(h *history) error { return h.Catalog.Topics.Create(named("keyed"), nil) }, facts{"keyed": "exists"}},
		{subscribe("keyed"), facts{"keyed/s": "[]"}},
		{send("orders", "a1"), facts{"orders/s": "[a1]", "orders/next": "1"}},
		{send("bulk-partition-0", "x1"), facts{"bulk-partition-0/s": "[x1]"}},
		{send("keyed", "k1"), facts{"keyed/s": "[k1]", "view": "[k1]"}},
		{send("bulk-partition-1", "x2"), facts{"bulk-partition-1/s": "[x2]"}},
		{send("orders", "a2"), facts{"orders/s": "[a1 a2]", "orders/next": "2"}},
		{send("keyed", "j1"), facts{"keyed/s": "[k1 j1]", "view": "[k1 j1]"}},
		{send("bulk-partition-0", "x3"), facts{"bulk-partition-0/s": "[x1 x3]"}},
		{send("orders", "a3"), facts{"orders/s": "[a1 a2 a3]", "orders/next": "3"}},
		{send("keyed", "k2"), facts{"keyed/s": "[k1 j1 k2]", "view": "[k1 j1 k2]"}},
		{send("orders", "a4"), facts{"orders/s": "[a1 a2 a3 a4]", "orders/next": "4"}},
		{func(h *history) error {
			_, err := h.Catalog.Schemas.Upload(named("schemed"), schema.Schema{Type: "STRING"})
			return err
		}, facts{"schemas": "1"}},
		{acknowledge("orders", "s", 0, 1, 3), facts{"orders/s": "[a3]"}},
		{compact, facts{"view": "[j1 k2]"}},
		{func(h *history) error { return h.DeletePartitionedTopic(named("bulk"), false) },
			facts{"bulk-partition-0": "", "bulk-partition-1": "", "bulk-partition-0/s": "", "bulk-partition-1/s": ""}},
		{maintain, nil},
		{func(h *history) error { return h.ClearBacklog(named("keyed"), "s") }, facts{"keyed/s": "[]"}},
		{send("keyed", "j2"), facts{"keyed/s": "[j2]", "view": "[j1 k2 j2]"}},
		{compact, facts{"view": "[k2 j2]"}},
		{maintain, nil},
		{func(h *history) error { return h.DeleteSubscription(named("keyed"), "s", false) }, facts{"keyed/s": ""}},
		{send("orders", "a5"), facts{"orders/s": "[a3 a5]", "orders/next": "5"}},
		{func(h *history) error { return h.Catalog.Topics.Create(named("in"), nil) }, facts{"in": "exists"}},
		{subscribe("in"), facts{"in/s": "[]"}},
		{func(h *history) error { return h.Catalog.Topics.Create(named("left"), nil) }, facts{"left": "exists"}},
		{subscribe("left"), facts{"left/s": "[]"}},
		{func(h *history) error { return h.Catalog.Topics.Create(named("right"), nil) }, facts{"right": "exists"}},
		{subscribe("right"), facts{"right/s": "[]"}},
		{send("in", "t1"), facts{"in/s": "[t1]"}},
		{send("in", "t2"), facts{"in/s": "[t1 t2]"}},
		{transform, nil},
		{func(h *history) error { return h.txn.commit() }, facts{"in/s": "[t2]", "left/s": "[T1]", "right/s": "[T1]"}},
		{transform, nil},
		{send("left", "p1"), facts{"left/s": "[T1 p1]"}},
		{func(h *history) error { return h.txn.abort() }, nil},
		{transform, nil},
		{maintain, nil},
		{
			func(h *history) error { return h.txn.commit() },
			facts{"in/s": "[]", "left/s": "[T1 p1 T2]", "right/s": "[T1 T2]"},
		},
		{maintain, nil},
	}
}

func storySettings() []string {
	return []string{
		"managedLedgerMaxEntriesPerLedger=2",
		"managedLedgerMinLedgerRolloverTimeMinutes=0",
		"retentionCheckIntervalInSeconds=1",
		withTransactions,
	}
}

// factsAfter is what the first so many steps lead to.
func factsAfter(steps int) facts {
	all := facts{}
	for _, s := range story()[:min(steps, len(story()))] {
		maps.Copy(all, s.changes)
	}
	maps.DeleteFunc(all, func(_, text string) bool { return text == "" })
	return all
}

// observe also checks that each message has the id of its receipt.
func (h *history) observe() facts {
	seen := facts{}
	for id := range h.Txns.Ongoing(func(api.TxnID, int64) bool { return true }) {
		h.check(h.Txns.Abort(id)) // What is still open must be undone whole.
	}
	read := func(name, subscription string, spec topic.ConsumerSpec) string {
		c := must(h.trySubscribe(name, subscription, spec))
		defer c.Close()
		messages := c.take()
		for i := range messages {
			messages[i] = strings.TrimSpace(messages[i])
			if cmp.Or(h.ids[messages[i]], c.taken[i].ID) != c.taken[i].ID {
				h.Fatalf("%s was confirmed as %s, and is %s", messages[i], h.ids[messages[i]], c.taken[i].ID)
			}
		}
		return fmt.Sprint(messages)
	}
	for _, name := range must(h.Catalog.Topics.List(named("t").Namespace, names.Persistent)) {
		seen[name.Local] = "exists"
		if slices.Contains(must(h.Subscriptions(name)), "s") {
			seen[name.Local+"/s"] = read(name.Local, "s", topic.ConsumerSpec{Durable: true})
		}
	}
	if seen["keyed"] != "" {
		seen["view"] = strings.TrimPrefix(read("keyed", "reader", topic.ConsumerSpec{ReadCompacted: true}), "[]")
	}
	if seen["orders"] != "" {
		p := must(h.tryProducer("orders", topic.ProducerSpec{Name: "p"}))
		seen["orders/next"] = strings.TrimPrefix(fmt.Sprint(p.sequence), "0")
		must(p.send(new(pb.MessageMetadata), "the broker takes writes again"))
	}
	if policy.Deduplication.Effective(must(h.Catalog.Policies.OfNamespace(named("t").Namespace))) {
		seen["deduplication"] = "on"
	}
	seen["schemas"] = strings.TrimPrefix(fmt.Sprint(len(must(h.Catalog.Schemas.History(named("schemed"))))), "0")
	maps.DeleteFunc(seen, func(_, text string) bool { return text == "" })
	return seen
}

// wantBetween wants all of the steps that succeeded, and all or nothing of the one that was under way.
func (h *history) wantBetween(when string, succeeded, begun int) {
	h.Helper()
	if got := h.observe(); !maps.Equal(got, factsAfter(succeeded)) && !maps.Equal(got, factsAfter(begun)) {
		h.Fatalf("%s, with %d steps done:\n got %v\nwant %v", when, succeeded, got, factsAfter(succeeded))
	}
	h.wait(2 * time.Second) // Maintenance meets whatever the fault has left.
	h.wantSound()
}

func TestEverythingConfirmedSurvivesAPowerCutAtEveryOperation(t *testing.T) {
	inBubble(t, func(r *rig) {
		type cut struct {
			disk
			operation string
			done      int
		}
		var (
			mu   sync.Mutex
			cuts []cut
			done int
		)
		r.segmentSize = 4 << 10
		r.restart(0)
		h := &history{rig: r, ids: map[string]api.MessageID{}}
		random := rand.New(rand.NewPCG(1, 1))
		r.fs.Intercept(func(operation string) error {
			mu.Lock()
			defer mu.Unlock()
			cuts = append(cuts, cut{r.powerCut(random), operation, done})
			if operation == "sync" { // This is when the most is at stake.
				cuts = append(cuts, cut{r.powerCut(random), operation, done}, cut{r.powerCut(random), operation, done})
			}
			return nil
		})
		for _, s := range story() {
			r.check(s.do(h))
			mu.Lock()
			done++
			mu.Unlock()
		}
		r.fs.Intercept(nil)
		synctest.Wait() // A checkpoint may still be in the hook.
		seen := map[string]bool{}
		for i, c := range cuts {
			r.moveTo(c.disk)
			h.wantBetween(fmt.Sprintf("after cut %d, before a %s", i, c.operation), c.done, c.done+1)
			seen[c.operation] = true
		}
		r.wantList("the operations", slices.Sorted(maps.Keys(seen)), "allocate", "commit", "create", "remove", "sync",
			"syncdir", "truncate", "write")
		r.Logf("%d cuts", len(cuts))
	}, storySettings()...)
}

func TestEverythingConfirmedSurvivesTheFailureOfEveryOperation(t *testing.T) {
	for failAt, isPastTheEnd := 0, false; !isPastTheEnd && !t.Failed(); failAt++ {
		inBubble(t, func(r *rig) {
			var (
				mu    sync.Mutex
				count int
			)
			r.segmentSize = 4 << 10
			r.restart(0)
			r.fs.Intercept(func(string) error {
				mu.Lock()
				defer mu.Unlock()
				count++
				if count-1 == failAt {
					return faultfs.ErrInjected
				}
				return nil
			})
			h := &history{rig: r, ids: map[string]api.MessageID{}}
			succeeded := 0
			begun := 0
			for _, s := range story() {
				begun++
				if s.do(h) != nil {
					break
				}
				succeeded++
			}
			r.fs.Intercept(nil)
			synctest.Wait() // A checkpoint may still be in the hook.
			isPastTheEnd = count <= failAt
			if isPastTheEnd {
				equal(r, "steps without a fault", succeeded, len(story()))
				r.Logf("%d operations", count)
			}
			r.crash()
			h.wantBetween(fmt.Sprintf("after operation %d failed", failAt), succeeded, begun)
		}, storySettings()...)
	}
}
