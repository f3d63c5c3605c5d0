package subscription_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

func wantGot(t *testing.T, c *client, want ...int64) {
	t.Helper()
	if got := c.take(); !slices.Equal(got, want) {
		t.Fatalf("%s got %v, want %v", c.Name, got, want)
	}
}

func TestPermitsAreSpentByTheMessageAndOneAdmitsABatch(t *testing.T) {
	r := newRig(defaultConfig())
	c := r.join("c", api.Exclusive)
	r.publish(&pb.MessageMetadata{NumMessagesInBatch: new(int32(5))})
	r.publishKeys("a")
	r.pump()
	wantGot(t, c)
	r.flow(1, c)
	wantGot(t, c, 0)
	r.flow(4, c)
	wantGot(t, c)
	r.flow(1, c)
	wantGot(t, c, 1)
}

func TestARedeliveredBatchCarriesWhatIsLeftOfIt(t *testing.T) {
	for _, isEnabled := range []bool{true, false} {
		config := defaultConfig()
		config.BatchIndexAcks = isEnabled
		r := newRig(config)
		c := r.join("c", api.Shared)
		r.publish(&pb.MessageMetadata{NumMessagesInBatch: new(int32(4))})
		r.flow(100, c)
		r.sub.Ack(0, subscription.AckSet{0b1110})
		r.sub.Ack(0, subscription.AckSet{0b1011})
		r.sub.Redeliver(&c.Consumer, nil, subscription.NoEpoch)
		r.pump()
		want := subscription.AckSet{0b1010}
		wantPermits := int64(94)
		if !isEnabled {
			want = nil
			wantPermits = 92
		}
		if again := c.got[1]; !slices.Equal(again.AckSet, want) || again.Redeliveries != 1 ||
			c.Permits() != wantPermits {
			t.Errorf("redelivered with the set %b, the count %d and %d permits left",
				again.AckSet, again.Redeliveries, c.Permits())
		}
		r.sub.Ack(0, subscription.AckSet{0b0101})
		if r.sub.Cursor().IsAcked(0) != isEnabled {
			t.Errorf("with batch-index acks %t, the entry is acked: %t", isEnabled, !isEnabled)
		}
	}
}

func TestACumulativeAckCountsOnlyWhereOrderDoes(t *testing.T) {
	for kind, want := range map[api.SubscriptionType]int64{api.Exclusive: 2, api.Failover: 2, api.Shared: 0, api.KeyShared: 0} {
		r := newRig(defaultConfig())
		r.join("c", kind)
		r.publishKeys("a", "b", "c")
		r.sub.AckCumulative(1, nil)
		if r.sub.Cursor().Start() != want {
			t.Errorf("%s starts at %d, want %d", kind, r.sub.Cursor().Start(), want)
		}
	}
}

func TestFailoverGivesAPartitionToTheConsumerAtItsIndexAfterTheDelay(t *testing.T) {
	config := defaultConfig()
	config.Partition = 4
	r := newRig(config)
	c := r.join("c", api.Failover)
	a := r.join("a", api.Failover)
	b := r.join("b", api.Failover)
	r.publishKeys("x", "x")
	r.flow(10, a, b, c)
	wantGot(t, b)
	r.now = r.sub.WakeAt()
	r.pump()
	wantGot(t, b, 0, 1) // 4 mod 3, by name.

	r.sub.Ack(0, nil)
	r.leave(b)
	r.now += 999
	r.pump()
	wantGot(t, a)
	r.now++
	r.pump()
	wantGot(t, a, 1) // 4 mod 2.
	if !slices.Equal(a.activity, []bool{false, true}) || slices.Contains(c.activity, true) {
		t.Errorf("a was told %v, and c %v", a.activity, c.activity)
	}
}

func TestSharedServesALowerPriorityOnlyWhenTheHigherHasNoPermits(t *testing.T) {
	r := newRig(defaultConfig())
	low, _ := r.tryJoin(subscription.Consumer{Name: "low", Type: api.Shared, Priority: 1})
	a := r.join("a", api.Shared)
	b := r.join("b", api.Shared)
	r.flow(2, low, a, b)
	for range 5 {
		r.publishKeys("x")
		r.pump()
	}
	wantGot(t, a, 0, 2)
	wantGot(t, b, 1, 3)
	wantGot(t, low, 4)
}

