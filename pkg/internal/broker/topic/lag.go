package topic

import (
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// This file has what `topics lag` needs beyond Pulsar's statistics.

// CountMessages is how many messages an entry adds to a backlog. A chunked message counts with its last chunk.
func CountMessages(data []byte) int32 {
	entry, err := wire.ParseEntry(data)
	if err != nil {
		return 0
	}
	return messagesIn(entry)
}

func messagesIn(entry wire.Entry) int32 {
	if entry.Metadata.MarkerType != nil || !entry.IsLastChunk() {
		return 0
	}
	return int32(entry.Messages())
}

// oldestDelivery counts how often the oldest entry of a backlog has been sent, to whichever consumers.
type oldestDelivery struct {
	seq   storage.Seq
	count int64
}

func (s *Subscription) noteDeliveryLocked(d subscription.Delivery) {
	if d.Seq != s.core.Cursor().Start() {
		return
	}
	if s.oldest.seq != d.Seq {
		s.oldest = oldestDelivery{seq: d.Seq}
	}
	s.oldest.count = max(s.oldest.count, int64(d.Redeliveries)) + 1
}

// unackedMessages counts those before an end. It reads the index, and not the log.
func (s *Subscription) unackedMessages(end storage.Seq) (total int64, isEstimate bool, err error) {
	t := s.t
	t.mu.Lock()
	cursor := s.core.Cursor().Clone()
	t.mu.Unlock()

	first := t.log.first()
	counter := t.log.stream.NewMessageCounter()
	for run := range cursor.UnackedRuns(first, end) {
		count, err := counter.Count(run[0], run[1])
		if err != nil {
			return 0, false, err
		}
		total += count
	}
	for seq, left := range cursor.PartlyAcked() {
		if seq < first || seq >= end {
			continue
		}
		count, err := counter.Count(seq, seq+1)
		if err != nil {
			return 0, false, err
		}
		total -= max(count-int64(left), 0)
	}
	return total, counter.IsEstimate, nil
}

func (s *Subscription) lag(now time.Time) (*api.Lag, error) {
	t := s.t
	messages, isEstimate, err := s.unackedMessages(t.log.End())
	if err != nil {
		return nil, err
	}
	oldest := s.nthUnacked(0)
	lag := &api.Lag{Messages: messages, IsEstimate: isEstimate}
	storedAt, found, err := t.log.appendedAt(oldest, now)
	if found {
		lag.OldestID = t.log.stream.ID(oldest).String()
		lag.OldestAgeSeconds = int64(now.Sub(storedAt).Seconds())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.oldest.seq == oldest {
		lag.OldestDeliveries = s.oldest.count
	}
	readable := t.readableEndLocked()
	hasOpenTxns := t.txns != nil && t.txns.Stats().Open > 0
	lag.WaitsForTxn = hasOpenTxns && readable < t.log.End() && s.core.Next() >= readable
	lag.SubscriptionRateHolds = s.dispatchLimit.Wait(now) > 0
	lag.TopicRateHolds = t.dispatchLimit.Wait(now) > 0
	return lag, err
}
