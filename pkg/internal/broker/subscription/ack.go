package subscription

// Ack acknowledges an entry, or the part of a batch that a set leaves out. It returns how many messages that was,
// as far as the subscription knows. Any consumer may acknowledge any entry.
func (s *Subscription) Ack(seq Seq, set AckSet) int64 {
	if len(set) > 0 && !s.config.BatchIndexAcks {
		return 0
	}
	return s.ack(seq, set)
}

func (s *Subscription) ack(seq Seq, set AckSet) int64 {
	if s.cursor.IsAcked(seq) {
		return 0
	}
	left := 0
	if len(set) > 0 {
		left = s.cursor.ackPart(seq, set)
	}
	if left == 0 {
		s.cursor.ack(seq)
	}
	if m, ok := s.mode.(*multi); ok {
		return m.acked(seq, int64(left))
	}
	return 1
}

// AckCumulative acknowledges an entry, or part of it, and everything before it. Shared and Key_Shared ignore it.
func (s *Subscription) AckCumulative(seq Seq, set AckSet) int64 {
	if _, ok := s.mode.(*multi); ok {
		return 0
	}
	return s.SkipBefore(seq) + s.Ack(seq, set)
}

// SkipBefore acknowledges, on any type, everything before the entry. It returns how many entries that was.
func (s *Subscription) SkipBefore(end Seq) int64 {
	skipped := s.cursor.Backlog(0, end)
	if skipped == 0 {
		return 0
	}
	start := s.cursor.Start()
	s.cursor.ackBefore(end)
	if m, ok := s.mode.(*multi); ok {
		m.ackedBetween(start, end)
	}
	return skipped
}
