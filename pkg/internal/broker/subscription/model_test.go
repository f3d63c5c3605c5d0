package subscription_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

func TestMain(m *testing.M) {
	// The same cases run each time, unless -rapid.seed asks for others.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "200", "rapid.steps": "120", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// model is what a subscription promises, kept in the simplest way: which entries are acknowledged, and who holds which.
type model struct {
	fromChanges *subscription.Cursor
	*rig
	t          *rapid.T
	kind       api.SubscriptionType
	config     subscription.Config
	limits     subscription.Limits
	acked      map[subscription.Seq]bool
	ackedParts map[subscription.Seq]mask
	txns       map[api.TxnID]*modelTxn
	holder     map[subscription.Seq]*client
	inFlight   *subscription.Plan
	lastSingle map[*client]subscription.Seq
}

func (m *model) isSingle() bool { return m.kind == api.Exclusive || m.kind == api.Failover }

// laneOf names what must stay in order and on one consumer, or is empty.
func (m *model) laneOf(seq subscription.Seq) string {
	if m.kind == api.KeyShared {
		return m.log[seq].Metadata.GetPartitionKey()
	}
	return m.log[seq].Metadata.GetUuid()
}

func (m *model) delivered(c *client, d subscription.Delivery) {
	switch {
	case m.acked[d.Seq]:
		m.t.Fatalf("entry %d was delivered after its ack", d.Seq)
	case c.Permits()+int64(d.Unacked()) <= 0 || c.isFull:
		m.t.Fatalf("%s was sent entry %d without a permit, or while it was full", c.Name, d.Seq)
	case !m.isSingle() && m.holder[d.Seq] != nil:
		m.t.Fatalf("entry %d went to %s while %s holds it", d.Seq, c.Name, m.holder[d.Seq].Name)
	case !m.isSingle() && d.Metadata.GetDeliverAtTime() > m.now:
		m.t.Fatalf("entry %d was delivered before its time", d.Seq)
	}
	m.checkLeft(d)
	if m.isSingle() {
		m.checkSingleOrder(c, d.Seq)
	} else if m.laneOf(d.Seq) != "" {
		m.checkLaneOrder(c, d.Seq)
	}
	m.holder[d.Seq] = c
}

// checkSingleOrder allows the next unacknowledged entry after the consumer's last, or the first one after a rewind.
func (m *model) checkSingleOrder(c *client, seq subscription.Seq) {
	from := subscription.Seq(0)
	if last, ok := m.lastSingle[c]; ok && last < seq {
		from = last + 1
	}
	for earlier := from; earlier < seq; earlier++ {
		if m.left(earlier) != 0 {
			m.t.Fatalf("%s was sent entry %d before entry %d", c.Name, seq, earlier)
		}
	}
	m.lastSingle = map[*client]subscription.Seq{c: seq}
}

func (m *model) checkLaneOrder(c *client, seq subscription.Seq) {
	for other := range subscription.Seq(len(m.log)) {
		if other == seq || m.left(other) == 0 || m.laneOf(other) != m.laneOf(seq) {
			continue
		}
		if holder := m.holder[other]; holder != nil && holder != c {
			m.t.Fatalf("entry %d went to %s while %s holds entry %d of its key", seq, c.Name, holder.Name, other)
		} else if holder == nil && other < seq && m.log[other].Metadata.DeliverAtTime == nil {
			m.t.Fatalf("entry %d overtook entry %d of its key", seq, other)
		}
	}
}

func (m *model) someClient(t *rapid.T) *client {
	if len(m.clients) == 0 {
		t.Skip("no consumer")
	}
	return rapid.SampledFrom(m.clients).Draw(t, "consumer")
}

func (m *model) someEntry(t *rapid.T) subscription.Seq {
	if len(m.log) == 0 {
		t.Skip("no entry")
	}
	return rapid.Int64Range(0, int64(len(m.log)-1)).Draw(t, "entry")
}

func (m *model) release(c *client, seqs []subscription.Seq) {
	maps.DeleteFunc(m.holder, func(seq subscription.Seq, holder *client) bool {
		return holder == c && (seqs == nil || slices.Contains(seqs, seq))
	})
}

func (m *model) ack(seq subscription.Seq) {
	m.acked[seq] = true
	delete(m.holder, seq)
}

func (m *model) publishSome(t *rapid.T) {
	for range rapid.IntRange(1, 4).Draw(t, "count") {
		metadata := &pb.MessageMetadata{
			PartitionKey: new(rapid.SampledFrom([]string{"a", "b", "c", "d", "e"}).Draw(t, "key")),
		}
		switch rapid.IntRange(0, 7).Draw(t, "shape") {
		case 0:
			metadata.NumMessagesInBatch = new(int32(3))
		case 1:
			metadata.DeliverAtTime = new(m.now + 500)
		case 2, 3:
			metadata.NumChunksFromMsg = new(int32(9))
			metadata.Uuid = metadata.PartitionKey
		}
		m.publish(metadata)
	}
}

func (m *model) consumerActions() map[string]func(*rapid.T) {
	joined := 0
	return map[string]func(*rapid.T){
		"join": func(t *rapid.T) {
			joined++
			c, err := m.tryJoin(
				subscription.Consumer{
					Name:     fmt.Sprint("c", joined),
					Type:     m.kind,
					Priority: rapid.Int32Range(0, 1).Draw(t, "priority"),
				},
			)
			if isRefused := m.kind == api.Exclusive && (err != nil || len(m.clients) > 1); (err != nil) != isRefused {
				t.Fatalf("joining gave %v with %d consumers", err, len(m.clients))
			} else if err == nil {
				c.onDeliver = m.delivered
			}
		},
		"leave": func(t *rapid.T) {
			c := m.someClient(t)
			m.release(c, nil)
			m.leave(c)
		},
		"flow": func(t *rapid.T) { m.sub.Flow(&m.someClient(t).Consumer, rapid.Int64Range(1, 6).Draw(t, "permits")) },
		"fill or drain a connection": func(t *rapid.T) {
			c := m.someClient(t)
			c.isFull = !c.isFull
			if !c.isFull {
				m.sub.Resume()
			}
		},
		"redeliver": func(t *rapid.T) {
			c := m.someClient(t)
			seqs := []subscription.Seq(nil)
			if rapid.Bool().Draw(t, "one") {
				seqs = append(seqs, m.someEntry(t))
			}
			m.release(c, seqs)
			m.sub.Redeliver(&c.Consumer, seqs, subscription.NoEpoch)
		},
	}
}

func (m *model) actions() map[string]func(*rapid.T) {
	actions := m.consumerActions()
	maps.Copy(actions, map[string]func(*rapid.T){
		"publish": m.publishSome,
		"wait":    func(*rapid.T) { m.now += 300 },
		"pump":    func(*rapid.T) { m.inFlight = nil; m.pump() },
		// Anything can happen between a plan and the end of its read.
		"start a read": func(*rapid.T) {
			if plan, ok := m.sub.Plan(int64(len(m.log)), 4, m.now); ok {
				m.inFlight = &plan
			} else {
				m.inFlight = nil
			}
		},
		"end the read": func(t *rapid.T) {
			if m.inFlight == nil {
				t.Skip("no read")
			}
			entries := m.read(*m.inFlight)
			m.sub.Dispatch(*m.inFlight, entries[:rapid.IntRange(1, len(entries)).Draw(t, "read")], m.now)
			m.inFlight = nil
		},
		"ack": func(t *rapid.T) {
			seq := m.someEntry(t)
			m.ack(seq)
			m.sub.Ack(seq, nil)
		},
		"skip": func(t *rapid.T) {
			end := m.someEntry(t) / 2
			for seq := range end {
				m.ack(seq)
			}
			m.sub.SkipBefore(end)
		},
		"": m.checkCursor,
	})
	return actions
}

// followChanges keeps a copy of the cursor that is saved whole once, and from then on only by its changes.
func (m *model) followChanges(t *rapid.T, whole *subscription.Cursor) {
	cursor := m.sub.Cursor()
	if !cursor.TracksChanges() {
		cursor.TrackChanges(true)
		m.fromChanges = whole
		return
	}
	changes, err := cursor.TakeChanges()
	if err == nil {
		err = m.fromChanges.Apply(changes)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (m *model) checkCursor(t *rapid.T) {
	saved, err := m.sub.Cursor().Save()
	if err != nil {
		t.Fatal(err)
	}
	restored, err := saved.Restore()
	if err != nil {
		t.Fatal(err)
	}
	m.followChanges(t, restored)
	end := subscription.Seq(len(m.log))
	for seq := range end {
		if restored.IsAcked(seq) != m.acked[seq] || m.fromChanges.IsAcked(seq) != m.acked[seq] {
			t.Fatalf("the saved cursor has entry %d acked: %t", seq, !m.acked[seq])
		}
	}
	if got, want := m.sub.Cursor().Backlog(0, end), end-int64(len(m.acked)); got != want {
		t.Fatalf("the backlog is %d, want %d", got, want)
	}
}

// drain lets the consumers acknowledge all that they hold and are sent. Nothing may be left.
func (m *model) drain() {
	if len(m.clients) == 0 {
		m.join("last", m.kind).onDeliver = m.delivered
	}
	m.abortAll()
	m.now += 10_000
	for _, c := range m.clients {
		c.isFull = false
		m.sub.Flow(&c.Consumer, 1<<20)
	}
	for m.pump(); len(m.holder) > 0; m.pump() {
		for _, seq := range slices.Sorted(maps.Keys(m.holder)) {
			m.ack(seq)
			m.sub.Ack(seq, nil)
		}
	}
	if stats := m.sub.Stats(); len(m.acked) != len(m.log) || stats.Unacked+stats.Replay+stats.Delayed != 0 {
		m.t.Fatalf("%d of %d entries were delivered and acknowledged; the dispatcher has %+v",
			len(m.acked), len(m.log), stats)
	}
}

func checkModel(t *testing.T, hasClaims bool) {
	t.Helper()
	for _, kind := range api.SubscriptionTypes() {
		t.Run(string(kind), rapid.MakeCheck(func(t *rapid.T) {
			config := defaultConfig()
			config.KeySharedRing = rapid.Bool().Draw(t, "ring")
			config.RingPoints = 3
			m := &model{
				rig:        newRig(config),
				t:          t,
				kind:       kind,
				config:     config,
				acked:      map[subscription.Seq]bool{},
				holder:     map[subscription.Seq]*client{},
				ackedParts: map[subscription.Seq]mask{},
				txns:       map[api.TxnID]*modelTxn{},
			}
			m.limits = subscription.Limits{
				UnackedPerConsumer: rapid.Int64Range(0, 5).
					Draw(t, "per consumer"),
				Unacked:         rapid.Int64Range(0, 9).Draw(t, "in all"),
				DelayedDelivery: true,
			}
			m.sub.SetLimits(m.limits)
			actions := m.actions()
			if hasClaims {
				maps.Copy(actions, m.claimActions())
			}
			t.Repeat(actions)
			m.drain()
		}))
	}
}

func TestEachTypeKeepsItsPromises(t *testing.T) { checkModel(t, false) }

func TestEachTypeKeepsItsPromisesAmongTransactions(t *testing.T) { checkModel(t, true) }
