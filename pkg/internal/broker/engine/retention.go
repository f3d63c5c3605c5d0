package engine

import (
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// This file decides which of a topic's ledgers are still needed, and trims the others. Engine.mu is held.

// trim deletes the closed ledgers that every subscription has finished and that retention does not keep.
func (t *topic) trim(now time.Time) error {
	if t.stream == nil {
		return nil
	}
	t.forgetIdleProducers(now)
	t.forgetAborted(now)
	if policy.CompactionThreshold.Effective(t.rules.Layers) > 0 {
		if err := t.keepForCompaction(); err != nil {
			return err
		}
	}
	t.stream.Roll(t.engine.store.IsFull()) // A full disk cannot wait hours for a ledger to close.
	ledgers := t.stream.Ledgers()
	needed, retention := t.firstNeeded(), policy.Retention.Effective(t.rules.Layers)
	last, end := ledgers[len(ledgers)-1], ledgers[0].First
	for _, ledger := range t.stream.ClosedLedgers() {
		left := last.BytesBefore + last.Bytes - ledger.BytesBefore - ledger.Bytes
		isTooMuch := retention.Megabytes >= 0 && left>>20 >= retention.Megabytes
		isTooOld := retention.Minutes >= 0 && now.Sub(time.UnixMilli(ledger.ClosedAt)) >= minutes(retention.Minutes)
		if ledger.End() > needed || !isTooMuch && !isTooOld {
			break
		}
		end = ledger.End()
	}
	if end > ledgers[0].First {
		t.stream.Trim(end)
		t.engine.reclaimDue.Store(true)
	}
	return nil
}

// firstNeeded spares what an attached reader has yet to be sent, what compaction has yet to see, what a transaction holds back,
// and what would be read again after a crash.
func (t *topic) firstNeeded() storage.Seq {
	needed, _ := t.slowest()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.subscriptions {
		if !s.isDurable && len(s.consumers) > 0 {
			needed = min(needed, s.core.Next())
		} else if s.name == compactionSubscription {
			needed = min(needed, s.core.Cursor().Start())
		}
	}
	if t.dedup != nil {
		needed = min(needed, t.dedup.savedUpto)
	}
	if t.txns != nil {
		needed = min(needed, t.txns.savedUpto, t.readableEnd())
	}
	return needed
}

// slowest returns the first entry that a durable subscription has not acknowledged, and that subscription.
func (t *topic) slowest() (start storage.Seq, slowest *sub) {
	first, start := t.bounds()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.subscriptions {
		if at := s.core.Cursor().Start(); s.isDurable && at < start && s.name != compactionSubscription {
			start, slowest = at, s
		}
	}
	return max(start, first), slowest
}
