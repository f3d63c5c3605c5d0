package subscription

import (
	"iter"
	"maps"
	"slices"
)

// Clone returns a copy that later acknowledgements leave alone, and that tracks no changes.
func (c *Cursor) Clone() *Cursor {
	return &Cursor{start: c.start, beyond: c.beyond.Clone(), batches: maps.Clone(c.batches)}
}

// UnackedRuns yields the first entry and the end of each run that is not acknowledged, from one entry up to another.
func (c *Cursor) UnackedRuns(first, end Seq) iter.Seq[[2]Seq] {
	return func(yield func([2]Seq) bool) {
		from := max(first, c.start)
		for acked := range c.Ranges() {
			if acked[0] >= end {
				break
			}
			if from < acked[0] && !yield([2]Seq{from, acked[0]}) {
				return
			}
			from = max(from, acked[1]+1)
		}
		if from < end {
			yield([2]Seq{from, end})
		}
	}
}

// PartlyAcked yields, in order, each batch that is acknowledged in part, and how many of its messages are left.
func (c *Cursor) PartlyAcked() iter.Seq2[Seq, int] {
	return func(yield func(Seq, int) bool) {
		for _, seq := range slices.Sorted(maps.Keys(c.batches)) {
			if !yield(seq, c.batches[seq].Count()) {
				return
			}
		}
	}
}
