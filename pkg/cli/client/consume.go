package client

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
)

// discoveryPeriod is how often a pattern looks for new topics. Pulsar's tool is told of them at once.
const discoveryPeriod = time.Second

// consuming is one run of consume.
type consuming struct {
	*receiving
	name, kind, mode, position *cmdline.Value[string]
	isPattern, isReplicated    *cmdline.Value[bool]
	from, until                *cmdline.Value[int64]

	options  pulsar.ConsumerOptions
	topics   topicSet
	hasBegun bool
}

func (s *session) consumeCommand() *cmdline.Command {
	c := &consuming{
		receiving: s.newReceiving(),
		name:      cmdline.String("-s,--subscription-name", "The subscription, which is created if it is missing").Required(),
		kind: cmdline.Enum("-t,--subscription-type", "How its consumers share the messages",
			"Exclusive", "Shared", "Failover", "Key_Shared").Default("Exclusive"),
		mode:         cmdline.Enum("-m,--subscription-mode", "Whether it outlives its consumers", "Durable", "NonDurable").Default("Durable"),
		position:     cmdline.Enum("-p,--subscription-position", "Where a new subscription starts", "Latest", "Earliest").Default("Latest"),
		isPattern:    cmdline.Bool("--regex", "Take the topic's last part as a regular expression, which must match a whole name"),
		isReplicated: cmdline.Bool("-rs,--replicated", "Keep the subscription's position in step across clusters"),
		from:         cmdline.Int64("-stp,--start-timestamp", "First move the subscription to this publish time, in milliseconds since 1970").Default("0"),
		until: cmdline.Int64("-etp,--end-timestamp", "End at the first message that was published after this time").
			Default(strconv.FormatInt(math.MaxInt64, 10)),
	}
	return &cmdline.Command{
		Name: "consume", Short: "Print and acknowledge the messages of a subscription", Args: []string{"topic"},
		Example: "pulsar-client consume my-topic -s my-subscription -p Earliest -n 0",
		Flags:   append([]cmdline.Flag{c.name, c.kind, c.mode, c.position, c.isPattern, c.isReplicated, c.from, c.until}, c.sharedFlags()...),
		Run: func(ctx context.Context, args []string) error {
			if err := c.check(); err != nil {
				return err
			}
			return c.run(ctx, "consumed", func() error { return c.prepare(names.Unquote(args[0])) }, c.consume)
		},
	}
}

func (c *consuming) check() error {
	switch {
	case c.name.Value == "":
		return cmdline.Usagef("Subscription name is not provided.")
	case c.limit.Value < 0:
		return cmdline.Usagef("Number of messages should be zero or positive.")
	case c.from.Value < 0 || c.until.Value < 0:
		return cmdline.Usagef("A timestamp cannot be negative")
	case c.until.Value < c.from.Value:
		return cmdline.Usagef("--end-timestamp is before --start-timestamp")
	case c.from.Value > math.MaxInt64/int64(time.Millisecond):
		return cmdline.Usagef("--start-timestamp is too large: it is in milliseconds since 1970")
	case c.from.Value > 0 && c.isPattern.Value:
		return errors.New("--start-timestamp is not supported with --regex: pulsar-client-go cannot seek a pattern's subscriptions")
	}
	return nil
}

func (c *consuming) prepare(name string) (err error) {
	c.lastTime = c.until.Value
	c.options = pulsar.ConsumerOptions{
		SubscriptionName: c.name.Value, ReplicateSubscriptionState: c.isReplicated.Value, Decryption: c.decryption,
		Type: map[string]pulsar.SubscriptionType{
			"Exclusive": pulsar.Exclusive, "Shared": pulsar.Shared, "Failover": pulsar.Failover, "Key_Shared": pulsar.KeyShared,
		}[c.kind.Value],
		ReceiverQueueSize: c.queueLength(), MaxPendingChunkedMessage: int(max(c.maxChunked.Value, 0)), AutoAckIncompleteChunk: c.ackOldestChunks.Value,
		// Acknowledgements leave at once, so that even a kill repeats little.
		AckGroupingOptions: &pulsar.AckGroupingOptions{MaxSize: 1},
	}
	if c.position.Value == "Earliest" {
		c.options.SubscriptionInitialPosition = pulsar.SubscriptionPositionEarliest
	}
	if c.progress.isDurable = c.mode.Value == "Durable"; !c.progress.isDurable {
		c.options.SubscriptionMode, c.progress.firstTime = pulsar.NonDurable, c.from.Value
	}
	if c.topics.name, err = names.ParseTopic(name); err != nil {
		return err
	}
	if !c.isPattern.Value {
		c.options.Topic = c.topics.name.String()
		return nil
	}
	if !c.topics.name.IsPersistent() {
		return errors.New("--regex finds only persistent topics")
	}
	if _, err := regexp.Compile(c.topics.name.Local); err != nil {
		return fmt.Errorf("--regex takes RE2 syntax: %w", err)
	}
	// The library would be content with a part of the name.
	whole := c.topics.name
	whole.Local = "(?:" + strings.TrimPrefix(whole.Local, "^") + ")$"
	c.options.TopicsPattern, c.options.AutoDiscoveryPeriod = whole.String(), discoveryPeriod
	c.topics.pattern, err = regexp.Compile("^" + whole.Local)
	return err
}

func (c *consuming) consume(l *link) error {
	options := c.options
	if !c.progress.isDurable && c.hasBegun {
		options.SubscriptionInitialPosition = pulsar.SubscriptionPositionEarliest
	} else if !c.progress.isDurable && c.position.Value == "Latest" && c.from.Value == 0 {
		if err := c.progress.markEnds(l, c.topics, false); err != nil {
			return err
		}
	}
	consumer, err := open(l, func() (pulsar.Consumer, error) { return l.Subscribe(options) })
	if err != nil {
		return err
	}
	if c.from.Value > 0 && !c.hasBegun {
		_, err := await(l.usable, func() (struct{}, error) { return struct{}{}, consumer.SeekByTime(time.UnixMilli(c.from.Value)) })
		if err != nil {
			return l.explain(err)
		}
	}
	c.hasBegun = true
	err = c.drain(l, consumer.Receive, func(message pulsar.Message) error {
		// While the library reconnects, it takes no more than a few acknowledgements.
		_, err := await(l.usable, func() (struct{}, error) { return struct{}{}, consumer.Ack(message) })
		return err
	})
	// The broker answers the close after the acknowledgements that came before it.
	if !l.finish(consumer.Close) && err == nil && c.progress.isDurable {
		return errors.New("the broker did not confirm the last acknowledgements, so their messages may be delivered again")
	}
	return err
}
