// Package daemon is pulsar-daemon, which runs the bundled broker, or the services of an Apache Pulsar installation.
//
// Invariants:
//   - The bundled broker runs in the background exactly while it holds the lock beside the pid file.
//     That file is only for scripts.
//   - Start returns once the broker has announced its ports, and stop once it has let go of the lock,
//     which it does last.
//   - Restart checks the settings before it stops anything.
//   - Run's broker lives in its process, and its temporary directory is in use exactly while that holds the lock in it.
//   - What Pulsar's script prints goes to stdout, with its words. Other errors go to stderr.
//
// The broker takes the pid file's lock before the data directory's.
// Apache's services hold no lock, so their pid files count.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/apache"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/version"
)

// standalone is the service that the bundled broker is.
const standalone = "standalone"

// exitCode ends a command that has said all that there is to say.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// Run runs one command line, and returns its exit code.
// To start a broker in the background it runs the current executable again, which must pass those arguments to Run.
func Run(ctx context.Context, process cli.Process) int {
	d := &daemon{
		Process: process, env: process.Env, stable: cmdline.StableFlag(),
		output: cmdline.Enum("--output", "Print the state as one document of this format", "json"),
		force:  cmdline.Bool("--force,-force", "Kill it if it has not stopped after PULSAR_STOP_TIMEOUT seconds (30)"),
	}
	program := cmdline.Program{Root: d.root(), Version: versionLine(), Stdout: process.Stdout, Stderr: process.Stderr}
	args, command := cutCommand(passOn(process.Args))
	d.command = command
	if len(args) == 0 {
		program.Stderr = process.Stdout // Pulsar's script prints its usage there.
	}
	isHandled, err := d.initializeApache(ctx)
	if !isHandled {
		err = program.Execute(ctx, args)
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if err != nil {
		_, _ = fmt.Fprintln(process.Stderr, "Error:", err) // There is nowhere else to say it.
	}
	if failure, ok := errors.AsType[startError](err); ok {
		return failure.code
	}
	if len(args) > 0 && args[0] == tokensCommand && cmdline.IsUsage(err) {
		return 2
	}
	if err != nil {
		return 1
	}
	return 0
}

func versionLine() string { return "Current version of pulsar is: " + version.Full() }

// daemon is one run of the command.
type daemon struct {
	cli.Process
	env           home.Env
	stable, force *cmdline.Value[bool]
	isStable      bool
	// output is the flag of status, and command what follows the -- of run.
	output  *cmdline.Value[string]
	command []string
}

// say prints progress, which Pulsar's script puts on stdout. A closed stdout must not leave a broker half started.
func (d *daemon) say(format string, args ...any) { _, _ = fmt.Fprintf(d.Stdout, format+"\n", args...) }

func (d *daemon) root() *cmdline.Command {
	flags := newStandaloneFlags()
	return &cmdline.Command{
		Name:    "pulsar-daemon",
		Short:   "Run the bundled Pulsar broker, or a service of an Apache Pulsar installation",
		Example: "pulsar-daemon start standalone\npulsar-daemon stop standalone\nPULSAR_HOME=/opt/pulsar pulsar-daemon start bookie",
		Flags:   []cmdline.Flag{d.stable},
		Children: func() []*cmdline.Command {
			return append([]*cmdline.Command{
				d.verb("start", "Start the broker in the background, and return when it is usable", flags.all(),
					func(ctx context.Context, f files) error { return d.start(ctx, f, flags) }),
				d.verb("stop", "Stop the broker, and return when its data is saved", []cmdline.Flag{d.force}, d.stop),
				d.verb("restart", "Stop the broker and start it again", append(flags.all(), d.force),
					func(ctx context.Context, f files) error { return d.restart(ctx, f, flags) }),
				d.verb("status", "Say whether the broker runs; the exit code is 3 if it does not",
					[]cmdline.Flag{d.output}, d.status),
				d.runCommand(),
				{
					Name:  standalone,
					Short: "Run the broker in the foreground, until it is interrupted",
					Flags: append(flags.all(), flags.detached),
					Run:   func(ctx context.Context, _ []string) error { return d.serve(ctx, flags) },
				},
				d.tokens(),
				d.applyEnvCommand(),
				{
					Name: "version", Short: "Show the version",
					Run: func(context.Context, []string) error {
						_, err := fmt.Fprintf(d.Stdout, "%s\n%s", versionLine(), version.Build())
						return err
					},
				},
			}, append(d.dataCommands(), d.initializeCommands()...)...)
		},
	}
}

// verb takes a service's name. It calls run for the bundled broker.
func (d *daemon) verb(
	name, short string,
	flags []cmdline.Flag,
	run func(context.Context, files) error,
) *cmdline.Command {
	return &cmdline.Command{
		Name:     name,
		Short:    short,
		Flags:    flags,
		Args:     []string{"service..."},
		ArgWords: serviceNames(),
		Example:  "pulsar-daemon " + name + " " + standalone,
		Long: short + ".\n\nThe <service> standalone is the bundled broker. These run through the bin/pulsar of an Apache Pulsar installation,\n" +
			"which gets the arguments that follow them:\n  " + strings.Join(
			serviceNames()[1:],
			", ",
		),
		Run: func(ctx context.Context, args []string) error {
			var service string
			if len(args) > 0 {
				service = args[0]
			}
			if s, ok := apache.ServiceNamed(service); ok {
				if err := cmp.Or(d.refuseStandaloneFlags(flags), d.readStable()); err != nil {
					return err
				}
				return d.runMember(ctx, name, s, args[1:])
			}
			if err := cmp.Or(d.checkService(name, args), d.readStable()); err != nil {
				return err
			}
			f, err := findFiles(d.env)
			if err != nil {
				return err
			}
			if name != "status" {
				d.say("doing %s %s ...", name, standalone)
			}
			return run(ctx, f)
		},
	}
}

func (d *daemon) refuseStandaloneFlags(flags []cmdline.Flag) error {
	for _, flag := range flags {
		if spec := flag.Describe(); spec.Given && spec != d.force.Describe() {
			return cmdline.Usagef("%s is a flag of %s: put those for bin/pulsar after the service's name",
				spec.Name(), standalone)
		}
	}
	return nil
}

// checkService has two messages that are on stdout, where scripts find them in Pulsar's.
func (d *daemon) checkService(verb string, args []string) error {
	switch {
	case len(args) == 0 && verb == "status":
	case len(args) == 0:
		d.say("Error: no enough arguments provided.\nUsage: pulsar-daemon %s %s", verb, standalone)
		return exitCode(1)
	case args[0] != standalone:
		d.say("Error: unknown service name %s\nUsage: pulsar-daemon %s %s",
			strings.Trim(cmdline.Quote(args[0]), "'"), verb, standalone)
		return exitCode(1)
	case len(args) > 1:
		return cmdline.Usagef("Unmatched argument: %s", cmdline.Quote(args[1]))
	}
	return nil
}
