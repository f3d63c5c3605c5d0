package topic

import (
	"errors"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// This file finds entries by their ids and their times.

// maxDisorder bounds how many entries are searched for one that is out of its order.
const maxDisorder = 100_000

// find returns the first entry whose id is not less than the given one, or the end, and whether it has that id.
// With inView, it also knows the ids that only the compacted view still has.
func (l *Log) find(id api.MessageID, inView bool) (seq storage.Seq, exact bool, err error) {
	seq, exact = l.stream.Find(id)
	if exact || !inView || seq > l.first() {
		return seq, exact, nil
	}
	entries, err := withView(l, func(v *compactedView) ([]Entry, error) {
		if v == nil {
			return nil, nil
		}
		return v.read(func(e Entry) bool { return e.ID.Compare(id) >= 0 }, oneEntry())
	})
	if len(entries) == 0 || entries[0].Seq > seq {
		return seq, false, err
	}
	return entries[0].Seq, entries[0].ID == id, err
}

// findMessage is find for a cursor that is to deliver the message.
// The id of a chunked message is that of its last chunk, and a consumer needs them all.
func (l *Log) findMessage(id api.MessageID) (seq storage.Seq, exact bool, err error) {
	seq, exact, err = l.find(id, true)
	if err != nil || !exact {
		return seq, false, err
	}
	named, err := l.readRetained(seq)
	if err != nil || named.Metadata.GetChunkId() == 0 {
		return seq, true, err
	}
	for at := seq - 1; at >= max(seq-maxDisorder, 0); at-- {
		entry, err := l.readRetained(at)
		if err != nil {
			return 0, false, err
		}
		if entry.Metadata.GetUuid() == named.Metadata.GetUuid() && entry.Metadata.GetChunkId() == 0 {
			return entry.Seq, true, nil
		}
	}
	return seq, true, nil
}

// readRetained returns the entry, from the log or else from the compacted view, or the next that either has.
func (l *Log) readRetained(seq storage.Seq) (Entry, error) {
	read := l.read
	if seq < l.first() {
		read = l.readCompacted
	}
	entries, err := read(seq, oneEntry())
	if len(entries) == 0 {
		return Entry{}, err
	}
	return entries[0], nil
}

// errFound ends a scan.
var errFound = errors.New("found")

// firstPublishedAt returns the first entry that its producer stamped with the time or a later one, or the end.
func (l *Log) firstPublishedAt(millis int64) (storage.Seq, error) {
	found, err := l.stream.Search(0, func(s storage.Entry) bool { return isPublishedSince(s.Data, millis) })
	if err != nil {
		return 0, err
	}
	// Publish times are not in order where producers differ in their delay, so the search may have passed over some.
	// Those cannot have been stored before the time.
	from, err := l.stream.FirstAppendedSince(found-maxDisorder, millis)
	if err != nil {
		return 0, err
	}
	err = l.Scan(from, found, func(entry Entry) error {
		if int64(entry.Metadata.GetPublishTime()) < millis {
			return nil
		}
		found = entry.Seq
		return errFound
	})
	if errors.Is(err, errFound) {
		return found, nil
	}
	return found, err
}

// isPublishedSince stops a search at an entry that cannot be parsed, so that reading it reports why.
func isPublishedSince(data []byte, millis int64) bool {
	entry, err := wire.ParseEntry(data)
	return err != nil || int64(entry.Metadata.GetPublishTime()) >= millis
}

// orEarlierInView returns an entry that only the compacted view still has, if that was published at the time or later,
// and the given entry is the oldest in the log.
func (l *Log) orEarlierInView(seq storage.Seq, millis int64) (storage.Seq, error) {
	if seq > l.first() {
		return seq, nil
	}
	return withView(l, func(v *compactedView) (storage.Seq, error) { return v.firstPublishedAt(millis, seq) })
}

// rewindTo returns where a cursor starts that is to deliver everything published at the time or later.
func (l *Log) rewindTo(millis int64) (storage.Seq, error) {
	seq, err := l.firstPublishedAt(millis)
	if err != nil {
		return 0, err
	}
	return l.orEarlierInView(seq, millis)
}

// firstYoungerThan returns the first entry that has not reached the age, by the broker's clock.
func (l *Log) firstYoungerThan(age time.Duration, now time.Time) (storage.Seq, error) {
	oldest := now.Add(-age).UnixMilli()
	seq, err := l.stream.FirstAppendedSince(0, oldest)
	if err != nil {
		return 0, err
	}
	return l.orEarlierInView(seq, oldest)
}
