package wire

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// This file writes the two commands that a broker sends for every message,
// without the dozen allocations of their generated types.
// The field numbers are those of commands.proto, and a test holds the bytes to what protobuf-go writes.

// Receipt is a SEND_RECEIPT.
type Receipt struct {
	ProducerID, SequenceID, HighestSequenceID uint64
	ID                                        api.MessageID
}

// AppendFrame appends its frame.
func (r Receipt) AppendFrame(buf []byte) []byte {
	var space [96]byte
	body := appendNumber(appendNumber(space[:0], 1, r.ProducerID), 2, r.SequenceID)
	return appendCommand(buf,
		pb.BaseCommand_SEND_RECEIPT, appendNumber(appendID(body, 3, r.ID, nil), 4, r.HighestSequenceID), nil)
}

// Delivery is a MESSAGE.
type Delivery struct {
	ConsumerID   uint64
	ID           api.MessageID
	Partition    int32
	Redeliveries uint32
	AckSet       []int64
	// Epoch is negative for a consumer that has none.
	Epoch int64
	Entry []byte
}

// AppendFrame appends its frame.
func (d Delivery) AppendFrame(buf []byte) []byte {
	var space [96]byte
	body := appendID(appendNumber(space[:0], 1, d.ConsumerID), 2, d.ID, &d.Partition)
	if d.Redeliveries > 0 {
		body = appendNumber(body, 3, uint64(d.Redeliveries))
	}
	for _, word := range d.AckSet {
		body = appendNumber(body, 4, uint64(word))
	}
	if d.Epoch >= 0 {
		body = appendNumber(body, 5, uint64(d.Epoch))
	}
	return appendCommand(buf, pb.BaseCommand_MESSAGE, body, d.Entry)
}

func appendNumber(buf []byte, field protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(buf, field, protowire.VarintType), value)
}

func appendNested(buf []byte, field protowire.Number, message []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(buf, field, protowire.BytesType), message)
}

func appendID(buf []byte, field protowire.Number, id api.MessageID, partition *int32) []byte {
	var space [40]byte
	data := appendNumber(appendNumber(space[:0], 1, uint64(id.Ledger)), 2, uint64(id.Entry))
	if partition != nil {
		data = appendNumber(data, 3, uint64(*partition))
	}
	return appendNested(buf, field, data)
}

func appendCommand(buf []byte, kind pb.BaseCommand_Type, body, entry []byte) []byte {
	start := len(buf)
	buf = appendNested(appendNumber(append(buf, 0, 0, 0, 0, 0, 0, 0, 0), 1, uint64(kind)), protowire.Number(kind), body)
	binary.BigEndian.PutUint32(buf[start:], uint32(len(buf)-start-4+len(entry)))
	binary.BigEndian.PutUint32(buf[start+4:], uint32(len(buf)-start-8))
	return append(buf, entry...)
}
