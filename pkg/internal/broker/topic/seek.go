package topic

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// Seek moves the subscription to an entry, or to the next that is stored, after disconnecting all its consumers.
func (c *Consumer) Seek(to Position) error {
	return c.seek(func(log *Log) (subscription.Part, error) {
		seq, exact, err := log.findMessage(to.ID)
		if !exact {
			return subscription.Part{Seq: seq}, err
		}
		return subscription.Part{Seq: seq, Set: to.AckSet}, err
	})
}

// SeekTime is Seek to the first entry that was published at the time or later.
func (c *Consumer) SeekTime(millis int64) error {
	return c.seek(func(log *Log) (subscription.Part, error) {
		seq, err := log.rewindTo(millis)
		return subscription.Part{Seq: seq}, err
	})
}

// seek holds the admin lock until the position is saved, which makes the consumers wait for that.
func (c *Consumer) seek(find func(*Log) (subscription.Part, error)) error {
	t := c.sub.t
	if !t.IsPersistent() {
		return nil // Nothing is stored, so every position is the same.
	}
	to, err := find(&t.log)
	t.adminMu.Lock()
	defer t.adminMu.Unlock()
	if !c.IsAttached() {
		return ConsumerNotFound()
	}
	if err != nil {
		return err
	}
	c.sub.resetAdminLocked(to)
	return t.env.Saver.Save(t)
}

// resetAdminLocked keeps a subscription that is not durable,
// so that its reader finds the new position when it comes back.
func (s *Subscription) resetAdminLocked(to subscription.Part) {
	s.t.mu.Lock()
	defer s.t.mu.Unlock()
	s.disconnectAllLocked("its subscription was moved")
	s.oldest = oldestDelivery{}
	s.core.Reset(to.Seq, to.Set)
	s.markUnsavedLocked()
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
	t := c.sub.t
	if !t.IsPersistent() {
		return LastMessage{}, refusal.NotAllowed("A non-persistent topic has no last message id")
	}
	if !c.IsAttached() {
		return LastMessage{}, ConsumerNotFound()
	}
	last := LastMessage{
		ID:         api.Earliest(),
		BatchIndex: -1,
		Partition:  int32(t.partition),
		MarkDelete: t.log.stream.ID(c.sub.start() - 1),
	}
	entry, found, err := t.lastEntry(c.spec.ReadCompacted)
	if found {
		last.ID = entry.ID
		last.BatchIndex = lastIndex(entry.Entry, c.spec.ReadCompacted)
	}
	return last, err
}
