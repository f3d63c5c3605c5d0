package engine

import (
	"errors"
	"maps"
	"math"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

const (
	// notYetStored stands for the first entry of a transaction while that is on its way to the disk.
	notYetStored = math.MaxInt64
	// clockMargin allows for a client whose clock is ahead, and whose own timer started later.
	clockMargin = 5 * time.Second
	// forcedAbortMemory is how long after its deadline a topic at least remembers a transaction whose client may still be sending.
	forcedAbortMemory = 24 * time.Hour
)

// txnBuffer is which of a topic's entries consumers may see. A topic has one from its first transaction on. topic.mu guards it.
// Like deduplication, it is saved with the cursors, and brought up to date from the entries that follow.
type txnBuffer struct {
	bufferRecord
	aborted map[api.TxnID]abortedRecord
	// changed is the keys of aborted that have come or gone since the last save.
	changed   map[api.TxnID]struct{}
	isUnsaved bool
	// savedAt is 0 until it has been saved, and no entry of a transaction is stored before that.
	savedAt   int64
	savedUpto storage.Seq

	commits, aborts int64
}

// needBuffer is called with topic.mu held.
func (t *topic) needBuffer() *txnBuffer {
	if t.txns == nil {
		t.txns = newBuffer(bufferRecord{Upto: t.stream.End()})
		t.markBufferUnsaved()
	}
	return t.txns
}

func newBuffer(record bufferRecord) *txnBuffer {
	b := &txnBuffer{bufferRecord: record, savedUpto: record.Upto, aborted: map[api.TxnID]abortedRecord{}, changed: map[api.TxnID]struct{}{}}
	if b.Open == nil {
		b.Open = map[api.TxnID]storage.Seq{}
	}
	return b
}

func (t *topic) markBufferUnsaved() {
	t.txns.isUnsaved = true
	t.markUnsaved()
}

// note records a stored entry.
func (b *txnBuffer) note(seq storage.Seq, entry wire.Entry) {
	b.Upto = max(b.Upto, seq+1)
	if id := entry.Txn(); id != nil && entry.Metadata.MarkerType == nil {
		if first, isOpen := b.Open[*id]; !isOpen || seq < first {
			b.Open[*id] = seq
		}
	}
}

// end lets consumers at a transaction's entries, or past them. It changes nothing the second time.
func (b *txnBuffer) end(id api.TxnID, outcome txnOutcome, deadline int64) {
	_, wasOpen := b.Open[id]
	delete(b.Open, id)
	switch {
	case wasOpen && outcome == committed:
		b.commits++
	case wasOpen:
		b.aborts++
	}
	if wasOpen && outcome == aborted || outcome == forcedAbort {
		b.aborted[id], b.changed[id] = abortedRecord{Before: b.Upto, Deadline: deadline, IsForced: outcome == forcedAbort}, struct{}{}
	}
}

// readableEnd is the first entry that consumers must wait for. The caller holds topic.mu.
func (t *topic) readableEnd() storage.Seq {
	if t.txns == nil {
		return t.stream.End()
	}
	end := t.txns.Upto
	for _, first := range t.txns.Open {
		end = min(end, first)
	}
	return end
}

func (t *topic) lockedReadableEnd() storage.Seq {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.readableEnd()
}

func (t *topic) isAborted(entry wire.Entry) bool {
	if t.txns == nil || entry.Metadata == nil || entry.Txn() == nil {
		return false
	}
	_, isAborted := t.txns.aborted[*entry.Txn()]
	return isAborted
}

// committedOf ends what was read at the readable end, and empties the entries of aborted transactions. The caller holds topic.mu.
func (t *topic) committedOf(entries []subscription.Entry) []subscription.Entry {
	if t.txns == nil {
		return entries
	}
	end := t.readableEnd()
	for i, entry := range entries {
		if entry.Seq >= end {
			return entries[:i]
		}
		if t.isAborted(entry.Entry) {
			entries[i].Entry = wire.Entry{}
		}
	}
	return entries
}

// onlyCommitted is committedOf for the results of a read, by a caller that does not hold topic.mu.
func (t *topic) onlyCommitted(entries []subscription.Entry, err error) ([]subscription.Entry, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.committedOf(entries), err
}

// mayBeLateIn reports whether a client can have made the entry before it knew that the broker had aborted the transaction.
// An entry was made before it arrived, even if its client's clock is ahead.
func (b *txnBuffer) mayBeLateIn(id api.TxnID, entry wire.Entry, now time.Time) bool {
	record := b.aborted[id]
	madeAt := min(int64(entry.Metadata.GetPublishTime()), now.UnixMilli())
	return record.IsForced && madeAt <= record.Deadline+clockMargin.Milliseconds()
}

// latestClientTime is what a client's clock may show now, in milliseconds, even if the broker's has been set back.
// A deadline is compared with publish times, so one that is too early lets an aborted message pass for a plain one.
func (e *Engine) latestClientTime() int64 {
	return max(e.now().UnixMilli(), e.openedAt.Add(e.uptime()).UnixMilli())
}

// forgetAborted drops the transactions whose entries have been trimmed for good.
func (t *topic) forgetAborted(now time.Time) {
	first := t.stream.FirstOnDisk()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.txns == nil {
		return
	}
	for id, record := range t.txns.aborted {
		if record.Before <= first && (!record.IsForced || now.Sub(time.UnixMilli(record.Deadline)) > forcedAbortMemory) {
			delete(t.txns.aborted, id)
			t.txns.changed[id] = struct{}{}
			t.markBufferUnsaved()
		}
	}
}

// restoreBuffer aborts a transaction that the coordinator does not know, since that keeps a commit until every topic has saved it.
func (t *topic) restoreBuffer() error {
	key, now := streamKey(t.record.Stream), t.engine.now().UnixMilli()
	err := t.engine.store.View(func(tx *storage.Tx) error {
		record, found, err := bufferTable.Get(tx, key)
		if !found {
			return err
		}
		t.txns = newBuffer(record)
		t.txns.savedAt = now
		all, err := abortedTable.All(tx, key)
		for text, record := range all {
			var id api.TxnID
			err = errors.Join(err, id.UnmarshalText([]byte(text)))
			t.txns.aborted[id] = record
		}
		return err
	})
	b := t.txns
	if err != nil || b == nil {
		return err
	}
	if b.IsRepaired {
		if err := t.recallAborts(); err != nil {
			return err
		}
	}
	saved := b.record()
	err = t.scan(b.Upto, t.stream.End(), func(entry subscription.Entry) error {
		b.note(entry.Seq, entry.Entry)
		if id := entry.Txn(); id != nil && entry.Metadata.GetMarkerType() == int32(pb.MarkerType_TXN_COMMIT) {
			b.end(*id, committed, now)
		}
		return nil
	})
	if err != nil {
		return err
	}
	b.Upto = t.stream.End()
	for id := range b.Open {
		if !t.engine.txns.knows(id) {
			b.end(id, forcedAbort, t.engine.latestClientTime())
		}
	}
	if b.Upto != saved.Upto || !maps.Equal(b.Open, saved.Open) {
		t.markBufferUnsaved()
	}
	return nil
}

// recallAborts goes by the markers.
func (t *topic) recallAborts() error {
	b := t.txns
	t.markBufferUnsaved()
	return t.scan(0, b.Upto, func(entry subscription.Entry) error {
		if id := entry.Txn(); id != nil && entry.Metadata.GetMarkerType() == int32(pb.MarkerType_TXN_ABORT) && !t.isAborted(entry.Entry) {
			b.aborted[*id], b.changed[*id] = abortedRecord{Before: entry.Seq}, struct{}{}
		}
		return nil
	})
}

func (b *txnBuffer) record() bufferRecord {
	return bufferRecord{Upto: b.Upto, Open: maps.Clone(b.Open)}
}

// bufferChanges is what a buffer has to save. An aborted transaction that is nil is to be deleted.
type bufferChanges struct {
	record  bufferRecord
	aborted map[api.TxnID]*abortedRecord
}

func (b *txnBuffer) takeChanges() *bufferChanges {
	if b == nil || !b.isUnsaved {
		return nil
	}
	c := &bufferChanges{b.record(), map[api.TxnID]*abortedRecord{}}
	for id := range b.changed {
		c.aborted[id] = nil
		if record, ok := b.aborted[id]; ok {
			c.aborted[id] = &record
		}
	}
	b.isUnsaved = false
	clear(b.changed)
	return c
}

func (c *bufferChanges) write(tx *storage.Tx, key string) error {
	err := bufferTable.Put(tx, key, c.record)
	for id, record := range c.aborted {
		if record == nil {
			err = errors.Join(err, abortedTable.Delete(tx, key+id.String()))
		} else {
			err = errors.Join(err, abortedTable.Put(tx, key+id.String(), *record))
		}
	}
	return err
}

func (c *bufferChanges) settle(t *topic, isSaved bool) {
	if isSaved {
		t.txns.savedAt, t.txns.savedUpto = t.engine.now().UnixMilli(), c.record.Upto
		return
	}
	for id := range c.aborted {
		t.txns.changed[id] = struct{}{}
	}
	t.markBufferUnsaved()
}
