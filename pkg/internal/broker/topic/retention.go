package topic

import (
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// Trim deletes the closed ledgers that every subscription has finished and that retention does not keep.
// The store's next checkpoint makes that durable.
func (u Upkeep) Trim(now time.Time) error {
	t := u.t
	if !t.IsPersistent() {
		return nil
	}
	t.adminMu.Lock()
	defer t.adminMu.Unlock()
	if policy.CompactionThreshold.Effective(t.layers()) > 0 {
		if err := t.compaction.keepAdminLocked(); err != nil {
			return err
		}
	}
	stream := t.log.stream
	stream.Roll(t.env.Store.IsFull()) // A full disk cannot wait hours for a ledger to close.
	closed := stream.ClosedLedgers()
	u.forgetOld(closed, now)

	needed := u.firstNeeded()
	retention := policy.Retention.Effective(t.layers())
	for _, ledger := range closed {
		age := now.Sub(time.UnixMilli(ledger.ClosedAt))
		isTooOld := retention.Minutes == 0 || retention.Minutes > 0 && age >= settings.Minutes(retention.Minutes)
		isKept := !isTooOld && !u.exceedsSize(ledger, retention)
		if ledger.End() > needed || isKept {
			break
		}
		if messages, err := stream.NewMessageCounter().Count(ledger.First, ledger.End()); err == nil && messages > 0 {
			t.logEvent("retention has deleted messages",
				"messages", messages, "bytes", ledger.Bytes, "ledger", ledger.ID)
		}
		stream.Trim(ledger.End())
	}
	return nil
}

// exceedsSize reports whether the ledgers that follow this one are all that retention keeps.
func (u Upkeep) exceedsSize(ledger storage.Ledger, retention api.Retention) bool {
	following := u.t.log.stream.TotalBytes() - ledger.BytesBefore - ledger.Bytes
	return retention.Megabytes >= 0 && following>>20 >= retention.Megabytes
}

// forgetOld drops the marks of producers that are long gone, and the aborted transactions that have been trimmed.
func (u Upkeep) forgetOld(closed []storage.Ledger, now time.Time) {
	t := u.t
	firstOnDisk := t.log.stream.FirstOnDisk()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forgetIdleProducersLocked(now)
	if t.dedup != nil && len(closed) > 0 && t.dedup.savedUpto < closed[len(closed)-1].End() {
		t.saveMarksLocked() // Until then, that ledger is needed to rebuild them.
	}
	if t.txns == nil {
		return
	}
	t.txns.ForgetAborted(firstOnDisk, now)
	if t.txns.IsUnsaved() {
		t.markUnsavedLocked()
	}
}

// firstNeeded spares what a subscription or an attached reader has yet to be sent, what compaction has yet to see,
// what a transaction holds back, and what would be read again after a crash.
func (u Upkeep) firstNeeded() storage.Seq {
	t := u.t
	needed, _ := t.subs.slowest()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.subs.byName {
		if !s.isDurable && len(s.consumers) > 0 {
			needed = min(needed, s.core.Next())
		} else if s.isForCompaction() {
			needed = min(needed, s.core.Cursor().Start())
		}
	}
	if t.dedup != nil {
		needed = min(needed, t.dedup.savedUpto)
	}
	if t.txns != nil {
		needed = min(needed, t.txns.SavedUpto(), t.txns.ReadableEnd())
	}
	return needed
}

// StartRetention closes the open ledger before a test moves the clock, since retention counts only from then.
func (u Upkeep) StartRetention(time.Time) error {
	t := u.t
	if t.IsPersistent() && policy.Retention.Effective(t.layers()).Minutes > 0 {
		t.log.stream.Roll(true)
	}
	return nil
}
