package storage

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/pulsarkit/pulsarkit/pkg/internal/storage/seglog"
)

// isMostlyDead bounds the copying: each byte that is copied frees at least three.
func isMostlyDead(live, size int64) bool { return live <= size/4 }

// Reclaim gives back the space of trimmed and deleted entries. It removes every dead segment, and copies the survivors
// out of at most one that is mostly dead. It reports whether another call would find more to do.
func (s *Store) Reclaim() (more bool, err error) {
	s.commitMu.Lock()
	defer s.commitMu.Unlock()
	if err := s.checkpoint(); err != nil {
		return false, err
	}
	if err := s.retireActiveSegment(); err != nil {
		return false, fmt.Errorf("reclaim space: %w", err)
	}
	var sparse []uint32
	for _, segment := range s.log.Segments() {
		if segment >= s.root.Checkpoint.Segment {
			break // The index does not cover it yet.
		}
		live, size, err := s.usage(segment)
		if err == nil && live == 0 {
			err = s.log.Remove(segment)
		} else if err == nil && isMostlyDead(live, size) {
			sparse = append(sparse, segment)
		}
		if err != nil {
			return false, fmt.Errorf("reclaim space: %w", err)
		}
	}
	// A segment that cannot be emptied does not keep the others from it.
	for i, segment := range sparse {
		failure := s.evacuate(segment)
		if failure == nil {
			return i < len(sparse)-1, err
		}
		err = errors.Join(err, fmt.Errorf("reclaim space in segment %d: %w", segment, failure))
	}
	return false, err
}

func (s *Store) usage(segment uint32) (live, size int64, err error) {
	err = s.View(func(tx *Tx) (err error) {
		live, err = tx.liveBytes(segment)
		return err
	})
	if err != nil || live == 0 {
		return 0, 0, err
	}
	size, err = s.log.Size(segment)
	return live, size, err
}

// retireActiveSegment starts a new segment if the active one is worth emptying.
func (s *Store) retireActiveSegment() error {
	end := s.root.Checkpoint
	if end.Offset < s.options.SegmentSize/64 {
		return nil
	}
	if live, _, err := s.usage(end.Segment); err != nil || !isMostlyDead(live, int64(end.Offset)) {
		return err
	}
	s.logMu.Lock()
	err := s.log.Roll()
	s.logMu.Unlock()
	if err != nil {
		return err
	}
	return s.checkpoint()
}

// candidate is a record in the segment that is being emptied. It survives if the index points at it.
type candidate struct {
	stream StreamID
	seq    Seq
	at     seglog.Location
}

func (s *Store) evacuate(segment uint32) error {
	var candidates []candidate
	err := s.log.Scan(segment, func(at seglog.Location, body []byte) error {
		head, err := parseRecord(body)
		candidates = append(candidates, candidate{head.stream, head.seq, at})
		return err
	})
	if err != nil {
		return err
	}
	// Each topic's survivors end up together, where they are read with one call.
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.stream, b.stream), cmp.Compare(a.seq, b.seq)) })
	err = s.commit(func(tx *Tx) error {
		m := mover{tx: tx}
		for len(candidates) > 0 {
			run := sort.Search(len(candidates), func(i int) bool { return candidates[i].stream > candidates[0].stream })
			if err := m.moveStream(candidates[:run]); err != nil {
				return err
			}
			candidates = candidates[run:]
		}
		return m.finish()
	})
	if err != nil {
		return err
	}
	if live, _, err := s.usage(segment); err != nil {
		return err
	} else if live != 0 {
		return fmt.Errorf("%w: the index refers to %d bytes that the segment does not have", ErrCorrupt, live)
	}
	return s.log.Remove(segment)
}

// mover copies survivors to the end of the log, and points their index blocks at the copies.
type mover struct {
	tx     *Tx
	group  seglog.Group
	slots  []*seglog.Location // Where the location of each record in the group goes.
	blocks []takenBlock
}

type takenBlock struct {
	link      link
	locations []seglog.Location
}

func (m *mover) moveStream(candidates []candidate) error {
	ledgers, err := m.tx.storedLedgers(candidates[0].stream)
	if errors.Is(err, errNoStream) {
		return nil
	} else if err != nil {
		return err
	}
	within := func(first, end Seq) []candidate {
		from := sort.Search(len(candidates), func(i int) bool { return candidates[i].seq >= first })
		to := sort.Search(len(candidates), func(i int) bool { return candidates[i].seq >= end })
		return candidates[from:to]
	}
	for _, ledger := range ledgers {
		if len(within(ledger.First, ledger.End())) == 0 {
			continue
		}
		links, err := m.tx.chain(ledger.Head)
		for i := 0; i < len(links) && err == nil; i++ {
			err = m.moveBlock(links[i], within(links[i].First, links[i].end()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *mover) moveBlock(l link, candidates []candidate) error {
	if len(candidates) == 0 {
		return nil
	}
	locations, err := m.tx.takeBlock(l)
	if err != nil {
		return err
	}
	m.blocks = append(m.blocks, takenBlock{l, locations})
	for _, c := range candidates {
		slot := &locations[c.seq-l.First]
		if *slot != c.at {
			continue
		}
		bodies, err := m.tx.store.log.Read([]seglog.Location{c.at})
		if err != nil {
			return err
		}
		m.group.Add([]byte{byte(movedRecord)}, bodies[0][1:])
		if m.slots = append(m.slots, slot); m.group.Size() >= maxGroupBytes {
			if err := m.write(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *mover) write() error {
	if m.group.Size() == 0 {
		return nil
	}
	m.tx.store.logMu.Lock()
	defer m.tx.store.logMu.Unlock()
	locations, err := m.tx.store.log.Append(&m.group)
	for i, at := range locations {
		*m.slots[i] = at
	}
	m.group.Reset()
	m.slots = m.slots[:0]
	return err
}

func (m *mover) finish() error {
	err := m.write()
	for i := 0; i < len(m.blocks) && err == nil; i++ {
		err = m.tx.putBlock(m.blocks[i].link, m.blocks[i].locations)
	}
	return err
}
