package wire

import (
	"bytes"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// This file reads the usual forms of what comes with every message, without the dozen allocations of protobuf-go.
// Whatever is unusual or malformed is left to that library. The field numbers are those of commands.proto,
// and a fuzz test holds the results to the library's.

// field is a number or a run of bytes in a protobuf message.
type field struct {
	tag   uint64
	value uint64
	bytes []byte
}

// A tag is a field's number, shifted, and one of these.
const (
	numberKind = uint64(protowire.VarintType)
	bytesKind  = uint64(protowire.BytesType)
)

// cutField gives a field of another kind, or a broken one, the tag 0.
func cutField(data []byte) (f field, rest []byte) {
	tag, n := protowire.ConsumeVarint(data)
	if n < 0 {
		return field{}, nil
	}
	data = data[n:]
	switch tag & 7 {
	case numberKind:
		f.value, n = protowire.ConsumeVarint(data)
	case bytesKind:
		f.bytes, n = protowire.ConsumeBytes(data)
	default:
		n = -1
	}
	if n < 0 {
		return field{}, nil
	}
	f.tag = tag
	return f, data[n:]
}

// plainSend reads a command that is a SEND outside a transaction.
func plainSend(command []byte) (s Send, ok bool) {
	kind, rest := cutField(command)
	body, rest := cutField(rest)
	if kind.tag != 1<<3|numberKind || kind.value != uint64(pb.BaseCommand_SEND) || body.tag != 6<<3|bytesKind ||
		len(rest) > 0 {
		return Send{}, false
	}
	s.HighestSequenceID = noHighestSequence
	var hasProducer, hasSequence bool
	for rest = body.bytes; len(rest) > 0; {
		var f field
		f, rest = cutField(rest)
		switch f.tag {
		case 1<<3 | numberKind:
			s.ProducerID = f.value
			hasProducer = true
		case 2<<3 | numberKind:
			s.SequenceID = f.value
			hasSequence = true
		case 3<<3 | numberKind: // The metadata counts the messages too.
		case 6<<3 | numberKind:
			s.HighestSequenceID = f.value
		default:
			return Send{}, false
		}
	}
	return s, hasProducer && hasSequence
}

// metadataBlock is metadata and what its fields point at, in one allocation.
type metadataBlock struct {
	pb.MessageMetadata
	producer, key                             string
	sequence, highest, publishTime, eventTime uint64
	compression                               pb.CompressionType
	uncompressedSize                          uint32
	messages                                  int32
	isKeyBase64                               bool
}

func point[T any](place *T, value T) *T {
	*place = value
	return place
}

// plainMetadata returns nil for metadata with other fields than these.
func plainMetadata(rest []byte) *pb.MessageMetadata {
	m := new(metadataBlock)
	for len(rest) > 0 {
		var f field
		f, rest = cutField(rest)
		switch f.tag {
		case 1<<3 | bytesKind:
			m.ProducerName = point(&m.producer, string(f.bytes))
		case 2<<3 | numberKind:
			m.SequenceId = point(&m.sequence, f.value)
		case 3<<3 | numberKind:
			m.PublishTime = point(&m.publishTime, f.value)
		case 6<<3 | bytesKind:
			m.PartitionKey = point(&m.key, string(f.bytes))
		case 8<<3 | numberKind:
			m.Compression = point(&m.compression, pb.CompressionType(f.value))
		case 9<<3 | numberKind:
			m.UncompressedSize = point(&m.uncompressedSize, uint32(f.value))
		case 11<<3 | numberKind:
			m.NumMessagesInBatch = point(&m.messages, int32(f.value))
		case 12<<3 | numberKind:
			m.EventTime = point(&m.eventTime, f.value)
		case 16<<3 | bytesKind:
			m.SchemaVersion = bytes.Clone(f.bytes)
		case 17<<3 | numberKind:
			m.PartitionKeyB64Encoded = point(&m.isKeyBase64, f.value != 0)
		case 24<<3 | numberKind:
			m.HighestSequenceId = point(&m.highest, f.value)
		default:
			return nil
		}
	}
	if m.ProducerName == nil || m.SequenceId == nil || m.PublishTime == nil {
		return nil
	}
	return &m.MessageMetadata
}
