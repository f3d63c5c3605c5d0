package records

import (
	"encoding/binary"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// ViewOwner is followed by the topic, in the owner of the stream of a compacted view.
const ViewOwner = "the compacted view of "

// ViewHeadSize is the start of each entry of a view: the original's sequence number, ledger and entry,
// as little-endian u64s.
const ViewHeadSize = 24

// EncodeForView returns an entry as a compacted view stores it.
func EncodeForView(entry subscription.Entry) []byte {
	data := make([]byte, 0, ViewHeadSize+len(entry.Bytes))
	for _, number := range []int64{entry.Seq, entry.ID.Ledger, entry.ID.Entry} {
		data = binary.LittleEndian.AppendUint64(data, uint64(number))
	}
	return append(data, entry.Bytes...)
}

// OriginalOf returns the place in its topic of an entry of a view, without its bytes.
func OriginalOf(data []byte) subscription.Entry {
	number := func(at int) int64 { return int64(binary.LittleEndian.Uint64(data[at:])) }
	return subscription.Entry{Seq: number(0), ID: api.MessageID{Ledger: number(8), Entry: number(16)}}
}
