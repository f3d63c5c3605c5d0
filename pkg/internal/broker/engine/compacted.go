package engine

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// compactedView is what is left of a topic's entries before the horizon. It is a stream of its own, so it outlives their
// ledgers. Each of its entries starts with the original's sequence number, ledger and entry, as little-endian u64s.
type compactedView struct {
	stream  *storage.Stream
	horizon storage.Seq
}

const (
	viewHeadSize = 24
	// viewOwner, followed by the topic, is the owner of a view's stream.
	viewOwner = "the compacted view of "
)

func encodeForView(entry subscription.Entry) []byte {
	data := make([]byte, 0, viewHeadSize+len(entry.Bytes))
	for _, number := range []int64{entry.Seq, entry.ID.Ledger, entry.ID.Entry} {
		data = binary.LittleEndian.AppendUint64(data, uint64(number))
	}
	return append(data, entry.Bytes...)
}

func originalOf(stored storage.Entry) subscription.Entry {
	number := func(at int) int64 { return int64(binary.LittleEndian.Uint64(stored.Data[at:])) }
	return subscription.Entry{Seq: number(0), ID: api.MessageID{Ledger: number(8), Entry: number(16)}}
}

// read returns entries from the first for which the test holds.
func (v *compactedView) read(test func(subscription.Entry) bool, most int) ([]subscription.Entry, error) {
	at, err := v.stream.Search(0, func(stored storage.Entry) bool { return test(originalOf(stored)) })
	if err != nil {
		return nil, err
	}
	return v.readAt(at, most)
}

func (v *compactedView) readAt(at storage.Seq, most int) ([]subscription.Entry, error) {
	stored, err := v.stream.Read(at, most, maxReadBytes)
	entries := make([]subscription.Entry, len(stored))
	for i := 0; i < len(stored) && err == nil; i++ {
		entries[i] = originalOf(stored[i])
		entries[i].Entry, err = wire.ParseEntry(stored[i].Data[viewHeadSize:])
	}
	if err != nil {
		return nil, fmt.Errorf("read the compacted view: %w", err)
	}
	return entries, nil
}

// firstPublishedAt returns the first entry that was published at the time or later, if that is before the limit.
func (v *compactedView) firstPublishedAt(millis int64, limit storage.Seq) (storage.Seq, error) {
	if v == nil {
		return limit, nil
	}
	at, err := v.stream.Search(0, func(stored storage.Entry) bool { return isPublishedSince(stored.Data[viewHeadSize:], millis) })
	if err != nil {
		return 0, err
	}
	entries, err := v.readAt(at, 1)
	if len(entries) > 0 {
		limit = min(limit, entries[0].Seq)
	}
	return limit, err
}

// inView runs read on the current view, which may be nil, and again if a compaction has replaced it meanwhile.
func inView[T any](t *topic, read func(*compactedView) (T, error)) (T, error) {
	for {
		view := t.view.Load()
		if result, err := read(view); !errors.Is(err, storage.ErrClosed) || t.view.Load() == view {
			return result, err
		}
	}
}

// readCompacted is read for a consumer that sees the view, followed by the entries that came after it.
func (t *topic) readCompacted(from storage.Seq, most int) ([]subscription.Entry, error) {
	return inView(t, func(v *compactedView) ([]subscription.Entry, error) {
		if v == nil || from >= v.horizon {
			entries, err := t.read(from, most, maxReadBytes)
			if first, _ := t.bounds(); len(entries) == 0 && from < first {
				return gapBefore(first), err
			}
			return entries, err
		}
		entries, err := v.read(func(e subscription.Entry) bool { return e.Seq >= from }, most)
		if len(entries) == 0 && err == nil {
			return gapBefore(v.horizon), nil
		}
		return entries, err
	})
}

// gapBefore moves a subscription on, with an entry that has nothing to deliver.
func gapBefore(end storage.Seq) []subscription.Entry { return []subscription.Entry{{Seq: end - 1}} }

// find is Stream.Find for a consumer. One that reads the view also knows the ids that only the view still has.
func (t *topic) find(id api.MessageID, isCompacted bool) (seq storage.Seq, exact bool, err error) {
	seq, exact = t.stream.Find(id)
	if first, _ := t.bounds(); exact || !isCompacted || seq > first {
		return seq, exact, nil
	}
	entries, err := inView(t, func(v *compactedView) ([]subscription.Entry, error) {
		if v == nil {
			return nil, nil
		}
		return v.read(func(e subscription.Entry) bool { return e.ID.Compare(id) >= 0 }, 1)
	})
	if len(entries) == 0 || entries[0].Seq > seq {
		return seq, false, err
	}
	return entries[0].Seq, entries[0].ID == id, err
}

// lastEntry returns the last entry that a consumer could be sent, if there is one.
func (t *topic) lastEntry(isCompacted bool) ([]subscription.Entry, error) {
	return inView(t, func(v *compactedView) ([]subscription.Entry, error) {
		first, _ := t.stream.Bounds()
		isViewed := v != nil && isCompacted
		if isViewed {
			first = max(first, v.horizon)
		}
		entries, err := lastForConsumers(first, t.lockedReadableEnd(), func(at storage.Seq) ([]subscription.Entry, error) {
			return t.onlyCommitted(t.read(at, 1, 0))
		})
		if len(entries) > 0 || err != nil || !isViewed {
			return entries, err
		}
		return lastForConsumers(0, v.stream.End(), func(at storage.Seq) ([]subscription.Entry, error) { return v.readAt(at, 1) })
	})
}

// lastForConsumers passes over markers and aborted entries, for which a reader would wait in vain.
func lastForConsumers(first, end storage.Seq, read func(storage.Seq) ([]subscription.Entry, error)) ([]subscription.Entry, error) {
	for at := end - 1; at >= first; at-- {
		if entries, err := read(at); len(entries) == 0 || entries[0].Metadata != nil && entries[0].Metadata.MarkerType == nil {
			return entries, err
		}
	}
	return nil, nil
}

// lastIndex is the batch index of an entry's last message that compaction has left, or -1 if it is no batch.
func lastIndex(entry wire.Entry, isCompacted bool) int32 {
	if !entry.IsBatch() {
		return -1
	}
	last := entry.Messages() - 1
	if isCompacted && !entry.IsOpaque() {
		if messages, err := entry.Batch(); err == nil { // A batch that cannot be opened was kept whole.
			for last > 0 && messages[last].Metadata.GetCompactedOut() {
				last--
			}
		}
	}
	return int32(last)
}
