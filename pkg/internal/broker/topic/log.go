package topic

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// Entry is a stored entry.
type Entry = subscription.Entry

const (
	// maxReadBytes bounds one read of the log, unless that is of a single entry.
	maxReadBytes = 512 << 10
	// scanEntries is how many entries a scan reads at a time.
	scanEntries = 1024
)

// Log is a topic's stored entries, and what compaction has left of them.
// Its methods do I/O, and take no lock of the topic's.
type Log struct {
	env    *Env
	stream *storage.Stream // nil if the topic is non-persistent
	view   atomic.Pointer[compactedView]
}

// readLimits bounds a read.
type readLimits struct {
	entries, bytes int
	// reserve, unless it is nil, provides the memory.
	reserve storage.Reserve
}

func oneEntry() readLimits { return readLimits{entries: 1} }

// End is the number that the next entry will get.
func (l *Log) End() storage.Seq {
	_, end := l.bounds()
	return end
}

// first is the oldest stored entry.
func (l *Log) first() storage.Seq {
	first, _ := l.bounds()
	return first
}

func (l *Log) bounds() (first, end storage.Seq) {
	if l.stream == nil {
		return 0, 0
	}
	return l.stream.Bounds()
}

func (l *Log) close() {
	if l.stream != nil {
		l.stream.Close()
	}
	if view := l.view.Load(); view != nil {
		view.stream.Close()
	}
}

// read returns consecutive entries from the given one, or from the oldest stored.
// With an error, it returns those before it.
func (l *Log) read(from storage.Seq, limits readLimits) ([]Entry, error) {
	stored, err := l.stream.ReadReserving(from, limits.entries, limits.bytes, limits.reserve)
	entries := make([]Entry, 0, len(stored))
	for _, s := range stored {
		entry, err := wire.ParseEntry(s.Data)
		if err != nil {
			return entries, fmt.Errorf("entry %s: %w", s.ID, err)
		}
		if l.env.Faults != nil && entry.Metadata.DeliverAtTime != nil {
			// The producer's clock has not moved with the test's. The entry's bytes stay as they are.
			*entry.Metadata.DeliverAtTime += l.env.Faults.ClockAhead(s.AppendedAt).Milliseconds()
		}
		entries = append(entries, Entry{Seq: s.Seq, ID: s.ID, Entry: entry})
	}
	return entries, err
}

// entryAt returns the entry, or the next that is stored, or else the given error.
func (l *Log) entryAt(seq storage.Seq, missing error) (Entry, error) {
	entries, err := l.read(seq, oneEntry())
	if len(entries) == 0 {
		return Entry{}, cmp.Or(err, missing)
	}
	return entries[0], nil
}

// readEach returns the listed entries, which are in order, as far as the limits allow.
func (l *Log) readEach(wanted []storage.Seq, limits readLimits) (entries []Entry, err error) {
	for len(wanted) > 0 && limits.bytes > 0 {
		limits.entries = 1
		for limits.entries < len(wanted) && wanted[limits.entries] == wanted[0]+storage.Seq(limits.entries) {
			limits.entries++
		}
		run, err := l.read(wanted[0], limits)
		if len(run) == 0 || run[0].Seq != wanted[0] {
			return entries, err // It may have been trimmed since it was listed.
		}
		entries = append(entries, run...)
		if err != nil {
			return entries, err
		}
		wanted = wanted[len(run):]
		limits.bytes -= sizeOf(run)
	}
	return entries, nil
}

func sizeOf(entries []Entry) (bytes int) {
	for _, entry := range entries {
		bytes += len(entry.Bytes)
	}
	return bytes
}

// ReadPart fills the buffer with an entry's bytes from an offset. The caller checks them against the entry's checksum.
func (l *Log) ReadPart(seq storage.Seq, offset int, buf []byte) error {
	return l.stream.ReadPart(seq, offset, buf)
}

// Scan visits the stored entries from one up to another.
func (l *Log) Scan(from, end storage.Seq, visit func(Entry) error) error {
	for from < end {
		entries, err := l.read(from, readLimits{entries: int(min(end-from, scanEntries)), bytes: maxReadBytes})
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

// publishTime returns an entry's, or atEnd if there is none.
func (l *Log) publishTime(seq storage.Seq, atEnd int64) (int64, error) {
	entries, err := l.read(seq, oneEntry())
	if len(entries) == 0 {
		return atEnd, err
	}
	return int64(entries[0].Metadata.GetPublishTime()), nil
}

// appendedAt returns when an entry was stored, but no time in the future, and false if there is none.
func (l *Log) appendedAt(seq storage.Seq, now time.Time) (time.Time, bool, error) {
	stored, err := l.stream.Read(seq, 1, 0)
	if len(stored) == 0 {
		return now, false, err
	}
	return time.UnixMilli(min(stored[0].AppendedAt, now.UnixMilli())), true, nil
}
