package storage

import (
	"errors"
	"fmt"
	"sort"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// Entry is a stored entry.
type Entry struct {
	Seq Seq
	ID  api.MessageID
	// AppendedAt is the broker's time, in milliseconds. It never falls within a ledger.
	AppendedAt int64
	Data       []byte
}

// Read returns consecutive entries from the given one, or from the oldest stored if that is later.
// It may return fewer than the limits allow, but returns none only at the end of the stream.
func (s *Stream) Read(from Seq, maxEntries, maxBytes int) ([]Entry, error) {
	return s.ReadReserving(from, maxEntries, maxBytes, nil)
}

// Reserve returns so many bytes of memory for a read, or nil if nothing should be read.
type Reserve func(size int) []byte

// ReadReserving is Read that gets its memory from reserve, unless that is nil.
func (s *Stream) ReadReserving(from Seq, maxEntries, maxBytes int, reserve Reserve) (entries []Entry, err error) {
	err = s.retrying(func() error {
		entries, err = s.read(from, maxEntries, maxBytes, reserve)
		reserve = nil // It may wait, and the second attempt holds up commits.
		return err
	})
	return entries, err
}

// ReadPart fills the buffer with an entry's data from an offset. Unlike Read, it leaves checking them to the caller.
func (s *Stream) ReadPart(seq Seq, offset int, buf []byte) error {
	return s.retrying(func() error {
		found, locations, err := s.locate(seq, 1)
		if err != nil {
			return s.readFailed(seq, err)
		}
		if found != seq || len(locations) == 0 {
			return s.readFailed(seq, errors.New("it has been trimmed"))
		}
		at := locations[0]
		start := int64(at.Offset) + seglog.RecordOverhead + recordHeadSize
		_, err = s.store.log.Bytes(at.Segment).ReadAt(buf, start+int64(offset))
		return err
	})
}

// retrying tries again, with commits held off, because one may just have moved what the first attempt looked for.
func (s *Stream) retrying(attempt func() error) error {
	if attempt() == nil {
		return nil
	}
	s.store.commitMu.Lock()
	defer s.store.commitMu.Unlock()
	return attempt()
}

func (s *Stream) read(from Seq, maxEntries, maxBytes int, reserve Reserve) ([]Entry, error) {
	from, locations, err := s.locate(from, int64(maxEntries))
	if err != nil {
		return nil, s.readFailed(from, err)
	}
	size := 0
	for i, at := range locations {
		if i > 0 && size+seglog.RecordOverhead+int(at.Size) > maxBytes {
			locations = locations[:i]
			break
		}
		size += seglog.RecordOverhead + int(at.Size)
	}
	var memory []byte
	if reserve == nil || size == 0 {
		memory = make([]byte, size)
	} else {
		memory = reserve(size)
	}
	if memory == nil {
		return nil, nil
	}
	bodies, err := s.store.log.ReadInto(memory, locations)
	if err != nil && len(bodies) == 0 {
		return nil, s.readFailed(from, err)
	}
	entries := make([]Entry, len(bodies))
	for i, body := range bodies {
		head, err := parseRecord(body)
		if err != nil || head.stream != s.id || head.seq != from+Seq(i) {
			return nil, s.readFailed(from+Seq(i), fmt.Errorf("%w: the index points at another record", ErrCorrupt))
		}
		entries[i] = Entry{Seq: head.seq, ID: head.id, AppendedAt: head.millis, Data: body[recordHeadSize:]}
	}
	return entries, nil
}

func (s *Stream) readFailed(seq Seq, cause error) error {
	return fmt.Errorf("read entry %s of %s: %w", s.ID(seq), s.owner, cause)
}

// view is a ledger as it was at one moment. Its slices are never written to within their length.
type view struct {
	liveLedger
	live *liveLedger
}

// viewOf returns the ledger that holds the entry, and the entry clamped to the stream's bounds.
func (s *Stream) viewOf(seq Seq) (view, Seq, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deleted {
		return view{}, 0, ErrClosed
	}
	ledger := s.ledgerOf(seq)
	return view{*ledger, ledger}, min(max(seq, ledger.First), ledger.End()), nil
}

// locate finds a run of entries within one block or tail.
func (s *Stream) locate(from Seq, most int64) (Seq, []seglog.Location, error) {
	v, from, err := s.viewOf(from)
	if err != nil {
		return from, nil, err
	}
	if from >= v.tailStart() {
		tail := v.tail[from-v.tailStart():]
		return from, tail[:min(int64(len(tail)), most)], nil
	}
	var locations []seglog.Location
	err = s.inBlock(v, from, func(tx *Tx, l link) (err error) {
		locations, err = tx.locations(l, from, min(from+most, l.end()))
		return err
	})
	return from, locations, err
}

func (s *Stream) inBlock(v view, seq Seq, read func(*Tx, link) error) error {
	return s.store.View(func(tx *Tx) (err error) {
		if v.links == nil {
			v.links, err = tx.chain(v.Head)
			if err != nil {
				return err
			}
			s.mu.Lock()
			if v.live.Head == v.Head {
				v.live.links = v.links
			}
			s.mu.Unlock()
		}
		at := sort.Search(len(v.links), func(i int) bool { return v.links[i].end() > seq })
		if at == len(v.links) || v.links[at].First > seq {
			return fmt.Errorf("%w: the index lacks entry %d of ledger %d", ErrCorrupt, seq-v.First, v.ID)
		}
		return read(tx, v.links[at])
	})
}

// BytesFrom is the size of the stored entries from the given one on.
func (s *Stream) BytesFrom(seq Seq) (size int64, err error) {
	err = s.retrying(func() error {
		v, seq, err := s.viewOf(seq)
		if err != nil {
			return err
		}
		before := v.BytesBefore
		switch {
		case seq >= v.tailStart():
			before += v.Bytes - totalDataSize(v.tail[seq-v.tailStart():])
		case seq > v.First:
			err = s.inBlock(v, seq, func(tx *Tx, l link) error {
				locations, err := tx.locations(l, l.First, seq)
				before = l.BytesBefore + totalDataSize(locations)
				return err
			})
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		size = s.open().BytesBefore + s.open().Bytes - before
		return err
	})
	return size, err
}

// Search returns the first entry, from the given one on, for which the test holds, or the end.
// The test must hold for all entries after that one.
func (s *Stream) Search(from Seq, test func(Entry) bool) (Seq, error) {
	first, end := s.Bounds()
	return s.search(min(max(first, from), end), end, test)
}

func (s *Stream) search(low, high Seq, test func(Entry) bool) (Seq, error) {
	for low < high {
		middle := low + (high-low)/2
		entries, err := s.Read(middle, 1, 0)
		if err != nil {
			return 0, err
		}
		if len(entries) == 0 || test(entries[0]) {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low, nil
}
