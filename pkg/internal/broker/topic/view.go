package topic

import (
	"errors"
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// compactedView is what is left of a topic's entries before the horizon. It is a stream of its own, so it outlives
// their ledgers.
type compactedView struct {
	stream  *storage.Stream
	horizon storage.Seq
}

// read returns entries from the first for which the test holds.
func (v *compactedView) read(test func(Entry) bool, limits readLimits) ([]Entry, error) {
	at, err := v.stream.Search(0, func(stored storage.Entry) bool { return test(records.OriginalOf(stored.Data)) })
	if err != nil {
		return nil, err
	}
	return v.readAt(at, limits)
}

// readAt counts the view's own entries.
func (v *compactedView) readAt(at storage.Seq, limits readLimits) ([]Entry, error) {
	stored, err := v.stream.ReadReserving(at, limits.entries, limits.bytes, limits.reserve)
	entries := make([]Entry, len(stored))
	for i := 0; i < len(stored) && err == nil; i++ {
		entries[i] = records.OriginalOf(stored[i].Data)
		entries[i].Entry, err = wire.ParseEntry(stored[i].Data[records.ViewHeadSize:])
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
	at, err := v.stream.Search(0, func(stored storage.Entry) bool {
		return isPublishedSince(stored.Data[records.ViewHeadSize:], millis)
	})
	if err != nil {
		return 0, err
	}
	entries, err := v.readAt(at, oneEntry())
	if len(entries) > 0 {
		limit = min(limit, entries[0].Seq)
	}
	return limit, err
}

// withView runs read on the current view, which may be nil, and again if a compaction has replaced it meanwhile.
func withView[T any](l *Log, read func(*compactedView) (T, error)) (T, error) {
	for {
		view := l.view.Load()
		result, err := read(view)
		if !errors.Is(err, storage.ErrClosed) || l.view.Load() == view {
			return result, err
		}
	}
}

// readCompacted is read for a consumer that sees the view, followed by the entries that came after it.
func (l *Log) readCompacted(from storage.Seq, limits readLimits) ([]Entry, error) {
	return withView(l, func(v *compactedView) ([]Entry, error) {
		if v == nil || from >= v.horizon {
			if first, end := l.bounds(); from < first && first == end {
				return gapBefore(first), nil
			}
			return l.read(from, limits)
		}
		at, err := v.stream.Search(
			0,
			func(stored storage.Entry) bool { return records.OriginalOf(stored.Data).Seq >= from },
		)
		if err != nil {
			return nil, err
		}
		if at == v.stream.End() {
			return gapBefore(v.horizon), nil
		}
		return v.readAt(at, limits)
	})
}

// gapBefore moves a subscription on, with an entry that has nothing to deliver.
func gapBefore(end storage.Seq) []Entry { return []Entry{{Seq: end - 1}} }

// lastEntry returns the last entry that a consumer could be sent, and false if there is none.
func (t *Topic) lastEntry(inView bool) (Entry, bool, error) {
	l := &t.log
	last, err := withView(l, func(v *compactedView) (*Entry, error) {
		first := l.first()
		hasView := v != nil && inView
		if hasView {
			first = max(first, v.horizon)
		}
		last, err := lastForConsumers(first, t.readableEnd(), t.readCommitted)
		if last != nil || err != nil || !hasView {
			return last, err
		}
		return lastForConsumers(0, v.stream.End(), v.readAt)
	})
	if last == nil {
		return Entry{}, false, err
	}
	return *last, true, err
}

// lastForConsumers passes over markers and aborted entries, for which a reader would wait in vain.
// It goes back in growing steps, since there may be many of those.
func lastForConsumers(first, end storage.Seq, read func(storage.Seq, readLimits) ([]Entry, error)) (*Entry, error) {
	for step := storage.Seq(1); end > first; step = min(2*step, scanEntries) {
		var last *Entry
		start := max(end-step, first)
		for at := start; at < end; {
			entries, err := read(at, readLimits{entries: int(end - at), bytes: maxReadBytes})
			if err != nil || len(entries) == 0 {
				return last, err
			}
			for i, entry := range entries {
				if entry.Metadata != nil && entry.Metadata.MarkerType == nil {
					last = &entries[i]
				}
			}
			at += storage.Seq(len(entries))
		}
		if last != nil {
			return last, nil
		}
		end = start
	}
	return nil, nil
}

// lastIndex is the batch index of an entry's last message that compaction has left, or -1 if it is no batch.
func lastIndex(entry wire.Entry, inView bool) int32 {
	if !entry.IsBatch() {
		return -1
	}
	last := entry.Messages() - 1
	if !inView || entry.IsOpaque() {
		return int32(last)
	}
	messages, err := entry.Batch()
	if err != nil {
		return int32(last) // A batch that cannot be opened was kept whole.
	}
	for last > 0 && messages[last].Metadata.GetCompactedOut() {
		last--
	}
	return int32(last)
}
