package client

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// discoveryPeriod is how often a pattern looks for new topics. Pulsar's tool is told of them at once.
const discoveryPeriod = time.Second

// sharedPatience ends --to-end on a subscription whose last messages may be delayed, or with another consumer.
const sharedPatience = time.Second

var errUnconfirmed = errors.New("the broker did not confirm the last acknowledgements, so their messages may be delivered again")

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
		from: cmdline.Int64("-stp,--start-timestamp",
			"First move the subscription to this publish time, in milliseconds since 1970").
			Default("0").Check(checkMillis),
		until: cmdline.Int64("-etp,--end-timestamp", "End at the first message that was published after this time").
			Default(strconv.FormatInt(math.MaxInt64, 10)).Check(checkMillis),
	}
	return &cmdline.Command{
		Name: "consume", Short: "Print and acknowledge the messages of a subscription", Args: []string{"topic"},
		Example: "pulsar-client consume my-topic -s my-subscription -p Earliest -n 0\npulsar-client consume logs -s archive --to-end --output raw >> app.log",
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
	case c.from.Value > lastMillis:
		return cmdline.Usagef("--start-timestamp is too large: it is in milliseconds since 1970")
	case c.from.Value > 0 && c.isPattern.Value:
		return errors.New("--start-timestamp is not supported with --regex: pulsar-client-go cannot seek a pattern's subscriptions")
	}
	c.stopsAtEnd = c.toEnd.Value
	return c.checkShared(false)
}

func subscriptionType(name string) pulsar.SubscriptionType {
	return map[string]pulsar.SubscriptionType{"Exclusive": pulsar.Exclusive, "Shared": pulsar.Shared, "Failover": pulsar.Failover, "Key_Shared": pulsar.KeyShared}[name]
}

func (c *consuming) prepare(name string) (err error) {
	if err := c.checkSockets(c.socketLacks(needing("cannot seek", c.from), needing("has no replicated subscriptions", c.isReplicated))...); err != nil {
		return err
	}
	c.lastTime = c.until.Value
	c.options = pulsar.ConsumerOptions{
		SubscriptionName: c.name.Value, ReplicateSubscriptionState: c.isReplicated.Value, Decryption: c.decryption,
		Type:              subscriptionType(c.kind.Value),
		ReceiverQueueSize: c.queueLength(), MaxPendingChunkedMessage: int(max(c.maxChunked.Value, 0)), AutoAckIncompleteChunk: c.ackOldestChunks.Value,
		// Acknowledgements leave at once, so that even a kill repeats little.
		AckGroupingOptions: &pulsar.AckGroupingOptions{MaxSize: 1},
		// That costs a command for each message, and matters only to a run that may stop inside a batch.
		EnableBatchIndexAcknowledgment: c.output.isWanted() && c.limit.Value > 0,
	}
	if c.isStable { // Nobody could tell the five letters that the library makes up from a user's name.
		c.options.Name = output.StableName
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
	if l.isOnSockets() {
		return c.consumeSocket(l)
	}
	options := c.options
	if !c.progress.isDurable && c.hasBegun {
		options.SubscriptionInitialPosition = pulsar.SubscriptionPositionEarliest
	} else if !c.progress.isDurable && c.position.Value == "Latest" && c.from.Value == 0 {
		if err := c.progress.markEnds(l, c.topics, false); err != nil {
			return err
		}
	}
	topics, err := c.feedTopics(l)
	if err != nil {
		return err
	}
	hasEnds := topics != nil
	if !hasEnds {
		topics = []string{options.Topic}
	}
	var (
		consumers []pulsar.Consumer
		feeds     []*feed
	)
	for _, topic := range topics {
		if options.Topic = topic; hasEnds {
			options.TopicsPattern = ""
		}
		consumer, err := open(l, func() (pulsar.Consumer, error) { return l.Subscribe(options) })
		if err == nil && c.from.Value > 0 && !c.hasBegun {
			err = seekByTime(l, consumer, time.UnixMilli(c.from.Value))
		}
		if err != nil {
			return err
		}
		f := consumerFeed(topic, consumer)
		if options.Type == pulsar.Shared || options.Type == pulsar.KeyShared {
			f.patience = sharedPatience
		}
		consumers, feeds = append(consumers, consumer), append(feeds, f)
	}
	c.hasBegun = true
	err = c.drain(l, feeds, hasEnds)
	// The broker answers the close after the acknowledgements that came before it.
	isClosed := l.finish(func() {
		var closing sync.WaitGroup
		for _, consumer := range consumers {
			closing.Go(consumer.Close)
		}
		closing.Wait()
	})
	switch {
	case err != nil || !c.progress.isDurable:
	case !isClosed:
		return errUnconfirmed
	case c.output.isWanted() && c.last != nil && c.last.BatchIdx()+1 < c.last.BatchSize() && c.last.BatchIdx() >= 0:
		c.warn("The last message is inside a batch, all of which is delivered again unless the broker has acknowledgmentAtBatchIndexLevelEnabled")
	}
	return err
}

// feedTopics returns nil if one consumer of them all will do.
func (c *consuming) feedTopics(l *link) ([]string, error) {
	if !c.isPattern.Value {
		return c.partitions(l, c.topics.name, c.stopsAtEnd)
	}
	if !c.stopsAtEnd {
		return nil, nil
	}
	topics := []string{}
	options := pulsar.ConsumerOptions{TopicsPattern: c.options.TopicsPattern, Decryption: undecrypted()}
	err := probe(l, options, func(consumer pulsar.Consumer) error {
		ids, err := await(l.welcome, consumer.GetLastMessageIDs)
		for _, id := range ids {
			topics = append(topics, id.Topic())
		}
		return err
	})
	slices.Sort(topics)
	return topics, err
}

func seekByTime(l *link, consumer pulsar.Consumer, at time.Time) error {
	if err := awaitError(l.usable, func() error { return consumer.SeekByTime(at) }); err != nil {
		return l.explain(err)
	}
	return nil
}

func consumerFeed(topic string, consumer pulsar.Consumer) *feed {
	return &feed{topic: topic, next: consumer.Receive, ack: consumer.Ack, lastID: func() (pulsar.MessageID, error) {
		ids, err := consumer.GetLastMessageIDs()
		if err != nil {
			return nil, err
		}
		return ids[0], nil
	}}
}
