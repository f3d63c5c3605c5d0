package engine

import (
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// maxGaps bounds a mark. A producer whose user gives it ids with gaps would otherwise add one for each entry.
const maxGaps = 256

// dedupMark is how far one producer has got. Its slice is replaced, never changed, so a mark can be copied.
type dedupMark struct {
	Sequence int64 `json:"sequence"`
	// Ledger is set in the mark of another cluster, whose Sequence is an entry in that ledger there.
	Ledger int64 `json:"ledger,omitzero"`
	// Following counts the further messages of the last batch, if its client has named only the first one's id.
	Following int64 `json:"following,omitzero"`
	// Gaps has the latest ids that the producer has passed over, oldest first.
	Gaps []sequenceGap `json:"gaps,omitempty"`
	// StoredAt is in milliseconds.
	StoredAt int64 `json:"storedAt"`
}

// sequenceGap is the ids from First to Last, both included.
type sequenceGap struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	// ByBatch says that the entry that passed over them was a batch.
	ByBatch bool `json:"byBatch,omitzero"`
}

// after returns the mark that an entry leaves, and false if it leaves none.
// Of a chunked message, whose chunks share a sequence id, only the last chunk leaves one.
func (m dedupMark) after(producer string, entry wire.Entry, keepsGaps bool) (dedupMark, bool) {
	if strings.HasPrefix(producer, wire.ReplicatorPrefix) {
		id, ok := entry.SourceID()
		return dedupMark{Sequence: id.Entry, Ledger: id.Ledger}, ok
	}
	if !entry.IsLastChunk() || entry.Metadata.MarkerType != nil {
		return m, false
	}
	first := int64(entry.Metadata.GetSequenceId())
	if !keepsGaps {
		m.Gaps = nil
	}
	if at := m.gapOf(first); at >= 0 {
		m.Gaps = slices.Concat(m.Gaps[:at], m.Gaps[at].without(first), m.Gaps[at+1:])
		return m, true
	}
	if keepsGaps && first > m.Sequence+1 && first != m.Sequence+m.Following+1 {
		gap := sequenceGap{First: m.Sequence + 1, Last: first - 1, ByBatch: entry.IsBatch()}
		latest := m.Gaps[max(len(m.Gaps)-maxGaps+1, 0):]
		m.Gaps = append(slices.Clip(latest), gap)
	}
	m.Sequence = max(first, int64(entry.Metadata.GetHighestSequenceId()))
	m.Following = 0
	if m.Sequence == first {
		m.Following = int64(entry.Messages() - 1)
	}
	return m, true
}

// gapOf returns the index of the gap that has the id, or -1.
func (m dedupMark) gapOf(id int64) int {
	if id > m.Sequence {
		return -1
	}
	return slices.IndexFunc(m.Gaps, func(gap sequenceGap) bool { return gap.First <= id && id <= gap.Last })
}

func (g sequenceGap) without(id int64) []sequenceGap {
	var rest []sequenceGap
	if g.First < id {
		rest = append(rest, sequenceGap{First: g.First, Last: id - 1, ByBatch: g.ByBatch})
	}
	if id < g.Last {
		rest = append(rest, sequenceGap{First: id + 1, Last: g.Last, ByBatch: g.ByBatch})
	}
	return rest
}
