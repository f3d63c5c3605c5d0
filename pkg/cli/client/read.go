package client

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// reading is one run of read.
type reading struct {
	*receiving
	scope *scope
}

func (s *session) readCommand() *cmdline.Command {
	start := cmdline.String(
		"-m,--start-message-id",
		"Start after this: earliest, latest or ledgerId:entryId[:batchIndex]; earliest with a flag that "+
			"stops at the end",
	).Default("latest")
	r := &reading{receiving: s.newReceiving(), scope: newScope(start)}
	return &cmdline.Command{
		Name:  "read",
		Short: "Print a topic's messages, and leave no subscription behind",
		Args:  []string{"topic"},
		Example: "pulsar-client read my-topic -m earliest -n 10\n" +
			"pulsar-client read orders --last 5 --key customer-42 --output json\n" +
			"pulsar-client read orders --since 1d --grep 'timeout|refused'\n" +
			"pulsar-client read orders --subscription billing",
		Flags: slices.Concat(r.scope.flags(), r.sharedFlags()),
		Run: func(ctx context.Context, args []string) error {
			if err := r.check(); err != nil {
				return err
			}
			return r.run(ctx, "read", func() error { return r.prepare(args[0]) }, r.read)
		},
	}
}

// searches reports whether --grep or --compacted is to go through all that is stored, since nothing else says where to
// start or stop.
func (r *reading) searches() bool {
	s := r.scope
	return (s.filters.grep.Given || s.compacted.Value) && !s.start.Given && !s.follow.Value && !r.idleTimeout.Given &&
		!r.broker.messaging.IsSocket()
}

func (r *reading) check() error {
	s := r.scope
	if r.limit.Value < 0 {
		return errors.New("the number of messages should be zero or positive")
	}
	return cmp.Or(s.check(), r.checkShared(s.looksBack() || s.follow.Value), exclusive(s.follow, r.toEnd))
}

func (r *reading) prepare(name string) error {
	s := r.scope
	r.broker.config = r.broker.config.ForLooking()
	if err := r.checkSockets(r.socketLacks()...); err != nil {
		return err
	}
	needsPast := s.looksBack() || r.toEnd.Value || r.searches()
	if r.searches() && !r.limit.Given {
		r.limit.Value = 0
	}
	if !s.start.Given && (needsPast || s.compacted.Value) {
		s.start.Value = "earliest"
	}
	if needsPast {
		r.options.IsBulk = true
		r.meter = r.newMeter("Reading")
		r.options.Meter = r.meter.forReceiver()
	}
	err := s.prepare(r.session, name, &r.options, needsPast, needsPast && !s.follow.Value)
	r.filter = s.filter
	return err
}

func (r *reading) read(l *link) error {
	if err := r.scope.locate(r.session, l, &r.options); err != nil {
		return err
	}
	return r.drain(l)
}
