package topic

import (
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// Consumer is an attached consumer. Once it is closed or disconnected, its methods change nothing.
type Consumer struct {
	sub            *Subscription
	spec           ConsumerSpec
	connectedAt    time.Time
	takesAnySchema bool

	// Topic.mu guards the rest.
	core     subscription.Consumer
	meters   outMeters
	isClosed bool
	knowsEnd bool
	// wasWritable is what its connection last answered outside a dispatch.
	wasWritable bool
}

// Position is an entry, or part of a batch.
type Position struct {
	ID     api.MessageID
	AckSet subscription.AckSet
	// BatchSize is 0 if the client does not say.
	BatchSize int
}

// ConsumerNotFound is the refusal of a request for a consumer that is not attached.
func ConsumerNotFound() error { return refusal.New(pb.ServerError_MetadataError, "Consumer not found") }

func newConsumer(s *Subscription, spec ConsumerSpec) *Consumer {
	c := &Consumer{sub: s, spec: spec, connectedAt: s.t.env.Now()}
	c.takesAnySchema = spec.Schema != nil && spec.Schema.Type == schema.AutoConsume
	c.spec.Schema = nil // It may be large.
	c.core = subscription.Consumer{
		Name:     spec.Name,
		Type:     spec.Type,
		Priority: spec.Priority,
		Keys:     spec.Keys,
		Epoch:    spec.Epoch,
		Sink:     sink{c},
	}
	return c
}

// sink counts and limits what goes to a consumer. It is called with Topic.mu held.
type sink struct{ *Consumer }

// Writable always takes the first entry that was read for this consumer, so that no read is wholly in vain.
func (c sink) Writable() bool {
	s := c.sub
	isLimited := s.dispatchLimit.IsSet() || s.t.dispatchLimit.IsSet()
	if isLimited && s.throttleLocked(s.t.env.Now()) > 0 {
		return false
	}
	if s.pump.isDispatching && c.wasWritable {
		return !s.pump.hasDelivered || c.spec.Events.Writable(true)
	}
	c.wasWritable = c.spec.Events.Writable(false)
	return c.wasWritable
}

func (c sink) SetActive(isActive bool) { c.spec.Events.SetActive(isActive) }

func (c sink) Deliver(d subscription.Delivery) {
	s := c.sub
	t := s.t
	now := t.env.Now()
	s.dispatchLimit.Charge(now, int64(d.Unacked()), int64(len(d.Bytes)))
	t.dispatchLimit.Charge(now, int64(d.Unacked()), int64(len(d.Bytes)))
	window := t.window(now)
	for _, m := range c.allMeters() {
		m.addDelivery(window, now, d)
	}
	s.pump.hasDelivered = true
	s.noteDeliveryLocked(d)
	s.pump.source.Buffer.Hold()
	c.spec.Events.Deliver(d, s.pump.source)
}

func (c *Consumer) allMeters() [3]*outMeters {
	return [...]*outMeters{&c.meters, &c.sub.meters, &c.sub.t.meters.out}
}

// act runs a change with Topic.mu held, unless the consumer is gone, and then lets the subscription deliver.
func (c *Consumer) act(change func(s *Subscription, now time.Time)) (wasAttached bool) {
	t := c.sub.t
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.isClosed {
		return false
	}
	change(c.sub, t.env.Now())
	if c.sub.isBlocked {
		c.sub.noteBlockLocked()
	}
	c.sub.wakeLocked()
	return true
}

// IsAttached is false once the consumer is closed or disconnected.
func (c *Consumer) IsAttached() bool {
	c.sub.t.mu.Lock()
	defer c.sub.t.mu.Unlock()
	return !c.isClosed
}

// Flow asks for more messages.
func (c *Consumer) Flow(permits uint32) {
	c.act(func(s *Subscription, now time.Time) {
		s.core.Flow(&c.core, int64(permits))
		c.meters.lastFlow = now.UnixMilli()
		s.meters.lastFlow = now.UnixMilli()
		s.announceEndLocked()
	})
}

// Resume says that the consumer's connection can be written to again.
func (c *Consumer) Resume() { c.act(func(s *Subscription, _ time.Time) { s.core.Resume() }) }

// Ack acknowledges entries. An id that the topic does not have changes nothing.
func (c *Consumer) Ack(positions []Position, isCumulative bool) error {
	if !c.sub.t.IsPersistent() || isCumulative && len(positions) != 1 {
		return nil
	}
	parts, err := c.knownParts(positions, isCumulative)
	if err != nil {
		return err
	}
	wasAttached := c.act(func(s *Subscription, now time.Time) {
		ack := s.core.Ack
		if isCumulative {
			ack = s.core.AckCumulative
		}
		start := s.core.Cursor().Start()
		var messages int64
		for _, part := range parts {
			messages += ack(part.Seq, part.Set)
		}
		c.countAckedLocked(messages, now)
		s.markUnsavedLocked()
		if s.core.Cursor().Start() != start {
			s.advancedLocked(now)
		}
	})
	if !wasAttached {
		return ConsumerNotFound()
	}
	return nil
}

// knownParts leaves out the positions that the topic does not have.
func (c *Consumer) knownParts(positions []Position, isCumulative bool) ([]subscription.Part, error) {
	log := &c.sub.t.log
	parts := make([]subscription.Part, 0, len(positions))
	for _, position := range positions {
		seq, exact, err := log.find(position.ID, c.spec.ReadCompacted)
		switch {
		case err != nil:
			return nil, err
		case exact:
			parts = append(parts, subscription.Part{Seq: seq, Set: position.AckSet})
		case isCumulative && position.ID.Entry == -1 && seq > 0 && log.stream.ID(seq).Ledger == position.ID.Ledger:
			// Clients name "the entry before" so, when they acknowledge into the batch that starts a ledger.
			parts = append(parts, subscription.Part{Seq: seq - 1})
		}
	}
	return parts, nil
}

func (c *Consumer) countAckedLocked(messages int64, now time.Time) {
	window := c.sub.t.window(now)
	for _, m := range c.allMeters() {
		m.acked.Add(window, messages)
		m.lastAcked = now.UnixMilli()
	}
}

// Redeliver sends again what the consumer holds of the entries, or all that it holds if there are no ids.
func (c *Consumer) Redeliver(ids []api.MessageID, epoch int64) {
	t := c.sub.t
	if !t.IsPersistent() {
		return
	}
	var seqs []storage.Seq
	if len(ids) > 0 {
		seqs = make([]storage.Seq, 0, len(ids))
	}
	for _, id := range ids {
		if seq, exact := t.log.stream.Find(id); exact {
			seqs = append(seqs, seq)
		}
	}
	c.act(func(s *Subscription, now time.Time) {
		messages := s.core.Redeliver(&c.core, seqs, epoch)
		for _, m := range c.allMeters() {
			m.redelivered.Add(t.window(now), messages)
		}
	})
}

// Close detaches the consumer. What it had not acknowledged is delivered again.
func (c *Consumer) Close() { c.close(leavingCause(c.spec.Client)) }

func (c *Consumer) close(cause string) (wasAttached bool) {
	return c.act(func(s *Subscription, _ time.Time) {
		c.detachLocked(cause)
		s.dropIfAbandonedLocked()
	})
}

func (c *Consumer) detachLocked(cause string) {
	c.logEvent("a consumer has left", "cause", cause)
	s := c.sub
	now := s.t.env.Now()
	c.isClosed = true
	s.times.lastActive = now.UnixMilli()
	s.t.noteActiveLocked(now)
	s.t.subs.consumers--
	at := slices.Index(s.consumers, c)
	s.consumers = slices.Delete(s.consumers, at, at+1)
	s.core.Remove(&c.core, now.UnixMilli())
	if len(s.consumers) == 0 {
		s.stopTimerLocked()
	}
}

// Unsubscribe deletes the subscription. Without force, this must be its only consumer.
func (c *Consumer) Unsubscribe(force bool) error {
	t := c.sub.t
	t.adminMu.Lock()
	defer t.adminMu.Unlock()
	var isAlone bool
	if !c.act(func(s *Subscription, _ time.Time) { isAlone = len(s.consumers) == 1 }) {
		return ConsumerNotFound()
	}
	if !isAlone && !force {
		return refusal.New(pb.ServerError_MetadataError, "Unconnected or shared consumer attempting to unsubscribe")
	}
	return removeSubscriptionsAdminLocked(c.spec.Who(), c, c.sub)
}