func TestAnUnackedLimitPausesUntilHalfIsAcked(t *testing.T) {
	for _, limits := range []subscription.Limits{{UnackedPerConsumer: 4}, {Unacked: 4}} {
		r := newRig(defaultConfig())
		r.sub.SetLimits(limits)
		c := r.join("c", api.Shared)
		r.publishKeys(strings.Split("abcdefgh", "")...)
		r.flow(100, c)
		wantGot(t, c, 0, 1, 2, 3)
		r.sub.Ack(0, nil)
		r.pump()
		wantGot(t, c)
		r.sub.Ack(1, nil)
		r.pump()
		wantGot(t, c, 4, 5)
	}
}

func TestALeaversMessagesAreNotCountedAsRedelivered(t *testing.T) {
	r := newRig(defaultConfig())
	a := r.join("a", api.Shared)
	b := r.join("b", api.Shared)
	r.publishKeys("x")
	r.flow(1, a)
	r.leave(a)
	r.flow(1, b)
	if b.got[0].Redeliveries != 0 {
		t.Errorf("the count is %d", b.got[0].Redeliveries)
	}
}

func TestADelayedEntryIsPassedAndHeldOnlyOnTheSharedTypes(t *testing.T) {
	for kind, isHeld := range map[api.SubscriptionType]bool{api.Shared: true, api.KeyShared: true, api.Exclusive: false} {
		r := newRig(defaultConfig())
		r.sub.SetLimits(subscription.Limits{DelayedDelivery: true})
		c := r.join("c", kind)
		r.publish(&pb.MessageMetadata{DeliverAtTime: new(int64(5000))})
		r.publishKeys("x")
		r.now = 4999
		r.flow(10, c)
		if !isHeld {
			wantGot(t, c, 0, 1)
			continue
		}
		wantGot(t, c, 1)
		r.now = r.sub.WakeAt()
		r.pump()
		wantGot(t, c, 0)
	}
}

func TestKeySharedHoldsOnlyTheKeysThatHaveMoved(t *testing.T) {
	r := newRig(defaultConfig())
	var keys []string
	for i := range 40 {
		keys = append(keys, fmt.Sprint("key-", i))
	}
	a := r.join("a", api.KeyShared)
	r.publishKeys(keys...)
	r.flow(1000, a)
	a.take()
	b := r.join("b", api.KeyShared)
	r.publishKeys(keys...)
	r.flow(1000, b)
	stayed := a.take()
	wantGot(t, b)
	if len(stayed) == 0 || len(stayed) == len(keys) {
		t.Fatalf("%d of %d keys stayed with the first consumer", len(stayed), len(keys))
	}
	r.sub.SkipBefore(40)
	r.pump()
	if len(b.take())+len(stayed) != len(keys) {
		t.Error("the moved keys were not delivered once their earlier owner had finished")
	}
}

func TestAStuckKeySharedConsumerStopsTheReadingAtABound(t *testing.T) {
	r := newRig(defaultConfig())
	stuck, _ := r.tryJoin(subscription.Consumer{Name: "stuck", Type: api.KeyShared, Keys: sticky(1, 65535)})
	other, _ := r.tryJoin(subscription.Consumer{Name: "other", Type: api.KeyShared, Keys: sticky(0, 0)})
	r.publishKeys(slices.Repeat([]string{"k"}, 10_000)...)
	r.flow(1, other)
	if r.sub.Stats().Replay > 4100 {
		t.Errorf("%d entries wait for the stuck consumer", r.sub.Stats().Replay)
	}
	r.flow(10_000, stuck)
	if !slices.IsSorted(stuck.take()) || r.sub.Stats().Unacked != 10_000 {
		t.Error("the stuck consumer did not get everything, in order, when it went on")
	}
}

func sticky(start, end int) subscription.KeyPolicy {
	return subscription.KeyPolicy{Sticky: true, Ranges: []subscription.Range{{Start: start, End: end}}}
}

