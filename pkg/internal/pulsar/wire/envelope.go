package wire

import (
	"encoding/binary"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// brokerMetadataMagic starts the prefix that a broker may put before an entry: u32 size | BrokerEntryMetadata.
const brokerMetadataMagic = 0x0e02

// Envelope is the metadata of an entry.
type Envelope struct {
	Attributes
	Producer []byte
	// PublishTime and DeliverAt are in milliseconds since 1970. DeliverAt is 0 without a delay.
	PublishTime, DeliverAt int64
	ReplicatedFrom         []byte
	ReplicateTo            []string
	SchemaVersion          []byte
	// HighestSequenceID is that of a batch's last message.
	HighestSequenceID int64
	// Txn is written, and not read.
	Txn      *api.TxnID
	IsMarker bool
	Packing
	// Broker is nil unless the broker has added metadata of its own.
	Broker *pb.BrokerEntryMetadata
}

// Packing says how an entry's payload is made of its messages.
type Packing struct {
	// BatchSize is 0 for an entry that is no batch.
	BatchSize        int32
	Compression      pb.CompressionType
	UncompressedSize uint32
	// Encryption is nil for a payload in the clear.
	Encryption *Encryption
	Chunk      Chunk
}

// Encryption is what a reader needs, beside its private key, to decrypt a payload.
type Encryption struct {
	Keys      []EncryptedKey
	Algorithm string
	Param     []byte
}

// EncryptedKey is a payload's key, encrypted for one of its readers.
type EncryptedKey struct {
	Name     string
	Value    []byte
	Metadata []Property
}

// Chunk is an entry's place in a message that was split. Count is 0 or 1 if it was not.
type Chunk struct {
	UUID         string
	Index, Count int32
	// TotalSize is that of the compressed message.
	TotalSize int32
}

// OpenEnvelope checks an entry's checksum, reads its metadata into e, and returns its payload.
func OpenEnvelope(entry []byte, e *Envelope) (payload []byte, err error) {
	*e = Envelope{}
	if len(entry) >= 2 && binary.BigEndian.Uint16(entry) == brokerMetadataMagic {
		e.Broker = new(pb.BrokerEntryMetadata)
		entry, err = cutMessage(entry[2:], e.Broker)
		if err != nil {
			return nil, err
		}
	}
	if hasChecksum(entry) {
		if binary.BigEndian.Uint32(entry[2:]) != checksum(entry) {
			return nil, ErrChecksum
		}
		entry = entry[checksumSize:]
	}
	metadata, payload, err := cutSized(entry)
	if err != nil {
		return nil, err
	}
	for len(metadata) > 0 {
		f, rest, ok := nextField(metadata)
		if !ok {
			return nil, fmt.Errorf("%w: the metadata of an entry", ErrMalformed)
		}
		metadata = rest
		e.set(f)
	}
	if e.BatchSize < 0 || e.BatchSize > MaxBatchMessages {
		return nil, fmt.Errorf("%w: a batch claims %d messages", ErrMalformed, e.BatchSize)
	}
	if e.Encryption != nil && len(e.Encryption.Keys) == 0 {
		e.Encryption = nil
	}
	return payload, nil
}

func (e *Envelope) set(f field) {
	switch f.tag {
	case 1<<3 | bytesKind:
		e.Producer = f.bytes
	case 2<<3 | numberKind:
		e.SequenceID = int64(f.value)
	case 3<<3 | numberKind:
		e.PublishTime = int64(f.value)
	case 4<<3 | bytesKind:
		e.Properties = append(e.Properties, parseProperty(f.bytes))
	case 5<<3 | bytesKind:
		e.ReplicatedFrom = f.bytes
	case 6<<3 | bytesKind:
		e.Key = f.bytes
	case 7<<3 | bytesKind:
		e.ReplicateTo = append(e.ReplicateTo, string(f.bytes))
	case 8<<3 | numberKind:
		e.Compression = pb.CompressionType(f.value)
	case 9<<3 | numberKind:
		e.UncompressedSize = uint32(f.value)
	case 11<<3 | numberKind:
		e.BatchSize = int32(f.value)
	case 12<<3 | numberKind:
		e.EventTime = int64(f.value)
	case 13<<3 | bytesKind:
		encryption := e.encryption()
		encryption.Keys = append(encryption.Keys, parseEncryptedKey(f.bytes))
	case 14<<3 | bytesKind:
		e.encryption().Algorithm = string(f.bytes)
	case 15<<3 | bytesKind:
		e.encryption().Param = f.bytes
	case 16<<3 | bytesKind:
		e.SchemaVersion = f.bytes
	case 17<<3 | numberKind:
		e.KeyIsBase64 = f.value != 0
	case 18<<3 | bytesKind:
		e.OrderingKey = f.bytes
	case 19<<3 | numberKind:
		e.DeliverAt = int64(f.value)
	case 20<<3 | numberKind:
		e.IsMarker = true
	case 24<<3 | numberKind:
		e.HighestSequenceID = int64(f.value)
	case 25<<3 | numberKind:
		e.ValueIsNull = f.value != 0
	case 26<<3 | bytesKind:
		e.Chunk.UUID = string(f.bytes)
	case 27<<3 | numberKind:
		e.Chunk.Count = int32(f.value)
	case 28<<3 | numberKind:
		e.Chunk.TotalSize = int32(f.value)
	case 29<<3 | numberKind:
		e.Chunk.Index = int32(f.value)
	case 30<<3 | numberKind:
		e.KeyIsNull = f.value != 0
	}
}

func (e *Envelope) encryption() *Encryption {
	if e.Encryption == nil {
		e.Encryption = new(Encryption)
	}
	return e.Encryption
}

func parseEncryptedKey(data []byte) (key EncryptedKey) {
	for len(data) > 0 {
		var f field
		f, data, _ = nextField(data) // A broken field leaves no data, which ends the loop.
		switch f.tag {
		case 1<<3 | bytesKind:
			key.Name = string(f.bytes)
		case 2<<3 | bytesKind:
			key.Value = f.bytes
		case 3<<3 | bytesKind:
			key.Metadata = append(key.Metadata, parseProperty(f.bytes))
		}
	}
	return key
}

// AppendEntry appends the entry that has this metadata and the payload, with its checksum.
func (e *Envelope) AppendEntry(buf, payload []byte) []byte {
	const head = checksumSize + 4
	start := len(buf)
	buf = e.appendMetadata(append(buf, make([]byte, head)...))
	binary.BigEndian.PutUint32(buf[start+checksumSize:], uint32(len(buf)-start-head))
	buf = append(buf, payload...)
	seal(buf[start:])
	return buf
}

func (e *Envelope) appendMetadata(buf []byte) []byte {
	buf = appendNested(buf, 1, e.Producer)
	buf = appendNumber(buf, 3, uint64(e.PublishTime))
	buf = e.Attributes.append(buf, &attributeFields{
		sequenceID:  2,
		properties:  4,
		key:         6,
		eventTime:   12,
		keyIsBase64: 17,
		orderingKey: 18,
		valueIsNull: 25,
		keyIsNull:   30,
	})
	if e.ReplicatedFrom != nil {
		buf = appendNested(buf, 5, e.ReplicatedFrom)
	}
	for _, cluster := range e.ReplicateTo {
		buf = appendText(buf, 7, cluster)
	}
	if e.SchemaVersion != nil {
		buf = appendNested(buf, 16, e.SchemaVersion)
	}
	if e.DeliverAt != 0 {
		buf = appendNumber(buf, 19, uint64(e.DeliverAt))
	}
	if e.Txn != nil {
		buf = appendTxn(buf, 22, e.Txn)
	}
	if e.HighestSequenceID != 0 {
		buf = appendNumber(buf, 24, uint64(e.HighestSequenceID))
	}
	return e.Packing.append(buf)
}

func (p *Packing) append(buf []byte) []byte {
	if p.Compression != pb.CompressionType_NONE {
		buf = appendNumber(buf, 8, uint64(p.Compression))
	}
	buf = appendNumber(buf, 9, uint64(p.UncompressedSize))
	if p.BatchSize > 0 {
		buf = appendNumber(buf, 11, uint64(p.BatchSize))
	}
	if p.Encryption != nil {
		buf = p.Encryption.append(buf)
	}
	if p.Chunk.Count > 1 {
		buf = appendText(buf, 26, p.Chunk.UUID)
		buf = appendNumber(buf, 27, uint64(p.Chunk.Count))
		buf = appendNumber(buf, 28, uint64(p.Chunk.TotalSize))
		buf = appendNumber(buf, 29, uint64(p.Chunk.Index))
	}
	return buf
}

func (e *Encryption) append(buf []byte) []byte {
	for _, key := range e.Keys {
		encoded := appendNested(appendText(nil, 1, key.Name), 2, key.Value)
		for _, property := range key.Metadata {
			encoded = appendProperty(encoded, 3, property)
		}
		buf = appendNested(buf, 13, encoded)
	}
	if e.Algorithm != "" {
		buf = appendText(buf, 14, e.Algorithm)
	}
	return appendNested(buf, 15, e.Param)
}

// appendTxn relies on the field of the most significant bits following that of the least, as it does everywhere.
func appendTxn(buf []byte, least protowire.Number, txn *api.TxnID) []byte {
	return appendNumber(appendNumber(buf, least, uint64(txn.Number)), least+1, uint64(txn.Coordinator))
}

// AppendSend appends the frame of a SEND for an entry that AppendEntry has made of this metadata.
func (e *Envelope) AppendSend(buf []byte, producerID uint64, entry []byte) []byte {
	var space [80]byte
	body := appendNumber(appendNumber(space[:0], 1, producerID), 2, uint64(e.SequenceID))
	if e.BatchSize > 1 {
		body = appendNumber(body, 3, uint64(e.BatchSize))
	}
	if e.Txn != nil {
		body = appendTxn(body, 4, e.Txn)
	}
	if e.HighestSequenceID != 0 {
		body = appendNumber(body, 6, uint64(e.HighestSequenceID))
	}
	body = appendFlag(body, 7, e.Chunk.Count > 1)
	return appendCommand(buf, pb.BaseCommand_SEND, body, entry)
}

// AppendAck appends the frame of an ACK for whole entries, each by itself.
func AppendAck(buf []byte, consumerID uint64, ids []api.MessageID) []byte {
	const roomForID = 12
	body := appendNumber(make([]byte, 0, roomForID*(len(ids)+1)), 1, consumerID)
	body = appendNumber(body, 2, uint64(pb.CommandAck_Individual))
	for _, id := range ids {
		body = appendID(body, 3, id, nil)
	}
	return appendCommand(buf, pb.BaseCommand_ACK, body, nil)
}
