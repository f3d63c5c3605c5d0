package subscription

import (
	"fmt"
	"iter"
	"maps"
	"math/bits"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// Seq numbers a topic's entries from 0, without gaps.
type Seq = int64

// AckSet has a bit for each message of a batch, from the low end of its first word. 1 means not yet acknowledged.
type AckSet []int64

// Count is how many messages are not yet acknowledged.
func (a AckSet) Count() (count int) {
	for _, word := range a {
		count += bits.OnesCount64(uint64(word))
	}
	return count
}

// Has reports whether a message is not yet acknowledged.
func (a AckSet) Has(index int) bool { return index/64 < len(a) && a[index/64]>>(index%64)&1 == 1 }

// and returns a new set of the messages that both leave. The other may be nil, which leaves all.
func (a AckSet) and(other AckSet) AckSet {
	left := slices.Clone(a)
	if other != nil {
		left = left[:min(len(left), len(other))]
		for i := range left {
			left[i] &= other[i]
		}
	}
	return left
}

// Cursor is which entries a subscription has acknowledged.
type Cursor struct {
	start   Seq               // The first entry that is not acknowledged.
	beyond  *roaring64.Bitmap // The acknowledged entries after it.
	batches map[Seq]AckSet    // The batches that are acknowledged in part. A set is replaced, never changed.
	changes *cursorChanges    // nil unless they are tracked
}

// NewCursor returns a cursor that has acknowledged everything before the entry.
func NewCursor(start Seq) *Cursor {
	return &Cursor{start: start, beyond: roaring64.New(), batches: map[Seq]AckSet{}}
}

// Start is the first entry that is not acknowledged.
func (c *Cursor) Start() Seq { return c.start }

// Reach is the entry after the last that is acknowledged.
func (c *Cursor) Reach() Seq {
	if c.beyond.IsEmpty() {
		return c.start
	}
	return Seq(c.beyond.Maximum()) + 1
}

// IsAcked reports whether the whole entry is acknowledged.
func (c *Cursor) IsAcked(seq Seq) bool { return seq < c.start || c.beyond.Contains(uint64(seq)) }

// NextUnacked returns the first entry from the given one on that is not acknowledged.
func (c *Cursor) NextUnacked(seq Seq) Seq {
	// A step is cheaper than a search, but a run may be millions long.
	const steps = 64
	seq = max(seq, c.start)
	for range steps {
		if !c.beyond.Contains(uint64(seq)) {
			return seq
		}
		seq++
	}
	return c.NthUnacked(seq, Seq(c.beyond.Maximum())+1, 0)
}

// NthUnacked returns the entry that is so many places into the backlog from one entry up to another, counting from 0,
// or the end.
func (c *Cursor) NthUnacked(first, end Seq, n int64) Seq {
	return first + Seq(sort.Search(int(end-first), func(i int) bool { return c.Backlog(first, first+Seq(i)+1) > n }))
}

// Backlog counts the entries from one up to another that are not acknowledged.
func (c *Cursor) Backlog(first, end Seq) int64 {
	first = max(first, c.start)
	if first >= end {
		return 0
	}
	acked := c.beyond.Rank(uint64(end - 1))
	if first > 0 {
		acked -= c.beyond.Rank(uint64(first - 1))
	}
	return end - first - int64(acked)
}

// Ranges yields the first and last entry of each acknowledged run beyond the start.
func (c *Cursor) Ranges() iter.Seq[[2]Seq] {
	return func(yield func([2]Seq) bool) {
		for it := c.beyond.Iterator(); it.HasNext(); {
			first := Seq(it.PeekNext())
			end := c.NextUnacked(first)
			if !yield([2]Seq{first, end - 1}) {
				return
			}
			it.AdvanceIfNeeded(uint64(end))
		}
	}
}

// RangeCount is how many such runs there are.
func (c *Cursor) RangeCount() (count int) {
	for range c.Ranges() {
		count++
	}
	return count
}

// RangesSize is the bytes that those runs take when they are saved.
func (c *Cursor) RangesSize() int64 {
	if c.beyond.IsEmpty() {
		return 0
	}
	return int64(c.beyond.GetSerializedSizeInBytes())
}

func (c *Cursor) ack(seq Seq) {
	delete(c.batches, seq)
	if seq == c.start {
		c.advance(seq + 1)
	} else if seq > c.start {
		c.beyond.Add(uint64(seq))
		if c.changes != nil {
			c.changes.entries.Add(uint64(seq))
		}
	}
}

// ackRange acknowledges entries that all lie beyond the start.
func (c *Cursor) ackRange(first, end Seq) {
	c.beyond.AddRange(uint64(first), uint64(end))
	if c.changes != nil {
		c.changes.entries.AddRange(uint64(first), uint64(end))
	}
}

func (c *Cursor) ackBefore(end Seq) {
	if end > c.start {
		eachBetween(c.batches, c.start, end, func(seq Seq) { delete(c.batches, seq) })
		c.advance(end)
	}
}

// eachBetween visits the keys from one up to another, by whichever is shorter: that range, or the map.
func eachBetween[V any](entries map[Seq]V, first, end Seq, visit func(Seq)) {
	if end-first < Seq(len(entries)) {
		for seq := first; seq < end; seq++ {
			if _, ok := entries[seq]; ok {
				visit(seq)
			}
		}
		return
	}
	for seq := range entries {
		if seq < end {
			visit(seq)
		}
	}
}

func (c *Cursor) advance(to Seq) {
	from := c.start
	c.start = c.NextUnacked(to)
	if !c.beyond.IsEmpty() {
		c.beyond.RemoveRange(uint64(from), uint64(c.start))
	}
}

// ackPart acknowledges the messages whose bits are 0, and returns how many of the batch are left.
func (c *Cursor) ackPart(seq Seq, set AckSet) int {
	left := set.and(c.batches[seq])
	c.batches[seq] = left
	if c.changes != nil {
		c.changes.batches[seq] = struct{}{}
	}
	return left.Count()
}

// SavedCursor is a cursor as it is stored.
type SavedCursor struct {
	Start Seq `json:"start"`
	// Beyond is in the portable format of 64-bit Roaring bitmaps.
	Beyond  []byte         `json:"beyond,omitempty"`
	Batches map[Seq]AckSet `json:"batches,omitempty"`
}

// Save returns a copy that later acknowledgements leave alone.
func (c *Cursor) Save() (saved SavedCursor, err error) {
	saved = SavedCursor{Start: c.start, Batches: maps.Clone(c.batches)}
	if !c.beyond.IsEmpty() {
		c.beyond.RunOptimize()
		saved.Beyond, err = c.beyond.MarshalBinary()
	}
	return saved, err
}

// Restore returns the cursor that was saved.
func (s SavedCursor) Restore() (*Cursor, error) {
	c := NewCursor(s.Start)
	maps.Copy(c.batches, s.Batches)
	if len(s.Beyond) > 0 {
		if err := c.beyond.UnmarshalBinary(s.Beyond); err != nil {
			return nil, fmt.Errorf("decode a cursor: %w", err)
		}
	}
	return c, nil
}
