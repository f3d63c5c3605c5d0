package messaging

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// defaultMaxChunked is how many chunked messages may be incomplete at a time.
const defaultMaxChunked = 100

// chunks are a feed's messages that have come in part.
type chunks struct {
	// incomplete has the oldest first.
	incomplete []*chunked
	// from is where the reader's subscription started, and rewindTo is where its next one starts, unless that is nil.
	from     api.MessageID
	rewindTo *api.MessageID
	// mustLeave is a connection on which the broker still has the reader.
	mustLeave *peer.Conn
}

type chunked struct {
	uuid  string
	parts [][]byte
	// ids has those of repeated chunks too.
	ids []api.MessageID
}

func (c *chunks) reset() {
	c.incomplete = nil
	c.rewindTo = nil
}

// joinChunk takes the current entry's payload, and returns the whole message's with its last chunk.
func (f *feed) joinChunk(payload []byte) (whole []byte, isComplete bool) {
	c := &f.chunks
	chunk := f.envelope.Chunk
	at := slices.IndexFunc(c.incomplete, func(other *chunked) bool { return other.uuid == chunk.UUID })
	if at < 0 && chunk.Index == 0 {
		f.makeRoomForChunked()
		at = len(c.incomplete)
		c.incomplete = append(c.incomplete, &chunked{uuid: chunk.UUID})
	}
	if at < 0 || int(chunk.Index) > len(c.incomplete[at].parts) || chunk.Index < 0 {
		f.takeOrphan()
		return nil, false
	}
	message := c.incomplete[at]
	message.ids = append(message.ids, f.last)
	// A producer that has reconnected sends some chunks again.
	message.parts = append(message.parts[:chunk.Index], payload)
	if chunk.Index < chunk.Count-1 {
		return nil, false
	}
	c.incomplete = slices.Delete(c.incomplete, at, at+1)
	f.message.FirstChunk = &message.ids[0]
	f.message.Ticket.group = &group{chunks: message.ids}
	return slices.Concat(message.parts...), true
}

func (f *feed) makeRoomForChunked() {
	r := f.receiver
	c := &f.chunks
	limit := cmp.Or(r.options.MaxChunked, defaultMaxChunked)
	if len(c.incomplete) < limit {
		return
	}
	oldest := c.incomplete[0]
	c.incomplete = c.incomplete[1:]
	if r.options.AcksOldestChunk {
		f.acknowledge(Ticket{feed: f, group: &group{chunks: oldest.ids}, generation: f.generation})
	}
	r.warn(
		fmt.Sprintf("More than %d chunked messages are incomplete, so the one at %s is given up", limit, oldest.ids[0]),
	)
}

// takeOrphan is for a chunk whose message has begun earlier. A reader goes back for that: first in the ledger, and then
// all the way.
func (f *feed) takeOrphan() {
	r := f.receiver
	c := &f.chunks
	chunk := f.envelope.Chunk
	switch {
	case !f.floor.Admits(f.message.ID):
		f.passOver()
		return
	case !r.isReader() || c.from.Ledger < 0 || !f.link.isLive():
		if chunk.Index == chunk.Count-1 {
			// The first chunks may have been trimmed, which no command can mend.
			r.warn(fmt.Sprintf("Left where it is: the entry %s of %s ends a message whose first chunks are gone",
				f.last, f.source.Name))
		}
		return
	}
	to := api.MessageID{Ledger: f.last.Ledger}
	if c.from.Compare(to) <= 0 || f.last.Entry < int64(chunk.Index) {
		to = api.Earliest()
	}
	c.mustLeave = f.link.conn
	f.lose(nil)
	c.rewindTo = &to
	f.end.isReached = false
}
