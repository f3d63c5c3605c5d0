package binproto

import (
	"cmp"
	"errors"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// errSendSkipped closes a connection, on which every client sends all its unconfirmed messages again, in order.
var errSendSkipped = errors.New("a reopened producer skipped a send that the broker had dropped")

// sendPosition orders the sends of one producer. The chunks of a message share a sequence id.
type sendPosition struct {
	sequence uint64
	chunk    int32
}

func positionOf(send wire.Send, entry wire.Entry) sendPosition {
	return sendPosition{sequence: send.SequenceID, chunk: entry.Metadata.GetChunkId()}
}

func (p sendPosition) compare(other sendPosition) int {
	return cmp.Or(cmp.Compare(p.sequence, other.sequence), cmp.Compare(p.chunk, other.chunk))
}

// droppedSends follows the sends that were dropped while their producer was disconnected,
// until the client repeats them.
//
// pulsar-client-go reopens a producer on the same connection, ahead of sends that it had queued earlier. Storing those
// would reorder the messages, and deduplication would then take the dropped ones for duplicates.
type droppedSends struct {
	// first is nil while the client has nothing to repeat.
	first *sendPosition
}

func (d *droppedSends) add(at sendPosition) {
	if d.first == nil || at.compare(*d.first) < 0 {
		d.first = &at
	}
}

func (d droppedSends) and(other droppedSends) droppedSends {
	if other.first != nil {
		d.add(*other.first)
	}
	return d
}

// checkNext fails if a send would overtake one that was dropped.
func (d *droppedSends) checkNext(at sendPosition) error {
	if d.first == nil {
		return nil
	}
	order := at.compare(*d.first)
	if order > 0 {
		return errSendSkipped
	}
	if order == 0 {
		d.first = nil
	}
	return nil
}
