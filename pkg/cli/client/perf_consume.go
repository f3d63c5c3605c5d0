package client

import (
	"bytes"
	"context"
	"encoding/binary"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// perfConsuming is one run of perf consume.
type perfConsuming struct {
	perfFlags
	name, kind, position *cmdline.Value[string]
	queueSize            *cmdline.Value[int32]

	received int64
}

func (s *session) perfConsumeCommand() *cmdline.Command {
	c := &perfConsuming{
		perfFlags: newPerfFlags(),
		name:      cmdline.String("-ss,--subscription-name", "The subscription").Default("sub"),
		kind:      cmdline.Enum("-st,--subscription-type", "Its type", "Exclusive", "Shared", "Failover", "Key_Shared").Default("Exclusive"),
		position:  cmdline.Enum("-sp,--subscription-position", "Where it starts if it is new", "Latest", "Earliest").Default("Latest"),
		queueSize: cmdline.Int32("-q,--receiver-queue-size", "How many messages to fetch ahead").Check(between[int32](1, 1e6)).Default("1000"),
	}
	return &cmdline.Command{
		Name: "consume", Short: "Receive and acknowledge messages, and report their rate and their age, from the first that comes", Args: []string{"topic"},
		Example: "pulsar-client perf consume load --subscription-type Shared --test-duration 10s",
		Flags:   append(c.all(), c.name, c.kind, c.position, c.queueSize),
		Run: func(ctx context.Context, args []string) error {
			topics, err := c.topicNames(args[0])
			if err != nil {
				return err
			}
			return s.measure(ctx, c.perfFlags, "consumed", "Time since the send", func(l *link, m *meter) error { return c.load(l, m, topics) })
		},
	}
}

func (c *perfConsuming) load(l *link, m *meter, topics []string) error {
	options := pulsar.ConsumerOptions{
		Topics: topics, SubscriptionName: c.name.Value, Type: subscriptionType(c.kind.Value), ReceiverQueueSize: int(c.queueSize.Value),
		MessageChannel: make(chan pulsar.ConsumerMessage, c.queueSize.Value), // The library's has 10 places.
	}
	if c.position.Value == "Earliest" {
		options.SubscriptionInitialPosition = pulsar.SubscriptionPositionEarliest
	}
	l.tap.isDeaf.Store(true)
	consumer, err := open(l, func() (pulsar.Consumer, error) { return l.Subscribe(options) })
	if err != nil {
		return err
	}
	defer l.finish(consumer.Close)
	ctx, hasStarted := l.welcome, false
	for ; c.messages.Value == 0 || c.received < c.messages.Value; c.received++ {
		select {
		case <-ctx.Done():
			return context.Cause(l.welcome)
		case message := <-options.MessageChannel:
			if !hasStarted {
				var cancel context.CancelFunc
				ctx, cancel = m.start(l.welcome, time.Now())
				defer cancel()
				hasStarted = true
			}
			m.add(sentAt(message), len(message.Payload()))
			if err := consumer.Ack(message); err != nil {
				return l.explain(err)
			}
		}
	}
	return nil
}

func sentAt(message pulsar.Message) time.Time {
	if stamp, isMarked := bytes.CutPrefix(message.Payload(), []byte(perfMark)); isMarked && len(stamp) >= 8 {
		return time.Unix(0, int64(binary.BigEndian.Uint64(stamp)))
	}
	return message.PublishTime()
}
