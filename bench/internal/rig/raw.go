package rig

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// Raw speaks just enough of the binary protocol to behave as no client library would, or to cost next to nothing.
// After a failure its methods do nothing, and Err says why.
type Raw struct {
	socket net.Conn
	reader *bufio.Reader
	err    error
}

// The types of the commands, which are also their field numbers.
const (
	commandConnect         = 2
	commandConnected       = 3
	commandSubscribe       = 4
	commandProducer        = 5
	commandSend            = 6
	commandSendReceipt     = 7
	commandSendError       = 8
	commandMessage         = 9
	commandFlow            = 11
	commandSuccess         = 13
	commandError           = 14
	commandCloseProducer   = 15
	commandProducerSuccess = 17
	commandPing            = 18
	commandPong            = 19
)

// fields is an encoded protobuf message.
type fields []byte

func (f fields) number(field protowire.Number, value int) fields {
	return protowire.AppendVarint(protowire.AppendTag(f, field, protowire.VarintType), uint64(value))
}

func (f fields) text(field protowire.Number, value string) fields {
	return protowire.AppendString(protowire.AppendTag(f, field, protowire.BytesType), value)
}

// Dial connects to the broker. The connection fails after the timeout, so that no benchmark hangs.
func (b *Broker) Dial(timeout time.Duration) *Raw {
	socket, err := net.Dial("tcp", strings.TrimPrefix(b.ServiceURL, "pulsar://"))
	if err != nil {
		return &Raw{err: err}
	}
	r := &Raw{socket: socket, reader: bufio.NewReader(socket), err: socket.SetDeadline(time.Now().Add(timeout))}
	r.write(commandConnect, fields{}.text(1, "bench").number(4, 21))
	r.await(commandConnected)
	return r
}

// Err is the first failure.
func (r *Raw) Err() error { return r.err }

// Close returns the first failure too.
func (r *Raw) Close() error {
	if r.socket == nil {
		return r.err
	}
	return errors.Join(r.err, r.socket.Close())
}

func (r *Raw) write(kind int, body fields, entry ...[]byte) {
	if r.err != nil {
		return
	}
	command := fields{}.number(1, kind).text(protowire.Number(kind), string(body))
	size := 4 + len(command)
	for _, part := range entry {
		size += len(part)
	}
	head := binary.BigEndian.AppendUint32(nil, uint32(size))
	head = binary.BigEndian.AppendUint32(head, uint32(len(command)))
	frame := append(net.Buffers{append(head, command...)}, entry...)
	_, r.err = frame.WriteTo(r.socket)
}

// await passes over frames of other kinds.
func (r *Raw) await(wanted int) {
	for r.err == nil {
		kind, command := r.read()
		switch kind {
		case wanted:
			return
		case commandPing:
			r.write(commandPong, nil)
		case commandError, commandSendError:
			r.err = fmt.Errorf("the broker refused: %q", command)
		}
	}
}

func (r *Raw) read() (kind int, command []byte) {
	var sizes [8]byte
	_, r.err = io.ReadFull(r.reader, sizes[:])
	if r.err != nil {
		return 0, nil
	}
	command = make([]byte, binary.BigEndian.Uint32(sizes[4:]))
	_, r.err = io.ReadFull(r.reader, command)
	if r.err != nil {
		return 0, nil
	}
	_, r.err = r.reader.Discard(int(binary.BigEndian.Uint32(sizes[:])) - 4 - len(command))
	return int(command[1]), command // The type is the first field, and takes one byte.
}

// OpenProducer opens the connection's only producer.
func (r *Raw) OpenProducer(topic string) {
	r.write(commandProducer, fields{}.text(1, topic).number(2, 0).number(3, 0))
	r.await(commandProducerSuccess)
}

// CloseProducer returns after the last receipt.
func (r *Raw) CloseProducer() {
	r.write(commandCloseProducer, fields{}.number(1, 0).number(2, 0))
	r.await(commandSuccess)
}

// Send does not wait for the receipt.
func (r *Raw) Send(sequence int, key string, payload []byte) {
	metadata := fields{}.text(1, "bench").number(2, sequence).number(3, int(time.Now().UnixMilli())).text(6, key)
	sized := append(binary.BigEndian.AppendUint32(nil, uint32(len(metadata))), metadata...)
	castagnoli := crc32.MakeTable(crc32.Castagnoli)
	checksum := crc32.Update(crc32.Checksum(sized, castagnoli), castagnoli, payload)
	head := binary.BigEndian.AppendUint32([]byte{0x0e, 0x01}, checksum)
	r.write(commandSend, fields{}.number(1, 0).number(2, sequence), append(head, sized...), payload)
}

// AwaitReceipt waits for the next.
func (r *Raw) AwaitReceipt() { r.await(commandSendReceipt) }

// Subscribe attaches an Exclusive consumer at the earliest message. It is sent nothing before Flow.
func (r *Raw) Subscribe(id int, topic, subscription string) {
	const earliest = 1
	body := fields{}.text(1, topic).text(2, subscription).number(3, 0).number(4, id).number(5, 0).number(13, earliest)
	r.write(commandSubscribe, body)
	r.await(commandSuccess)
}

// Flow asks for more messages.
func (r *Raw) Flow(id, permits int) { r.write(commandFlow, fields{}.number(1, id).number(2, permits)) }

// AwaitMessage waits for the next, and does not acknowledge it.
func (r *Raw) AwaitMessage() { r.await(commandMessage) }
