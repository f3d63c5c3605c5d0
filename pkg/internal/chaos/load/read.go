package load

import (
	"context"
	"fmt"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/history"
)

// readOnce opens a reader after the last message that was received, and reads until a command or a reconnect.
func (c *consumer) readOnce(ctx context.Context) error {
	start := pulsar.EarliestMessageID()
	if len(c.recent) > 0 {
		start = c.recent[len(c.recent)-1]
	}
	var reconnected reconnects
	reader, err := c.client.CreateReader(pulsar.ReaderOptions{
		Topic:             c.topic,
		Name:              c.name,
		StartMessageID:    start,
		ReadCompacted:     c.spec.Compacted,
		ReceiverQueueSize: receiverQueue,
		BackoffPolicyFunc: reconnected.newBackoff,
	})
	if err != nil {
		return fmt.Errorf("open a reader: %w", err)
	}
	defer reader.Close()
	for {
		message, command, err := c.next(ctx, reader.Next, &reconnected)
		switch {
		case err != nil:
			return fmt.Errorf("read: %w", err)
		case command == Seek:
			c.recent = nil
			c.record(history.Event{Kind: history.Rewind, Subscription: c.spec.Name})
			return nil
		case command == Rejoin:
			return nil
		}
		c.note(message)
	}
}
