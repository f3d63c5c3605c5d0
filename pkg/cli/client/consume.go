package client

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/terminal"
)

var errNoEnd = errors.New("a non-persistent topic stores nothing, so it has no past and no end: see --idle-timeout")

// consuming is one run of consume.
type consuming struct {
	*receiving
	name, kind, mode, position *cmdline.Value[string]
	isPattern, isReplicated    *cmdline.Value[bool]
	from, until                *cmdline.Value[int64]
}

func subscriptionTypeFlag(names, help string) *cmdline.Value[string] {
	return cmdline.Enum(names, help, "Exclusive", "Shared", "Failover", "Key_Shared").Default("Exclusive")
}

func subscriptionType(name string) pb.CommandSubscribe_SubType {
	return pb.CommandSubscribe_SubType(pb.CommandSubscribe_SubType_value[name])
}

func initialPosition(name string) messaging.Start {
	if name == "Earliest" {
		return messaging.Earliest()
	}
	return messaging.Latest()
}

func (s *session) consumeCommand() *cmdline.Command {
	c := &consuming{
		receiving: s.newReceiving(),
		name: cmdline.String("-s,--subscription-name", "The subscription, which is created if it is missing").
			Required(),
		kind: subscriptionTypeFlag("-t,--subscription-type", "How its consumers share the messages"),
		mode: cmdline.Enum("-m,--subscription-mode", "Whether it outlives its consumers", "Durable", "NonDurable").
			Default("Durable"),
		position: cmdline.Enum("-p,--subscription-position", "Where a new subscription starts", "Latest", "Earliest").
			Default("Latest"),
		isPattern: cmdline.Bool(
			"--regex",
			"Take the topic's last part as a regular expression, which must match a whole name",
		),
		isReplicated: cmdline.Bool("-rs,--replicated", "Keep the subscription's position in step across clusters"),
		from: cmdline.Int64("-stp,--start-timestamp",
			"First move the subscription to this publish time, in milliseconds since 1970").
			Default("0").Check(cmdline.CheckMillis),
		until: cmdline.Int64("-etp,--end-timestamp", "End at the first message that was published after this time").
			Default(strconv.FormatInt(math.MaxInt64, 10)).Check(cmdline.CheckMillis),
	}
	own := []cmdline.Flag{c.name, c.kind, c.mode, c.position, c.isPattern, c.isReplicated, c.from, c.until}
	return &cmdline.Command{
		Name: "consume", Short: "Print and acknowledge the messages of a subscription", Args: []string{"topic"},
		Example: "pulsar-client consume my-topic -s my-subscription -p Earliest -n 0\n" +
			"pulsar-client consume logs -s archive --to-end --output raw >> app.log",
		Flags: append(own, c.sharedFlags()...),
		Run: func(ctx context.Context, args []string) error {
			if err := c.check(); err != nil {
				return err
			}
			return c.run(ctx, "consumed", func() error { return c.prepare(names.Unquote(args[0])) }, c.drain)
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
	case c.from.Value > cmdline.LastMillis:
		return cmdline.Usagef("--start-timestamp is too large: it is in milliseconds since 1970")
	}
	return c.checkShared(false)
}

func (c *consuming) prepare(name string) error {
	lacks := c.socketLacks(needing("cannot seek", c.from), needing("has no replicated subscriptions", c.isReplicated))
	if err := c.checkSockets(lacks...); err != nil {
		return err
	}
	topic, err := names.ParseTopic(name)
	if err != nil {
		return err
	}
	options := &c.options
	options.Topics = []names.Topic{topic}
	options.Start = initialPosition(c.position.Value)
	options.Since = c.from.Value
	options.Until = &c.until.Value
	options.Subscription = &messaging.Subscription{
		Name:         c.name.Value,
		Type:         subscriptionType(c.kind.Value),
		IsDurable:    c.mode.Value == "Durable",
		IsReplicated: c.isReplicated.Value,
		Bookmarks:    c.broker.bookmarks(c.name.Value),
	}
	switch {
	case c.toEnd.Value && !topic.IsPersistent():
		return errNoEnd
	case c.toEnd.Value:
		options.Ending = messaging.StopAtEnd
	case c.isStable && topic.IsPersistent():
		options.Ending = messaging.FollowAfterEnd
	}
	waitsForNew := options.Start.IsLatest() && options.Since == 0 && !c.toEnd.Value && topic.IsPersistent()
	if waitsForNew && terminal.Is(c.Stderr) {
		c.hint = "Waiting for new messages. A new subscription starts at the latest position: for those " +
			"that are stored, create it with -p Earliest"
	}
	if !c.isPattern.Value {
		return nil
	}
	if _, err := regexp.Compile(topic.Local); err != nil {
		return fmt.Errorf("--regex takes RE2 syntax: %w", err)
	}
	options.Pattern, err = regexp.Compile("^(?:" + topic.Local + ")$")
	return err
}
