package api

import (
	"fmt"
	"hash/crc32"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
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

// Range is a bundle: the hashes from Low up to High, which only the last bundle includes.
type Range struct{ Low, High uint32 }

// WholeRange holds every topic.
func WholeRange() Range { return Range{0, math.MaxUint32} }

func (r Range) String() string { return formatBound(r.Low) + "_" + formatBound(r.High) }

// Has reports whether a topic falls in the range.
func (r Range) Has(fullName string) bool {
	hash := TopicHash(fullName)
	return r.Low <= hash && (hash < r.High || r.High == math.MaxUint32)
}

// Ranges lists the bundles.
func (b Bundles) Ranges() []Range {
	var ranges []Range
	for i := 1; i < len(b.Boundaries); i++ {
		r, _ := parseRange(b.Boundaries[i-1] + "_" + b.Boundaries[i]) // NewBundles wrote them.
		ranges = append(ranges, r)
	}
	return ranges
}

func parseRange(text string) (r Range, ok bool) {
	lowText, highText, _ := strings.Cut(text, "_")
	low, lowErr := strconv.ParseUint(lowText, 0, 32)
	high, highErr := strconv.ParseUint(highText, 0, 32)
	return Range{uint32(low), uint32(high)}, lowErr == nil && highErr == nil && low < high
}

// Find refuses a text that is not exactly one of the namespace's bundles.
func (b Bundles) Find(namespace, text string) (Range, error) {
	wanted, ok := parseRange(text)
	if !ok {
		return Range{}, Invalid("Invalid bundle range: %s", text)
	}
	ranges := b.Ranges()
	switch at := slices.IndexFunc(ranges, func(r Range) bool { return r.Low == wanted.Low }); {
	case at < 0:
		return Range{}, Invalid("Cannot find bundle %s/%s in the bundles list", namespace, wanted)
	case ranges[at] != wanted:
		return Range{}, Invalid("Invalid upper boundary for bundle %s/%s. Expected upper boundary of %[1]s/%[3]s",
			namespace, wanted, ranges[at])
	}
	return wanted, nil
}

// Cut returns the bundles with further bounds.
func (b Bundles) Cut(bounds []uint32) Bundles {
	bounds = slices.Clone(bounds)
	for _, r := range b.Ranges() {
		bounds = append(bounds, r.Low)
	}
	return NewBundles(bounds)
}
