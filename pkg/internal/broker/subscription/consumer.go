package subscription

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// NoEpoch is the epoch of a consumer whose client sends none.
const NoEpoch = -1

// Entry is a stored entry, opened as far as its metadata.
type Entry struct {
	Seq Seq
	ID  api.MessageID
	wire.Entry
}

// Delivery is an entry on its way to a consumer.
type Delivery struct {
	Entry
	// AckSet is set if part of the batch is acknowledged.
	AckSet       AckSet
	Redeliveries uint32
	Epoch        int64
}

// Unacked is how many of the entry's messages are still to be acknowledged.
func (d Delivery) Unacked() int {
	if d.AckSet != nil {
		return min(d.AckSet.Count(), d.Messages())
	}
	return d.Messages()
}

// Sink is where a consumer's messages go. Its methods do not block, and do not call back into the subscription.
type Sink interface {
	// Writable is false while the consumer should be sent nothing, whatever its permits. Call Resume when that ends.
	Writable() bool
	Deliver(Delivery)
	// SetActive tells a Failover consumer whether it is the one that receives.
	SetActive(bool)
}

// Range is the slots from Start to End, both included.
type Range struct {
	Start, End int
}

// KeyPolicy is how a Key_Shared consumer wants keys to be shared.
type KeyPolicy struct {
	// Sticky consumers name their Ranges. An Exclusive consumer with ranges is sent only the entries in them.
	Sticky     bool
	Ranges     []Range
	OutOfOrder bool
}

// Consumer is one attached consumer. Its exported fields are set before it is added.
type Consumer struct {
	Name     string
	Type     api.SubscriptionType
	Priority int32
	Keys     KeyPolicy
	Epoch    int64
	Sink     Sink

	permits int64
	unacked int64
	paused  bool
	// wasReady is as of the last plan. A sink can become writable at any moment, and a plan must not see both states.
	wasReady bool
	drained  int64 // The slots that it finished after they had moved to another consumer.
	// held has the entries that are pending on a Shared or Key_Shared consumer.
	held map[Seq]struct{}
	// replayFrom is the first entry in replay that a Key_Shared consumer may be able to take.
	replayFrom Seq
	// ringDistance is how far a Failover consumer's nearest point on the ring lies beyond the topic's.
	ringDistance int
}

// Permits is how many more messages the consumer has asked for. A batch can take it below zero.
func (c *Consumer) Permits() int64 { return c.permits }

// Unacked is how many messages a Shared or Key_Shared consumer holds.
func (c *Consumer) Unacked() int64 { return c.unacked }

// IsPaused reports whether the consumer holds too many messages to be sent more.
func (c *Consumer) IsPaused() bool { return c.paused }

func (c *Consumer) isReady() bool { return c.permits > 0 && !c.paused && c.Sink.Writable() }

// isPausedAt pauses at the limit, and goes on at half of it.
func isPausedAt(unacked, limit int64, wasPaused bool) bool {
	return limit > 0 && (unacked >= limit || wasPaused && unacked > limit/2)
}
