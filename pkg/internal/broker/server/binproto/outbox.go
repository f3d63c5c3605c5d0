package binproto

import (
	"cmp"
	"io"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/memory"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

const (
	// maxQueuedBytes is the size at which the outbox takes no more messages, and tightQueuedBytes is that while the
	// broker's budget for deliveries is spent.
	maxQueuedBytes   = 512 << 10
	tightQueuedBytes = 32 << 10
	// maxHeldBytes is the memory at which it refuses even an entry that has been read already.
	maxHeldBytes = 4 << 20
	// maxQueuedAnswers stops the reader of a client that sends requests and takes no answers.
	maxQueuedAnswers = 1 << 20
	// maxPendingBytes bounds the sends that wait for the disk.
	maxPendingBytes = 8 << 20
)

// outbox is what waits to be written to a connection. Queueing never blocks.
type outbox struct {
	budget *memory.Budget

	mu      sync.Mutex
	changed sync.Cond // The writer waits on it for frames.
	hasRoom sync.Cond // The reader waits on it.

	queued      frames
	answerBytes int
	wasFull     bool
	closed      bool
	failure     error

	pendingSends, pendingBytes int
}

func newOutbox(budget *memory.Budget, blocks *sync.Pool) *outbox {
	o := &outbox{budget: budget, queued: frames{pool: budget.Deliveries, blocks: blocks}}
	o.changed.L = &o.mu
	o.hasRoom.L = &o.mu
	return o
}

func (o *outbox) send(command *pb.BaseCommand) {
	o.answer(func(buf []byte) []byte {
		buf, o.failure = wire.AppendFrame(buf, command, nil)
		return buf
	})
}

func (o *outbox) sendReceipt(receipt wire.Receipt) { o.answer(receipt.AppendFrame) }

func (o *outbox) answer(appendFrame func([]byte) []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed || o.failure != nil {
		return
	}
	o.answerBytes += o.queued.add(0, appendFrame)
	o.changed.Signal()
}

func (o *outbox) deliver(delivery wire.Delivery, seq subscription.Seq, source topic.Source) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed || o.failure != nil {
		return
	}
	o.queued.addDelivery(delivery, seq, source)
	o.changed.Signal()
}

// isWritable also arranges for the consumers to be resumed once it is true again.
func (o *outbox) isWritable(isRead bool) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	limit := maxQueuedBytes
	heldLimit := maxHeldBytes
	if o.queued.isTight {
		limit = tightQueuedBytes
		heldLimit = 2 * blockSize
	}
	o.wasFull = o.wasFull || o.queued.bytes >= limit
	hasRoom := !o.wasFull || isRead && o.queued.held < heldLimit
	return hasRoom && o.failure == nil
}

// addPending counts sends as they start and, with negative numbers, as they are answered.
func (o *outbox) addPending(sends, bytes int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pendingSends += sends
	o.pendingBytes += bytes
	o.hasRoom.Signal()
}

func (o *outbox) awaitRoom(maxSends int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.isBusyLocked(maxSends) {
		o.hasRoom.Wait()
	}
}

func (o *outbox) isBusyLocked(maxSends int) bool {
	if o.answerBytes >= maxQueuedAnswers && o.failure == nil {
		return true
	}
	// Small sends do not wait for the budget. While that is spent, each connection has only a few on their way.
	isOverBudget := o.pendingBytes > memory.Small && o.budget.Publishes.IsExhausted()
	return isOverBudget || o.pendingSends >= maxSends || o.pendingBytes >= maxPendingBytes
}

// run writes until the outbox is closed and empty, or a write fails.
func (o *outbox) run(w io.Writer, resume func()) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer o.hasRoom.Signal()
	defer o.queued.release()
	taken := o.queued.empty()
	for o.failure == nil {
		if len(o.queued.parts) == 0 {
			if o.closed {
				return nil
			}
			o.changed.Wait()
			continue
		}
		taken, o.queued = o.queued, taken
		wasFull := o.wasFull
		o.wasFull = false
		o.answerBytes = 0
		o.hasRoom.Signal()
		o.mu.Unlock()
		if wasFull {
			resume()
		}
		err := taken.writeTo(w)
		taken.release()
		o.mu.Lock()
		o.failure = cmp.Or(o.failure, err)
	}
	return o.failure
}

func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.changed.Signal()
}
