package wire

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

const (
	checksumMagic = 0x0e01
	checksumSize  = 6 // The magic number and the CRC.

	// MaxBatchMessages bounds what an entry may claim to hold, because acknowledging it takes a bit per message.
	MaxBatchMessages = 1 << 20
)

// ErrChecksum marks an entry whose bytes do not match the checksum that its producer sent.
var ErrChecksum = errors.New("checksum mismatch")

// Entry is one stored SEND: a single message, a batch or a chunk.
type Entry struct {
	// Bytes is the entry as consumers receive it, checksum included.
	Bytes    []byte
	Metadata *pb.MessageMetadata
	Payload  []byte
}

// AcceptEntry checks what a producer sent. It adds the checksum if the producer left it out,
// because pulsar-client-go discards a message without one.
func AcceptEntry(data []byte) (Entry, error) {
	if !hasChecksum(data) {
		data = append(make([]byte, checksumSize, checksumSize+len(data)), data...)
		seal(data)
	} else if binary.BigEndian.Uint32(data[2:]) != checksum(data) {
		return Entry{}, ErrChecksum
	}
	return ParseEntry(data)
}

// ParseEntry splits an entry whose checksum is known to be right.
func ParseEntry(data []byte) (Entry, error) {
	if !hasChecksum(data) {
		return Entry{}, fmt.Errorf("%w: an entry has no checksum", ErrMalformed)
	}
	metadata, payload, err := cutMetadata(data[checksumSize:])
	if err != nil {
		return Entry{}, fmt.Errorf("message metadata: %w", err)
	}
	if count := metadata.GetNumMessagesInBatch(); count < 1 || count > MaxBatchMessages {
		return Entry{}, fmt.Errorf("%w: a batch claims %d messages", ErrMalformed, count)
	}
	return Entry{Bytes: data, Metadata: metadata, Payload: payload}, nil
}

func cutMetadata(data []byte) (*pb.MessageMetadata, []byte, error) {
	if encoded, payload, err := cutSized(data); err == nil {
		if metadata := plainMetadata(encoded); metadata != nil {
			return metadata, payload, nil
		}
	}
	metadata := new(pb.MessageMetadata)
	payload, err := cutMessage(data, metadata)
	return metadata, payload, err
}

// NewEntry encodes metadata and a payload.
func NewEntry(metadata *pb.MessageMetadata, payload []byte) (Entry, error) {
	data, err := appendMessage(make([]byte, checksumSize), metadata)
	if err != nil {
		return Entry{}, fmt.Errorf("encode message metadata: %w", err)
	}
	data = append(data, payload...)
	seal(data)
	return Entry{Bytes: data, Metadata: metadata, Payload: data[len(data)-len(payload):]}, nil
}

// Size is the length of the metadata and the payload, which is what Pulsar's limits measure.
func (e Entry) Size() int { return len(e.Bytes) - checksumSize }

// Messages is how many messages the entry holds.
func (e Entry) Messages() int { return int(e.Metadata.GetNumMessagesInBatch()) }

// IsBatch reports whether the payload has the batch layout, which a batch of one message has too.
func (e Entry) IsBatch() bool { return e.Metadata.NumMessagesInBatch != nil }

// IsChunk reports whether the entry is one part of a larger message.
func (e Entry) IsChunk() bool { return e.Metadata.GetNumChunksFromMsg() > 1 }

// IsLastChunk reports whether the entry ends its message, as every entry but an earlier chunk does.
func (e Entry) IsLastChunk() bool {
	return !e.IsChunk() || e.Metadata.GetChunkId() == e.Metadata.GetNumChunksFromMsg()-1
}

// StickyKey is the key by which Key_Shared routes the entry.
func (e Entry) StickyKey() []byte {
	m := e.Metadata
	switch {
	case m.OrderingKey != nil:
		return m.OrderingKey
	case m.PartitionKey == nil:
		return []byte(m.GetProducerName() + "-" + strconv.FormatInt(int64(m.GetSequenceId()), 10))
	case m.GetPartitionKeyB64Encoded():
		if key, err := base64.StdEncoding.DecodeString(m.GetPartitionKey()); err == nil {
			return key
		}
	}
	return []byte(m.GetPartitionKey())
}

func hasChecksum(data []byte) bool {
	return len(data) >= checksumSize && binary.BigEndian.Uint16(data) == checksumMagic
}

func checksum(data []byte) uint32 {
	return crc32.Checksum(data[checksumSize:], crc32.MakeTable(crc32.Castagnoli))
}

func seal(data []byte) {
	binary.BigEndian.PutUint16(data, checksumMagic)
	binary.BigEndian.PutUint32(data[2:], checksum(data))
}
