package peer

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

const (
	// A reader asks ahead for about windowBytes, going by the messages that it has seen. Permits count messages.
	windowBytes               = 8 << 20
	firstWindow, widestWindow = 4, 4000
	// idleInterval is how long a reader waits before it asks whether anything is still to come.
	idleInterval = time.Second
	// stallTimeout is how long an entry or a confirmation may take, though the broker answers. A rate's period is
	// usually far less.
	stallTimeout = 2 * time.Minute
)

// Stored is an entry with its id.
type Stored struct {
	wire.Entry
	ID api.MessageID
}

// ReaderOptions is what a reader reads.
type ReaderOptions struct {
	Topic names.Topic
	// From is the first id that is wanted.
	From      api.MessageID
	Compacted bool
}

// Reader reads, in order, what a topic had when the reader was made. Its subscription is not durable, so it leaves no
// trace. The broker holds back markers, and the entries of transactions that are not committed.
type Reader struct {
	*consumer
	// Name is that of its subscription.
	Name string
	// Last is the id of the topic's last entry. Its Entry is negative if there is none.
	Last api.MessageID

	from, previous api.MessageID
	// ahead is the permits that the messages returned so far have not used.
	ahead, window int

	mu      sync.Mutex
	queue   []wire.Delivery
	arrived chan struct{}
}

// NewReader fails if the topic does not exist.
func (c *Client) NewReader(ctx context.Context, options ReaderOptions) (r *Reader, err error) {
	r = &Reader{
		Name:     "pulsarkit-reader-" + rand.Text()[:10],
		from:     options.From,
		previous: api.Earliest(),
		window:   firstWindow,
		arrived:  make(chan struct{}, 1),
	}
	// The other types neither keep the order nor deliver a delayed message at once.
	r.consumer, err = c.subscribe(ctx, options.Topic, &pb.CommandSubscribe{
		Subscription:   &r.Name,
		Durable:        new(false),
		StartMessageId: WireID(options.From),
		ReadCompacted:  &options.Compacted,
	}, r.deliver, pb.CommandSubscribe_Exclusive, pb.CommandSubscribe_Failover)
	if err != nil {
		return nil, err
	}
	bounds, err := r.conn.Bounds(ctx, r.id)
	if err != nil {
		r.Close(ctx)
		return nil, fmt.Errorf("find the end of %s: %w", r.topic, err)
	}
	r.Last = bounds.Last
	return r, nil
}

func (r *Reader) deliver(delivery wire.Delivery) {
	r.mu.Lock()
	r.queue = append(r.queue, delivery)
	r.mu.Unlock()
	select {
	case r.arrived <- struct{}{}:
	default:
	}
}

func (r *Reader) take() (delivery wire.Delivery, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.queue) == 0 {
		return delivery, false
	}
	delivery = r.queue[0]
	r.queue[0] = wire.Delivery{}
	r.queue = r.queue[1:]
	return delivery, true
}

// Next returns io.EOF after the last entry.
func (r *Reader) Next(ctx context.Context) (Stored, error) {
	for r.Last.Entry >= 0 && r.previous.Compare(r.Last) < 0 && r.from.Compare(r.Last) <= 0 {
		delivery, err := r.receive(ctx)
		if err != nil {
			return Stored{}, err
		}
		id := delivery.ID
		entry, err := wire.AcceptEntry(delivery.Entry)
		if err != nil {
			return Stored{}, fmt.Errorf("the entry %s of %s: %w", id, r.topic, err)
		}
		fitting := max(windowBytes*entry.Messages()/len(entry.Bytes), 1)
		r.ahead, r.window = r.ahead-entry.Messages(), min(fitting, 2*r.window+entry.Messages(), widestWindow)
		if id.Compare(r.previous) <= 0 { // A broker sends again what a failed read may have lost.
			continue
		}
		r.previous = id
		if id.Compare(r.from) >= 0 && id.Compare(r.Last) <= 0 {
			return Stored{entry, id}, nil
		}
	}
	return Stored{}, io.EOF
}

func (r *Reader) receive(ctx context.Context) (wire.Delivery, error) {
	if r.ahead <= r.window/2 {
		permits := uint32(r.window - r.ahead)
		err := r.conn.send(
			&pb.BaseCommand{
				Type: pb.BaseCommand_FLOW.Enum(),
				Flow: &pb.CommandFlow{ConsumerId: &r.id, MessagePermits: &permits},
			},
			nil,
		)
		if err != nil {
			return wire.Delivery{}, err
		}
		r.ahead = r.window
	}
	for idle, isPast := time.Duration(0), false; idle < stallTimeout; {
		if delivery, ok := r.take(); ok {
			return delivery, nil
		} else if isPast {
			r.previous = r.Last
			return delivery, io.EOF
		}
		select {
		case <-r.arrived:
		case <-ctx.Done():
			return wire.Delivery{}, context.Cause(ctx)
		case <-r.ctx.Done():
			return wire.Delivery{}, context.Cause(r.ctx)
		case <-time.After(idleInterval):
			var err error
			isPast, err = r.isPastLast(ctx)
			if err != nil {
				return wire.Delivery{}, err
			}
			idle += idleInterval
		}
	}
	return wire.Delivery{}, fmt.Errorf("the broker has sent nothing of %s for %v, though it has entries up to %s",
		r.topic, stallTimeout, r.Last)
}

// isPastLast is for a last entry that never comes, because it is held back or was trimmed. The broker moves the
// reader's own cursor over those.
func (r *Reader) isPastLast(ctx context.Context) (bool, error) {
	if r.previous != api.Earliest() {
		// One that is behind the cursor is refused, which does no harm. Any other failure meets the next request too.
		_ = r.ack(ctx, pb.CommandAck_Cumulative, []api.MessageID{r.previous})
	}
	bounds, err := r.conn.Bounds(ctx, r.id)
	if err != nil {
		return false, fmt.Errorf("find the end of %s: %w", r.topic, err)
	}
	return bounds.MarkDelete.Compare(r.Last) >= 0, nil
}

// Close ends its subscription.
func (r *Reader) Close(ctx context.Context) { r.close(ctx) }
