package storage

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
)

// candidate is a record in the segment that is being emptied. It survives if the index points at it.
type candidate struct {
	stream StreamID
	seq    Seq
	at     seglog.Location
}

func (s *Store) evacuate(segment uint32) error {
	var candidates []candidate
	err := s.log.Scan(segment, func(at seglog.Location, body []byte, flaw seglog.Flaw) error {
		if flaw == seglog.Unreadable {
			return nil // If the index points there, the segment is left with live bytes.
		}
		head, err := parseRecord(body)
		candidates = append(candidates, candidate{head.stream, head.seq, at})
		return err
	})
	if err != nil {
		return err
	}
	// Each topic's survivors end up together, where they are read with one call.
	slices.SortFunc(
		candidates,
		func(a, b candidate) int { return cmp.Or(cmp.Compare(a.stream, b.stream), cmp.Compare(a.seq, b.seq)) },
	)
	err = s.commit(func(tx *Tx) error {
		m := mover{tx: tx, copies: copier{log: s.log, mu: &s.logMu}}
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

// copier appends records for the index to point at.
type copier struct {
	log   *seglog.Log
	mu    sync.Locker // It is held across each append.
	group seglog.Group
	slots []*seglog.Location // Where the location of each record in the group goes.
}

func (c *copier) add(slot *seglog.Location, body []byte) error {
	c.group.Add(body)
	c.slots = append(c.slots, slot)
	if c.group.Size() < maxGroupBytes/4 {
		return nil
	}
	return c.flush()
}

func (c *copier) flush() error {
	if c.group.Size() == 0 {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	locations, err := c.log.AppendUrgently(&c.group)
	for i, at := range locations {
		*c.slots[i] = at
	}
	c.group.Reset()
	c.slots = c.slots[:0]
	return err
}

// mover copies survivors to the end of the log, and points their index blocks at the copies.
type mover struct {
	tx     *Tx
	copies copier
	blocks []takenBlock
}

type takenBlock struct {
	link      link
	locations []seglog.Location
}

func (m *mover) moveStream(candidates []candidate) error {
	stored, err := m.tx.getStream(candidates[0].stream)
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
	for _, ledger := range stored.ledgers {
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
		bodies[0][0] = max(bodies[0][0], byte(movedRecord)) // A stand-in stays one.
		if err := m.copies.add(slot, bodies[0]); err != nil {
			return err
		}
	}
	return nil
}

func (m *mover) finish() error {
	err := m.copies.flush()
	for i := 0; i < len(m.blocks) && err == nil; i++ {
		err = m.tx.putBlock(m.blocks[i].link, m.blocks[i].locations)
	}
	return err
}
