package subscription

import (
	"slices"
	"unsafe"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// Stats is the state of the dispatcher.
type Stats struct {
	Unacked, Replay, Delayed int64
	DelayedBytes             int64
	IsPaused                 bool
	// These are for Key_Shared.
	Draining map[*Consumer]api.DrainingStats
	Slots    map[*Consumer][][2]int
}

// Stats takes time in proportion to the consumers, and to the slots that have pending entries.
func (s *Subscription) Stats() Stats {
	if m, ok := s.mode.(*multi); ok {
		stats := Stats{
			Unacked: m.unacked, Replay: int64(m.replay.GetCardinality()), Delayed: int64(len(m.delayed)),
			DelayedBytes: int64(cap(m.delayed)) * int64(unsafe.Sizeof(delayedEntry{})), IsPaused: m.paused,
		}
		if m.slots != nil {
			stats.Draining, stats.Slots = m.drainingStats(), m.slotRanges()
		}
		return stats
	}
	return Stats{}
}

func (m *multi) drainingStats() map[*Consumer]api.DrainingStats {
	stats := map[*Consumer]api.DrainingStats{}
	for _, c := range m.consumers {
		stats[c] = api.DrainingStats{ClearedTotal: c.drained}
	}
	for id, l := range m.lanes {
		if m.isDraining(id) {
			draining := stats[l.holder]
			draining.Hashes++
			draining.UnackedMessages += l.pending
			stats[l.holder] = draining
		}
	}
	return stats
}

func (m *multi) slotRanges() map[*Consumer][][2]int {
	ranges := map[*Consumer][][2]int{}
	start := 0
	owner := m.slots.owner(start)
	for _, slot := range m.slots.starts() {
		if slot <= start || slot > lastSlot {
			continue
		}
		if next := m.slots.owner(slot); next != owner {
			ranges[owner] = append(ranges[owner], [2]int{start, slot - 1})
			start = slot
			owner = next
		}
	}
	ranges[owner] = append(ranges[owner], [2]int{start, lastSlot})
	return ranges
}

// IsBlocked reports whether a limit on unacknowledged messages holds delivery back from any consumer.
func (s *Subscription) IsBlocked() bool {
	m, ok := s.mode.(*multi)
	return ok && (m.paused || slices.ContainsFunc(s.consumers, (*Consumer).IsPaused))
}
