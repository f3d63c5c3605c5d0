package subscription

// This file keeps multi's sets and counts in step as an entry moves between pending and replay.

func (m *multi) lane(id laneID) *lane {
	if m.lanes[id] == nil {
		m.lanes[id] = new(lane)
	}
	return m.lanes[id]
}

func (m *multi) dropIfIdle(id laneID) {
	if l := m.lanes[id]; l.pending == 0 && l.waiting == 0 {
		delete(m.lanes, id)
	}
}

// park puts in replay an entry that cannot be delivered now.
func (m *multi) park(seq Seq, id laneID) {
	m.replay.Add(uint64(seq))
	if id != noLane {
		m.replayLanes[seq] = id
		m.lane(id).waiting++
		m.expectReplay(id, seq)
	}
}

// enqueue puts in replay an entry that may be deliverable, and may come before those of a plan that is being read.
func (m *multi) enqueue(seq Seq, id laneID) {
	m.park(seq, id)
	m.isStalled = false
	if id != noLane {
		m.generation++
	}
}

func (m *multi) dequeue(seq Seq) {
	if m.replay.IsEmpty() || !m.replay.CheckedRemove(uint64(seq)) {
		return
	}
	if id := m.replayLanes[seq]; id != noLane {
		delete(m.replayLanes, seq)
		m.lanes[id].waiting--
		m.dropIfIdle(id)
	}
}

func (m *multi) hold(seq Seq, p pendingEntry) {
	m.pending[seq] = p
	if p.consumer.held == nil {
		p.consumer.held = map[Seq]struct{}{}
	}
	p.consumer.held[seq] = struct{}{}
	m.countUnacked(p.consumer, int64(p.messages))
	if p.lane != noLane {
		l := m.lane(p.lane)
		l.holder = p.consumer
		l.pending++
	}
}

func (m *multi) release(seq Seq) {
	p, ok := m.pending[seq]
	if !ok {
		return
	}
	delete(m.pending, seq)
	delete(p.consumer.held, seq)
	m.countUnacked(p.consumer, -int64(p.messages))
	if p.lane == noLane {
		return
	}
	l := m.lanes[p.lane]
	l.pending--
	if l.pending == 0 {
		if m.isDraining(p.lane) {
			l.holder.drained++
			if l.waiting > 0 {
				m.expectReplay(p.lane, 0)
			}
		}
		l.holder = nil
		if l.waiting > 0 {
			m.isStalled = false
		}
		m.dropIfIdle(p.lane)
	}
}

func (m *multi) requeue(seq Seq) {
	id := m.pending[seq].lane
	m.release(seq)
	m.enqueue(seq, id)
}

func (m *multi) setAside(seq Seq, id laneID) {
	m.dequeue(seq)
	m.release(seq)
	m.aside[seq] = id
}

// bringBack puts in replay an entry of which a transaction has given up all or part.
func (m *multi) bringBack(seq Seq) {
	if id, isAside := m.aside[seq]; isAside {
		delete(m.aside, seq)
		m.enqueue(seq, id)
	} else if _, isPending := m.pending[seq]; isPending {
		m.requeue(seq)
	} else {
		return
	}
	m.redeliveries[seq]++
}

func (m *multi) isDraining(id laneID) bool {
	l := m.lanes[id]
	return m.slots != nil && !m.outOfOrder && l != nil && l.holder != nil && l.holder != m.slots.owner(int(id))
}

func (m *multi) countUnacked(c *Consumer, change int64) {
	c.unacked += change
	m.unacked += change
	wasPaused := c.paused
	c.paused = isPausedAt(c.unacked, m.limits.UnackedPerConsumer, c.paused)
	m.paused = isPausedAt(m.unacked, m.limits.Unacked, m.paused)
	if wasPaused && !c.paused {
		m.isStalled = false
	}
}

func (m *multi) applyLimits() {
	for _, c := range m.consumers {
		m.countUnacked(c, 0)
	}
}

type delayedEntry struct {
	due  int64
	seq  Seq
	lane laneID
}

// delayHeap has the entry that is due first on top.
type delayHeap []delayedEntry

func (h *delayHeap) Len() int           { return len(*h) }
func (h *delayHeap) Less(i, j int) bool { return (*h)[i].due < (*h)[j].due }
func (h *delayHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }

func (h *delayHeap) Push(x any) {
	entry, _ := x.(delayedEntry)
	*h = append(*h, entry)
}

func (h *delayHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
