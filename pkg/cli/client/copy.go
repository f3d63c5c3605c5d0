package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// copying is one run of copy.
type copying struct {
	*transfer
	scope            *scope
	toEnd            *cmdline.Value[bool]
	toURL, toContext *cmdline.Value[string]

	target *target
}

func (s *session) copyCommand() *cmdline.Command {
	start := cmdline.String("-m,--start-message-id",
		"Start after this: earliest, latest or ledgerId:entryId[:batchIndex]").
		Default("earliest")
	c := &copying{
		transfer: s.newTransfer(),
		scope:    newScope(start),
		toEnd:    cmdline.Bool("--to-end", "Stop at the message that is the last one now, as it does without --follow"),
		toURL: cmdline.String(
			"--to-url",
			"The address of the target's broker, which gets no credentials; else the source's",
		),
		toContext: cmdline.String("--to-context",
			"The context that has the address and the credentials of the target's broker").
			Shown("name"),
	}
	return &cmdline.Command{
		Name:  "copy",
		Short: "Copy a topic's messages to another, with their keys, properties and schemas",
		Args:  []string{"source", "target"},
		Example: "pulsar-client copy orders orders-backup\n" +
			"pulsar-client copy orders sample --last 100 --to-context staging\n" +
			"pulsar-client copy orders eu-orders --property region=eu --follow",
		Flags: slices.Concat(c.scope.flags(), []cmdline.Flag{c.toEnd, c.toURL, c.toContext}, c.sharedFlags()),
		Run: func(ctx context.Context, args []string) error {
			if err := c.check(); err != nil {
				return err
			}
			work := func(ctx context.Context) error {
				if err := c.prepare(args[0], args[1]); err != nil {
					return err
				}
				return c.withResumption(s.broker.attend(ctx, c.copy))
			}
			return s.summarizing(ctx, work, func(bool) string { return c.summary("copied", c.isDryRun.Value) })
		},
	}
}

func (c *copying) check() error {
	for _, flag := range []*cmdline.Value[string]{c.toURL, c.toContext} {
		if flag.Given && flag.Value == "" { // A script's unset variable must not choose another broker.
			return cmdline.Usagef("%s names no broker: its value is empty", flag.Name())
		}
	}
	if c.scope.start.Value == "latest" && !c.scope.follow.Value && !c.scope.isInclusive.Value {
		return cmdline.Usagef("There is nothing to copy after --start-message-id latest without --follow")
	}
	return cmp.Or(c.scope.check(), exclusive(c.scope.follow, c.toEnd, c.isDryRun), exclusive(c.toURL, c.toContext))
}

func (c *copying) prepare(source, target string) error {
	c.prepareShared("Copying")
	c.options.IsStrict = true
	c.acksUnsent = true
	c.route = c.routeCopy
	if err := c.scope.prepare(c.session, source, &c.options, true, !c.scope.follow.Value); err != nil {
		return err
	}
	to, err := names.ParseTopic(names.Unquote(target))
	if err != nil {
		return err
	}
	c.target = c.addTarget(to, false)
	if err := c.findOtherBroker(); err != nil {
		return err
	}
	from := c.options.Topics[0]
	isSameBroker := c.other == nil || connect.IsSameAddress(c.other.messaging.URL, c.broker.messaging.URL)
	if isSameBroker && c.scope.follow.Value && (from == to || from == to.Base() || from.Base() == to) {
		return errors.New("a topic that is copied to itself with --follow would grow for ever")
	}
	if c.other != nil || c.isDryRun.Value {
		c.broker.config = c.broker.config.ForLooking()
	}
	return nil
}

func (c *copying) findOtherBroker() error {
	if !c.toURL.Given && !c.toContext.Given {
		return nil
	}
	flag := c.toContext
	if c.toURL.Given {
		flag = c.toURL
	}
	config, err := c.broker.config.Other(c.Env, flag, connect.EmbeddedFlag())
	if err != nil {
		return err
	}
	c.other, err = c.newBroker(config, c.toURL.Value, connect.SecurityFlags{})
	if err == nil && c.other.messaging.IsSocket() {
		err = errors.New("copy does not work with a ws:// URL: give the broker's pulsar:// address")
	}
	return err
}

func (c *copying) copy(l *link) error {
	if err := c.scope.locate(c.session, l, &c.options); err != nil {
		return err
	}
	return c.run(l)
}

func (c *copying) routeCopy(l *link, m *messaging.Message) (*target, error) {
	filters := c.scope.filters
	isHidden := m.Sealed != nil && (filters.grep.Given || m.Sealed.BatchSize > 0 && filters.isAny())
	if isHidden {
		return nil, fmt.Errorf("the entry %s of %s is encrypted, so the filter cannot see into it", m.ID, m.Source.Name)
	}
	if isWanted, err := c.scope.filter.accepts(l, m); !isWanted {
		return nil, err
	}
	return c.target, nil
}

// withResumption says how to go on, if that is exact: the source has no partitions, and each message that was sent has
// its receipt.
func (c *copying) withResumption(err error) error {
	place := c.options.Progress[c.options.Topics[0]]
	if err == nil || place == nil || place.Start == nil || c.sent == 0 || c.unknown > 0 || c.isDryRun.Value {
		return err
	}
	advice := fmt.Sprintf("to copy the rest, add --start-message-id %s", place.Start.ID)
	if _, isInterrupted := errors.AsType[signaled](err); isInterrupted {
		c.warn("Interrupted: " + advice)
		return err
	}
	return fmt.Errorf("%w; %s", err, advice)
}
