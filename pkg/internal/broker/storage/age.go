package storage

import "slices"

// This file says how old entries are. Within a ledger their times never fall. Between ledgers they may, because a clock
// that is set back closes the ledger. A time that lies in the future came from a wrong clock, and counts for nothing.

// clockSlack is how far, in milliseconds, a clock may be corrected without closing a ledger.
const clockSlack = 1000

func isAhead(millis, now int64) bool { return millis > now+clockSlack }

// finishTimes returns for each ledger the time by which all its entries had been stored.
func finishTimes(ledgers []Ledger, now int64) []int64 {
	times := make([]int64, len(ledgers))
	following := now
	for i, ledger := range slices.Backward(ledgers) {
		switch {
		case ledger.ClosedAt == 0:
			times[i] = now + clockSlack
			following = min(now, ledger.CreatedAt)
			continue
		case !isAhead(max(ledger.ClosedAt, ledger.LastAppendAt), now):
			following = max(ledger.ClosedAt, ledger.LastAppendAt)
		case !isAhead(ledger.ClosedAt, now):
			following = ledger.ClosedAt
		}
		times[i] = following
	}
	return times
}

// ClosedLedgers returns all but the open ledger, oldest first, each with the ClosedAt that its age counts from.
func (s *Stream) ClosedLedgers() []Ledger {
	ledgers := s.Ledgers()
	closed := ledgers[:len(ledgers)-1]
	for i, millis := range finishTimes(ledgers, s.store.nowMillis())[:len(closed)] {
		closed[i].ClosedAt = millis
	}
	return closed
}

// FirstAppendedSince returns the first entry, from the given one on, that was stored at the time or later, or the end.
func (s *Stream) FirstAppendedSince(from Seq, millis int64) (Seq, error) {
	ledgers := s.Ledgers()
	finished := finishTimes(ledgers, s.store.nowMillis())
	for i, ledger := range ledgers {
		start := max(from, ledger.First)
		if start >= ledger.End() || min(ledger.LastAppendAt, finished[i]) < millis {
			continue
		}
		if ledger.CreatedAt >= millis {
			return start, nil
		}
		return s.search(start, ledger.End(), func(entry Entry) bool { return entry.AppendedAt >= millis })
	}
	return ledgers[len(ledgers)-1].End(), nil
}
