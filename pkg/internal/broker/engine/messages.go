package engine

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// This file has the admin operations that read stored messages. Each needs one partition, and Pulsar words each refusal differently.

// Entry is a stored entry.
type Entry = subscription.Entry

func (t *topic) entryAt(seq storage.Seq, missing error) (Entry, error) {
	entries, err := t.read(seq, 1, 0)
	if err != nil {
		return Entry{}, err
	}
	if len(entries) == 0 {
		return Entry{}, missing
	}
	return entries[0], nil
}

// Peek returns an entry of a subscription's backlog, counting from 1. As in Pulsar, it creates a missing subscription at the start.
func (e *Engine) Peek(name names.Topic, subscription string, position int64) (Entry, error) {
	return onPartition(e, name, "Peek messages on a partitioned topic is not allowed", func(t *topic) (Entry, error) {
		if position < 1 {
			return Entry{}, api.Invalid("The position counts from 1")
		}
		s, err := t.subToPeekAt(subscription)
		if err != nil {
			return Entry{}, err
		}
		return t.entryAt(s.nthUnacked(position-1), api.NotFound("Message not found"))
	})
}

func (t *topic) subToPeekAt(name string) (*sub, error) {
	if s := t.sub(name); s != nil {
		return s, nil
	}
	if !policy.AutoSubscriptionCreation.Effective(t.rules.Layers).Allowed {
		return nil, api.Invalid("Subscription %s does not exist for topic %s and automatic subscription creation is disabled", name, t.name)
	}
	return t.createSubAtEarliest(name)
}

func (t *topic) createSubAtEarliest(name string) (*sub, error) {
	start, _, err := t.find(api.Earliest(), true)
	if err != nil {
		return nil, err
	}
	return t.createSub(name, start, subOptions{isDurable: true})
}

// Examine returns an entry counted from 1 from the start or the end, or the furthest that there is.
func (e *Engine) Examine(name names.Topic, fromStart bool, position int64) (Entry, error) {
	const ifPartitioned = "Examine messages on a partitioned topic is not allowed, please try examine message on specific topic partition"
	return onPartition(e, name, ifPartitioned, func(t *topic) (Entry, error) {
		first, end := t.bounds()
		position = min(max(position, 1), end-first)
		seq := end - position
		if fromStart {
			seq = first + position - 1
		}
		return t.entryAt(seq, api.Invalid("Could not examine messages due to the total message is zero"))
	})
}

// EntryByID returns a stored entry.
func (e *Engine) EntryByID(name names.Topic, id api.MessageID) (Entry, error) {
	return onPartition(e, name, "GetMessageById is not allowed on partitioned-topic", func(t *topic) (Entry, error) {
		missing := api.NotFound("Message id not found")
		if seq, exact := t.stream.Find(id); exact {
			return t.entryAt(seq, missing)
		}
		return Entry{}, missing
	})
}

func (t *topic) fullID(id api.MessageID) api.FullMessageID {
	return api.FullMessageID{MessageID: id, PartitionIndex: int32(t.partition), BatchIndex: -1}
}

// IDAt returns the id of the first entry that was published at the time or later, or else the id that the next will get.
func (e *Engine) IDAt(name names.Topic, millis int64) (api.FullMessageID, error) {
	const ifPartitioned = "Get message ID by timestamp on a partitioned topic is not allowed, please try do it on specific topic partition"
	return onPartition(e, name, ifPartitioned, func(t *topic) (api.FullMessageID, error) {
		seq, err := t.firstPublishedAt(millis)
		return t.fullID(t.stream.ID(seq)), err
	})
}

// LastID returns the id of a topic's last message.
func (e *Engine) LastID(name names.Topic) (api.FullMessageID, error) {
	return withStored(e, name, func(t *topic) (api.FullMessageID, error) {
		entries, err := t.lastEntry(false)
		if len(entries) == 0 {
			return t.fullID(t.stream.ID(t.lockedReadableEnd() - 1)), err
		}
		id := t.fullID(entries[0].ID)
		id.BatchIndex = lastIndex(entries[0].Entry, false)
		return id, err
	})
}

// BacklogSize returns the bytes from an entry on.
func (e *Engine) BacklogSize(name names.Topic, from api.MessageID) (int64, error) {
	return onPartition(e, name, "calculate backlog size is not allowed for partitioned-topic", func(t *topic) (int64, error) {
		seq, _ := t.stream.Find(from)
		return t.stream.BytesFrom(seq)
	})
}

// maxAnalyzed bounds the entries that one analysis reads, as Pulsar's default does.
const maxAnalyzed = 10_000

// AnalyzeBacklog counts the entries and messages that a subscription has not acknowledged, from an entry on.
func (e *Engine) AnalyzeBacklog(name names.Topic, subscriptionName string, from api.MessageID) (api.BacklogAnalysis, error) {
	const ifPartitioned = "Analyze backlog on a partitioned topic is not allowed, please try do it on specific topic partition"
	return onPartition(e, name, ifPartitioned, func(t *topic) (a api.BacklogAnalysis, err error) {
		s, err := t.needSub(subscriptionName)
		if err != nil {
			return a, err
		}
		start, _ := t.stream.Find(from)
		start = max(start, s.nthUnacked(0))
		end := min(t.stream.End(), start+maxAnalyzed)
		a.Aborted = end < t.stream.End()
		err = t.scan(start, end, func(entry Entry) error {
			t.mu.Lock()
			defer t.mu.Unlock()
			if !s.core.Cursor().IsAcked(entry.Seq) {
				a.Add(entry.ID, entry.Messages())
			}
			return nil
		})
		return a, err
	})
}
