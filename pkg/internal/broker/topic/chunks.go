package topic

import (
	"errors"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// ErrChunkMissing refuses the rest of a message that can never be put together.
var ErrChunkMissing = errors.New("an earlier chunk of the message has not been stored")

// CheckResumedChunk is for a producer's first entry on a new connection. If that goes on with a chunked message,
// it fails if the log shows that the chunk before it is missing. It does I/O, and passes what it cannot decide.
//
// The producer must send each message's chunks in order.
func (p *Producer) CheckResumedChunk(entry wire.Entry) error {
	const maxEntries, maxBytes = 10_000, 64 << 20
	t := p.t
	resumed := entry.Metadata
	if !t.IsPersistent() || !entry.IsChunk() || resumed.GetChunkId() == 0 {
		return nil
	}
	t.awaitAppends()
	first, end := t.log.bounds()
	seq := end - 1
	hasPassedIt := false
	for bytes := 0; seq >= max(first, end-maxEntries) && bytes < maxBytes; seq-- {
		stored, err := t.log.entryAt(seq, nil)
		if err != nil || stored.Metadata == nil {
			return nil //nolint:nilerr // Damage to another entry is no reason to refuse this one.
		}
		bytes += len(stored.Bytes)
		m := stored.Metadata
		switch {
		case m.GetProducerName() != resumed.GetProducerName():
		case m.GetUuid() != resumed.GetUuid():
			// Concurrent sends may be numbered out of order, so the search goes on.
			hasPassedIt = hasPassedIt || m.GetSequenceId() < resumed.GetSequenceId()
		case m.GetChunkId() < resumed.GetChunkId()-1:
			return ErrChunkMissing
		default:
			return nil
		}
	}
	if hasPassedIt || seq < 0 {
		return ErrChunkMissing
	}
	return nil
}
