package subscription

import (
	"container/heap"
	"hash/fnv"
	"maps"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// While some consumers cannot take their entries, reading goes on for the others until this many wait.
const (
	lookAheadPerConsumer = 2000
	maxLookAhead         = 20000
)

// laneID names entries that must reach one consumer in order: a slot on Key_Shared, a chunked message on Shared.
type laneID uint32

const noLane laneID = 0

type lane struct {
	holder  *Consumer // Set while any of its entries is pending.
	pending int
	waiting int // Its entries that wait for replay.
}

type pendingEntry struct {
	consumer *Consumer
	messages int32
	lane     laneID
}

// multi is Shared and Key_Shared: each entry goes to one of the consumers, and is followed until it is acknowledged.
type multi struct {
	*Subscription
	slots      slotOwners // nil on Shared
	outOfOrder bool

	pending      map[Seq]pendingEntry
	replay       *roaring64.Bitmap
	replayLanes  map[Seq]laneID // Only for the entries that have one.
	lanes        map[laneID]*lane
	delayed      delayHeap
	aside        map[Seq]laneID // The entries that transactions have claimed.
	redeliveries map[Seq]uint32

	unacked int64
	paused  bool
	// isStalled is true while nothing in replay can be delivered, which saves looking through it for each new entry.
	isStalled bool

	turn     int // The index of the Shared consumer whose turn it is,
	turnLeft int // and how many more entries it may take.
}

func newMulti(s *Subscription, first *Consumer) *multi {
	m := &multi{
		Subscription: s, pending: map[Seq]pendingEntry{}, replay: roaring64.New(), replayLanes: map[Seq]laneID{},
		lanes: map[laneID]*lane{}, aside: map[Seq]laneID{}, redeliveries: map[Seq]uint32{}, turn: -1,
	}
	if first.Type == api.KeyShared {
		m.slots = newSlotOwners(s.config, first.Keys)
		m.outOfOrder = first.Keys.OutOfOrder
	}
	return m
}

func (m *multi) add(c *Consumer, _ int64) error {
	m.searchReplayAgain()
	if m.slots == nil {
		return nil
	}
	return m.slots.add(c)
}

// searchReplayAgain follows a change in who owns which slots.
func (m *multi) searchReplayAgain() {
	m.isStalled = false
	if m.slots == nil {
		return
	}
	for _, c := range m.consumers {
		c.replayFrom = 0
	}
}

func (m *multi) remove(c *Consumer, _ int64) {
	if m.slots != nil {
		m.slots.remove(c)
	}
	for _, seq := range m.heldBy(c) {
		m.requeue(seq)
	}
	m.searchReplayAgain()
	m.turnLeft = 0
}

func (m *multi) heldBy(c *Consumer) []Seq { return slices.Collect(maps.Keys(c.held)) }

func (m *multi) wakeAt() int64 {
	if len(m.delayed) == 0 {
		return 0
	}
	return m.delayed[0].due
}

func (m *multi) releaseDue(now int64) {
	for len(m.delayed) > 0 && (m.delayed[0].due <= now || !m.limits.DelayedDelivery) {
		if due, _ := heap.Pop(&m.delayed).(delayedEntry); !m.cursor.IsAcked(due.seq) {
			m.enqueue(due.seq, due.lane)
		}
	}
}

func (m *multi) plan(most int, now int64) (Plan, bool) {
	m.releaseDue(now)
	var permits int64
	for _, c := range m.consumers {
		c.wasReady = c.isReady()
		if c.wasReady {
			permits += c.permits
		}
	}
	if permits == 0 {
		return Plan{}, false
	}
	m.turnLeft = 0
	count := m.entriesFor(permits, most)
	if replay := m.deliverableReplay(count); len(replay) > 0 {
		return Plan{Replay: replay}, true
	}
	if m.slots != nil {
		count = most // Many of them may be for consumers that have no permits.
	}
	hasRoom := m.replay.GetCardinality() < uint64(min(lookAheadPerConsumer*len(m.consumers), maxLookAhead))
	return Plan{Count: count}, hasRoom && !m.paused
}

func (m *multi) deliverableReplay(most int) (seqs []Seq) {
	if m.isStalled || m.replay.IsEmpty() {
		return nil
	}
	it := m.replay.Iterator()
	it.AdvanceIfNeeded(uint64(m.replayStart()))
	searched := Seq(m.replay.Maximum()) + 1
	firsts := map[*Consumer]Seq{}
	for it.HasNext() {
		seq := Seq(it.Next())
		if len(seqs) == most {
			searched = seq
			break
		}
		c, isFixed := m.destination(m.replayLanes[seq])
		if isFixed && (c == nil || !c.wasReady) {
			continue
		}
		seqs = append(seqs, seq)
		if _, ok := firsts[c]; !ok {
			firsts[c] = seq
		}
	}
	for _, c := range m.consumers {
		if first, ok := firsts[c]; ok {
			c.replayFrom = first
		} else if c.wasReady {
			c.replayFrom = max(c.replayFrom, searched)
		}
	}
	m.isStalled = len(seqs) == 0
	return seqs
}

// replayStart passes over what waits only for Key_Shared consumers that are not ready, which may be most of a backlog.
func (m *multi) replayStart() Seq {
	if m.slots == nil {
		return 0
	}
	start := Seq(math.MaxInt64)
	for _, c := range m.consumers {
		if c.wasReady {
			start = min(start, c.replayFrom)
		}
	}
	return start
}

// expectReplay makes the owner of a slot look for its entries in replay from the given one on.
func (m *multi) expectReplay(id laneID, from Seq) {
	if m.slots == nil {
		return
	}
	if owner := m.slots.owner(int(id)); owner != nil {
		owner.replayFrom = min(owner.replayFrom, from)
	}
}

// destination returns the consumer that a lane is fixed to, or nil if the lane must wait.
func (m *multi) destination(id laneID) (c *Consumer, isFixed bool) {
	var holder *Consumer
	if l := m.lanes[id]; l != nil {
		holder = l.holder
	}
	c = holder
	if m.slots != nil {
		c = m.slots.owner(int(id))
		if holder != nil && holder != c && !m.outOfOrder {
			return nil, true // The slot has moved, and waits for its earlier owner to finish.
		}
	} else if holder == nil {
		return nil, false
	}
	return c, true
}

// choose returns the consumer that takes a lane's next entry, or nil if none can now.
func (m *multi) choose(id laneID) (c *Consumer, isFixed bool) {
	c, isFixed = m.destination(id)
	if !isFixed {
		return m.nextInTurn(), false
	}
	if c == nil || !c.isReady() {
		return nil, true
	}
	return c, true
}

// nextInTurn goes round the ready consumers of the best priority level.
func (m *multi) nextInTurn() *Consumer {
	if m.turnLeft > 0 && m.consumers[m.turn].isReady() {
		m.turnLeft--
		return m.consumers[m.turn]
	}
	best := -1
	for step := range m.consumers {
		i := (m.turn + 1 + step) % len(m.consumers)
		if c := m.consumers[i]; (best < 0 || c.Priority < m.consumers[best].Priority) && c.isReady() {
			best = i
		}
	}
	if best < 0 {
		return nil
	}
	m.turn = best
	m.turnLeft = m.config.RoundRobinEntries - 1
	return m.consumers[best]
}

func (m *multi) laneOf(entry Entry) laneID {
	if m.slots != nil {
		return laneID(m.slots.slot(entry.StickyKey()))
	}
	if !entry.IsChunk() {
		return noLane
	}
	sum := fnv.New32a()
	_, _ = sum.Write([]byte(entry.Metadata.GetUuid())) // It never fails.
	return max(laneID(sum.Sum32()), 1)
}

func (m *multi) offer(entry Entry, isReplay bool, now int64) bool {
	id := m.laneOf(entry)
	due := entry.Metadata.GetDeliverAtTime()
	isEarly := !isReplay && due > now && m.limits.DelayedDelivery
	if !isEarly && m.isClaimed(entry.Seq) {
		m.setAside(entry.Seq, id)
		return true
	}
	if !isReplay {
		if m.paused {
			return false
		}
		if isEarly {
			heap.Push(&m.delayed, delayedEntry{due, entry.Seq, id})
			return true
		}
		m.releaseDue(now) // The lane's earlier entries may have come due during the read.
		if l := m.lanes[id]; l != nil && l.waiting > 0 {
			m.park(entry.Seq, id)
			return true
		}
	}
	switch c, isFixed := m.choose(id); {
	case c != nil:
		m.dequeue(entry.Seq)
		messages := m.send(c, Delivery{Entry: entry, Redeliveries: m.redeliveries[entry.Seq], Epoch: NoEpoch})
		m.hold(entry.Seq, pendingEntry{c, int32(messages), id})
	case isReplay || !isFixed:
		// Going on with a replay could let a later entry of this lane overtake, should its sink become writable.
		return false
	default:
		m.park(entry.Seq, id)
		if owner, _ := m.destination(id); owner != nil && owner.permits > 0 && !owner.paused {
			m.isStalled = false // Only its sink held it back, and a rate limit may pass without a Resume.
		}
	}
	return true
}

func (m *multi) push(entry Entry) bool {
	m.turnLeft = 0
	c, _ := m.choose(m.laneOf(entry))
	if c != nil {
		m.send(c, Delivery{Entry: entry, Epoch: NoEpoch})
	}
	return c != nil
}

func (m *multi) redeliver(c *Consumer, seqs []Seq) (messages int64) {
	if seqs == nil {
		seqs = m.heldBy(c)
	}
	for _, seq := range seqs {
		if p := m.pending[seq]; p.consumer == c {
			messages += int64(p.messages)
			m.redeliveries[seq]++
			m.requeue(seq)
		}
	}
	c.paused = false
	m.isStalled = false
	return messages
}

// acked notes that only so many messages of an entry are left, and returns how many fewer that is.
func (m *multi) acked(seq Seq, left int64) int64 {
	p, isPending := m.pending[seq]
	if left == 0 {
		delete(m.redeliveries, seq)
		delete(m.aside, seq)
		m.dequeue(seq)
		m.release(seq)
		return max(int64(p.messages), 1)
	}
	done := max(int64(p.messages)-left, 0)
	if isPending {
		p.messages -= int32(done)
		m.pending[seq] = p
		m.countUnacked(p.consumer, -done)
	}
	return done
}

func (m *multi) ackedBetween(first, end Seq) {
	eachBetween(m.pending, first, end, func(seq Seq) { m.acked(seq, 0) })
	eachBetween(m.aside, first, end, func(seq Seq) { m.acked(seq, 0) })
	for !m.replay.IsEmpty() && Seq(m.replay.Minimum()) < end {
		m.acked(Seq(m.replay.Minimum()), 0)
	}
	m.delayed = slices.DeleteFunc(m.delayed, func(d delayedEntry) bool { return d.seq < end })
	heap.Init(&m.delayed)
}
