// Package shell is pulsar-shell, which runs the commands of pulsar-admin and pulsar-client in one process, from a
// script or at a prompt.
//
// Each line is a call of admin.Run or client.Run, so no flag carries over. The shell chooses their broker through the
// environment that it gives them. A session belongs to the goroutine that called Run.
package shell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/admin"
	"github.com/pulsarkit/pulsarkit/pkg/cli/client"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/streams"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/suggest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/version"
)

const help = `Commands:
  admin ...    A command of pulsar-admin, as in: admin topics list public/default
  client ...   A command of pulsar-client, as in: client produce orders -m hello
  config ...   Keep client settings under names, and switch between them
  help         Show this list. For more, add --help to a command
  exit, quit   Leave the shell`

var (
	// errFailed is a command that has failed, and has said why.
	errFailed = errors.New("a command failed")
	errQuit   = errors.New("quit")
)

// signaled is a command that a signal has ended.
type signaled syscall.Signal

func (s signaled) Error() string { return syscall.Signal(s).String() }

type flags struct {
	config, file, inline, embedded, context *cmdline.Value[string]
	noProgress, failOnError                 *cmdline.Value[bool]
}

// session is one run of the shell.
type session struct {
	cli.Process
	flags   flags
	configs store
	target  target
	// lease keeps an embedded broker open between the commands.
	lease *connect.Lease
}

// Run runs a script, or prompts for commands, and returns the exit code: 1 for a wrong command line or a failure under
// --fail-on-error, and 128 plus the number of a signal that ends it. It prompts only if Stdin and Stdout are the
// process's own terminal. While a command runs, it catches the process's SIGINT and SIGTERM.
func Run(ctx context.Context, process cli.Process) int {
	s := &session{Process: streams.Prepare(process), flags: flags{
		config: cmdline.Path(
			"-c,--config",
			"The file that the configuration 'default' stands for; else client.conf",
		),
		file:   cmdline.Path("-f,--filename", "Run the commands of this file, one on each line"),
		inline: cmdline.String("-e,--execute-command", "Run this command, or one on each of its lines"),
		noProgress: cmdline.Bool(
			"-np,--no-progress",
			"Do not list the verdicts so far after each command of a script",
		),
		failOnError: cmdline.Bool("--fail-on-error", "Stop at the first command that fails, and exit with 1"),
		embedded:    connect.EmbeddedFlag(),
		context:     connect.ContextFlag(),
	}}
	program := cmdline.Program{
		Root:     s.root(),
		Version:  "Current version of pulsar shell is: " + version.Full(),
		Stdout:   s.Stdout,
		Stderr:   s.Stderr,
		Complete: suggest.Names(s.Env, nil), // The only names among the flags are contexts, which need no broker.
	}
	err := program.Execute(ctx, process.Args)
	if err == nil {
		return 0
	}
	if sig, ok := errors.AsType[signaled](err); ok {
		return 128 + int(sig)
	}
	s.report(err)
	return 1
}

func (s *session) root() *cmdline.Command {
	f := s.flags
	return &cmdline.Command{
		Name:  "pulsar-shell",
		Short: "Run the commands of pulsar-admin and pulsar-client from a script or at a prompt",
		Long: "A line is 'admin ...', 'client ...', 'config ...', 'help', 'exit' or 'quit'. " +
			"The argument - takes the script from stdin. Without a script, the shell prompts.",
		Example: "pulsar-shell\npulsar-shell --fail-on-error -f setup.txt\n" +
			"pulsar-shell --embedded -e 'admin topics list public/default'",
		Args:  []string{"-..."},
		Flags: []cmdline.Flag{f.file, f.inline, f.config, f.context, f.embedded, f.noProgress, f.failOnError},
		Run:   s.run,
	}
}

func (s *session) run(ctx context.Context, args []string) error {
	script, isScript, err := s.readScript(args)
	if err != nil {
		return err
	}
	err = s.open(ctx)
	if err == nil {
		if isScript {
			err = s.runScript(ctx, script)
		} else {
			err = s.converse(ctx)
		}
		s.say("Goodbye!")
	}
	if errors.Is(err, errQuit) {
		err = nil
	}
	if unclosed := s.close(); unclosed != nil {
		s.report(err)
		return unclosed
	}
	return err
}

// execute runs one line. It returns nil, errFailed, errQuit or signaled, and has printed any error.
func (s *session) execute(ctx context.Context, line line, process cli.Process) error {
	if len(line.words) == 0 || strings.HasPrefix(line.text, "#") {
		return nil
	}
	interruptible, stop := untilSignal(ctx)
	if !strings.EqualFold(line.words[0], "client") { // That one catches signals itself, to end in good order.
		ctx = interruptible
	}
	err := s.dispatch(ctx, line.words, process)
	if sig := stop(); sig != nil {
		return sig
	}
	if err == nil || errors.Is(err, errQuit) {
		return err
	}
	s.report(err)
	return errFailed
}

func (s *session) dispatch(ctx context.Context, words []string, process cli.Process) error {
	process.Args = words[1:]
	switch strings.ToLower(words[0]) {
	case "admin":
		return s.call(ctx, admin.Run, process)
	case "client":
		return s.call(ctx, client.Run, process)
	case "config":
		return s.configProgram(process).Execute(ctx, process.Args)
	case "exit", "quit":
		return errQuit
	case "help":
		if len(words) > 1 {
			return s.dispatch(ctx, slices.Concat(words[1:], []string{"--help"}), process)
		}
		s.say("%s", help)
		return nil
	default:
		return fmt.Errorf("%s is no command: a line starts with admin, client, config, help, exit or quit",
			cmdline.Quote(words[0]))
	}
}

// call runs a program's command line against the configuration in use.
func (s *session) call(ctx context.Context, run func(context.Context, cli.Process) int, process cli.Process) error {
	return s.target.withEnv(func(env []string) error {
		process.Env = env
		if run(ctx, process) != 0 {
			return errFailed
		}
		return nil
	})
}

// endsSession reports whether no command follows one with this result.
func (s *session) endsSession(result error) bool {
	if errors.Is(result, errFailed) {
		return s.flags.failOnError.Value
	}
	return result != nil
}

// untilSignal cancels a command at SIGINT or SIGTERM. stop returns that signal, if one came.
func untilSignal(ctx context.Context) (_ context.Context, stop func() error) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	return ctx, func() error {
		cancel()
		signal.Stop(signals)
		select {
		case sig := <-signals:
			number, _ := sig.(syscall.Signal)
			return signaled(number)
		default:
			return nil
		}
	}
}

// say prints a line about the session. A stdout that cannot be written is reported by the commands themselves.
func (s *session) say(format string, args ...any) {
	_, _ = fmt.Fprintf(s.Stdout, format+"\n", args...)
}

// report prints an error, unless its command has done so.
func (s *session) report(err error) {
	if err != nil && !errors.Is(err, errFailed) {
		_, _ = fmt.Fprintln(s.Stderr, err) // There is nowhere else to say it.
	}
}
