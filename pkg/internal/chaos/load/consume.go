package load

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

const (
	// pollInterval is how soon a consumer that gets no message notices a command.
	pollInterval = 50 * time.Millisecond
	// discoveryInterval is how soon a new partition gets its consumers.
	discoveryInterval = 250 * time.Millisecond
	// receiverQueue is small, so that a consumer that pauses soon runs out of permits.
	receiverQueue = 50
	longestPause  = 400 * time.Millisecond
)

// consumer is one worker: a consumer or a reader on one partition, which it opens again whenever it is closed.
type consumer struct {
	*load
	spec  Subscription
	name  string
	topic string
	// partition is not in the ids of a consumer that has subscribed to one partition by its name.
	partition int
	client    pulsar.Client
	inbox     <-chan Command
	random    *rand.Rand
	// recent has the ids of the last messages that were received since the last seek, the oldest first.
	recent []pulsar.MessageID
}

// subscribe starts workers for each partition. The library could follow the partitions itself,
// but it closes the consumers of all, and tells nobody, when it fails to subscribe to a new one.
func (l *load) subscribe(ctx context.Context, spec Subscription) {
	if spec.Late {
		select {
		case <-l.finishing:
		case <-ctx.Done():
		}
	}
	client, err := l.client(ctx, clientKey{url: spec.URL})
	if err != nil {
		return
	}
	workers := 2
	if spec.Type == Exclusive || spec.Type == Reader {
		workers = 1
	}
	lookUp := func() ([]string, error) { return client.TopicPartitions(spec.Topic) }
	started := 0
	for {
		partitions, err := retry(ctx, l, spec.Name, lookUp)
		if err != nil {
			return
		}
		for ; started < len(partitions); started++ {
			for worker := range workers {
				go l.consume(ctx, spec, partitions[started], started, worker)
			}
		}
		canGrow := partitions[0] != spec.Topic
		if !canGrow || delay.For(ctx, discoveryInterval) != nil {
			return
		}
	}
}

func (l *load) consume(ctx context.Context, spec Subscription, topic string, partition, worker int) {
	client, err := l.client(ctx, clientKey{url: spec.URL, number: worker, transactions: spec.AcksInTransactions})
	if err != nil {
		return
	}
	name := fmt.Sprintf("%s-%d-%d", spec.Name, partition, worker)
	c := &consumer{
		load:      l,
		spec:      spec,
		name:      name,
		topic:     topic,
		partition: partition,
		client:    client,
		inbox:     l.newInbox(),
		random:    l.newRandom(name),
	}
	session := c.consumeOnce
	if spec.Type == Reader {
		session = c.readOnce
	}
	for ctx.Err() == nil {
		if err := session(ctx); err != nil {
			l.remark(name, err)
			_ = delay.For(ctx, retryPause) // The loop ends with the context.
		}
	}
}

func (c *consumer) options(reconnected *reconnects) pulsar.ConsumerOptions {
	types := map[Type]pulsar.SubscriptionType{
		Exclusive: pulsar.Exclusive,
		Failover:  pulsar.Failover,
		Shared:    pulsar.Shared,
		KeyShared: pulsar.KeyShared,
	}
	options := pulsar.ConsumerOptions{
		Topic:                          c.topic,
		Name:                           c.name,
		SubscriptionName:               c.spec.Name,
		Type:                           types[c.spec.Type],
		SubscriptionInitialPosition:    pulsar.SubscriptionPositionEarliest,
		ReceiverQueueSize:              receiverQueue,
		ReadCompacted:                  c.spec.Compacted,
		EnableBatchIndexAcknowledgment: c.plan.BatchIndexAcks,
		NackRedeliveryDelay:            30 * time.Millisecond,
		BackOffPolicyFunc:              reconnected.newBackoff,
	}
	if c.spec.Seeks {
		// An acknowledgement that is held back could follow the seek, and take away a message that is owed again.
		options.AckGroupingOptions = &pulsar.AckGroupingOptions{}
	}
	return options
}

// consumeOnce subscribes, and consumes until a command, a reconnect or a failure.
func (c *consumer) consumeOnce(ctx context.Context) error {
	var reconnected reconnects
	if c.spec.Type == Shared {
		reconnected.limit = 1 // The first can only change the order, which this type does not promise.
	}
	consumer, err := c.client.Subscribe(c.options(&reconnected))
	if err != nil {
		return fmt.Errorf("subscribe: %w", err)
	}
	defer consumer.Close()
	for {
		message, command, err := c.next(ctx, consumer.Receive, &reconnected)
		switch {
		case err != nil:
			return fmt.Errorf("receive: %w", err)
		case command == Rejoin:
			return nil
		case command == Seek:
			return c.seek(ctx, consumer)
		}
		if err := c.handle(ctx, consumer, message); err != nil {
			return fmt.Errorf("acknowledge: %w", err)
		}
	}
}

// handle acknowledges a message. It records the delivery first, unless the broker is to deliver the message again.
func (c *consumer) handle(ctx context.Context, consumer pulsar.Consumer, message pulsar.Message) error {
	luck := c.random.IntN(100)
	// Of a batch, the library may send nothing in the transaction, and acknowledge all of it outside.
	mayUseTxn := c.spec.AcksInTransactions && message.ID().BatchSize() <= 1
	switch {
	case c.spec.Nacks && luck == 0:
		consumer.Nack(message)
		return nil
	case mayUseTxn && luck < 4:
		return c.ackInTxn(ctx, consumer, message, abort)
	}
	c.note(message)
	switch {
	case mayUseTxn && luck < 7:
		return c.ackInTxn(ctx, consumer, message, commit)
	case c.spec.Type == Failover:
		return consumer.AckCumulative(message)
	}
	return consumer.Ack(message)
}

func (c *consumer) ackInTxn(ctx context.Context, consumer pulsar.Consumer, message pulsar.Message, end ending) error {
	txn, err := c.client.NewTransaction(txnTimeout)
	if err != nil {
		return err
	}
	if err := consumer.AckWithTxn(message, txn); err != nil {
		return err
	}
	return end(ctx, txn)
}

// next returns a message, or else a command that ends the session.
func (c *consumer) next(
	ctx context.Context, receive func(context.Context) (pulsar.Message, error), reconnected *reconnects,
) (pulsar.Message, Command, error) {
	for {
		select {
		case command := <-c.inbox:
			if c.obey(ctx, command) {
				return nil, command, nil
			}
		default:
		}
		poll, cancel := context.WithTimeout(ctx, pollInterval)
		message, err := receive(poll)
		isIdle := poll.Err() != nil && ctx.Err() == nil
		cancel()
		if reconnected.areTooMany() {
			return nil, "", errReconnected
		}
		if err == nil || !isIdle {
			return message, "", err
		}
	}
}

// obey reports whether the command ends the session.
func (c *consumer) obey(ctx context.Context, command Command) bool {
	isChosen := c.random.IntN(3) == 0
	switch command {
	case Pause:
		if isChosen {
			_ = delay.For(ctx, time.Duration(c.random.Int64N(int64(longestPause)))) // The receive will notice the end.
		}
	case Rejoin:
		return isChosen
	case Seek:
		return c.spec.Seeks && len(c.recent) > 0
	}
	return false
}

// note records a delivery.
func (c *consumer) note(message pulsar.Message) {
	if c.spec.Compacted && len(message.Payload()) == 0 {
		return // The library hands on the empty places that compaction has left in a batch.
	}
	event := delivery(c.spec.Name, message)
	event.ID.Partition = c.partition
	c.record(event)
	c.recent = append(c.recent[max(0, len(c.recent)-longestSeek):], message.ID())
}
