package wire

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// originField is a field of MessageMetadata, far from those that Pulsar uses. Brokers store it and clients skip it,
// so applications do not see it, as they would a property.
const originField protowire.Number = 28271

// Origin is where a migrated entry was copied from.
type Origin struct {
	// Broker is a digest of the source's address.
	Broker uint32
	ID     api.MessageID
}

// Copy returns the entry as a migration sends it: with its origin, the target's number for its schema,
// and no transaction.
func (e Entry) Copy(from Origin, schemaVersion []byte) (Entry, error) {
	m := e.PortableMetadata()
	m.SchemaVersion = schemaVersion
	value := binary.BigEndian.AppendUint32(nil, from.Broker)
	value = binary.AppendUvarint(binary.AppendUvarint(value, uint64(from.ID.Ledger)), uint64(from.ID.Entry))
	field := protowire.AppendBytes(protowire.AppendTag(nil, originField, protowire.BytesType), value)
	m.ProtoReflect().SetUnknown(append(m.ProtoReflect().GetUnknown(), field...))
	return NewEntry(m, e.Payload)
}

// PortableMetadata is the part of the metadata that is the same in an entry and in its Copy.
func (e Entry) PortableMetadata() *pb.MessageMetadata {
	m := proto.CloneOf(e.Metadata)
	m.SchemaVersion = nil
	m.TxnidMostBits = nil
	m.TxnidLeastBits = nil
	_, others := cutOrigin(m.ProtoReflect().GetUnknown())
	m.ProtoReflect().SetUnknown(others)
	return m
}

// Origin returns false for an entry that no migration has copied.
func (e Entry) Origin() (origin Origin, ok bool) {
	value, _ := cutOrigin(e.Metadata.ProtoReflect().GetUnknown())
	if len(value) < 4 {
		return origin, false
	}
	ledger, size := binary.Uvarint(value[4:])
	entry, last := binary.Uvarint(value[4+max(size, 0):])
	return Origin{
			binary.BigEndian.Uint32(value),
			api.MessageID{Ledger: int64(ledger), Entry: int64(entry)},
		}, size > 0 &&
			last > 0
}

// cutOrigin takes fields that have been parsed once, and so are well formed.
func cutOrigin(fields []byte) (value, others []byte) {
	for len(fields) > 0 {
		number, kind, size := protowire.ConsumeField(fields)
		if size < 0 {
			return value, append(others, fields...)
		}
		if number == originField && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(fields)
			value, _ = protowire.ConsumeBytes(fields[tag:])
		} else {
			others = append(others, fields[:size]...)
		}
		fields = fields[size:]
	}
	return value, others
}
