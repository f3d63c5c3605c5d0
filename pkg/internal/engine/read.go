package engine

import (
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/wire"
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

// firstPublishedAt returns the first entry that its producer stamped with the time or a later one, or the end.
func (t *topic) firstPublishedAt(millis int64) (storage.Seq, error) {
	return t.stream.Search(0, func(s storage.Entry) bool { return isPublishedSince(s.Data, millis) })
}

// isPublishedSince stops a search at an entry that cannot be parsed, so that reading it reports why.
func isPublishedSince(data []byte, millis int64) bool {
	entry, err := wire.ParseEntry(data)
	return err != nil || int64(entry.Metadata.GetPublishTime()) >= millis
}

// firstAppendedAt is like firstPublishedAt, by the broker's clock. Ages count from that, whatever a client's clock says.
func (t *topic) firstAppendedAt(from storage.Seq, millis int64) (storage.Seq, error) {
	return t.stream.Search(from, func(s storage.Entry) bool { return s.AppendedAt >= millis })
}
