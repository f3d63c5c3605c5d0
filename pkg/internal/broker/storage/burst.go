package storage

import "time"

// This file spaces the syncs of producers that do not wait for their receipts. Otherwise a steady stream syncs as often
// as it can, uses up the operations that a virtual disk allows, and then stalls for many milliseconds.
// No other producer is made to wait.

// burstLength is how many entries in a row make a burst.
const burstLength = 4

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

// gather lets those bursts go on until the interval is over, or another producer appends.
func (s *Store) gather(takenAt time.Time) {
	if rest := s.options.BurstInterval - time.Since(takenAt); rest > 0 {
		select {
		case <-time.After(rest):
		case <-s.loneQueued:
		}
	}
}
