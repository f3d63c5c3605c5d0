package txn

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// Log is what a buffer needs of its topic's entries.
type Log interface {
	End() storage.Seq
	// Scan visits the stored entries from one up to another.
	Scan(from, end storage.Seq, visit func(subscription.Entry) error) error
}

// RestoreBuffer returns nil for a topic that has no buffer. It aborts a transaction that has no record,
// since a commit keeps its record until every topic has saved it.
func (c *Coordinator) RestoreBuffer(stream storage.StreamID, log Log) (*Buffer, error) {
	b, isRepaired, err := readBuffer(c.options.Store, records.StreamKey(stream))
	if err != nil || b == nil {
		return nil, err
	}
	now := c.nowMillis()
	b.savedAt = now
	if isRepaired {
		if err := b.recallAborts(log); err != nil {
			return nil, err
		}
	}
	err = log.Scan(b.upto, log.End(), func(entry subscription.Entry) error {
		b.Note(entry.Seq, entry.Entry)
		if id := markerOf(entry.Entry, pb.MarkerType_TXN_COMMIT); id != nil {
			b.End(Ending{ID: *id, Outcome: records.Committed, Deadline: now})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	b.isUnsaved = b.isUnsaved || b.upto != log.End()
	b.upto = log.End()
	for id := range b.open {
		if !c.Knows(id) {
			b.End(Ending{ID: id, Outcome: records.ForcedAbort, Deadline: c.latestClientTime()})
		}
	}
	return b, nil
}

func readBuffer(store *storage.Store, key string) (b *Buffer, isRepaired bool, err error) {
	err = store.View(func(tx *storage.Tx) error {
		record, found, err := records.TxnBuffers.Get(tx, key)
		if !found {
			return err
		}
		isRepaired = record.IsRepaired
		b = NewBuffer(record.Upto)
		b.isUnsaved = isRepaired
		maps.Copy(b.open, record.Open)
		for id, first := range b.open {
			if first != notYetStored {
				b.byAge = append(b.byAge, id)
			}
		}
		slices.SortFunc(b.byAge, func(x, y api.TxnID) int { return cmp.Compare(b.open[x], b.open[y]) })
		aborted, err := records.AbortedTxns.All(tx, key)
		for text, record := range aborted {
			var id api.TxnID
			err = errors.Join(err, id.UnmarshalText([]byte(text)))
			b.aborted[id] = record
		}
		return err
	})
	return b, isRepaired, err
}

// markerOf returns the transaction that the entry ends, if it is a marker of that kind.
func markerOf(entry wire.Entry, kind pb.MarkerType) *api.TxnID {
	if entry.Metadata.GetMarkerType() != int32(kind) {
		return nil
	}
	return entry.Txn()
}

// recallAborts finds by their markers the aborts whose records a repair may have lost.
func (b *Buffer) recallAborts(log Log) error {
	return log.Scan(0, b.upto, func(entry subscription.Entry) error {
		if id := markerOf(entry.Entry, pb.MarkerType_TXN_ABORT); id != nil && !b.IsAborted(*id) {
			b.aborted[*id] = records.AbortedTxn{Before: entry.Seq}
			b.changed[*id] = struct{}{}
		}
		return nil
	})
}

// IsUnsaved reports whether TakeChanges has anything.
func (b *Buffer) IsUnsaved() bool { return b.isUnsaved }

// SavedUpto is the first entry that would be read again after a crash.
func (b *Buffer) SavedUpto() storage.Seq { return b.savedUpto }

// BufferChanges is what a buffer has to save.
type BufferChanges struct {
	record  records.TxnBuffer
	aborted map[api.TxnID]records.AbortedTxn
	// forgotten is the aborted transactions whose records go.
	forgotten []api.TxnID
}

// TakeChanges must be followed by Settle.
func (b *Buffer) TakeChanges() *BufferChanges {
	c := &BufferChanges{
		record:  records.TxnBuffer{Upto: b.upto, Open: maps.Clone(b.open)},
		aborted: map[api.TxnID]records.AbortedTxn{},
	}
	for id := range b.changed {
		if record, ok := b.aborted[id]; ok {
			c.aborted[id] = record
		} else {
			c.forgotten = append(c.forgotten, id)
		}
	}
	b.isUnsaved = false
	clear(b.changed)
	return c
}

// Write stores the changes of the topic that has the stream.
func (c *BufferChanges) Write(tx *storage.Tx, stream storage.StreamID) error {
	key := records.StreamKey(stream)
	aborted := make(map[string]records.AbortedTxn, len(c.aborted))
	for id, record := range c.aborted {
		aborted[key+id.String()] = record
	}
	err := errors.Join(records.TxnBuffers.Put(tx, key, c.record), records.AbortedTxns.PutAll(tx, aborted))
	for _, id := range c.forgotten {
		err = errors.Join(err, records.AbortedTxns.Delete(tx, key+id.String()))
	}
	return err
}

// Settle says whether the changes were saved. If not, they are taken again next time.
func (b *Buffer) Settle(c *BufferChanges, isSaved bool, now time.Time) {
	if isSaved {
		b.savedAt = now.UnixMilli()
		b.savedUpto = c.record.Upto
		return
	}
	for _, id := range slices.AppendSeq(c.forgotten, maps.Keys(c.aborted)) {
		b.changed[id] = struct{}{}
	}
	b.isUnsaved = true
}
