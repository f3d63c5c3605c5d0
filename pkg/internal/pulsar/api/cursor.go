package api

import (
	"fmt"
	"slices"
	"strings"
)

// Cursor is the entries that a subscription has acknowledged in full. The admin API does not show the part of a batch.
type Cursor struct {
	MarkDelete MessageID
	// Ranges are in order.
	Ranges []IDRange
}

// ParseCursor reads a cursor of a topic's internal statistics, whose ranges are written as [(3:1..3:5],(4:-1..4:2]].
func ParseCursor(markDelete, ranges string) (c Cursor, err error) {
	c.MarkDelete, err = ParseMessageID(markDelete)
	if err != nil {
		return c, err
	}
	list := strings.TrimSuffix(strings.TrimPrefix(ranges, "["), "]")
	for text := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ' ' }) {
		var r IDRange
		_, err := fmt.Sscanf(
			text, "(%d:%d..%d:%d]", &r.From.Ledger, &r.From.Entry, &r.To.Ledger, &r.To.Entry,
		)
		if err != nil {
			return c, fmt.Errorf("%q is not a range of ids: %w", text, err)
		}
		c.Ranges = append(c.Ranges, r)
	}
	slices.SortFunc(c.Ranges, func(a, b IDRange) int { return a.To.Compare(b.To) })
	return c, nil
}

// HasAcked reports whether all of an entry is acknowledged.
func (c Cursor) HasAcked(id MessageID) bool {
	if id.Compare(c.MarkDelete) <= 0 {
		return true
	}
	at, _ := slices.BinarySearchFunc(c.Ranges, id, func(r IDRange, id MessageID) int { return r.To.Compare(id) })
	return at < len(c.Ranges) && c.Ranges[at].From.Compare(id) < 0
}
