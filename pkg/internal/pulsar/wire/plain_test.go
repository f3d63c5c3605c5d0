package wire

import (
	"bytes"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// variations is an encoded message, each of its beginnings, and each copy with one bit flipped.
func variations(tb testing.TB, message proto.Message) [][]byte {
	tb.Helper()
	whole, err := proto.Marshal(message)
	if err != nil {
		tb.Fatal(err)
	}
	all := [][]byte{whole}
	for at := range whole {
		all = append(all, whole[:at])
		for bit := range 8 {
			changed := bytes.Clone(whole)
			changed[at] ^= 1 << bit
			all = append(all, changed)
		}
	}
	return all
}

func FuzzAPlainSendIsWhatProtobufReads(f *testing.F) {
	seeds := variations(f, &pb.BaseCommand{Type: pb.BaseCommand_SEND.Enum(), Send: &pb.CommandSend{
		ProducerId:        new(uint64(3)),
		SequenceId:        new(uint64(300)),
		NumMessages:       new(int32(2)),
		HighestSequenceId: new(uint64(301)),
	}})
	if _, ok := plainSend(seeds[0]); !ok {
		f.Fatal("a usual SEND is not read as a plain one")
	}
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, ok := plainSend(data)
		var want pb.BaseCommand
		if err := proto.Unmarshal(data, &want); ok &&
			(err != nil || want.GetType() != pb.BaseCommand_SEND || got != sendOf(want.Send)) {
			t.Errorf("got %+v, want %v, %v", got, &want, err)
		}
	})
}

func FuzzPlainMetadataIsWhatProtobufReads(f *testing.F) {
	seeds := variations(f, &pb.MessageMetadata{
		ProducerName:           new("p"),
		SequenceId:             new(uint64(300)),
		PublishTime:            new(uint64(1 << 40)),
		PartitionKey:           new("k"),
		Compression:            pb.CompressionType_ZSTD.Enum(),
		UncompressedSize:       new(uint32(9)),
		NumMessagesInBatch:     new(int32(-2)),
		EventTime:              new(uint64(5)),
		SchemaVersion:          []byte{},
		PartitionKeyB64Encoded: new(true),
		HighestSequenceId:      new(uint64(301)),
	})
	if plainMetadata(seeds[0]) == nil {
		f.Fatal("usual metadata is not read as plain")
	}
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got := plainMetadata(data)
		var want pb.MessageMetadata
		if err := proto.Unmarshal(data, &want); got != nil && (err != nil || !proto.Equal(got, &want)) {
			t.Errorf("got %v, want %v, %v", got, &want, err)
		}
	})
}
