package storage

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/storage/seglog"
)

// The index is blocks of log locations, each for a run of one ledger's entries. Blocks are numbered as they are written,
// so a checkpoint only appends to bbolt's tree however many topics it covers. A ledger's blocks are chained from its newest.
const (
	maxBlockEntries = 1024
	// A block with fewer entries than this is rewritten with the next ones, which keeps a slow topic's chain short.
	smallBlockEntries = 128
	locationSize      = 12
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
	found, err := tx.getFixed(linksBucket, numberKey(block), &l)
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

// locations returns those of a block's entries from one up to another.
func (tx *Tx) locations(l link, from, to Seq) ([]seglog.Location, error) {
	value, err := tx.get(blocksBucket, numberKey(l.Block))
	if err != nil {
		return nil, err
	}
	if int64(len(value)) != l.Entries*locationSize {
		return nil, damaged(blocksBucket, numberKey(l.Block))
	}
	locations := make([]seglog.Location, to-from)
	for i := range locations {
		b := value[(from-l.First+int64(i))*locationSize:]
		locations[i].Segment = binary.LittleEndian.Uint32(b)
		locations[i].Offset = binary.LittleEndian.Uint32(b[4:])
		locations[i].Size = binary.LittleEndian.Uint32(b[8:])
	}
	return locations, nil
}

func (tx *Tx) putBlock(l link, locations []seglog.Location) error {
	value := make([]byte, 0, len(locations)*locationSize)
	for _, at := range locations {
		value = binary.LittleEndian.AppendUint32(value, at.Segment)
		value = binary.LittleEndian.AppendUint32(value, at.Offset)
		value = binary.LittleEndian.AppendUint32(value, at.Size)
		tx.liveChanges[at.Segment] += seglog.RecordOverhead + int64(at.Size)
	}
	if err := tx.put(blocksBucket, numberKey(l.Block), value); err != nil {
		return err
	}
	return tx.putFixed(linksBucket, numberKey(l.Block), l)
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
	if err := tx.delete(blocksBucket, numberKey(l.Block)); err != nil {
		return nil, err
	}
	return locations, tx.delete(linksBucket, numberKey(l.Block))
}

func (tx *Tx) deleteBlocks(head uint64) error {
	links, err := tx.chain(head)
	for i := 0; i < len(links) && err == nil; i++ {
		_, err = tx.takeBlock(links[i])
	}
	return err
}

// extendChain indexes a ledger's last entries, and returns the links that it wrote.
func (tx *Tx) extendChain(ledger storedLedger, tail []seglog.Location) ([]link, error) {
	previous := ledger.Head
	if previous != 0 {
		head, err := tx.link(previous)
		if err != nil {
			return nil, err
		}
		if head.Entries < smallBlockEntries {
			earlier, err := tx.takeBlock(head)
			if err != nil {
				return nil, err
			}
			previous, tail = head.Previous, append(earlier, tail...)
		}
	}
	var links []link
	first, bytesBefore := ledger.End()-Seq(len(tail)), ledger.BytesBefore+ledger.Bytes-totalDataSize(tail)
	for locations := range slices.Chunk(tail, maxBlockEntries) {
		tx.root.LastBlock++
		l := link{tx.root.LastBlock, previous, first, int64(len(locations)), bytesBefore}
		if err := tx.putBlock(l, locations); err != nil {
			return nil, err
		}
		links = append(links, l)
		previous, first, bytesBefore = l.Block, l.end(), bytesBefore+totalDataSize(locations)
	}
	return links, nil
}

// liveBytes is how much of a segment the index refers to.
func (tx *Tx) liveBytes(segment uint32) (live int64, err error) {
	_, err = tx.getFixed(segmentsBucket, numberKey(segment), &live)
	return live, err
}

func (tx *Tx) saveLiveBytes() error {
	for segment, change := range tx.liveChanges {
		live, err := tx.liveBytes(segment)
		if err != nil {
			return err
		}
		if live += change; live == 0 {
			err = tx.delete(segmentsBucket, numberKey(segment))
		} else {
			err = tx.putFixed(segmentsBucket, numberKey(segment), live)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
