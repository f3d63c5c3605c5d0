package topic

import (
	"slices"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
)

const (
	maxSharedBytes = 12 << 20
	maxSharedRuns  = 128
)

// sharedReads keeps the latest reads of topics that have several subscriptions, so that an entry which they all want
// is read once. Entries never change, so nothing in it goes out of date.
type sharedReads struct {
	mu    sync.Mutex
	runs  []*sharedRun // oldest first
	bytes int
}

// sharedRun is one read. Its entries are set before done is closed.
type sharedRun struct {
	stream  storage.StreamID
	from    storage.Seq
	done    chan struct{}
	entries []Entry
	bytes   int
}

// read is Log.read that takes what another subscription has read, or is reading.
func (r *sharedReads) read(log *Log, from storage.Seq, limits readLimits) ([]Entry, error) {
	run, isNew := r.findOrStart(log.stream.StreamID(), from)
	if !isNew {
		<-run.done
		if entries := run.slice(from, limits); len(entries) > 0 {
			return entries, nil
		}
		return log.read(from, limits)
	}
	var entries []Entry
	defer func() { r.finish(run, entries) }()
	entries, err := log.read(from, limits)
	return slices.Clone(entries), err
}

func (r *sharedReads) findOrStart(stream storage.StreamID, from storage.Seq) (run *sharedRun, isNew bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, run := range slices.Backward(r.runs) {
		covers := run.from == from || run.from < from && from < run.from+storage.Seq(len(run.entries))
		if run.stream == stream && covers {
			return run, false
		}
	}
	run = &sharedRun{stream: stream, from: from, done: make(chan struct{})}
	r.runs = append(r.runs, run)
	return run, true
}

func (r *sharedReads) finish(run *sharedRun, entries []Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer close(run.done)
	at := slices.Index(r.runs, run)
	isUsable := len(entries) > 0 && entries[0].Seq == run.from
	if isUsable {
		run.entries = entries
	}
	switch {
	case at < 0:
	case isUsable:
		run.bytes = sizeOf(entries)
		r.bytes += run.bytes
	default:
		r.runs = slices.Delete(r.runs, at, at+1)
	}
	for r.bytes > maxSharedBytes || len(r.runs) > maxSharedRuns {
		r.bytes -= r.runs[0].bytes
		r.runs = slices.Delete(r.runs, 0, 1)
	}
}

// slice returns a copy, which its reader may change.
func (run *sharedRun) slice(from storage.Seq, limits readLimits) []Entry {
	rest := run.entries[min(int(from-run.from), len(run.entries)):]
	count := 0
	for bytes := 0; count < min(len(rest), limits.entries); count++ {
		bytes += len(rest[count].Bytes)
		if count > 0 && bytes > limits.bytes {
			break
		}
	}
	return slices.Clone(rest[:count])
}

func (r *sharedReads) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.runs = nil
	r.bytes = 0
}
