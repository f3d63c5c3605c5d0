package binproto

import (
	"io"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

const (
	// maxQueuedBytes is the size at which the outbox takes no more messages.
	maxQueuedBytes = 512 << 10
	// maxQueuedAnswers stops the reader of a client that sends requests and takes no answers.
	maxQueuedAnswers = 4 << 20
	// maxPendingBytes bounds the sends that wait for the disk.
	maxPendingBytes = 8 << 20
)

// outbox is what waits to be written to a connection. Queueing never blocks.
type outbox struct {
	mu      sync.Mutex
	changed sync.Cond // The writer waits on it for bytes.
	hasRoom sync.Cond // The reader waits on it.

	queued      []byte
	answerBytes int
	wasFull     bool
	closed      bool
	failure     error

	pendingSends, pendingBytes int
}

func newOutbox() *outbox {
	o := new(outbox)
	o.changed.L, o.hasRoom.L = &o.mu, &o.mu
	return o
}

func (o *outbox) send(command *pb.BaseCommand) {
	o.queue(true, func() { o.queued, o.failure = wire.AppendFrame(o.queued, command, nil) })
}

func (o *outbox) sendReceipt(receipt wire.Receipt) {
	o.queue(true, func() { o.queued = receipt.AppendFrame(o.queued) })
}

func (o *outbox) deliver(delivery wire.Delivery) {
	o.queue(false, func() { o.queued = delivery.AppendFrame(o.queued) })
}

func (o *outbox) queue(isAnswer bool, add func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed || o.failure != nil {
		return
	}
	before := len(o.queued)
	if add(); isAnswer {
		o.answerBytes += len(o.queued) - before
	}
	o.changed.Signal()
}

// isWritable also arranges for the consumers to be resumed once it is true again.
func (o *outbox) isWritable() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.wasFull = o.wasFull || len(o.queued) >= maxQueuedBytes
	return !o.wasFull && o.failure == nil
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
	for o.pendingSends >= maxSends || o.pendingBytes >= maxPendingBytes || o.answerBytes >= maxQueuedAnswers && o.failure == nil {
		o.hasRoom.Wait()
	}
}

// run writes until the outbox is closed and empty, or a write fails.
func (o *outbox) run(w io.Writer, resume func()) error {
	var taken []byte
	o.mu.Lock()
	defer o.mu.Unlock()
	defer o.hasRoom.Signal()
	for o.failure == nil {
		if len(o.queued) == 0 {
			if o.closed {
				return nil
			}
			o.changed.Wait()
			continue
		}
		wasFull := o.wasFull
		taken, o.queued, o.answerBytes, o.wasFull = o.queued, taken[:0], 0, false
		o.hasRoom.Signal()
		o.mu.Unlock()
		if wasFull {
			resume()
		}
		_, err := w.Write(taken)
		o.mu.Lock()
		if err != nil {
			o.failure = err
		}
		if cap(taken) > 2*maxQueuedBytes {
			taken = nil // One large message should not cost its size for the connection's life.
		}
	}
	return o.failure
}

func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.changed.Signal()
}
