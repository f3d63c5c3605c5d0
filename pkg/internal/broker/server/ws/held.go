package ws

import (
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

// redeliveryStep is the least time between two looks through what is held.
const redeliveryStep = 50 * time.Millisecond

// heldEntry has been unpacked for the client, and is not acknowledged in full.
// No two topics share a ledger, so its id names it.
type heldEntry struct {
	from *source
	// ids has the entry, or each chunk of its message.
	ids []api.MessageID
	// left is nil unless it is a batch.
	left       subscription.AckSet
	unanswered int64
	// due is when it is delivered again, or zero.
	due       time.Time
	isRefused bool
}

func fullSet(size int) subscription.AckSet {
	set := slices.Repeat(subscription.AckSet{-1}, (size+63)/64)
	if size%64 > 0 {
		set[len(set)-1] = 1<<(size%64) - 1
	}
	return set
}

func isIn(set subscription.AckSet, index int32) bool { return index >= 0 && set.Has(int(index)) }

func remove(set subscription.AckSet, index int32) {
	if isIn(set, index) {
		set[index/64] &^= 1 << (index % 64)
	}
}

func (c *consumer) acknowledge(id wsapi.ID) {
	h := c.held[id.MessageID]
	if h == nil {
		c.acknowledgeUnheld(id)
		return
	}
	h.unanswered = max(h.unanswered-1, 0)
	if h.left != nil {
		remove(h.left, id.BatchIndex)
		if h.left.Count() > 0 {
			c.acknowledgePart(h.from, id.MessageID, h.left)
			return
		}
	}
	h.from.acknowledge(h.ids...)
	delete(c.held, id.MessageID)
}

func (c *consumer) acknowledgePart(s *source, id api.MessageID, left subscription.AckSet) {
	if c.engine.Settings().BatchIndexAcks {
		_ = s.Ack([]topic.Position{{ID: id, AckSet: left}}, false) // After a failure it comes again.
	}
}

// acknowledgeUnheld takes an id from an earlier connection, or one whose time ran out.
// A topic ignores the ids of another.
func (c *consumer) acknowledgeUnheld(id wsapi.ID) {
	for _, s := range c.sources {
		switch {
		case id.FirstChunk != nil: // Its id does not name all its chunks, so it must come again.
		case id.BatchIndex < 0 || id.BatchSize == 1:
			s.acknowledge(id.MessageID)
		case id.BatchIndex < id.BatchSize:
			left := fullSet(int(id.BatchSize))
			remove(left, id.BatchIndex)
			c.acknowledgePart(s, id.MessageID, left)
		}
	}
}

// refuse is a negative acknowledgement. What is not held is on its way again anyway.
func (c *consumer) refuse(id wsapi.ID) {
	if h := c.held[id.MessageID]; h != nil {
		h.unanswered = max(h.unanswered-1, 0)
		if !h.isRefused {
			h.isRefused = true
			c.redeliverAt(h, time.Now().Add(c.nackDelay))
		}
	}
}

func (c *consumer) redeliverAt(h *heldEntry, due time.Time) {
	h.due = due
	c.wakeBy(due)
}

func (c *consumer) wakeBy(due time.Time) {
	if c.redeliveryAt.IsZero() || due.Before(c.redeliveryAt) {
		c.redeliveryAt = due
		c.redelivery = time.After(max(time.Until(due), redeliveryStep))
	}
}

func (c *consumer) redeliverDue() {
	now := time.Now()
	soonest := time.Time{}
	for id, h := range c.held {
		switch {
		case h.due.IsZero():
		case h.due.After(now):
			if soonest.IsZero() || h.due.Before(soonest) {
				soonest = h.due
			}
		case c.isShared():
			c.forget(id, h)
			h.from.Redeliver(h.ids, subscription.NoEpoch)
		default:
			c.forgetAll(h.from)
			h.from.epoch++
			h.from.Redeliver(nil, h.from.epoch)
		}
	}
	c.redeliveryAt = time.Time{}
	if !soonest.IsZero() {
		c.wakeBy(soonest)
	}
}

// forget is for an entry that will be delivered again. The client's window no longer waits for an answer about it.
func (c *consumer) forget(id api.MessageID, h *heldEntry) {
	c.answered(h.unanswered)
	delete(c.held, id)
	if len(c.ready) > 0 && c.ready[0].id.MessageID == id {
		c.ready = nil
	}
}

// forgetAll also moves back the point from which a subscription that is not durable would go on.
func (c *consumer) forgetAll(s *source) {
	for id, h := range c.held {
		if h.from != s {
			continue
		}
		if first := h.ids[0]; s.after != nil && first.Compare(s.after.MessageID) <= 0 {
			s.after = new(wsapi.EntryID(api.MessageID{Ledger: first.Ledger, Entry: first.Entry - 1}, s.partition))
		}
		c.forget(id, h)
	}
	c.chunks.drop(s)
	if len(c.ready) > 0 && c.ready[0].from == s {
		c.ready = nil
	}
}
