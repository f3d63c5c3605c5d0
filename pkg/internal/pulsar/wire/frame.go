// Package wire reads and writes the frames of Pulsar's binary protocol.
//
// All integers are big-endian:
//
//	frame: u32 size of the rest | u32 command size | BaseCommand | entry (SEND and MESSAGE only)
//	entry: 0x0e01 | u32 CRC-32C of the rest | u32 metadata size | MessageMetadata | payload
//	batch: N times u32 size | SingleMessageMetadata | bytes, compressed as a whole into an entry's payload
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// FrameOverhead is the room that a frame has for its command and metadata beyond the largest message.
const FrameOverhead = 10 << 10

// ErrMalformed marks bytes that do not follow the protocol.
var ErrMalformed = errors.New("malformed frame")

// Frame is one command and, for SEND and MESSAGE, the entry that follows it.
type Frame struct {
	Command *pb.BaseCommand
	Entry   []byte
}

// ReadFrame reads one frame of at most limit bytes. It returns io.EOF only between frames.
// The body that the command's type names is never nil.
func ReadFrame(r io.Reader, limit int) (Frame, error) {
	size, err := readSize(r, limit)
	if err != nil {
		return Frame{}, err
	}
	body, err := readBody(r, size, nil)
	if err != nil {
		return Frame{}, err
	}
	return parseFrame(body)
}

func readSize(r io.Reader, limit int) (int, error) {
	var head [4]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return 0, err
	}
	size := binary.BigEndian.Uint32(head[:])
	if size < 4 || uint64(size) > uint64(limit) {
		return 0, fmt.Errorf("%w: its size is %d bytes, and the limit is %d", ErrMalformed, size, limit)
	}
	return int(size), nil
}

func parseFrame(body []byte) (Frame, error) {
	command := new(pb.BaseCommand)
	entry, err := cutMessage(body, command)
	if err != nil {
		return Frame{}, fmt.Errorf("command: %w", err)
	}
	if err := requireBody(command); err != nil {
		return Frame{}, err
	}
	return Frame{Command: command, Entry: entry}, nil
}

// readBody, if it is given no buffer, takes memory in step with the bytes that arrive,
// not with those that are announced.
func readBody(r io.Reader, size int, buffer *Buffer) ([]byte, error) {
	const growth, first = 16, 64 << 10
	var body []byte
	for len(body) < size {
		var grown []byte
		if buffer != nil {
			grown = buffer.Bytes
		} else {
			grown = make([]byte, min(max(len(body)*growth, first), size))
		}
		if _, err := io.ReadFull(r, grown[copy(grown, body):]); errors.Is(err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
		body = grown
	}
	return body, nil
}

// Prepare has protobuf-go build its tables for the commands, which would otherwise delay the first frame.
func Prepare() {
	proto.Size(new(pb.BaseCommand))
	_ = proto.CheckInitialized(new(pb.BaseCommand)) // It fails, after it has built them.
}

// requireBody relies on each body's field number being its type's value.
func requireBody(command *pb.BaseCommand) error {
	kind := command.GetType()
	if kind == pb.BaseCommand_PING || kind == pb.BaseCommand_PONG {
		return nil
	}
	message := command.ProtoReflect()
	field := message.Descriptor().Fields().ByNumber(protoreflect.FieldNumber(kind))
	if field == nil || field.Message() == nil || !message.Has(field) {
		return fmt.Errorf("%w: a command of type %s has no body", ErrMalformed, kind)
	}
	return nil
}

// AppendFrame appends a frame for the command and the entry, which may be nil.
func AppendFrame(buf []byte, command *pb.BaseCommand, entry []byte) ([]byte, error) {
	start := len(buf)
	grown, err := appendMessage(append(buf, 0, 0, 0, 0), command)
	if err != nil {
		return buf, fmt.Errorf("encode %s: %w", command.GetType(), err)
	}
	grown = append(grown, entry...)
	binary.BigEndian.PutUint32(grown[start:], uint32(len(grown)-start-4))
	return grown, nil
}

// cutSized splits the size-prefixed bytes at the start of data from what follows them.
func cutSized(data []byte) (sized, rest []byte, err error) {
	if len(data) < 4 {
		return nil, nil, fmt.Errorf("%w: it ends before its size", ErrMalformed)
	}
	size := binary.BigEndian.Uint32(data)
	data = data[4:]
	if uint64(size) > uint64(len(data)) {
		return nil, nil, fmt.Errorf("%w: it claims %d bytes of the %d that are left", ErrMalformed, size, len(data))
	}
	return data[:size], slices.Clip(data[size:]), nil
}

// cutMessage decodes the size-prefixed message at the start of data, and returns what follows it.
func cutMessage(data []byte, into proto.Message) ([]byte, error) {
	encoded, rest, err := cutSized(data)
	if err != nil {
		return nil, err
	}
	if err := proto.Unmarshal(encoded, into); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return rest, nil
}

func appendMessage(buf []byte, message proto.Message) ([]byte, error) {
	start := len(buf)
	buf, err := proto.MarshalOptions{}.MarshalAppend(append(buf, 0, 0, 0, 0), message)
	if err != nil {
		return nil, err
	}
	binary.BigEndian.PutUint32(buf[start:], uint32(len(buf)-start-4))
	return buf, nil
}
