package storage

import (
	"encoding/binary"
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// A log record's label describes it, so that the index can be rebuilt from the log. Integers are little-endian:
//
//	u8 kind | u64 stream | u64 sequence number | u64 ledger | u32 entry | u64 append time in ms | the producer's bytes
const recordHeadSize = seglog.LabelSize

type recordKind byte

const (
	entryRecord recordKind = 1
	// movedRecord is an entry that was copied out of a mostly dead segment.
	movedRecord recordKind = 2
	// standInRecord takes the place of an entry that a repair found lost.
	standInRecord recordKind = 3
)

type recordHead struct {
	kind   recordKind
	stream StreamID
	seq    Seq
	id     api.MessageID
	millis int64
}

func (h recordHead) encode() (b [recordHeadSize]byte) {
	b[0] = byte(h.kind)
	binary.LittleEndian.PutUint64(b[1:], uint64(h.stream))
	binary.LittleEndian.PutUint64(b[9:], uint64(h.seq))
	binary.LittleEndian.PutUint64(b[17:], uint64(h.id.Ledger))
	binary.LittleEndian.PutUint32(b[25:], uint32(h.id.Entry))
	binary.LittleEndian.PutUint64(b[29:], uint64(h.millis))
	return b
}

func parseRecord(body []byte) (recordHead, error) {
	if len(body) < recordHeadSize || recordKind(body[0]) < entryRecord || recordKind(body[0]) > standInRecord {
		return recordHead{}, fmt.Errorf("%w: a log record is of an unknown kind", ErrCorrupt)
	}
	return recordHead{
		kind:   recordKind(body[0]),
		stream: StreamID(binary.LittleEndian.Uint64(body[1:])),
		seq:    Seq(binary.LittleEndian.Uint64(body[9:])),
		id: api.MessageID{
			Ledger: int64(binary.LittleEndian.Uint64(body[17:])),
			Entry:  int64(binary.LittleEndian.Uint32(body[25:])),
		},
		millis: int64(binary.LittleEndian.Uint64(body[29:])),
	}, nil
}
