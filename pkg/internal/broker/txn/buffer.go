package txn

import (
	"math"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

const (
	// notYetStored stands for the first entry of a transaction while that is on its way to the disk.
	notYetStored = math.MaxInt64
	// clockMargin allows for a client whose clock is ahead, and whose own timer started later.
	clockMargin = 5 * time.Second
	// forcedAbortMemory is how long after its deadline a topic remembers a transaction whose client may still be
	// sending.
	forcedAbortMemory = 24 * time.Hour
)

// Buffer is which of a topic's entries consumers may see. A topic has one from its first transaction on.
// It is saved with the cursors, and brought up to date from the entries that follow.
type Buffer struct {
	// upto is the entry after the last that it has seen.
	upto storage.Seq
	// open has the first entry of each transaction that has not ended.
	open map[api.TxnID]storage.Seq
	// byAge has those that have an entry, oldest first. Some that have ended are among them, but the first has not.
	byAge   []api.TxnID
	aborted map[api.TxnID]records.AbortedTxn
	// changed is the keys of aborted that have come or gone since the last save.
	changed   map[api.TxnID]struct{}
	isUnsaved bool
	// savedAt is 0 until it has been saved, and no entry of a transaction is stored before that.
	savedAt   int64
	savedUpto storage.Seq

	commits, aborts int64
}

// NewBuffer returns a buffer, which has yet to be saved, for a topic whose entries end there.
func NewBuffer(end storage.Seq) *Buffer {
	return &Buffer{
		upto:      end,
		savedUpto: end,
		isUnsaved: true,
		open:      map[api.TxnID]storage.Seq{},
		aborted:   map[api.TxnID]records.AbortedTxn{},
		changed:   map[api.TxnID]struct{}{},
	}
}

// Expect notes an entry of a transaction that is on its way to the disk.
func (b *Buffer) Expect(id api.TxnID) {
	if !b.IsOpen(id) {
		b.open[id] = notYetStored
	}
}

// Note records a stored entry. Entries come in order.
func (b *Buffer) Note(seq storage.Seq, entry wire.Entry) {
	b.upto = max(b.upto, seq+1)
	b.isUnsaved = true
	id := entry.Txn()
	if id == nil || entry.Metadata.MarkerType != nil {
		return
	}
	if first, isOpen := b.open[*id]; !isOpen || first == notYetStored {
		b.open[*id] = seq
		b.byAge = append(b.byAge, *id)
	}
}

// End lets consumers at a transaction's entries, or past them. It changes nothing the second time.
func (b *Buffer) End(ending Ending) {
	wasOpen := b.IsOpen(ending.ID)
	delete(b.open, ending.ID)
	for len(b.byAge) > 0 && !b.IsOpen(b.byAge[0]) {
		b.byAge = b.byAge[1:]
	}
	b.isUnsaved = true
	switch {
	case wasOpen && ending.Outcome == records.Committed:
		b.commits++
	case wasOpen:
		b.aborts++
	}
	isForced := ending.Outcome == records.ForcedAbort
	if isForced || wasOpen && ending.Outcome == records.Aborted {
		b.aborted[ending.ID] = records.AbortedTxn{Before: b.upto, Deadline: ending.Deadline, IsForced: isForced}
		b.changed[ending.ID] = struct{}{}
	}
}

// IsOpen reports whether the transaction has entries here, and has not ended.
func (b *Buffer) IsOpen(id api.TxnID) bool {
	_, isOpen := b.open[id]
	return isOpen
}

// FirstEntry returns the first stored entry of an open transaction.
func (b *Buffer) FirstEntry(id api.TxnID) (storage.Seq, bool) {
	first, isOpen := b.open[id]
	return first, isOpen && first != notYetStored
}

// ReadableEnd is the first entry that consumers must wait for.
func (b *Buffer) ReadableEnd() storage.Seq {
	if len(b.byAge) == 0 {
		return b.upto
	}
	return min(b.upto, b.open[b.byAge[0]])
}

// IsAborted reports whether a transaction's entries are hidden.
func (b *Buffer) IsAborted(id api.TxnID) bool {
	_, isAborted := b.aborted[id]
	return isAborted
}

// Hides reports whether the entry belongs to an aborted transaction.
func (b *Buffer) Hides(entry wire.Entry) bool {
	return entry.Metadata != nil && entry.Txn() != nil && b.IsAborted(*entry.Txn())
}

// MayBeLateIn reports whether a client can have made the entry before it knew that the broker had aborted the
// transaction.
// An entry was made before it arrived, even if its client's clock is ahead.
func (b *Buffer) MayBeLateIn(id api.TxnID, entry wire.Entry, now time.Time) bool {
	record := b.aborted[id]
	madeAt := min(int64(entry.Metadata.GetPublishTime()), now.UnixMilli())
	return record.IsForced && madeAt <= record.Deadline+clockMargin.Milliseconds()
}

// ForgetAborted drops the transactions whose entries all lie before the first that is on disk.
func (b *Buffer) ForgetAborted(firstOnDisk storage.Seq, now time.Time) {
	for id, record := range b.aborted {
		mayStillSend := record.IsForced && now.Sub(time.UnixMilli(record.Deadline)) <= forcedAbortMemory
		if record.Before <= firstOnDisk && !mayStillSend {
			delete(b.aborted, id)
			b.changed[id] = struct{}{}
			b.isUnsaved = true
		}
	}
}

// BufferStats counts a buffer's transactions.
type BufferStats struct {
	Open, Hidden    int
	Commits, Aborts int64
	// SavedAt is in milliseconds, and 0 until the buffer has been saved.
	SavedAt int64
}

// Stats counts commits and aborts since the topic was loaded.
func (b *Buffer) Stats() BufferStats {
	return BufferStats{
		Open:    len(b.open),
		Hidden:  len(b.aborted),
		Commits: b.commits,
		Aborts:  b.aborts,
		SavedAt: b.savedAt,
	}
}

// Counters points at the counts behind Stats, for an owner that stores them and sets them again.
func (b *Buffer) Counters() []*int64 { return []*int64{&b.commits, &b.aborts, &b.savedAt} }
