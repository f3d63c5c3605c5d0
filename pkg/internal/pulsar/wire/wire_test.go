package wire_test

import (
	"bytes"
	"compress/zlib"
	"encoding/hex"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func entry(metadata *pb.MessageMetadata, payload []byte) wire.Entry {
	metadata.ProducerName = new("p")
	metadata.SequenceId = new(uint64(7))
	metadata.PublishTime = new(uint64(1))
	return must(wire.NewEntry(metadata, payload))
}

func TestAPingHasTheProtocolsBytes(t *testing.T) {
	// Size 9, command size 5, then field 1 = 18 and the empty field 18.
	const want = "00000009" + "00000005" + "0812" + "920100"
	frame := must(
		wire.AppendFrame(nil, &pb.BaseCommand{Type: pb.BaseCommand_PING.Enum(), Ping: new(pb.CommandPing)}, nil),
	)
	if got := hex.EncodeToString(frame); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMalformedFrames(t *testing.T) {
	for frame, want := range map[string]error{
		"":                         io.EOF,
		"00000009000000":           io.ErrUnexpectedEOF,
		"7fffffff":                 wire.ErrMalformed, // Over the limit.
		"00000000":                 wire.ErrMalformed,
		"00000006000000090812":     wire.ErrMalformed, // The command is larger than its frame.
		"0000000600000002ffff":     wire.ErrMalformed,
		"00000006000000020806":     wire.ErrMalformed, // SEND without its body.
		"0000000800000004080b5a00": wire.ErrMalformed, // FLOW without its required fields.
		"00000006000000020801":     wire.ErrMalformed, // No command has that type.
	} {
		if _, err := wire.ReadFrame(bytes.NewReader(must(hex.DecodeString(frame))), 1000); !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %v", frame, err, want)
		}
	}
}

func TestAcceptEntryChecksTheChecksumOrAddsIt(t *testing.T) {
	sealed := entry(new(pb.MessageMetadata), []byte("payload")).Bytes
	if got := must(wire.AcceptEntry(sealed[6:])); !bytes.Equal(got.Bytes, sealed) || string(got.StickyKey()) != "p-7" {
		t.Errorf("an entry without a checksum became %x, with the key %q", got.Bytes, got.StickyKey())
	}
	sealed[len(sealed)-1] ^= 1
	if _, err := wire.AcceptEntry(sealed); !errors.Is(err, wire.ErrChecksum) {
		t.Errorf("a flipped bit gave %v", err)
	}
}

func TestEachCodecIsOpenedAndHeldToItsStatedSize(t *testing.T) {
	plain := must(
		wire.JoinBatch(
			[]wire.Message{{Metadata: new(pb.SingleMessageMetadata), Payload: bytes.Repeat([]byte("ab"), 200)}},
		),
	)
	var flushed bytes.Buffer
	w := zlib.NewWriter(&flushed)
	must(w.Write(plain))
	must(0, w.Flush())
	block := make([]byte, 1000)
	for kind, packed := range map[pb.CompressionType][]byte{
		pb.CompressionType_LZ4: block[:must(lz4.CompressBlock(plain, block, nil))], pb.CompressionType_ZLIB: flushed.Bytes(),
		pb.CompressionType_ZSTD: must(zstd.NewWriter(nil)).EncodeAll(plain, nil), pb.CompressionType_SNAPPY: snappy.Encode(nil, plain),
	} {
		for size, isRight := range map[int]bool{len(plain): true, len(plain) + 1: false, 1 << 31: false} {
			e := entry(
				&pb.MessageMetadata{
					Compression:        &kind,
					UncompressedSize:   new(uint32(size)),
					NumMessagesInBatch: new(int32(1)),
				},
				packed,
			)
			messages, err := e.Batch()
			if (err == nil) != isRight {
				t.Errorf("%s that claims %d bytes gave %v", kind, size, err)
			} else if isRight && len(must(must(e.WithBatch(messages)).Batch())[0].Payload) != 400 {
				t.Errorf("%s lost its payload", kind)
			}
		}
	}
}

func FuzzAFrameIsReadOrRefused(f *testing.F) {
	batch := must(wire.JoinBatch([]wire.Message{{Metadata: new(pb.SingleMessageMetadata), Payload: []byte("x")}}))
	send := &pb.BaseCommand{
		Type: pb.BaseCommand_SEND.Enum(),
		Send: &pb.CommandSend{ProducerId: new(uint64(1)), SequenceId: new(uint64(7))},
	}
	f.Add(
		must(
			wire.AppendFrame(nil, send, entry(&pb.MessageMetadata{NumMessagesInBatch: new(int32(1))}, batch).Bytes[6:]),
		),
	)
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := wire.ReadFrame(bytes.NewReader(data), 1<<16)
		if err != nil {
			return
		}
		accepted, err := wire.AcceptEntry(frame.Entry)
		if err != nil {
			return
		}
		must(wire.AcceptEntry(accepted.Bytes))
		if messages, err := accepted.Batch(); err == nil && len(messages) != accepted.Messages() {
			t.Errorf("a batch of %d opened as %d", accepted.Messages(), len(messages))
		}
	})
}

func FuzzABatchIsOpenedOrRefused(f *testing.F) {
	plain := must(
		wire.JoinBatch(
			[]wire.Message{{Metadata: &pb.SingleMessageMetadata{PartitionKey: new("k")}, Payload: []byte("payload")}},
		),
	)
	packed := must(
		entry(&pb.MessageMetadata{NumMessagesInBatch: new(int32(1)), Compression: pb.CompressionType_ZLIB.Enum()},
			nil).WithBatch(must(wire.SplitBatch(plain, 1))),
	)
	for kind := range uint8(5) {
		f.Add(kind, uint8(1), uint16(len(plain)), plain)
		f.Add(kind, uint8(1), uint16(len(plain)), packed.Payload)
	}
	f.Fuzz(func(t *testing.T, kind, count uint8, size uint16, payload []byte) {
		e := entry(&pb.MessageMetadata{
			NumMessagesInBatch: new(int32(count)),
			Compression:        pb.CompressionType(kind % 5).Enum(),
			UncompressedSize:   new(uint32(size)),
		}, payload)
		messages, err := e.Batch()
		if err != nil {
			return
		}
		for i, again := range must(must(e.WithBatch(messages)).Batch()) {
			if !bytes.Equal(again.Payload, messages[i].Payload) {
				t.Errorf("message %d changed from %q to %q", i, messages[i].Payload, again.Payload)
			}
		}
	})
}

func TestAFrameTakesMemoryOnlyAsItArrives(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := wire.ReadFrame(strings.NewReader("\x3f\xff\xff\xff a few bytes"), 1<<30)
	runtime.ReadMemStats(&after)
	if !errors.Is(err, io.ErrUnexpectedEOF) || after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("it took %d bytes, and gave %v", after.TotalAlloc-before.TotalAlloc, err)
	}
}
