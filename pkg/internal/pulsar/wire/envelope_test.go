package wire

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"testing"
	"testing/iotest"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

func drawBytes(t *rapid.T, name string) []byte {
	if rapid.Bool().Draw(t, name+" is missing") {
		return nil
	}
	return append([]byte{}, rapid.SliceOfN(rapid.Byte(), 0, 200).Draw(t, name)...)
}

func drawAttributes(t *rapid.T) Attributes {
	a := Attributes{
		Key:         drawBytes(t, "key"),
		OrderingKey: drawBytes(t, "ordering key"),
		KeyIsBase64: rapid.Bool().Draw(t, "base64"),
		KeyIsNull:   rapid.Bool().Draw(t, "null key"),
		ValueIsNull: rapid.Bool().Draw(t, "null value"),
		EventTime:   rapid.Int64().Draw(t, "event time"),
		SequenceID:  rapid.Int64().Draw(t, "sequence id"),
	}
	for range rapid.IntRange(0, 3).Draw(t, "properties") {
		a.Properties = append(
			a.Properties,
			Property{rapid.StringN(0, 150, -1).Draw(t, "name"), rapid.String().Draw(t, "value")},
		)
	}
	return a
}

// generated is what protobuf-go's types for an entry and for a message in a batch have in common.
type generated interface {
	GetProperties() []*pb.KeyValue
	GetPartitionKey() string
	GetOrderingKey() []byte
	GetPartitionKeyB64Encoded() bool
	GetNullPartitionKey() bool
	GetNullValue() bool
	GetEventTime() uint64
	GetSequenceId() uint64
}

func attributesOf(m generated, hasKey bool) Attributes {
	a := Attributes{
		OrderingKey: m.GetOrderingKey(),
		KeyIsBase64: m.GetPartitionKeyB64Encoded(),
		KeyIsNull:   m.GetNullPartitionKey(),
		ValueIsNull: m.GetNullValue(),
		EventTime:   int64(m.GetEventTime()),
		SequenceID:  int64(m.GetSequenceId()),
	}
	if hasKey {
		a.Key = append([]byte{}, m.GetPartitionKey()...)
	}
	for _, pair := range m.GetProperties() {
		a.Properties = append(a.Properties, Property{pair.GetKey(), pair.GetValue()})
	}
	return a
}

func TestABatchIsWhatProtobufGoReadsAndWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawAttributes(t)
		payload := drawBytes(t, "payload")
		messages, err := SplitBatch(AppendBatched(nil, &want, payload), 1)
		if err != nil {
			t.Fatal(err)
		}
		single := messages[0].Metadata
		if got := attributesOf(single, single.PartitionKey != nil); !reflect.DeepEqual(got, want) {
			t.Fatalf("the library reads %+v, want %+v", got, want)
		}
		theirs, _ := JoinBatch(messages)
		var got Attributes
		batched, rest, err := CutBatched(theirs, &got)
		if err != nil || len(rest) > 0 || !bytes.Equal(batched.Payload, payload) || !reflect.DeepEqual(got, want) {
			t.Fatalf("we read %+v, %v; want %+v", got, err, want)
		}
		if _, _, err := CutBatched(theirs[:len(theirs)-1], &got); !errors.Is(err, ErrMalformed) {
			t.Fatalf("without its last byte it gives %v", err)
		}
	})
}

func TestAnEnvelopeIsWhatProtobufGoReadsAndWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := Envelope{
			Attributes: drawAttributes(t), Producer: []byte("p"), PublishTime: 1, DeliverAt: 2, HighestSequenceID: 3,
			ReplicatedFrom: []byte("east"), ReplicateTo: []string{"a", "b"}, SchemaVersion: drawBytes(t, "version"),
			Packing: Packing{
				BatchSize:        4,
				Compression:      pb.CompressionType_ZSTD,
				UncompressedSize: 5,
				Chunk:            Chunk{"u", 6, 7, 8},
				Encryption: &Encryption{
					[]EncryptedKey{{"k", []byte("v"), []Property{{"m", "n"}}}},
					"aes",
					[]byte("iv"),
				},
			},
		}
		entry, err := AcceptEntry(want.AppendEntry(nil, []byte("payload")))
		if err != nil {
			t.Fatal(err)
		}
		m := entry.Metadata
		numbers := []int64{
			int64(m.GetPublishTime()),
			m.GetDeliverAtTime(),
			int64(m.GetHighestSequenceId()),
			int64(m.GetNumMessagesInBatch()),
			int64(m.GetUncompressedSize()),
			int64(m.GetChunkId()),
			int64(m.GetNumChunksFromMsg()),
			int64(m.GetTotalChunkMsgSize()),
		}
		texts := []string{
			m.GetProducerName(),
			m.GetReplicatedFrom(),
			m.GetUuid(),
			m.GetEncryptionAlgo(),
			string(m.EncryptionParam),
		}
		isSame := reflect.DeepEqual(attributesOf(m, m.PartitionKey != nil), want.Attributes) &&
			bytes.Equal(m.SchemaVersion, want.SchemaVersion) &&
			reflect.DeepEqual(numbers, []int64{1, 2, 3, 4, 5, 6, 7, 8}) &&
			reflect.DeepEqual(texts, []string{"p", "east", "u", "aes", "iv"})
		if !isSame || len(m.ProtoReflect().GetUnknown()) > 0 {
			t.Fatalf("the library reads %v, want %+v", m, want)
		}
		m.ProtoReflect().SetUnknown([]byte{0xfd, 0x07, 1, 2, 3, 4}) // A later release's field of a fixed size.
		theirs, _ := NewEntry(m, entry.Payload)
		var got Envelope
		if payload, err := OpenEnvelope(theirs.Bytes, &got); err != nil || string(payload) != "payload" ||
			!reflect.DeepEqual(got, want) {
			t.Fatalf("we read %+v, %v; want %+v", got, err, want)
		}
		theirs.Bytes[len(theirs.Bytes)-1]++
		if _, err := OpenEnvelope(theirs.Bytes, &got); !errors.Is(err, ErrChecksum) {
			t.Fatalf("a changed byte gives %v", err)
		}
	})
}

