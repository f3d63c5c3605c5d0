package ws

import (
	"sync"
	"sync/atomic"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/memory"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

// maxInboxBytes is the size at which the inbox takes no more entries.
const maxInboxBytes = 512 << 10

// inbox is what the engine has delivered, and the session has not yet unpacked.
type inbox struct {
	// arrived signals a delivery, and moved that the sources should be looked at again.
	arrived, moved chan struct{}

	pool *memory.Pool

	mu    sync.Mutex
	queue []delivery
	bytes int
	// unpacked is the size of the entry that was taken last. Like the queue, it counts against the pool.
	unpacked int
	wasFull  bool
}

type delivery struct {
	subscription.Delivery
	from *source
}

// take says that the session has done with the entry before. It also says whether the sources should be resumed.
func (b *inbox) take() (d delivery, ok, hasRoomAgain bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	ok = len(b.queue) > 0
	if ok {
		d = b.queue[0]
		b.queue[0] = delivery{}
		b.queue = b.queue[1:]
		b.bytes -= len(d.Bytes)
	}
	b.pool.Release(b.unpacked)
	b.unpacked = len(d.Bytes)
	hasRoomAgain = b.wasFull && b.bytes <= maxInboxBytes/2
	if hasRoomAgain {
		b.wasFull = false
	}
	return d, ok, hasRoomAgain
}

// release follows the closing of the sources.
func (b *inbox) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pool.Release(b.bytes + b.unpacked)
	b.queue = nil
	b.bytes = 0
	b.unpacked = 0
}

// source is one attachment to a topic or a partition. It implements topic.ConsumerEvents.
type source struct {
	inbox            *inbox
	isGone, hasEnded atomic.Bool

	// The rest belongs to the session.
	*topic.Consumer
	topic     names.Topic
	partition int
	// epoch grows with each rewind, and so tells which deliveries came before it.
	epoch int64
	// asked counts the messages that were asked for and have not left the inbox.
	asked int
	// after is the last message that was sent, from which a subscription that is not durable goes on. It may be nil.
	after *wsapi.ID
	// skip is set, until the first delivery, if it was attached inside a batch.
	skip *wsapi.ID
}

func (s *source) Attached() {}

func (s *source) SetActive(bool) {}

func (s *source) ReachedEnd() { s.hasEnded.Store(true) }

func (s *source) Disconnected() {
	s.isGone.Store(true)
	signal(s.inbox.moved)
}

func (s *source) Writable(bool) bool {
	b := s.inbox
	b.mu.Lock()
	defer b.mu.Unlock()
	isOverBudget := b.bytes+b.unpacked > memory.Small && b.pool.IsExhausted()
	b.wasFull = b.wasFull || b.bytes >= maxInboxBytes || isOverBudget
	return !b.wasFull
}

func (s *source) Deliver(d subscription.Delivery, from topic.Source) {
	d.Entry.Entry = from.Detach(d.Entry.Entry)
	b := s.inbox
	b.mu.Lock()
	defer b.mu.Unlock()
	b.queue = append(b.queue, delivery{d, s})
	b.bytes += len(d.Bytes)
	b.pool.Overdraw(len(d.Bytes))
	signal(b.arrived)
}

// acknowledge is called for entries of which the subscription has nothing more to deliver.
// After a failure they come again.
func (s *source) acknowledge(ids ...api.MessageID) {
	positions := make([]topic.Position, len(ids))
	for i, id := range ids {
		positions[i].ID = id
	}
	_ = s.Ack(positions, false)
}
