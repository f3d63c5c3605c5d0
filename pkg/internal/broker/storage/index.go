package storage

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
)

// The index is blocks of log locations, each for a run of one ledger's entries. Blocks are numbered as they are
// written, so a checkpoint only appends to bbolt's tree however many topics it covers.
// A ledger's blocks are chained from its newest.
const (
	maxBlockEntries = 1024
	// A block with fewer entries than this is rewritten with the next ones, which keeps a slow topic's chain short.
	smallBlockEntries = 128
)

// link describes a block. It is stored apart from the locations, so that following a chain touches few pages.
type link struct {
	Block, Previous uint64
	First           Seq
	Entries         int64
	BytesBefore     int64
}

func (l link) end() Seq { return l.First + l.Entries }

func (tx *Tx) link(block uint64) (link, error) {
	var l link
	found, err := tx.getFixed(numberKey(linksTable, block), &l)
	if err == nil && !found {
		err = fmt.Errorf("%w: index block %d is missing", ErrCorrupt, block)
	}
	return l, err
}

// chain returns the links that end in the head, oldest first.
func (tx *Tx) chain(head uint64) ([]link, error) {
	links := []link{}
	for block := head; block != 0; block = links[len(links)-1].Previous {
		l, err := tx.link(block)
		if err != nil {
			return nil, err
		}
		links = append(links, l)
	}
	slices.Reverse(links)
	return links, nil
}

// locations returns those of a block's entries from one up to another. Each is three signed varints: how far its
// segment is beyond the last entry's, how far its offset is beyond that entry's end, and its size.
func (tx *Tx) locations(l link, from, to Seq) ([]seglog.Location, error) {
	key := numberKey(blocksTable, l.Block)
	value, err := tx.meta.Get(key)
	if err != nil {
		return nil, err
	}
	isWhole := true
	next := func() uint32 {
		number, size := binary.Varint(value)
		value = value[max(size, 0):]
		isWhole = isWhole && size > 0
		return uint32(number)
	}
	locations := make([]seglog.Location, 0, to-from)
	var at seglog.Location
	for seq := l.First; seq < to; seq++ {
		at = seglog.Location{
			Position: seglog.Position{Segment: at.Segment + next(), Offset: at.End() + next()},
			Size:     next(),
		}
		if seq >= from {
			locations = append(locations, at)
		}
	}
	if !isWhole {
		return nil, key.Damaged()
	}
	return locations, nil
}

func (tx *Tx) putBlock(l link, locations []seglog.Location) error {
	var (
		value []byte
		last  seglog.Location
	)
	for _, at := range locations {
		for _, number := range []uint32{at.Segment - last.Segment, at.Offset - last.End(), at.Size} {
			value = binary.AppendVarint(value, int64(int32(number)))
		}
		last = at
		tx.liveChanges[at.Segment] += seglog.RecordOverhead + int64(at.Size)
	}
	if err := tx.meta.Put(numberKey(blocksTable, l.Block), value); err != nil {
		return err
	}
	return tx.putFixed(numberKey(linksTable, l.Block), l)
}

// takeBlock deletes a block and returns what it held.
func (tx *Tx) takeBlock(l link) ([]seglog.Location, error) {
	locations, err := tx.locations(l, l.First, l.end())
	if err != nil {
		return nil, err
	}
	for _, at := range locations {
		tx.liveChanges[at.Segment] -= seglog.RecordOverhead + int64(at.Size)
	}
	if err := tx.meta.Delete(numberKey(blocksTable, l.Block)); err != nil {
		return nil, err
	}
	return locations, tx.meta.Delete(numberKey(linksTable, l.Block))
}

// unlessDamaged keeps one stream's damage from failing a commit that serves them all.
// Reading reports it, and Repair mends it.
func unlessDamaged(err error) error {
	if errors.Is(err, ErrCorrupt) {
		return nil
	}
	return err
}

func (tx *Tx) deleteBlocks(head uint64) error {
	links, err := tx.chain(head)
	for i := 0; i < len(links) && err == nil; i++ {
		_, err = tx.takeBlock(links[i])
		err = cmp.Or(err, tx.deleteCounts(links[i]))
	}
	return unlessDamaged(err)
}

// extendChain indexes a ledger's last entries, and returns the links that it wrote.
// The counts are those of the entries' messages, or of the last of them, or nil.
func (tx *Tx) extendChain(ledger storedLedger, tail []seglog.Location, counts []int32) ([]link, error) {
	previous := ledger.Head
	if previous != 0 {
		head, err := tx.link(previous)
		if err == nil && head.Entries < smallBlockEntries {
			var earlier []seglog.Location
			earlier, err = tx.takeBlock(head)
			if err == nil {
				previous = head.Previous
				tail = append(earlier, tail...)
				counts = append(tx.counts(head), counts...)
				err = tx.deleteCounts(head)
			}
		}
		if unlessDamaged(err) != nil {
			return nil, err
		}
	}
	var links []link
	first := ledger.End() - Seq(len(tail))
	bytesBefore := ledger.BytesBefore + ledger.Bytes - totalDataSize(tail)
	for locations := range slices.Chunk(tail, maxBlockEntries) {
		tx.root.LastBlock++
		l := link{tx.root.LastBlock, previous, first, int64(len(locations)), bytesBefore}
		if err := tx.putBlock(l, locations); err != nil {
			return nil, err
		}
		if err := tx.putCounts(l, counts, ledger.End()); err != nil {
			return nil, err
		}
		links = append(links, l)
		previous, first, bytesBefore = l.Block, l.end(), bytesBefore+totalDataSize(locations)
	}
	return links, nil
}

// liveBytes is how much of a segment the index refers to.
func (tx *Tx) liveBytes(segment uint32) (live int64, err error) {
	_, err = tx.getFixed(numberKey(segmentsTable, segment), &live)
	return live, err
}

func (tx *Tx) saveLiveBytes() error {
	for segment, change := range tx.liveChanges {
		live, err := tx.liveBytes(segment)
		live += change
		if err == nil && live == 0 {
			err = tx.meta.Delete(numberKey(segmentsTable, segment))
		} else if err == nil {
			err = tx.putFixed(numberKey(segmentsTable, segment), live)
		}
		if unlessDamaged(err) != nil {
			return err
		}
	}
	return nil
}
