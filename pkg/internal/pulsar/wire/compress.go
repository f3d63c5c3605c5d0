package wire

import (
	"bytes"
	"compress/zlib"
	"errors"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// Compressor packs one payload after another. It is for one goroutine.
type Compressor struct {
	Kind pb.CompressionType

	zlib *zlib.Writer
	zstd *zstd.Encoder
}

// Compress returns the payload as a client would send it.
func (c *Compressor) Compress(payload []byte) (packed []byte, err error) {
	switch c.Kind {
	case pb.CompressionType_NONE:
		return payload, nil
	case pb.CompressionType_LZ4:
		// With less room, it would give up on what does not shrink.
		packed = make([]byte, lz4.CompressBlockBound(len(payload)))
		size, err := lz4.CompressBlock(payload, packed, nil)
		return packed[:size], err
	case pb.CompressionType_SNAPPY:
		return snappy.Encode(nil, payload), nil
	case pb.CompressionType_ZLIB:
		var out bytes.Buffer
		if c.zlib == nil {
			c.zlib = zlib.NewWriter(&out)
		}
		c.zlib.Reset(&out)
		_, err := c.zlib.Write(payload)
		err = errors.Join(err, c.zlib.Close())
		return out.Bytes(), err
	case pb.CompressionType_ZSTD:
		if c.zstd == nil {
			c.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true),
				zstd.WithWindowSize(1<<18), zstd.WithSingleSegment(true))
			if err != nil {
				return nil, err
			}
		}
		return c.zstd.EncodeAll(payload, nil), nil
	}
	return nil, errors.ErrUnsupported
}
