package messaging

import (
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// acksInFrame keeps a frame within the overhead that any broker allows, whatever its maxMessageSize.
const acksInFrame = 400

// Ticket is what a receiver needs to acknowledge a message.
type Ticket struct {
	feed       *feed
	group      *group
	id         ID
	generation int32
	// socketID is the text by which the WebSocket API knows the message.
	socketID *string
}

// group is the messages of a batch, or the chunks of a message. A broker takes the acknowledgement of a batch only as a
// whole, unless it has acknowledgmentAtBatchIndexLevelEnabled.
type group struct {
	chunks []api.MessageID

	entry api.MessageID
	// fingerprint tells the entry from one that has the same id on another broker.
	fingerprint fingerprint
	// unacknowledged has a bit for each message, as in the protocol. left counts those that are set.
	unacknowledged []int64
	size, left     int32
	isChanged      bool
	// isKeptByBroker is set once the broker has shown that it keeps the parts of a batch.
	isKeptByBroker bool
}

// newGroup is a batch of which nothing is acknowledged.
func newGroup(entry api.MessageID, size int32) *group {
	g := &group{entry: entry, size: size, left: size, unacknowledged: slices.Repeat([]int64{-1}, int(size+63)/64)}
	if size%64 != 0 {
		g.unacknowledged[size/64] = 1<<(size%64) - 1
	}
	return g
}

// hasBit takes a set whose last words may be missing, if they are zero.
func hasBit(set []int64, index int32) bool {
	return int(index/64) < len(set) && set[index/64]&(1<<(index%64)) != 0
}

func (g *group) isUnacknowledged(index int32) bool { return hasBit(g.unacknowledged, index) }

func (g *group) clear(index int32) {
	if g.isUnacknowledged(index) {
		g.unacknowledged[index/64] &^= 1 << (index % 64)
		g.left--
	}
}

func (g *group) keepOnly(set []int64) {
	for index := range g.size {
		if !hasBit(set, index) {
			g.clear(index)
		}
	}
}

// acknowledgements are those of one feed.
type acknowledgements struct {
	// entries and parts have not been sent yet.
	entries []api.MessageID
	parts   []*group
	// held counts the entries that have come on this attachment, and are not acknowledged.
	held            int64
	isAny, isListed bool
	// bookmarks are those of earlier runs whose entries have not come yet.
	bookmarks map[api.MessageID]bookmark
}

// groupOf joins what this run, the broker and the bookmarks of earlier runs know of a batch.
func (f *feed) groupOf(d *wire.Delivery) *group {
	size := f.envelope.BatchSize
	identity := fingerprintOf(&f.envelope)
	g := f.place.batches[d.ID]
	if g == nil || g.fingerprint != identity {
		g = newGroup(d.ID, size)
		g.fingerprint = identity
		f.place.batches[d.ID] = g
	}
	if mark := f.takeBookmark(d.ID); mark != nil && mark.Fingerprint == identity && len(d.AckSet) == 0 {
		g.keepOnly(mark.Unacknowledged)
	}
	if len(d.AckSet) > 0 {
		g.keepOnly(d.AckSet)
		g.isKeptByBroker = true
	}
	if g.left == 0 {
		delete(f.place.batches, d.ID)
		f.acknowledge(Ticket{feed: f, id: ID{d.ID, -1}, generation: f.generation})
	}
	return g
}

func (r *entryReceiver) Ack(t Ticket) {
	if f := t.feed; f.tracksPlace() && f.place.Start.Admits(t.id) {
		*f.place.Start = Start{ID: t.id}
	}
	t.feed.acknowledge(t)
}

func (f *feed) acknowledge(t Ticket) {
	r := f.receiver
	a := &f.acks
	g := t.group
	if r.isReader() || !f.source.Topic.IsPersistent() {
		return
	}
	a.isAny = true
	if !a.isListed {
		a.isListed = true
		r.unsent = append(r.unsent, f)
	}
	before := len(a.entries)
	switch {
	case g == nil:
		a.entries = append(a.entries, t.id.MessageID)
	case g.chunks != nil:
		a.entries = append(a.entries, g.chunks...)
	case g.left == 1 && g.isUnacknowledged(t.id.Index):
		g.clear(t.id.Index)
		delete(f.place.batches, g.entry)
		a.entries = append(a.entries, g.entry)
	default:
		g.clear(t.id.Index)
		if !g.isChanged {
			g.isChanged = true
			a.parts = append(a.parts, g)
		}
	}
	if t.generation == f.generation {
		a.held -= int64(len(a.entries) - before)
	}
}

func (r *entryReceiver) Commit() {
	for _, f := range r.unsent {
		f.acks.isListed = false
		f.sendAcks()
	}
	r.unsent = r.unsent[:0]
}

// sendAcks keeps them for the next attachment if there is none now.
func (f *feed) sendAcks() {
	if !f.link.isLive() {
		return
	}
	a := &f.acks
	for some := range slices.Chunk(a.entries, acksInFrame) {
		f.link.conn.Queue(wire.AppendAck(nil, f.id, some))
	}
	for _, g := range a.parts {
		g.isChanged = false
		if g.left > 0 {
			id := peer.WireID(g.entry)
			id.AckSet = g.unacknowledged
			id.BatchSize = &g.size
			f.sendAck(pb.CommandAck_Individual, id)
		}
	}
	a.entries = a.entries[:0]
	a.parts = a.parts[:0]
	f.link.conn.Push()
}

func (f *feed) sendAck(kind pb.CommandAck_AckType, id *pb.MessageIdData) {
	f.tell(&pb.BaseCommand{
		Type: pb.BaseCommand_ACK.Enum(),
		Ack:  &pb.CommandAck{ConsumerId: &f.id, AckType: &kind, MessageId: []*pb.MessageIdData{id}},
	})
}

// moveReaderCursor lets the broker trim what a reader has passed, and move its cursor over what it holds back.
func (f *feed) moveReaderCursor() {
	if f.receiver.isReader() && f.last != api.Earliest() && f.source.Topic.IsPersistent() {
		f.sendAck(pb.CommandAck_Cumulative, peer.WireID(f.last))
	}
}