func TestABrokersMetadataComesBeforeTheEntry(t *testing.T) {
	prefix, _ := appendMessage([]byte{0x0e, 0x02}, &pb.BrokerEntryMetadata{Index: new(uint64(9))})
	var e Envelope
	payload, err := OpenEnvelope(new(Envelope).AppendEntry(prefix, []byte("x")), &e)
	if err != nil || string(payload) != "x" || e.Broker.GetIndex() != 9 {
		t.Errorf("got %q with %v, %v", payload, e.Broker, err)
	}
}

func TestASendAndAnAckAreWhatProtobufGoReads(t *testing.T) {
	e := Envelope{HighestSequenceID: 6, Txn: &api.TxnID{Coordinator: 1, Number: 2}, Packing: Packing{BatchSize: 3}}
	e.SequenceID = 4
	frames := bytes.NewReader(
		AppendAck(e.AppendSend(nil, 7, []byte("entry")), 8, []api.MessageID{{Ledger: 1, Entry: 2}}),
	)
	one := new(uint64(1))
	two := new(uint64(2))
	for _, want := range []*pb.BaseCommand{
		{Type: pb.BaseCommand_SEND.Enum(), Send: &pb.CommandSend{
			ProducerId: new(uint64(7)), SequenceId: new(uint64(4)), HighestSequenceId: new(uint64(6)), NumMessages: new(int32(3)),
			TxnidMostBits: one, TxnidLeastBits: two,
		}},
		{Type: pb.BaseCommand_ACK.Enum(), Ack: &pb.CommandAck{
			ConsumerId: new(uint64(8)), AckType: pb.CommandAck_Individual.Enum(), MessageId: []*pb.MessageIdData{{LedgerId: one, EntryId: two}},
		}},
	} {
		if frame, err := ReadFrame(frames, 1000); err != nil || !proto.Equal(frame.Command, want) {
			t.Errorf("got %v, %v; want %v", frame.Command, err, want)
		}
	}
}

func TestEntriesStayAsTheyWereReadWhileMoreIsRead(t *testing.T) {
	var (
		stream []byte
		want   []Answer
	)
	for i, size := range []int{1, slabSize / 2, slabSize / 2, 3 * slabSize, 0, 100, slabSize - 50} {
		delivery := Delivery{ConsumerID: 1, ID: api.MessageID{Ledger: 2, Entry: int64(i)}, Partition: -1, Epoch: -1}
		delivery.Entry = bytes.Repeat([]byte{byte(i)}, size)
		if i%2 == 1 {
			delivery.AckSet = []int64{-1, 5}
		}
		receipt := Receipt{3, uint64(i), 4, api.MessageID{Ledger: 5, Entry: 6}}
		stream = receipt.AppendFrame(delivery.AppendFrame(stream))
		want = append(want, Answer{Type: pb.BaseCommand_MESSAGE, Delivery: delivery},
			Answer{Type: pb.BaseCommand_SEND_RECEIPT, Receipt: receipt})
	}
	for _, source := range []io.Reader{bytes.NewReader(stream), iotest.HalfReader(bytes.NewReader(stream))} {
		reader := AnswerReader{Source: source}
		got := make([]Answer, len(want))
		for i := range got {
			if err := reader.Read(&got[i], 1<<20); err != nil {
				t.Fatal(err)
			}
		}
		if err := reader.Read(new(Answer), 1<<20); !errors.Is(err, io.EOF) || !reflect.DeepEqual(got, want) {
			t.Errorf("the frames differ, or end with %v", err)
		}
	}
	cut := AnswerReader{Source: bytes.NewReader(stream[:10])}
	if err := cut.Read(new(Answer), 1<<20); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("half a frame gives %v", err)
	}
}
