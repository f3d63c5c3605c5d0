package migrate

import (
	"iter"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// liveKeys has the keys that a compacted view keeps, each with the entry of its last value.
type liveKeys map[string]api.MessageID

// noting passes entries on, and follows their keys.
func (k liveKeys) noting(entries iter.Seq2[entry, error]) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		for e, err := range entries {
			if err == nil {
				k.note(e)
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

func (k liveKeys) note(e entry) {
	if !e.IsLastChunk() || (e.IsBatch() && e.IsOpaque()) {
		return // Compaction does not go by these either.
	}
	if !e.IsBatch() {
		isEmpty := len(e.Payload) == 0 || e.Metadata.UncompressedSize != nil && e.Metadata.GetUncompressedSize() == 0
		k.set(e.Metadata.PartitionKey, isEmpty, e.ID)
		return
	}
	messages, _ := e.Batch() // Compaction finds no key either in a batch that cannot be opened.
	for _, message := range messages {
		if !message.Metadata.GetCompactedOut() {
			k.set(message.Metadata.PartitionKey, len(message.Payload) == 0, e.ID)
		}
	}
}

// set takes an empty message for the deletion of its key, as compaction does.
func (k liveKeys) set(key *string, isEmpty bool, id api.MessageID) {
	switch {
	case key == nil:
	case isEmpty:
		delete(k, *key)
	default:
		k[*key] = id
	}
}

// notIn counts the keys that the other side lacks.
func (k liveKeys) notIn(other liveKeys) tally {
	var extra tally
	for key, id := range k {
		if _, ok := other[key]; ok {
			continue
		}
		extra.add(id)
		if id.Compare(extra.first) < 0 {
			extra.first = id
		}
	}
	return extra
}
