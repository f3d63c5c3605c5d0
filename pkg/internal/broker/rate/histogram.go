package rate

import (
	"slices"
)

// maxBuckets includes the one for what is above every bound.
const maxBuckets = 10

// Buckets is how many values were at most each bound and above the one before, and their sum.
type Buckets struct {
	Counts [maxBuckets]int32
	Sum    int64
}

// Add counts more.
func (b *Buckets) Add(other Buckets) {
	for i, count := range other.Counts {
		b.Counts[i] += count
	}
	b.Sum += other.Sum
}

// Total counts the values.
func (b Buckets) Total() (total int64) {
	for _, count := range b.Counts {
		total += int64(count)
	}
	return total
}

// Histogram is the buckets of the last whole window.
type Histogram struct {
	number            int64
	current, previous Buckets
}

// Add counts a value. The bounds rise, and are the same each time.
func (h *Histogram) Add(w Window, bounds []int64, value int64) {
	if w.number != h.number {
		h.previous = h.Before(w)
		h.number = w.number
		h.current = Buckets{}
	}
	bucket, _ := slices.BinarySearch(bounds, value)
	h.current.Counts[bucket]++
	h.current.Sum += value
}

// Before returns the buckets of the window before the given one.
func (h *Histogram) Before(w Window) Buckets {
	switch w.number {
	case h.number:
		return h.previous
	case h.number + 1:
		return h.current
	}
	return Buckets{}
}
