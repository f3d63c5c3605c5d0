package topic

import (
	"cmp"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// This file decides whether an entry is a duplicate, and how it moves its producer's mark.

// maxGaps bounds a mark. A producer whose user gives it ids with gaps would otherwise add one for each entry.
const maxGaps = 256

// sequences is how far one connected producer has got. Topic.mu guards it.
type sequences struct {
	// queued is the producer's mark with the entries that are on their way to the log.
	queued records.DedupMark
	// relayed is that for a replicator, by the name of the mark.
	relayed map[string]records.DedupMark
	// inFlight counts those entries, and pipelines says that there has been more than one at a time.
	inFlight  int
	pipelines bool
}

func newSequences(spec ProducerSpec, d *deduplication) sequences {
	s := sequences{queued: records.DedupMark{Sequence: noSequence}, pipelines: spec.Reconnects}
	if d != nil {
		s.queued = d.mark(spec.Name)
	}
	if !spec.Reconnects {
		s.queued.Gaps = nil // Only the client that left them still has those messages.
	}
	return s
}

// isDuplicateLocked notes an entry as queued unless it is one.
func (p *Producer) isDuplicateLocked(entry wire.Entry, now time.Time) bool {
	d := p.t.dedup
	s := &p.sequences
	if p.origin != "" {
		return d != nil && s.isDuplicateReplica(d, entry)
	}
	// A migration sends the entries of many producers, and finds out for itself which the topic has.
	if _, isCopy := entry.Origin(); isCopy || entry.Metadata.MarkerType != nil {
		return false
	}
	s.pipelines = s.pipelines || s.inFlight > 0
	keepsGaps := d != nil && p.spec.MayReorder
	isOld := int64(entry.Metadata.GetSequenceId()) <= s.queued.Sequence
	wasOvertaken := keepsGaps && isOld && s.wasOvertaken(entry)
	if d != nil && isOld && !wasOvertaken {
		return true
	}
	if d != nil && isRepeatedChunk(s.queued, entry, now) {
		return true
	}
	s.queued, _ = markAfter(s.queued, p.spec.Name, entry, keepsGaps)
	s.queued.StoredAt = now.UnixMilli()
	return false
}

// chunkPatience is half the time for which a consumer keeps the chunks of an incomplete message, by default.
const chunkPatience = 30 * time.Second

// isRepeatedChunk keeps a chunk from being stored twice, on which the C++ and Python clients drop the whole message.
// A message that starts again after a long time is stored afresh, since consumers may have given up its first chunks.
func isRepeatedChunk(m records.DedupMark, entry wire.Entry, now time.Time) bool {
	if entry.IsLastChunk() {
		return false
	}
	given := chunkOf(entry)
	isSameMessage := given.Sequence == m.Chunk.Sequence && given.PublishTime == m.Chunk.PublishTime
	startsAfresh := given.Index == 0 && now.Sub(time.UnixMilli(m.StoredAt)) > chunkPatience
	return isSameMessage && given.Index <= m.Chunk.Index && !startsAfresh
}

func chunkOf(entry wire.Entry) records.StoredChunk {
	m := entry.Metadata
	return records.StoredChunk{
		Sequence:    int64(m.GetSequenceId()),
		PublishTime: int64(m.GetPublishTime()),
		Index:       m.GetChunkId(),
	}
}

// wasOvertaken tells a message that the client's library has sent late from one that its user has given an old id.
// pulsar-client-go sends late only what is unbatched and concurrent, or what is batched beside unbatched messages.
func (s *sequences) wasOvertaken(entry wire.Entry) bool {
	at := gapOf(s.queued, int64(entry.Metadata.GetSequenceId()))
	if at < 0 {
		return false
	}
	byBatch := s.queued.Gaps[at].ByBatch
	if byBatch != entry.IsBatch() {
		return true
	}
	return !byBatch && s.pipelines
}

func (s *sequences) isDuplicateReplica(d *deduplication, entry wire.Entry) bool {
	name := markNameOf(entry)
	last, isKnown := s.relayed[name]
	if !isKnown {
		last = d.mark(name)
	}
	mark, moved := markAfter(last, name, entry, false)
	hasOwnID := subscription.IsReplicatorName(name) || entry.IsLastChunk()
	if !moved || !hasOwnID {
		return false
	}
	if cmp.Or(cmp.Compare(mark.Ledger, last.Ledger), cmp.Compare(mark.Sequence, last.Sequence)) <= 0 {
		return true
	}
	if s.relayed == nil {
		s.relayed = map[string]records.DedupMark{}
	}
	s.relayed[name] = mark
	return false
}

// markAfter returns the mark that an entry leaves, and false if it leaves none.
// Of a chunked message, whose chunks share a sequence id, only the last chunk moves that id.
func markAfter(m records.DedupMark, name string, entry wire.Entry, keepsGaps bool) (records.DedupMark, bool) {
	if subscription.IsReplicatorName(name) {
		id, ok := entry.SourceID()
		return records.DedupMark{Sequence: id.Entry, Ledger: id.Ledger}, ok
	}
	if entry.Metadata.MarkerType != nil {
		return m, false
	}
	if !entry.IsLastChunk() {
		m.Chunk = chunkOf(entry)
		return m, true
	}
	if entry.IsChunk() {
		m.Chunk = records.StoredChunk{}
	}
	first := int64(entry.Metadata.GetSequenceId())
	if !keepsGaps {
		m.Gaps = nil
	}
	if at := gapOf(m, first); at >= 0 {
		m.Gaps = slices.Concat(m.Gaps[:at], splitGap(m.Gaps[at], first), m.Gaps[at+1:])
		return m, true
	}
	if keepsGaps && first > m.Sequence+1 && first != m.Sequence+m.Following+1 {
		gap := records.SequenceGap{First: m.Sequence + 1, Last: first - 1, ByBatch: entry.IsBatch()}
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
func gapOf(m records.DedupMark, id int64) int {
	if id > m.Sequence {
		return -1
	}
	return slices.IndexFunc(m.Gaps, func(gap records.SequenceGap) bool { return gap.First <= id && id <= gap.Last })
}

// splitGap returns what is left of a gap without one of its ids.
func splitGap(gap records.SequenceGap, id int64) (rest []records.SequenceGap) {
	if gap.First < id {
		rest = append(rest, records.SequenceGap{First: gap.First, Last: id - 1, ByBatch: gap.ByBatch})
	}
	if id < gap.Last {
		rest = append(rest, records.SequenceGap{First: id + 1, Last: gap.Last, ByBatch: gap.ByBatch})
	}
	return rest
}
