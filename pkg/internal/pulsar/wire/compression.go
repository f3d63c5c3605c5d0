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
	kind, size := e.Metadata.GetCompression(), e.Metadata.GetUncompressedSize()
	switch {
	case kind == pb.CompressionType_NONE:
		return e.Payload, nil
	case size == 0:
		return nil, nil
	case size > MaxUncompressedSize:
		return nil, fmt.Errorf("%w: a payload claims %d bytes uncompressed, and the limit is %d", ErrMalformed, size, MaxUncompressedSize)
	}
	out := make([]byte, size)
	if err := decompress(kind, e.Payload, out); err != nil {
		return nil, fmt.Errorf("%w: a %s payload: %w", ErrMalformed, kind, err)
	}
	return out, nil
}

// decompress fills out exactly.
func decompress(kind pb.CompressionType, in, out []byte) error {
	var (
		size int
		err  error
	)
	switch kind {
	case pb.CompressionType_LZ4:
		size, err = lz4.UncompressBlock(in, out)
	case pb.CompressionType_SNAPPY:
		if size, err = snappy.DecodedLen(in); err == nil && size == len(out) {
			_, err = snappy.Decode(out, in)
		}
	case pb.CompressionType_ZLIB:
		var r io.Reader
		if r, err = zlib.NewReader(bytes.NewReader(in)); err == nil {
			size, err = io.ReadFull(r, out) // Java's stream is flushed but never ended, so nothing beyond is read.
		}
	case pb.CompressionType_ZSTD:
		var r *zstd.Decoder
		if r, err = zstd.NewReader(bytes.NewReader(in), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxUncompressedSize)); err == nil {
			defer r.Close()
			size, err = io.ReadFull(r, out)
		}
	default:
		err = errors.ErrUnsupported
	}
	if err == nil && size != len(out) {
		err = fmt.Errorf("it holds %d bytes, not %d", size, len(out))
	}
	return err
}

// Batch returns the messages of a batch that is not opaque.
func (e Entry) Batch() ([]Message, error) {
	payload, err := e.Uncompressed()
	if err != nil {
		return nil, err
	}
	return SplitBatch(payload, e.Messages())
}

// WithBatch returns a copy of a batch with other messages. If it was compressed it still is, so that it stays within the frame limit.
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
