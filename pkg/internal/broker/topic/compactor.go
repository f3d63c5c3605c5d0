package topic

import (
	"crypto/sha256"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// compactor picks the last message of each key. It is shown every entry once by note, and then again by filter.
type compactor struct {
	keepsKeyless bool
	// latest is keyed by a digest, so that its size does not depend on the keys' lengths.
	latest map[keyDigest]messageRef
	// unfinished is the chunked messages whose last chunk is yet to come. A later compaction decides on them.
	unfinished map[keyDigest]bool
	removed    int64
}

func newCompactor(keepsKeyless bool) *compactor {
	return &compactor{keepsKeyless: keepsKeyless, latest: map[keyDigest]messageRef{}, unfinished: map[keyDigest]bool{}}
}

type keyDigest [16]byte

func digest(text string) keyDigest {
	sum := sha256.Sum256([]byte(text))
	return keyDigest(sum[:16])
}

// messageRef names a message: by its entry and index or, if it is chunked, by the uuid that its chunks share.
type messageRef struct {
	seq     storage.Seq
	index   int
	chunked keyDigest
}

// candidate is one message of an entry, as compaction sees it.
type candidate struct {
	ref     messageRef
	key     *string
	isEmpty bool
}

// candidates returns false for a batch that cannot be opened, which is kept whole.
func candidates(entry Entry) (all []candidate, batch []wire.Message, ok bool) {
	m := entry.Metadata
	if entry.IsChunk() {
		ref := messageRef{chunked: digest(m.GetProducerName() + "\x00" + m.GetUuid())}
		return []candidate{{ref: ref, key: m.PartitionKey}}, nil, true
	}
	if !entry.IsBatch() {
		isEmpty := len(entry.Payload) == 0 || m.UncompressedSize != nil && m.GetUncompressedSize() == 0
		return []candidate{{ref: messageRef{seq: entry.Seq}, key: m.PartitionKey, isEmpty: isEmpty}}, nil, true
	}
	if entry.IsOpaque() {
		return nil, nil, false
	}
	batch, err := entry.Batch()
	for i, message := range batch {
		if message.Metadata.GetCompactedOut() {
			continue
		}
		ref := messageRef{seq: entry.Seq, index: i}
		all = append(all, candidate{ref: ref, key: message.Metadata.PartitionKey, isEmpty: len(message.Payload) == 0})
	}
	return all, batch, err == nil
}

func (c *compactor) note(entry Entry) {
	all, _, _ := candidates(entry)
	for _, message := range all {
		if !entry.IsLastChunk() {
			c.unfinished[message.ref.chunked] = true
			continue
		}
		delete(c.unfinished, message.ref.chunked)
		switch {
		case message.key == nil:
		case message.isEmpty:
			delete(c.latest, digest(*message.key))
		default:
			c.latest[digest(*message.key)] = message.ref
		}
	}
}

func (c *compactor) keeps(message candidate) bool {
	if message.key == nil {
		return c.keepsKeyless
	}
	latest, ok := c.latest[digest(*message.key)]
	isLatest := ok && latest == message.ref
	return isLatest || c.unfinished[message.ref.chunked]
}

// filter returns what is left of an entry. In a batch, the removed messages keep their places but not their payloads.
func (c *compactor) filter(entry Entry) (left Entry, isKept bool, err error) {
	if entry.Metadata.MarkerType != nil {
		return entry, false, nil
	}
	all, batch, ok := candidates(entry)
	if !ok {
		return entry, true, nil
	}
	removed := 0
	for _, message := range all {
		if c.keeps(message) {
			continue
		}
		removed++
		if batch != nil {
			batch[message.ref.index] = wire.Message{Metadata: &pb.SingleMessageMetadata{CompactedOut: new(true)}}
		}
	}
	c.removed += int64(removed)
	if removed == 0 || removed == len(all) {
		return entry, removed < len(all), nil
	}
	entry.Entry, err = entry.WithBatch(batch)
	return entry, true, err
}
