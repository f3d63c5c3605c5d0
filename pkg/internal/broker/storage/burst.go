package storage

import "time"

// This file spaces the syncs of producers that do not wait for their receipts. Otherwise a steady stream syncs as often
// as it can, uses up the operations that a virtual disk allows, and then stalls for many milliseconds.
// No other producer is made to wait.

const (
	// burstLength is how many entries in a row make a burst.
	burstLength = 4
	// savedSyncs is how many syncs of bursts may follow a quiet time without any wait.
	savedSyncs = 100
)

// markBursts notes whose bursts the writer has just taken, and reports whether there are any. The caller holds queueMu.
func (s *Store) markBursts(taken []pendingAppend) (found bool) {
	s.takes++
	select {
	case <-s.loneQueued:
	default:
	}
	inARow := 0
	for i, p := range taken {
		if i > 0 && p.appender != taken[i-1].appender {
			inARow = 0
		}
		inARow++
		if inARow == burstLength {
			p.appender.burstTake = s.takes
			found = true
		}
	}
	return found
}

// gather follows the sync of some bursts. If such syncs have come too fast, it lets the bursts go on until the next
// one is due, or another producer appends.
func (s *Store) gather() {
	now := time.Now()
	interval := s.options.BurstInterval
	if earliest := now.Add(-savedSyncs * interval); s.nextBurstSync.Before(earliest) {
		s.nextBurstSync = earliest
	}
	s.nextBurstSync = s.nextBurstSync.Add(interval)
	wait := s.nextBurstSync.Sub(now)
	if wait <= 0 {
		return
	}
	select {
	case <-time.After(wait):
	case <-s.loneQueued:
		s.nextBurstSync = now // The debt does not grow while other producers cause the syncs.
	}
}
