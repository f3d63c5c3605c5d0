package engine

import (
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// The functions here do I/O, so topic.mu is not held.

// read returns consecutive entries from the given one, or from the oldest stored. It returns none only at the end.
func (t *topic) read(from storage.Seq, most, maxBytes int) ([]subscription.Entry, error) {
	stored, err := t.stream.Read(from, most, maxBytes)
	entries := make([]subscription.Entry, 0, len(stored))
	for _, s := range stored {
		entry, err := wire.ParseEntry(s.Data)
		if err != nil {
			return entries, fmt.Errorf("entry %s: %w", s.ID, err)
		}
		t.engine.controls.shiftDelay(entry, s.AppendedAt)
		entries = append(entries, subscription.Entry{Seq: s.Seq, ID: s.ID, Entry: entry})
	}
	return entries, err
}

// readPlan returns what it could read, even with an error.
func (t *topic) readPlan(plan subscription.Plan, isCompacted bool) (entries []subscription.Entry, err error) {
	if isCompacted {
		return t.readCompacted(plan.From, plan.Count)
	}
	if len(plan.Replay) == 0 {
		return t.read(plan.From, plan.Count, maxReadBytes)
	}
	for wanted, room := plan.Replay, maxReadBytes; len(wanted) > 0 && room > 0; {
		run := 1
		for run < len(wanted) && wanted[run] == wanted[0]+storage.Seq(run) {
			run++
		}
		got, err := t.read(wanted[0], run, room)
		if len(got) == 0 || got[0].Seq != wanted[0] {
			return entries, err // It has been trimmed since the plan was made.
		}
		for _, entry := range got {
			room -= len(entry.Bytes)
		}
		if entries, wanted = append(entries, got...), wanted[len(got):]; err != nil {
			return entries, err
		}
	}
	return entries, nil
}

// scan visits the stored entries from one up to another.
func (t *topic) scan(from, end storage.Seq, visit func(subscription.Entry) error) error {
	for from < end {
		entries, err := t.read(from, int(min(end-from, 1024)), maxReadBytes)
		if err != nil || len(entries) == 0 {
			return err
		}
		for _, entry := range entries {
			if entry.Seq >= end {
				return nil
			}
			if err := visit(entry); err != nil {
				return err
			}
			from = entry.Seq + 1
		}
	}
	return nil
}

// maxDisorder bounds how many entries are searched for one that was published after those that follow it.
const maxDisorder = 100_000

// firstPublishedAt returns the first entry that its producer stamped with the time or a later one, or the end.
func (t *topic) firstPublishedAt(millis int64) (storage.Seq, error) {
	found, err := t.stream.Search(0, func(s storage.Entry) bool { return isPublishedSince(s.Data, millis) })
	if err != nil {
		return 0, err
	}
	// Publish times are not in order where producers differ in their delay, so the search may have passed over some.
	// Those cannot have been stored before the time.
	from, err := t.stream.FirstAppendedSince(found-maxDisorder, millis)
	for err == nil && from < found {
		var entries []storage.Entry
		entries, err = t.stream.Read(from, int(min(found-from, 1024)), maxReadBytes)
		if len(entries) == 0 {
			break
		}
		for _, entry := range entries {
			if isPublishedSince(entry.Data, millis) {
				return min(entry.Seq, found), nil
			}
			from = entry.Seq + 1
		}
	}
	return found, err
}

// orEarlierInView returns an entry that only the compacted view still has, if that was published at the time or later,
// and the given entry is the oldest in the log.
func (t *topic) orEarlierInView(seq storage.Seq, millis int64) (storage.Seq, error) {
	if first, _ := t.bounds(); seq > first {
		return seq, nil
	}
	return inView(t, func(v *compactedView) (storage.Seq, error) { return v.firstPublishedAt(millis, seq) })
}

// rewindTo returns where a cursor starts that is to deliver everything published at the time or later.
func (t *topic) rewindTo(millis int64) (storage.Seq, error) {
	seq, err := t.firstPublishedAt(millis)
	if err != nil {
		return 0, err
	}
	return t.orEarlierInView(seq, millis)
}

// findMessage is find for a cursor that is to deliver the message. The id of a chunked message is that of its last chunk,
// and a consumer needs them all.
func (t *topic) findMessage(id api.MessageID) (seq storage.Seq, exact bool, err error) {
	seq, exact, err = t.find(id, true)
	if err != nil || !exact {
		return seq, false, err
	}
	named, err := t.readRetained(seq)
	if err != nil || named.Metadata.GetChunkId() == 0 {
		return seq, true, err
	}
	for at := seq - 1; at >= max(seq-maxDisorder, 0); at-- {
		entry, err := t.readRetained(at)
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
func (t *topic) readRetained(seq storage.Seq) (Entry, error) {
	read := func() ([]Entry, error) { return t.read(seq, 1, 0) }
	if first, _ := t.bounds(); seq < first {
		read = func() ([]Entry, error) { return t.readCompacted(seq, 1) }
	}
	entries, err := read()
	if len(entries) == 0 {
		return Entry{}, err
	}
	return entries[0], nil
}

// isPublishedSince stops a search at an entry that cannot be parsed, so that reading it reports why.
func isPublishedSince(data []byte, millis int64) bool {
	entry, err := wire.ParseEntry(data)
	return err != nil || int64(entry.Metadata.GetPublishTime()) >= millis
}
