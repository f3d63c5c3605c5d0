package storage

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
)

// This file counts the messages in a run of entries without reading the log.
//
// An index block has a record of its entries' counts: their sum as a varint, and then for each run of equal counts two
// more, its length and the count. A block that an older release or a repair wrote has none.

func (s *Store) countMessages(data []byte) int32 {
	if s.options.CountMessages == nil {
		return 1
	}
	return s.options.CountMessages(data)
}

// putCounts is given those of the last entries before an end. It stores none unless they cover the block.
func (tx *Tx) putCounts(l link, counts []int32, end Seq) error {
	start := l.First - (end - Seq(len(counts)))
	if start < 0 {
		return nil
	}
	counts = counts[start : start+l.Entries]
	value := binary.AppendUvarint(nil, uint64(sum(counts)))
	for len(counts) > 0 {
		length := 1
		for length < len(counts) && counts[length] == counts[0] {
			length++
		}
		value = binary.AppendUvarint(value, uint64(length))
		value = binary.AppendUvarint(value, uint64(counts[0]))
		counts = counts[length:]
	}
	return tx.meta.Put(numberKey(countsTable, l.Block), value)
}

func (tx *Tx) deleteCounts(l link) error { return tx.meta.Delete(numberKey(countsTable, l.Block)) }

// countsRecord returns a block's sum and its runs, and false if its record is missing or damaged.
func (tx *Tx) countsRecord(l link) (total int64, runs []byte, isKnown bool) {
	value, err := tx.meta.Get(numberKey(countsTable, l.Block))
	number, size := binary.Uvarint(value)
	if err != nil || size <= 0 {
		return 0, nil, false
	}
	return int64(number), value[size:], true
}

// counts returns nil if a block's are not known.
func (tx *Tx) counts(l link) (counts []int32) {
	_, runs, _ := tx.countsRecord(l)
	for r := bytes.NewReader(runs); r.Len() > 0; {
		length, lengthErr := binary.ReadUvarint(r)
		count, countErr := binary.ReadUvarint(r)
		if lengthErr != nil || countErr != nil || length > maxBlockEntries {
			return nil
		}
		counts = append(counts, slices.Repeat([]int32{int32(count)}, int(length))...)
	}
	if int64(len(counts)) != l.Entries {
		return nil
	}
	return counts
}

func sum(counts []int32) (total int64) {
	for _, count := range counts {
		total += int64(count)
	}
	return total
}

// MessageCounter counts the messages in runs of a stream's entries. It is quickest if they come in order.
type MessageCounter struct {
	stream *Stream
	// IsEstimate says that some entries had no counts, and were judged by their sizes.
	IsEstimate bool

	// counts are those of the entries from first on that it has looked at last.
	first  Seq
	counts []int32
}

// NewMessageCounter returns one that has counted nothing yet.
func (s *Stream) NewMessageCounter() *MessageCounter { return &MessageCounter{stream: s} }

// Count returns the messages in the stored entries from one up to another.
func (c *MessageCounter) Count(from, end Seq) (total int64, err error) {
	first, last := c.stream.Bounds()
	from = max(from, first)
	end = min(end, last)
	for from < end {
		if known := c.first + Seq(len(c.counts)); c.first <= from && from < known {
			total += sum(c.counts[from-c.first : min(end, known)-c.first])
			from = known
			continue
		}
		var whole int64
		var next Seq
		err := c.stream.retrying(func() (err error) {
			whole, next, err = c.load(from, end)
			return err
		})
		if err == nil && next == from && c.counts == nil {
			err = c.estimate(from)
		}
		if err != nil {
			return 0, err
		}
		total += whole
		from = next
	}
	return total, nil
}

// load returns the sum and the end of a block that lies within the run. Otherwise it takes the counts around the entry,
// which stay nil if they are not known.
func (c *MessageCounter) load(from, end Seq) (total int64, next Seq, err error) {
	v, next, err := c.stream.viewOf(from)
	if err != nil || next != from { // It has been trimmed meanwhile.
		return 0, next, err
	}
	if from >= v.tailStart() {
		c.first = v.tailStart()
		c.counts = v.tailCounts
		return 0, from, nil
	}
	err = c.stream.inBlock(v, from, func(tx *Tx, l link) error {
		var isKnown bool
		total, _, isKnown = tx.countsRecord(l)
		if isKnown && from == l.First && l.end() <= end {
			next = l.end()
			return nil
		}
		total = 0
		c.first = l.First
		c.counts = tx.counts(l)
		_, err := tx.link(l.Block) // If a checkpoint has just replaced the block, the second attempt finds the new one.
		return err
	})
	return total, next, err
}

// estimate reads the smallest and the largest entry in the rest of a block, and places the others between them by size.
// One sample would be wrong by the size of a batch wherever single messages and batches are mixed.
func (c *MessageCounter) estimate(from Seq) error {
	var locations []seglog.Location
	err := c.stream.retrying(func() (err error) {
		c.first, locations, err = c.stream.locate(from, maxBlockEntries)
		return err
	})
	if len(locations) == 0 {
		return cmp.Or(err, ErrClosed)
	}
	bySize := func(a, b seglog.Location) int { return cmp.Compare(a.Size, b.Size) }
	smallest := slices.MinFunc(locations, bySize)
	largest := slices.MaxFunc(locations, bySize)
	low, err := c.sample(c.first + Seq(slices.Index(locations, smallest)))
	if err != nil {
		return err
	}
	high, err := c.sample(c.first + Seq(slices.Index(locations, largest)))
	if err != nil {
		return err
	}
	perByte := float64(high-low) / float64(max(largest.Size-smallest.Size, 1))
	c.counts = make([]int32, len(locations))
	for i, at := range locations {
		c.counts[i] = low + int32(math.Round(perByte*float64(at.Size-smallest.Size)))
	}
	c.IsEstimate = true
	return nil
}

func (c *MessageCounter) sample(seq Seq) (int32, error) {
	entries, err := c.stream.Read(seq, 1, 0)
	if len(entries) == 0 {
		return 0, cmp.Or(err, ErrClosed)
	}
	return max(c.stream.store.countMessages(entries[0].Data), 1), nil
}
