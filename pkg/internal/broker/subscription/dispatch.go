package subscription

// Plan says which entries to read next.
type Plan struct {
	// Replay lists, in order, entries that were read before. If it is empty, read up to Count entries from From.
	Replay []Seq
	From   Seq
	Count  int

	generation uint64
}

// Plan returns false if there is nothing to do until something changes or WakeAt comes.
// The entries that may be delivered end before end.
func (s *Subscription) Plan(end Seq, most int, now int64) (Plan, bool) {
	if s.mode == nil {
		return Plan{}, false
	}
	plan, ok := s.mode.plan(most, now)
	if !ok {
		return Plan{}, false
	}
	s.next = s.cursor.NextUnacked(s.next)
	plan.From = s.next
	plan.generation = s.generation
	return plan, len(plan.Replay) > 0 || s.next < end
}

// Dispatch hands out the entries that were read for a plan, in order. They may be fewer than it asked for.
// A gap among new entries counts as acknowledged: the topic no longer has them, or compaction removed them.
func (s *Subscription) Dispatch(plan Plan, entries []Entry, now int64) {
	if plan.generation != s.generation || s.mode == nil {
		return
	}
	isReplay := len(plan.Replay) > 0
	s.noteBatchSize(entries)
	for _, entry := range entries {
		if !isReplay {
			s.skipGap(entry.Seq)
		}
		if entry.Metadata == nil || entry.Metadata.MarkerType != nil {
			s.Ack(entry.Seq, nil) // It is not for consumers.
		}
		if !s.cursor.IsAcked(entry.Seq) && !s.mode.offer(entry, isReplay, now) {
			return
		}
		if !isReplay {
			s.next = entry.Seq + 1
		}
	}
}

func (s *Subscription) noteBatchSize(entries []Entry) {
	if len(entries) == 0 {
		return
	}
	messages := 0
	for _, entry := range entries {
		messages += entry.Messages()
	}
	s.batchSize = int64(messages / len(entries))
}

// entriesFor is how many entries to read for so many permits, which count messages. More would be read in vain.
func (s *Subscription) entriesFor(permits int64, most int) int {
	size := max(s.batchSize, 1)
	return int(min((permits+size-1)/size, int64(most)))
}

func (s *Subscription) skipGap(end Seq) {
	if s.next <= s.cursor.Start() {
		s.SkipBefore(end)
	} else if s.next < end {
		s.cursor.ackRange(s.next, end)
	}
	s.next = max(s.next, end)
}

// Push delivers an entry of a non-persistent topic at once. It returns false if nobody could take it.
func (s *Subscription) Push(entry Entry) bool { return s.mode != nil && s.mode.push(entry) }

// WakeAt is when Plan should be called again even if nothing changes, or 0.
func (s *Subscription) WakeAt() int64 {
	if s.mode == nil {
		return 0
	}
	return s.mode.wakeAt()
}

// send charges permits by the message, and returns how many it charged.
func (s *Subscription) send(c *Consumer, delivery Delivery) int64 {
	delivery.AckSet, _ = s.unclaimed(delivery.Seq)
	messages := int64(delivery.Unacked())
	c.permits -= messages
	c.Sink.Deliver(delivery)
	return messages
}
