package topic

import (
	"fmt"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// This file has the admin operations that move the cursor of a persistent topic. The caller has the topic saved.

// ClearBacklog acknowledges all of the backlog.
func (s *Subscription) ClearBacklog() { s.skipBefore(s.t.log.End()) }

// Skip acknowledges the next entries of the backlog. Those of the compacted view count, if it has been rewound to them.
func (s *Subscription) Skip(count int64) error {
	log := &s.t.log
	first := log.first()
	for count > 0 {
		start := s.start()
		if start >= first {
			s.skipBefore(s.nthUnacked(count))
			return nil
		}
		entry, err := log.readRetained(start)
		if err != nil {
			return err
		}
		if entry.Metadata == nil || entry.Seq >= first {
			s.skipBefore(first)
			continue
		}
		s.skipBefore(entry.Seq + 1)
		count--
	}
	return nil
}

// Reset moves the subscription to a position, after disconnecting its consumers.
func (s *Subscription) Reset(to api.Position) error {
	part, err := s.t.log.resetPoint(to)
	if err == nil {
		s.reset(part)
	}
	return err
}

// ResetToTime is Reset to the first entry that was published at the time or later.
func (s *Subscription) ResetToTime(millis int64) error {
	seq, err := s.t.log.rewindTo(millis)
	if err == nil {
		s.reset(subscription.Part{Seq: seq})
	}
	return err
}

// reset takes the admin lock, so that no trim goes by the earlier position.
func (s *Subscription) reset(to subscription.Part) {
	s.t.adminMu.Lock()
	defer s.t.adminMu.Unlock()
	s.resetAdminLocked(to)
}

// resetPoint stays on a batch of which any message is still to come. Without BatchIndexAcks, all of it comes again.
func (l *Log) resetPoint(to api.Position) (subscription.Part, error) {
	if !to.Excluded && to.BatchIndex <= 0 {
		seq, _, err := l.findMessage(to.MessageID)
		return subscription.Part{Seq: seq}, err
	}
	seq, exact, err := l.find(to.MessageID, true)
	if err != nil || !exact {
		return subscription.Part{Seq: seq}, err
	}
	left, err := l.messagesFrom(seq, to.BatchIndex, to.Excluded)
	if to.Excluded && left.Count() == 0 {
		seq++
	}
	return subscription.Part{Seq: seq, Set: left}, err
}

// messagesFrom returns the messages of a batch from an index on, or none if the index is -1.
func (l *Log) messagesFrom(seq storage.Seq, index int32, isExcluded bool) (subscription.AckSet, error) {
	if index < 0 {
		return nil, nil
	}
	entry, err := l.readRetained(seq)
	if err != nil {
		return nil, err
	}
	first := int(index)
	if isExcluded {
		first++
	}
	set := make(subscription.AckSet, (entry.Messages()+63)/64)
	for i := first; i < entry.Messages(); i++ {
		set[i/64] |= 1 << (i % 64)
	}
	return set, nil
}

// ExpireThrough expires the entries up to a position. Like Pulsar, an excluded position takes one entry more.
func (s *Subscription) ExpireThrough(at api.Position) error {
	log := &s.t.log
	end, exact, err := log.find(at.MessageID, true)
	var rest subscription.AckSet
	if err == nil && exact {
		rest, err = log.messagesFrom(end, at.BatchIndex, true)
	}
	if err != nil {
		return err
	}
	if rest.Count() > 0 { // The batch stays for the sake of its later messages.
		s.expireBefore(end)
		return nil
	}
	if exact {
		end++
	}
	if at.Excluded {
		end++
	}
	s.expireBefore(min(end, log.End()))
	return nil
}

// HasBacklog reports whether any stored entry is not acknowledged.
func (s *Subscription) HasBacklog() bool { return s.nthUnacked(0) < s.t.log.End() }

// Expire expires, in some of the topic's subscriptions, the entries that have reached an age.
func (t *Topic) Expire(age time.Duration, subs ...*Subscription) error {
	end, err := t.log.firstYoungerThan(age, t.env.Now())
	if err != nil {
		return fmt.Errorf("expire messages of %s: %w", t.name, err)
	}
	for _, s := range subs {
		s.logRemoval("messages have expired", end)
		s.expireBefore(end)
	}
	return nil
}

func (s *Subscription) expireBefore(end storage.Seq) {
	t := s.t
	t.mu.Lock()
	defer t.mu.Unlock()
	if count := s.skipBeforeLocked(end); count > 0 {
		now := t.env.Now()
		s.expired.Add(t.window(now), count)
		s.times.lastExpired = now.UnixMilli()
	}
}
