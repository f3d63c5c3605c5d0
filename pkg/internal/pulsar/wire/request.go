package wire

import (
	"io"
	"math"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// noHighestSequence is Java's -1.
const noHighestSequence = math.MaxUint64

// Send is what a broker needs of a SEND. Its receipt repeats the three numbers.
type Send struct {
	ProducerID, SequenceID, HighestSequenceID uint64
	Txn                                       *api.TxnID
}

// Request is a frame as a broker reads it.
type Request struct {
	// Command is nil for a SEND, which the other fields describe.
	Command *pb.BaseCommand
	Send    Send
	Entry   []byte
	// Buffer holds the entry, and may be released once nothing refers to that.
	Buffer *Buffer
}

// ReadRequest is ReadFrame for a broker, into one of the buffers.
func (b *Buffers) ReadRequest(r io.Reader, limit int) (Request, error) {
	size, err := readSize(r, limit)
	if err != nil {
		return Request{}, err
	}
	buffer := b.Take(size)
	body, err := readBody(r, size, buffer)
	if err != nil {
		return Request{}, err
	}
	if command, entry, err := cutSized(body); err == nil {
		if send, ok := plainSend(command); ok {
			return Request{Send: send, Entry: entry, Buffer: buffer}, nil
		}
	}
	frame, err := parseFrame(body)
	if err != nil || frame.Command.GetType() != pb.BaseCommand_SEND {
		buffer.Release() // A decoded command shares no memory with its bytes.
		return Request{Command: frame.Command}, err
	}
	return Request{Send: sendOf(frame.Command.Send), Entry: frame.Entry, Buffer: buffer}, nil
}

func sendOf(command *pb.CommandSend) Send {
	send := Send{
		command.GetProducerId(),
		command.GetSequenceId(),
		noHighestSequence,
		TxnOf(command.TxnidMostBits, command.TxnidLeastBits),
	}
	if command.HighestSequenceId != nil {
		send.HighestSequenceID = command.GetHighestSequenceId()
	}
	return send
}
