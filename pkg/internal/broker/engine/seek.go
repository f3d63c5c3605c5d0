package engine

import (
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// Seek moves the subscription to an entry, or to the next that is stored, after disconnecting all its consumers.
func (c *Consumer) Seek(to Position) error {
	return c.seek(func(t *topic) (storage.Seq, subscription.AckSet, error) {
		seq, exact, err := t.findMessage(to.ID)
		if !exact {
			to.AckSet = nil
		}
		return seq, to.AckSet, err
	})
}

// SeekTime is Seek to the first entry that was published at the time or later.
func (c *Consumer) SeekTime(millis int64) error {
	return c.seek(func(t *topic) (storage.Seq, subscription.AckSet, error) {
		seq, err := t.rewindTo(millis)
		return seq, nil, err
	})
}

func (c *Consumer) seek(find func(*topic) (storage.Seq, subscription.AckSet, error)) error {
	t := c.sub.topic
	if t.stream == nil {
		return nil // Nothing is stored, so every position is the same.
	}
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	if !c.IsAttached() {
		return ConsumerNotFound()
	}
	seq, set, err := find(t)
	if err != nil {
		return err
	}
	c.sub.reset(seq, set)
	return t.engine.save([]*topic{t})
}

// reset keeps a subscription that is not durable, so that its reader finds the new position when it comes back.
// The caller holds Engine.mu, which makes the consumers wait until it has saved the position.
func (s *sub) reset(seq storage.Seq, set subscription.AckSet) {
	s.topic.mu.Lock()
	defer s.topic.mu.Unlock()
	s.disconnectAll()
	s.core.Reset(seq, set)
	s.markUnsaved()
}

// LastMessage is the end of a topic, as a consumer sees it.
type LastMessage struct {
	ID api.MessageID
	// BatchIndex is that of the last message if the entry is a batch, and else -1.
	BatchIndex int32
	Partition  int32
	// MarkDelete is the entry through which the subscription has acknowledged everything.
	MarkDelete api.MessageID
}

// LastMessage returns the last message that the consumer could be sent.
func (c *Consumer) LastMessage() (LastMessage, error) {
	t := c.sub.topic
	if t.stream == nil {
		return LastMessage{}, refuse(pb.ServerError_NotAllowedError, "A non-persistent topic has no last message id")
	}
	var start storage.Seq
	if !c.act(func(s *sub, _ time.Time) { start = s.core.Cursor().Start() }) {
		return LastMessage{}, ConsumerNotFound()
	}
	last := LastMessage{ID: api.Earliest(), BatchIndex: -1, Partition: int32(t.partition), MarkDelete: t.stream.ID(start - 1)}
	entries, err := t.lastEntry(c.spec.ReadCompacted)
	if len(entries) > 0 {
		last.ID, last.BatchIndex = entries[0].ID, lastIndex(entries[0].Entry, c.spec.ReadCompacted)
	}
	return last, err
}
