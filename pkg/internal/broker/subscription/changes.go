package subscription

import (
	"maps"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// This file lets a large cursor be saved by what has changed in it.

// cursorChanges is what has been acknowledged since the cursor was last saved.
type cursorChanges struct {
	entries *roaring64.Bitmap
	batches map[Seq]struct{}
}

// TrackChanges starts to note what is acknowledged from now on, or stops that.
func (c *Cursor) TrackChanges(isOn bool) {
	c.changes = nil
	if isOn {
		c.changes = &cursorChanges{entries: roaring64.New(), batches: map[Seq]struct{}{}}
	}
}

// TracksChanges reports whether TakeChanges can be called.
func (c *Cursor) TracksChanges() bool { return c.changes != nil }

// TakeChanges returns what has been acknowledged since it or TrackChanges was last called.
func (c *Cursor) TakeChanges() (SavedCursor, error) {
	changed := &Cursor{start: c.start, beyond: c.changes.entries, batches: map[Seq]AckSet{}}
	if c.start > 0 {
		changed.beyond.RemoveRange(0, uint64(c.start))
	}
	for seq := range c.changes.batches {
		if set, ok := c.batches[seq]; ok {
			changed.batches[seq] = set
		}
	}
	c.TrackChanges(true)
	return changed.Save()
}

// Apply adds what TakeChanges has returned.
func (c *Cursor) Apply(saved SavedCursor) error {
	changed, err := saved.Restore()
	if err != nil {
		return err
	}
	c.ackBefore(changed.start)
	maps.Copy(c.batches, changed.batches)
	for it := changed.beyond.Iterator(); it.HasNext(); {
		c.ack(Seq(it.Next()))
	}
	return nil
}

// savedBatchSize is about what a batch that is acknowledged in part takes in a saved cursor.
const savedBatchSize = 24

// Size is about the bytes that the cursor takes when it is saved.
func (c *Cursor) Size() int { return int(c.RangesSize()) + savedBatchSize*len(c.batches) }

// Size is about the bytes that it takes when it is stored.
func (s SavedCursor) Size() int { return len(s.Beyond) + savedBatchSize*len(s.Batches) }
