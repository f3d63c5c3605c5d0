package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// slabSize is how much an AnswerReader reads at a time, and so the least memory that an entry keeps alive.
const slabSize = 128 << 10

// Answer is a frame as a client reads it.
type Answer struct {
	Type pb.BaseCommand_Type
	// Command is nil for a MESSAGE and a SEND_RECEIPT, which the other fields describe.
	Command  *pb.BaseCommand
	Delivery Delivery
	Receipt  Receipt
}

// AnswerReader reads a broker's frames. Entries stay where they were read, in memory that is never written again.
type AnswerReader struct {
	Source io.Reader

	slab []byte
	// start and end bound the bytes of the slab that have come and are not yet returned.
	start, end int
	// isLent is set once an entry refers to the slab.
	isLent bool
}

// HasFrame reports whether Read can return without waiting.
func (r *AnswerReader) HasFrame() bool {
	buffered := r.end - r.start
	return buffered >= 4 && uint64(buffered-4) >= uint64(binary.BigEndian.Uint32(r.slab[r.start:]))
}

// Read reads one frame of at most limit bytes. It returns io.EOF only between frames.
func (r *AnswerReader) Read(a *Answer, limit int) error {
	if err := r.fill(4); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(r.slab[r.start:])
	if size < 4 || uint64(size) > uint64(limit) {
		return fmt.Errorf("%w: its size is %d bytes, and the limit is %d", ErrMalformed, size, limit)
	}
	if err := r.fill(4 + int(size)); err != nil {
		return err
	}
	body := r.slab[r.start+4 : r.start+4+int(size)]
	r.start += 4 + int(size)
	err := a.parse(body)
	r.isLent = r.isLent || a.Type == pb.BaseCommand_MESSAGE
	return err
}

func (r *AnswerReader) fill(size int) error {
	if r.end-r.start >= size {
		return nil
	}
	if r.start+size > len(r.slab) {
		buffered := r.slab[r.start:r.end]
		if r.isLent || size > len(r.slab) {
			r.slab = make([]byte, slabFor(size))
			r.isLent = false
		}
		r.start = 0
		r.end = copy(r.slab, buffered)
	}
	count, err := io.ReadAtLeast(r.Source, r.slab[r.end:], r.start+size-r.end)
	r.end += count
	if errors.Is(err, io.EOF) && r.end > r.start {
		return io.ErrUnexpectedEOF
	}
	return err
}

// slabFor gives a large frame little more room than it needs, because what follows it there is copied to the next slab.
func slabFor(frameSize int) int {
	const lookAhead = 256
	if frameSize > slabSize/2 {
		return frameSize + lookAhead
	}
	return slabSize
}

func (a *Answer) parse(body []byte) error {
	command, entry, err := cutSized(body)
	if err == nil && a.parsePlain(command, entry) {
		return nil
	}
	frame, err := parseFrame(body)
	if err != nil {
		return err
	}
	*a = answerOf(frame)
	return nil
}

func answerOf(frame Frame) Answer {
	id := func(id *pb.MessageIdData) api.MessageID {
		return api.MessageID{Ledger: int64(id.GetLedgerId()), Entry: int64(id.GetEntryId())}
	}
	a := Answer{Type: frame.Command.GetType()}
	switch a.Type {
	case pb.BaseCommand_MESSAGE:
		m := frame.Command.Message
		a.Delivery = Delivery{
			ConsumerID:   m.GetConsumerId(),
			ID:           id(m.MessageId),
			Partition:    m.MessageId.GetPartition(),
			Redeliveries: m.GetRedeliveryCount(),
			AckSet:       m.AckSet,
			Epoch:        -1,
			Entry:        frame.Entry,
		}
		if m.ConsumerEpoch != nil {
			a.Delivery.Epoch = int64(m.GetConsumerEpoch())
		}
	case pb.BaseCommand_SEND_RECEIPT:
		r := frame.Command.SendReceipt
		a.Receipt = Receipt{r.GetProducerId(), r.GetSequenceId(), r.GetHighestSequenceId(), id(r.MessageId)}
	default:
		a.Command = frame.Command
	}
	return a
}

// parsePlain reads the usual forms of a MESSAGE and a SEND_RECEIPT, and leaves all else to protobuf-go.
func (a *Answer) parsePlain(command, entry []byte) bool {
	kind, rest := cutField(command)
	body, rest := cutField(rest)
	if kind.tag != 1<<3|numberKind || body.tag != kind.value<<3|bytesKind || len(rest) > 0 {
		return false
	}
	*a = Answer{Type: pb.BaseCommand_Type(kind.value)}
	switch a.Type {
	case pb.BaseCommand_MESSAGE:
		a.Delivery.Entry = entry
		return a.Delivery.parse(body.bytes)
	case pb.BaseCommand_SEND_RECEIPT:
		return a.Receipt.parse(body.bytes)
	default:
		return false
	}
}

func (d *Delivery) parse(rest []byte) (ok bool) {
	d.Epoch = -1
	for len(rest) > 0 {
		var f field
		f, rest = cutField(rest)
		switch f.tag {
		case 1<<3 | numberKind:
			d.ConsumerID = f.value
		case 2<<3 | bytesKind:
			d.ID, d.Partition, ok = plainID(f.bytes)
		case 3<<3 | numberKind:
			d.Redeliveries = uint32(f.value)
		case 5<<3 | numberKind:
			d.Epoch = int64(f.value)
		default:
			return false
		}
	}
	return ok
}

func (r *Receipt) parse(rest []byte) (ok bool) {
	for len(rest) > 0 {
		var f field
		f, rest = cutField(rest)
		switch f.tag {
		case 1<<3 | numberKind:
			r.ProducerID = f.value
		case 2<<3 | numberKind:
			r.SequenceID = f.value
		case 3<<3 | bytesKind:
			r.ID, _, ok = plainID(f.bytes)
		case 4<<3 | numberKind:
			r.HighestSequenceID = f.value
		default:
			return false
		}
	}
	return ok
}

func plainID(rest []byte) (id api.MessageID, partition int32, ok bool) {
	partition = -1
	for len(rest) > 0 {
		var f field
		f, rest = cutField(rest)
		switch f.tag {
		case 1<<3 | numberKind:
			id.Ledger = int64(f.value)
		case 2<<3 | numberKind:
			id.Entry = int64(f.value)
		case 3<<3 | numberKind:
			partition = int32(f.value)
		default:
			return id, partition, false
		}
	}
	return id, partition, true
}
