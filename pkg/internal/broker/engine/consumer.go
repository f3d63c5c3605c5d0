package engine

import (
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// Consumer is an attached consumer. Once it is closed or disconnected, its methods change nothing.
type Consumer struct {
	sub         *sub
	spec        ConsumerSpec
	connectedAt time.Time

	// topic.mu guards these.
	core     subscription.Consumer
	closed   bool
	knowsEnd bool
	meters   outMeters
}

// Position is an entry, or part of a batch.
type Position struct {
	ID     api.MessageID
	AckSet subscription.AckSet
	// BatchSize is 0 if the client does not say.
	BatchSize int
}

// ConsumerNotFound is the refusal of a request for a consumer that is not attached.
func ConsumerNotFound() error { return refuse(pb.ServerError_MetadataError, "Consumer not found") }

// sink counts and limits what goes to a consumer.
type sink struct{ *Consumer }

func (c sink) Writable() bool {
	s := c.sub
	isLimited := (s.dispatchLimit.isSet() || s.topic.dispatchLimit.isSet()) && s.throttle(s.topic.engine.now()) > 0
	return !isLimited && c.spec.Events.Writable()
}

func (c sink) SetActive(isActive bool) { c.spec.Events.SetActive(isActive) }

func (c sink) Deliver(d subscription.Delivery) {
	s, t := c.sub, c.sub.topic
	now := t.engine.now()
	messages, bytes := int64(d.Unacked()), int64(len(d.Bytes))
	s.dispatchLimit.charge(now, messages, bytes)
	t.dispatchLimit.charge(now, messages, bytes)
	w := t.window(now)
	for _, m := range c.allMeters() {
		m.messages.add(w, messages)
		m.bytes.add(w, bytes)
		if m.entries, m.lastSent = m.entries+1, now.UnixMilli(); d.IsChunk() {
			m.chunked.add(w, 1)
		}
	}
	c.spec.Events.Deliver(d)
}

func (c *Consumer) allMeters() [3]*outMeters {
	return [...]*outMeters{&c.meters, &c.sub.meters, &c.sub.topic.meters.out}
}

// act runs a change under the topic's lock, unless the consumer is gone, and then lets the subscription deliver.
func (c *Consumer) act(change func(s *sub, now time.Time)) (isAttached bool) {
	t := c.sub.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	if !c.closed {
		change(c.sub, t.engine.now())
		c.sub.wake()
	}
	return !c.closed
}

// IsAttached is false once the consumer is closed or disconnected.
func (c *Consumer) IsAttached() bool { return c.act(func(*sub, time.Time) {}) }

// Flow asks for more messages.
func (c *Consumer) Flow(permits uint32) {
	c.act(func(s *sub, now time.Time) {
		s.core.Flow(&c.core, int64(permits))
		c.meters.lastFlow, s.meters.lastFlow = now.UnixMilli(), now.UnixMilli()
		s.announceEnd()
	})
}

// Resume says that the consumer's connection can be written to again.
func (c *Consumer) Resume() { c.act(func(s *sub, _ time.Time) { s.core.Resume() }) }

// Ack acknowledges entries. An id that the topic does not have changes nothing.
func (c *Consumer) Ack(positions []Position, isCumulative bool) error {
	t := c.sub.topic
	if t.stream == nil || isCumulative && len(positions) != 1 {
		return nil
	}
	seqs := make([]storage.Seq, len(positions))
	for i, position := range positions {
		seq, exact, err := t.find(position.ID, c.spec.ReadCompacted)
		if err != nil {
			return err
		}
		switch seqs[i] = -1; {
		case exact:
			seqs[i] = seq
		case isCumulative && position.ID.Entry == -1 && t.stream.ID(seq).Ledger == position.ID.Ledger:
			// Clients name "the entry before" so, when they acknowledge into the batch that starts a ledger.
			seqs[i], positions = seq-1, []Position{{}}
		}
	}
	isAttached := c.act(func(s *sub, now time.Time) {
		start, messages := s.core.Cursor().Start(), int64(0)
		for i, seq := range seqs {
			if seq >= 0 && isCumulative {
				messages += s.core.AckCumulative(seq, positions[i].AckSet)
			} else if seq >= 0 {
				messages += s.core.Ack(seq, positions[i].AckSet)
			}
		}
		c.countAcked(messages, now)
		if s.markUnsaved(); s.core.Cursor().Start() != start {
			s.advanced(now)
		}
	})
	if !isAttached {
		return ConsumerNotFound()
	}
	return nil
}

func (c *Consumer) countAcked(messages int64, now time.Time) {
	for _, m := range c.allMeters() {
		m.acked.add(c.sub.topic.window(now), messages)
		m.lastAcked = now.UnixMilli()
	}
}

// Redeliver sends again what the consumer holds of the entries, or all that it holds if there are no ids.
func (c *Consumer) Redeliver(ids []api.MessageID, epoch int64) {
	t := c.sub.topic
	if t.stream == nil {
		return
	}
	var seqs []storage.Seq
	if len(ids) > 0 {
		seqs = make([]storage.Seq, 0, len(ids))
	}
	for _, id := range ids {
		if seq, exact := t.stream.Find(id); exact {
			seqs = append(seqs, seq)
		}
	}
	c.act(func(s *sub, now time.Time) {
		messages := s.core.Redeliver(&c.core, seqs, epoch)
		for _, m := range c.allMeters() {
			m.redelivered.add(t.window(now), messages)
		}
	})
}

// Close detaches the consumer. What it had not acknowledged is delivered again.
func (c *Consumer) Close() {
	c.act(func(s *sub, _ time.Time) {
		if c.detach(); !s.isDurable && len(s.consumers) == 0 {
			s.drop()
		}
	})
}

func (c *Consumer) detach() {
	s := c.sub
	now := s.topic.engine.now()
	c.closed, s.lastActive, s.topic.lastActive = true, now, now
	s.consumers = slices.DeleteFunc(s.consumers, func(other *Consumer) bool { return other == c })
	if s.core.Remove(&c.core, now.UnixMilli()); len(s.consumers) == 0 {
		s.wakeAt(time.Time{})
	}
}

// Unsubscribe deletes the subscription. Without force, this must be its only consumer.
func (c *Consumer) Unsubscribe(force bool) error {
	e := c.sub.topic.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	isAlone := false
	if !c.act(func(s *sub, _ time.Time) { isAlone = len(s.consumers) == 1 }) {
		return ConsumerNotFound()
	}
	if !isAlone && !force {
		return refuse(pb.ServerError_MetadataError, "Unconnected or shared consumer attempting to unsubscribe")
	}
	return e.removeSubs(c, c.sub)
}
