package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// This file has a producer that costs next to nothing, because it sends the same bytes again and again.
// It shows what a broker can take when pulsar-client-go is not competing for the cores.

// The commands' numbers in Pulsar's protocol.
const (
	connectCommand, connectedCommand = 2, 3
	producerCommand, admittedCommand = 5, 17
	sendCommand, receiptCommand      = 6, 7
)

func number(field protowire.Number, value int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), uint64(value))
}

func nested[T string | []byte](field protowire.Number, value T) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), []byte(value))
}

func sized(parts ...[]byte) []byte {
	whole := slices.Concat(parts...)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(whole))), whole...)
}

func frame(kind protowire.Number, entry []byte, fields ...[]byte) []byte {
	return sized(sized(number(1, int(kind)), nested(kind, slices.Concat(fields...))), entry)
}

// sendFrame has one plain message, or a batch of more.
func sendFrame(messages int) []byte {
	metadata, payload := slices.Concat(nested(1, "replay"), number(2, 0), number(3, int(time.Now().UnixMilli()))), randomBytes(messageSize)
	if messages > 1 {
		metadata, payload = append(metadata, number(11, messages)...), bytes.Repeat(append(sized(number(3, messageSize)), payload...), messages)
	}
	entry := append(sized(metadata), payload...)
	checksum := binary.BigEndian.AppendUint32([]byte{0x0e, 0x01}, crc32.Checksum(entry, crc32.MakeTable(crc32.Castagnoli)))
	return frame(sendCommand, append(checksum, entry...), number(1, 1), number(2, 0), number(3, messages))
}

func expect(in *bufio.Reader, kind int) error {
	head, err := in.Peek(4)
	if err != nil {
		return err
	}
	whole, err := in.Peek(4 + int(binary.BigEndian.Uint32(head)))
	if err == nil && !bytes.HasPrefix(whole[8:], number(1, kind)) {
		err = fmt.Errorf("the broker has answered %q", whole)
	}
	_, _ = in.Discard(len(whole)) // It has been read.
	return err
}

// replay returns the messages a second that a broker confirms on a topic that it has loaded, with about 10 MB on their way.
func replay(s *server, topic string, messagesInEntry int, length time.Duration) (float64, error) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "pulsar://"))
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.Close() }() // Every send has its receipt by then.
	in := bufio.NewReaderSize(conn, 64<<10)
	ask := func(command []byte, answer int) error {
		_, err := conn.Write(command)
		return errors.Join(err, expect(in, answer))
	}
	const protocolVersion, messagesInWrite, writesAhead = 21, 200, 50
	if err := errors.Join(conn.SetDeadline(time.Now().Add(length+time.Minute)),
		ask(frame(connectCommand, nil, nested(1, "replay"), number(4, protocolVersion)), connectedCommand),
		ask(frame(producerCommand, nil, nested(1, "persistent://public/default/"+topic), number(2, 1), number(3, 1)), admittedCommand)); err != nil {
		return 0, err
	}
	entries, begun, written := messagesInWrite/messagesInEntry, time.Now(), make(chan error, writesAhead)
	go write(conn, bytes.Repeat(sendFrame(messagesInEntry), entries), begun.Add(length), written)
	var confirmed int
	for failure := range written {
		for i := 0; i < entries && err == nil && failure == nil; i++ {
			err = expect(in, receiptCommand)
		}
		confirmed, err = confirmed+messagesInWrite, errors.Join(err, failure)
	}
	return float64(confirmed) / time.Since(begun).Seconds(), err
}

func write(out io.Writer, data []byte, until time.Time, written chan<- error) {
	defer close(written)
	for err := error(nil); err == nil && time.Now().Before(until); {
		_, err = out.Write(data)
		written <- err
	}
}
