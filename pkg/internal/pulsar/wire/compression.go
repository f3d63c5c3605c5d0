package wire

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"google.golang.org/protobuf/proto"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// MaxUncompressedSize bounds what the broker unpacks of one entry, which it does only to compact or to show it.
const MaxUncompressedSize = 128 << 20

// IsOpaque reports whether the broker cannot see into the payload, because it is encrypted or only part of a message.
func (e Entry) IsOpaque() bool { return len(e.Metadata.GetEncryptionKeys()) > 0 || e.IsChunk() }

// Uncompressed returns the payload of an entry that is not opaque.
func (e Entry) Uncompressed() ([]byte, error) {
	d := Decompressor{Limit: MaxUncompressedSize}
	return d.Decompress(e.Metadata.GetCompression(), e.Payload, e.Metadata.GetUncompressedSize())
}

// Decompressor unpacks one payload after another. It is for one goroutine.
type Decompressor struct {
	// Limit is the most bytes that a payload may claim to hold.
	Limit uint32

	zlib io.ReadCloser
	zstd *zstd.Decoder
}

// Decompress returns a payload's size bytes, in new memory unless it was not compressed.
func (d *Decompressor) Decompress(kind pb.CompressionType, payload []byte, size uint32) ([]byte, error) {
	switch {
	case kind == pb.CompressionType_NONE:
		return payload, nil
	case size == 0:
		return nil, nil
	case size > d.Limit:
		return nil, fmt.Errorf("%w: a payload claims %d bytes uncompressed, and the limit is %d",
			ErrMalformed, size, d.Limit)
	}
	out := make([]byte, size)
	count, err := d.fill(kind, payload, out)
	if err == nil && count != len(out) {
		err = fmt.Errorf("it holds %d bytes, not %d", count, len(out))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: a %s payload: %w", ErrMalformed, kind, err)
	}
	return out, nil
}

func (d *Decompressor) fill(kind pb.CompressionType, in, out []byte) (size int, err error) {
	switch kind {
	case pb.CompressionType_LZ4:
		return lz4.UncompressBlock(in, out)
	case pb.CompressionType_SNAPPY:
		size, err = snappy.DecodedLen(in)
		if err == nil && size == len(out) {
			_, err = snappy.Decode(out, in)
		}
		return size, err
	case pb.CompressionType_ZLIB:
		if resetter, ok := d.zlib.(zlib.Resetter); ok {
			err = resetter.Reset(bytes.NewReader(in), nil)
		} else {
			d.zlib, err = zlib.NewReader(bytes.NewReader(in))
		}
		if err != nil {
			return 0, err
		}
		return io.ReadFull(d.zlib, out) // Java's stream is flushed but never ended, so nothing beyond is read.
	case pb.CompressionType_ZSTD:
		if d.zstd == nil {
			// With a concurrency of one it starts no goroutine, and so needs no Close.
			d.zstd, err = zstd.NewReader(nil,
				zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(d.Limit)))
		}
		if err == nil {
			err = d.zstd.Reset(bytes.NewReader(in))
		}
		if err != nil {
			return 0, err
		}
		return io.ReadFull(d.zstd, out)
	}
	return 0, errors.ErrUnsupported
}

// Batch returns the messages of a batch that is not opaque.
func (e Entry) Batch() ([]Message, error) {
	payload, err := e.Uncompressed()
	if err != nil {
		return nil, err
	}
	return SplitBatch(payload, e.Messages())
}

// WithBatch returns a copy of a batch with other messages. If it was compressed it still is, so that it stays within
// the frame limit.
func (e Entry) WithBatch(messages []Message) (Entry, error) {
	payload, err := JoinBatch(messages)
	if err != nil {
		return Entry{}, err
	}
	metadata := proto.CloneOf(e.Metadata)
	metadata.UncompressedSize = new(uint32(len(payload)))
	if metadata.GetCompression() != pb.CompressionType_NONE {
		var packed bytes.Buffer
		w := zlib.NewWriter(&packed) // Every client has this codec.
		_, err := w.Write(payload)
		if err := errors.Join(err, w.Close()); err != nil {
			return Entry{}, fmt.Errorf("compress a batch: %w", err)
		}
		metadata.Compression, payload = pb.CompressionType_ZLIB.Enum(), packed.Bytes()
	}
	return NewEntry(metadata, payload)
}
