package subscription

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/twmb/murmur3"
)

// A Key_Shared key hashes to a slot from 1 to lastSlot. The hashes are Pulsar's, so keys go where they would go there.
const lastSlot = 65535

func hash(data []byte) int { return int(murmur3.Sum32(data) & 0x7fffffff) }

func rangeSlot(key []byte) int { return max(hash(key)%(lastSlot+1), 1) }

// slotOwners says which Key_Shared consumer each slot belongs to.
type slotOwners interface {
	slot(key []byte) int
	// owner is nil for a slot that no consumer has.
	owner(slot int) *Consumer
	add(*Consumer) error
	remove(*Consumer)
	// starts returns, in order, slots among which are all those whose owner differs from that of the slot before.
	starts() []int
}

func newSlotOwners(config Config, keys KeyPolicy) slotOwners {
	switch {
	case keys.Sticky:
		return new(stickyOwners)
	case config.KeySharedRing:
		return &ringOwners{points: config.RingPoints, namesakes: map[*Consumer]int{}}
	default:
		return new(splitOwners)
	}
}

type point struct {
	at       int
	consumer *Consumer
}

// ring gives a number to the first point at or after it, and wraps round.
type ring []point

func (r ring) owner(at int) *Consumer {
	if len(r) == 0 {
		return nil
	}
	return r[sort.Search(len(r), func(i int) bool { return r[i].at >= at })%len(r)].consumer
}

func (r ring) starts() []int {
	starts := make([]int, len(r))
	for i, p := range r {
		starts[i] = p.at + 1
	}
	return starts
}

// with merges sorted points in. Each goes behind any consumer that has the point already.
func (r ring) with(more ring) ring {
	old := len(r)
	r = append(r, more...)
	for to := len(r) - 1; len(more) > 0; to-- {
		if old > 0 && r[old-1].at > more[len(more)-1].at {
			old--
			r[to] = r[old]
		} else {
			r[to] = more[len(more)-1]
			more = more[:len(more)-1]
		}
	}
	return r
}

func (r ring) without(c *Consumer) ring {
	return slices.DeleteFunc(r, func(p point) bool { return p.consumer == c })
}

// ringOwners is AUTO_SPLIT with consistent hashing.
type ringOwners struct {
	ring
	points    int
	namesakes map[*Consumer]int // The number that tells each consumer from others of its name.
}

func (*ringOwners) slot(key []byte) int { return hash(key)%lastSlot + 1 }

func (o *ringOwners) add(c *Consumer) error {
	taken := map[int]bool{}
	for other, number := range o.namesakes {
		if other.Name == c.Name {
			taken[number] = true
		}
	}
	number := 0
	for taken[number] {
		number++
	}
	o.namesakes[c] = number
	points := make(ring, o.points)
	for i := range points {
		points[i] = point{o.slot(fmt.Appendf(nil, "%s\x00%d\x00%d", c.Name, number, i)), c}
	}
	slices.SortFunc(points, func(a, b point) int { return cmp.Compare(a.at, b.at) })
	o.ring = o.with(points)
	return nil
}

func (o *ringOwners) remove(c *Consumer) {
	delete(o.namesakes, c)
	o.ring = o.without(c)
}

// splitOwners is AUTO_SPLIT without consistent hashing. Each consumer has one point, the top of its range.
type splitOwners struct{ ring }

func (*splitOwners) slot(key []byte) int { return rangeSlot(key) }

func (o *splitOwners) add(c *Consumer) error {
	if len(o.ring) == 0 {
		o.ring = ring{{lastSlot + 1, c}}
		return nil
	}
	widest := 0
	width := 0
	bottom := 0
	for i, p := range o.ring {
		if p.at-bottom > width {
			widest = i
			width = p.at - bottom
		}
		bottom = p.at
	}
	if width <= 1 {
		return AssignError("No more range can assigned to new consumer")
	}
	o.ring = slices.Insert(o.ring, widest, point{o.ring[widest].at - width/2, c})
	return nil
}

func (o *splitOwners) remove(c *Consumer) {
	o.ring = o.without(c)
	if len(o.ring) > 0 {
		o.ring[len(o.ring)-1].at = lastSlot + 1
	}
}

// stickyOwners gives each consumer the ranges that it names.
type stickyOwners struct{ ranges []ownedRange }

type ownedRange struct {
	Range
	consumer *Consumer
}

func (*stickyOwners) slot(key []byte) int { return rangeSlot(key) }

func (o *stickyOwners) owner(slot int) *Consumer {
	at := sort.Search(len(o.ranges), func(i int) bool { return o.ranges[i].End >= slot })
	if at == len(o.ranges) || o.ranges[at].Start > slot {
		return nil
	}
	return o.ranges[at].consumer
}

func (o *stickyOwners) starts() (starts []int) {
	for _, r := range o.ranges {
		starts = append(starts, r.Start, r.End+1)
	}
	return starts
}

func (o *stickyOwners) add(c *Consumer) error {
	if len(c.Keys.Ranges) == 0 {
		return AssignError("Ranges for KeyShared policy must not be empty.")
	}
	ranges := slices.Clone(o.ranges)
	for _, r := range c.Keys.Ranges {
		if r.Start > r.End {
			return AssignError("Fixed hash range start > end")
		}
		ranges = append(ranges, ownedRange{r, c})
	}
	slices.SortFunc(ranges, func(a, b ownedRange) int { return cmp.Compare(a.Start, b.Start) })
	for i := 1; i < len(ranges); i++ {
		if earlier, later := ranges[i-1], ranges[i]; later.Start <= earlier.End {
			other := earlier.consumer
			if other == c {
				other = later.consumer
			}
			return AssignError("Range conflict with consumer " + other.Name)
		}
	}
	o.ranges = ranges
	return nil
}

func (o *stickyOwners) remove(c *Consumer) {
	o.ranges = slices.DeleteFunc(o.ranges, func(r ownedRange) bool { return r.consumer == c })
}
