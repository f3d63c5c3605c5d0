package api

import (
	"fmt"
	"hash/crc32"
	"math"
	"net/http"
	"slices"
	"strconv"
)

// Bundles is how a namespace's hash range is cut up.
type Bundles struct {
	Boundaries []string `json:"boundaries,omitzero"`
	NumBundles int32    `json:"numBundles"`
}

// NewBundles cuts the whole range at the bounds.
func NewBundles(bounds []uint32) Bundles {
	bounds = append([]uint32{0, math.MaxUint32}, bounds...)
	slices.Sort(bounds)
	var b Bundles
	for _, bound := range slices.Compact(bounds) {
		b.Boundaries = append(b.Boundaries, formatBound(bound))
	}
	b.NumBundles = int32(len(b.Boundaries) - 1)
	return b
}

// ParseBundles cuts the whole range at bounds such as 0x40000000.
func ParseBundles(boundaries []string) (Bundles, error) {
	bounds := make([]uint32, len(boundaries))
	for i, text := range boundaries {
		bound, err := strconv.ParseUint(text, 0, 32)
		if err != nil {
			return Bundles{}, Refuse(http.StatusBadRequest, "Invalid bundle boundary: %q", text)
		}
		bounds[i] = uint32(bound)
	}
	return NewBundles(bounds), nil
}

// formatBound has a fixed width, so bounds sort as text.
func formatBound(bound uint32) string { return fmt.Sprintf("0x%08x", bound) }

// TopicHash is a topic's place in its namespace's range.
func TopicHash(fullName string) uint32 { return crc32.ChecksumIEEE([]byte(fullName)) }

// Of returns the range, such as 0x00000000_0x40000000, that holds a topic.
func (b Bundles) Of(fullName string) string {
	upper, isBound := slices.BinarySearch(b.Boundaries, formatBound(TopicHash(fullName)))
	if isBound {
		upper = min(upper+1, len(b.Boundaries)-1)
	}
	return b.Boundaries[upper-1] + "_" + b.Boundaries[upper]
}
