package wire_test

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

func TestReceiptsAndDeliveriesAreWhatProtobufWrites(t *testing.T) {
	for seed := range 500 {
		r := rapid.Make[wire.Receipt]().Example(seed)
		d := rapid.Make[wire.Delivery]().Example(seed)
		id := func(id api.MessageID, partition *int32) *pb.MessageIdData {
			return &pb.MessageIdData{
				LedgerId:  new(uint64(id.Ledger)),
				EntryId:   new(uint64(id.Entry)),
				Partition: partition,
			}
		}
		message := &pb.CommandMessage{ConsumerId: &d.ConsumerID, MessageId: id(d.ID, &d.Partition), AckSet: d.AckSet}
		if d.Redeliveries > 0 {
			message.RedeliveryCount = &d.Redeliveries
		}
		if d.Epoch >= 0 {
			message.ConsumerEpoch = new(uint64(d.Epoch))
		}
		want, err := wire.AppendFrame(
			nil,
			&pb.BaseCommand{Type: pb.BaseCommand_SEND_RECEIPT.Enum(), SendReceipt: &pb.CommandSendReceipt{
				ProducerId:        &r.ProducerID,
				SequenceId:        &r.SequenceID,
				HighestSequenceId: &r.HighestSequenceID,
				MessageId:         id(r.ID, nil),
			}},
			nil,
		)
		if err == nil {
			want, err = wire.AppendFrame(want,
				&pb.BaseCommand{Type: pb.BaseCommand_MESSAGE.Enum(), Message: message}, d.Entry)
		}
		if got := d.AppendFrame(r.AppendFrame(nil)); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%+v and %+v:\n got %x\nwant %x, %v", r, d, got, want, err)
		}
	}
}

func TestAFrameKeepsItsBytesUntilItIsReleased(t *testing.T) {
	var buffers wire.Buffers
	send := &pb.BaseCommand{
		Type: pb.BaseCommand_SEND.Enum(),
		Send: &pb.CommandSend{ProducerId: new(uint64(1)), SequenceId: new(uint64(7))},
	}
	read := func(fill byte, size int) wire.Request {
		data, err := wire.AppendFrame(nil, send, bytes.Repeat([]byte{fill}, size))
		frame, failure := buffers.ReadRequest(bytes.NewReader(data), 1<<20)
		if err != nil || failure != nil {
			t.Fatal(err, failure)
		}
		return frame
	}
	for _, size := range []int{1, 244, 245, 1012, 1013, 1 << 17, 1<<18 - 12, 1 << 18} {
		read('a', size).Buffer.Release()
		kept := read('b', size)
		next := read('c', size)
		if !bytes.Equal(kept.Entry, bytes.Repeat([]byte("b"), size)) ||
			!bytes.Equal(next.Entry, bytes.Repeat([]byte("c"), size)) {
			t.Errorf("an entry of %d bytes has changed", size)
		}
	}
}
