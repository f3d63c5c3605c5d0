package ws

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// maxIncomplete bounds the chunked messages that a connection is joining.
// Together they may have wire.MaxUncompressedSize.
const maxIncomplete = 100

// chunks has the messages of which only some chunks have come, the oldest first.
type chunks []*joined

type joined struct {
	from *source
	uuid string
	next int32
	// ids includes the chunks that a producer sent twice.
	ids     []api.MessageID
	payload []byte
}

// add returns a message when its last chunk comes. An error says that some message was given up.
func (c *chunks) add(d delivery) (whole *joined, err error) {
	m := d.Metadata
	at := slices.IndexFunc(*c, func(j *joined) bool { return j.from == d.from && j.uuid == m.GetUuid() })
	switch {
	case m.GetTotalChunkMsgSize() > wire.MaxUncompressedSize || m.GetUncompressedSize() > wire.MaxUncompressedSize:
		return nil, fmt.Errorf("it is larger than %d bytes", wire.MaxUncompressedSize)
	case at < 0 && m.GetChunkId() != 0, at >= 0 && m.GetChunkId() > (*c)[at].next:
		return nil, errors.New("one of its chunks is missing")
	case at < 0:
		at, *c = len(*c), append(*c, &joined{from: d.from, uuid: m.GetUuid()})
	}
	j := (*c)[at]
	if !slices.Contains(j.ids, d.ID) {
		j.ids = append(j.ids, d.ID)
	}
	if m.GetChunkId() == 0 {
		j.next, j.payload = 0, nil // Its producer has started again, perhaps with chunks of another size.
	}
	if m.GetChunkId() == j.next {
		j.next = j.next + 1
		j.payload = append(j.payload, d.Payload...)
		if d.IsLastChunk() {
			*c = slices.Delete(*c, at, at+1)
			return j, nil
		}
	}
	for len(*c) > maxIncomplete || c.size() > wire.MaxUncompressedSize {
		*c = slices.Delete(*c, 0, 1)
		err = errors.New("too much of other messages came between its chunks")
	}
	return nil, err
}

func (c *chunks) size() (bytes int) {
	for _, j := range *c {
		bytes += len(j.payload)
	}
	return bytes
}

func (c *chunks) drop(from *source) {
	*c = slices.DeleteFunc(*c, func(j *joined) bool { return j.from == from })
}
