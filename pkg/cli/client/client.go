// Package client is pulsar-client and pulsar-perf: their flags, their input and their output. The package messaging
// talks to the broker.
//
// A command works on a link, which is one client of one broker. With --embedded that broker may leave while the command
// runs; the command then finishes the sends or acknowledgements that are on their way, and goes on with a new link.
//
// A run's state belongs to the goroutine that called Run. One other reads the lines of stdin, and one at a time writes
// to stdout; neither can be interrupted, so they may outlive the command. A message is acknowledged only after it was
// written out, or after the receipt for its copy.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/streams"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/login"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/version"
)

// The exit codes are those of Pulsar's tool, and the shell's for a signal.
const (
	exitRefused  = 1
	exitUsage    = 2
	exitSignaled = 128
	exitFailed   = 255
)

// failure is an error after the command line was accepted. The summary line has been printed.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// Run runs one command line, and returns its exit code. A nil Stdin is empty, and what goes to a nil Stdout or Stderr
// is dropped. While it produces or consumes, it catches the process's SIGINT, SIGTERM and SIGPIPE.
func Run(ctx context.Context, process cli.Process) int {
	s := newSession(streams.Prepare(process))
	program := cmdline.Program{
		Root: s.root(), Version: "Current version of pulsar client is: " + version.Full(),
		Stdout: s.Stdout, Stderr: s.Stderr, Complete: s.complete,
	}
	err := program.Execute(ctx, process.Args)
	if err == nil {
		return 0
	}
	if sig, ok := errors.AsType[signaled](err); ok {
		return exitSignaled + int(sig)
	}
	s.warn(login.ExplainHostname(err, connect.HostnameSetting).Error())
	if _, ok := errors.AsType[failure](err); ok {
		return exitFailed
	}
	if cmdline.IsUsage(err) {
		return exitUsage
	}
	return exitRefused
}

func (s *session) root() *cmdline.Command {
	commands := func() []*cmdline.Command {
		return []*cmdline.Command{s.produceCommand(), s.consumeCommand(), s.readCommand()}
	}
	return &cmdline.Command{
		Name: "pulsar-client", Short: "Produce and consume messages", Flags: s.flags.all(),
		Children: func() []*cmdline.Command {
			return append(commands(),
				s.copyCommand(), s.replayCommand(), s.perfCommand(), documentationCommand(s.Stdout, commands))
		},
	}
}

// exclusive refuses a flag together with any of the others.
func exclusive(flag cmdline.Flag, others ...cmdline.Flag) error {
	for _, other := range others {
		if flag.Describe().Given && other.Describe().Given {
			return cmdline.Usagef("%s does not go with %s", flag.Describe().Name(), other.Describe().Name())
		}
	}
	return nil
}

// counting runs a command's work, and then prints how many messages it handled, even if it failed.
func (s *session) counting(
	ctx context.Context,
	verb string,
	count func() int64,
	work func(context.Context) error,
) error {
	return s.summarizing(ctx, work, func(isInterrupted bool) string {
		if isInterrupted {
			return ""
		}
		return fmt.Sprintf("%d messages successfully %s", count(), verb)
	})
}

// summarizing runs a command's work, and then prints its summary, unless that is empty.
func (s *session) summarizing(
	ctx context.Context,
	work func(context.Context) error,
	summarize func(isInterrupted bool) string,
) error {
	if err := s.stabilize(); err != nil {
		return err
	}
	if err := s.configure(); err != nil {
		return err
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	err := work(ctx)
	_, isInterrupted := errors.AsType[signaled](err)
	switch summary := summarize(isInterrupted); {
	case summary == "":
	case s.isStdoutData:
		s.warn(summary)
	default:
		err = cmp.Or(err, s.print([]byte(summary+"\n")))
	}
	if err != nil {
		return failure{err}
	}
	return nil
}
