package wire

import (
	"encoding/binary"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// This file and envelope.go read and write a message's metadata for a client, which needs all of it for every message.
// They allocate only for properties and the rare fields, and what they read shares the memory of its entry.
// The field numbers are those of commands.proto, and a property test holds the results to protobuf-go's.

// Property is one of a message's properties.
type Property struct{ Name, Value string }

// Attributes are the metadata that each message has for itself, be it in a batch or not.
type Attributes struct {
	// Key and OrderingKey are nil if the message has none. An empty one is a key.
	Key, OrderingKey []byte
	// KeyIsBase64 marks a Key that stands for the bytes that it decodes to.
	KeyIsBase64 bool
	// KeyIsNull marks the null key of a key-value pair.
	KeyIsNull   bool
	ValueIsNull bool
	Properties  []Property
	// EventTime is in milliseconds since 1970, or 0.
	EventTime  int64
	SequenceID int64
}

// attributeFields has the numbers of those fields, which differ between an entry and a message in a batch.
type attributeFields struct {
	properties, key, keyIsBase64, keyIsNull, valueIsNull, orderingKey, eventTime, sequenceID protowire.Number
}

func (a *Attributes) append(buf []byte, numbers *attributeFields) []byte {
	for _, property := range a.Properties {
		buf = appendProperty(buf, numbers.properties, property)
	}
	if a.Key != nil {
		buf = appendNested(buf, numbers.key, a.Key)
	}
	if a.OrderingKey != nil {
		buf = appendNested(buf, numbers.orderingKey, a.OrderingKey)
	}
	if a.EventTime != 0 {
		buf = appendNumber(buf, numbers.eventTime, uint64(a.EventTime))
	}
	buf = appendFlag(buf, numbers.keyIsBase64, a.KeyIsBase64)
	buf = appendFlag(buf, numbers.keyIsNull, a.KeyIsNull)
	buf = appendFlag(buf, numbers.valueIsNull, a.ValueIsNull)
	return appendNumber(buf, numbers.sequenceID, uint64(a.SequenceID))
}

func appendFlag(buf []byte, number protowire.Number, isSet bool) []byte {
	if !isSet {
		return buf
	}
	return appendNumber(buf, number, 1)
}

func appendText(buf []byte, number protowire.Number, text string) []byte {
	return protowire.AppendString(protowire.AppendTag(buf, number, protowire.BytesType), text)
}

func appendProperty(buf []byte, number protowire.Number, p Property) []byte {
	const tags = 2
	size := tags + protowire.SizeBytes(len(p.Name)) + protowire.SizeBytes(len(p.Value))
	buf = protowire.AppendTag(buf, number, protowire.BytesType)
	buf = protowire.AppendVarint(buf, uint64(size))
	return appendText(appendText(buf, 1, p.Name), 2, p.Value)
}

// nextField is cutField for a message that may have fields of any kind. It gives those of a fixed size the tag 0.
func nextField(data []byte) (f field, rest []byte, ok bool) {
	f, rest = cutField(data)
	if f.tag != 0 {
		return f, rest, true
	}
	_, _, size := protowire.ConsumeField(data)
	if size < 0 {
		return field{}, nil, false
	}
	return field{}, data[size:], true
}

func parseProperty(data []byte) (p Property) {
	for len(data) > 0 {
		var f field
		f, data, _ = nextField(data) // A broken field leaves no data, which ends the loop.
		switch f.tag {
		case 1<<3 | bytesKind:
			p.Name = string(f.bytes)
		case 2<<3 | bytesKind:
			p.Value = string(f.bytes)
		}
	}
	return p
}

// AppendBatched appends a message to the payload of a batch.
func AppendBatched(batch []byte, a *Attributes, payload []byte) []byte {
	start := len(batch)
	batch = a.append(append(batch, 0, 0, 0, 0), &attributeFields{
		properties:  1,
		key:         2,
		eventTime:   5,
		keyIsBase64: 6,
		orderingKey: 7,
		sequenceID:  8,
		valueIsNull: 9,
		keyIsNull:   10,
	})
	batch = appendNumber(batch, 3, uint64(len(payload)))
	binary.BigEndian.PutUint32(batch[start:], uint32(len(batch)-start-4))
	return append(batch, payload...)
}

// Batched is a message of a batch, without its attributes.
type Batched struct {
	Payload []byte
	// IsCompactedOut marks a message that a later one of its key has replaced.
	IsCompactedOut bool
}

// CutBatched reads the first message of a batch's payload. It sets the attributes that the message has, and leaves the
// others.
func CutBatched(batch []byte, a *Attributes) (message Batched, rest []byte, err error) {
	metadata, rest, err := cutSized(batch)
	if err != nil {
		return message, nil, err
	}
	var size uint64
	for len(metadata) > 0 {
		f, after, ok := nextField(metadata)
		if !ok {
			return message, nil, fmt.Errorf("%w: the metadata of a message in a batch", ErrMalformed)
		}
		metadata = after
		switch f.tag {
		case 1<<3 | bytesKind:
			a.Properties = append(a.Properties, parseProperty(f.bytes))
		case 2<<3 | bytesKind:
			a.Key = f.bytes
		case 3<<3 | numberKind:
			size = f.value
		case 4<<3 | numberKind:
			message.IsCompactedOut = f.value != 0
		case 5<<3 | numberKind:
			a.EventTime = int64(f.value)
		case 6<<3 | numberKind:
			a.KeyIsBase64 = f.value != 0
		case 7<<3 | bytesKind:
			a.OrderingKey = f.bytes
		case 8<<3 | numberKind:
			a.SequenceID = int64(f.value)
		case 9<<3 | numberKind:
			a.ValueIsNull = f.value != 0
		case 10<<3 | numberKind:
			a.KeyIsNull = f.value != 0
		}
	}
	if size > uint64(len(rest)) {
		return message, nil, fmt.Errorf("%w: a message of a batch claims %d bytes of the %d that are left",
			ErrMalformed, size, len(rest))
	}
	message.Payload = rest[:size:size]
	return message, rest[size:], nil
}