func TestConsumersThatCannotJoin(t *testing.T) {
	first := subscription.Consumer{Name: "first", Type: api.KeyShared, Keys: sticky(0, 100)}
	for want, second := range map[string]subscription.Consumer{
		"Subscription is of different type. Active": {Type: api.Shared},
		"another key_shared mode":                   {Type: api.KeyShared},
		"Range conflict with consumer first":        {Type: api.KeyShared, Keys: sticky(100, 200)},
		"start > end":                               {Type: api.KeyShared, Keys: sticky(300, 200)},
		"must not be empty":                         {Type: api.KeyShared, Keys: subscription.KeyPolicy{Sticky: true}},
	} {
		r := newRig(defaultConfig())
		_, firstErr := r.tryJoin(first)
		if _, err := r.tryJoin(second); firstErr != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", errors.Join(firstErr, err), want)
		}
	}
}

func TestAutoSplitHalvesTheWidestRange(t *testing.T) {
	config := defaultConfig()
	config.KeySharedRing = false
	r := newRig(config)
	a := r.join("a", api.KeyShared)
	b := r.join("b", api.KeyShared)
	c := r.join("c", api.KeyShared)
	ranges := func() string {
		slots := r.sub.Stats().Slots
		return fmt.Sprint(slots[&a.Consumer], slots[&b.Consumer], slots[&c.Consumer])
	}
	if got, want := ranges(), "[[32769 65535]] [[16385 32768]] [[0 16384]]"; got != want {
		t.Errorf("the ranges are %s, want %s", got, want)
	}
	r.leave(a)
	if ranges() != "[] [[16385 65535]] [[0 16384]]" {
		t.Errorf("after the top one left, the ranges are %s", ranges())
	}
}

// A rate limit makes a sink unwritable for a moment, and nothing calls Resume if that has passed by the next plan.
func TestKeySharedGoesOnAfterItsSinkWasBrieflyFull(t *testing.T) {
	r := newRig(defaultConfig())
	c := r.join("c", api.KeyShared)
	r.publishKeys("a", "b", "c")
	r.sub.Flow(&c.Consumer, 10)
	c.onDeliver = func(c *client, _ subscription.Delivery) { c.isFull = true }
	plan, _ := r.sub.Plan(3, 100, r.now)
	r.sub.Dispatch(plan, r.read(plan), r.now)
	c.isFull = false
	c.onDeliver = nil
	r.pump()
	if !slices.Equal(c.take(), []int64{0, 1, 2}) {
		t.Errorf("%d entries still wait", r.sub.Cursor().Backlog(0, 3))
	}
}

func TestDelayedChunksThatComeDueDuringAReadStayInOrder(t *testing.T) {
	r := newRig(defaultConfig())
	r.sub.SetLimits(subscription.Limits{DelayedDelivery: true})
	c := r.join("c", api.Shared)
	chunk := func(i int32) {
		r.publish(
			&pb.MessageMetadata{
				Uuid:             new("u"),
				ChunkId:          &i,
				NumChunksFromMsg: new(int32(2)),
				DeliverAtTime:    new(int64(100)),
			},
		)
	}
	chunk(0)
	r.flow(10, c)
	chunk(1)
	plan, _ := r.sub.Plan(2, 100, 99)
	r.now = 100
	r.sub.Dispatch(plan, r.read(plan), r.now)
	r.pump()
	if got := c.take(); !slices.Equal(got, []int64{0, 1}) {
		t.Errorf("got the chunks %v", got)
	}
}

func TestCursorFindsTheEndsOfShortAndLongRuns(t *testing.T) {
	s := subscription.New(defaultConfig(), subscription.NewCursor(0))
	runs := [][2]int64{{1, 1}, {3, 66}, {68, 132}, {134, 70_000}, {70_002, 70_100}}
	for _, run := range runs {
		for seq := run[0]; seq <= run[1]; seq++ {
			s.Ack(seq, nil)
		}
	}
	if got := slices.Collect(s.Cursor().Ranges()); !slices.Equal(got, runs) {
		t.Errorf("the runs are %v", got)
	}
}
