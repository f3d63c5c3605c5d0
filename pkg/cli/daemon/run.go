package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/setup"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/providers"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/instance"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// This file has pulsar-daemon run. The broker lives in this process, so it cannot outlive it.

const runCommandName = "run"

type runFlags struct {
	config, setup, dir, log *cmdline.Value[string]
	set                     *cmdline.Value[map[string]string]
	defaultPorts            *cmdline.Value[bool]
}

// cutCommand takes what follows the -- of run away from our parser, which would expand a word that starts with @.
// The command is nil if there is no such --.
func cutCommand(args []string) (ours, command []string) {
	verb := slices.IndexFunc(args, func(word string) bool { return !strings.HasPrefix(word, "-") })
	at := slices.Index(args, "--")
	if verb < 0 || args[verb] != runCommandName || at < verb {
		return args, nil
	}
	return args[:at], args[at+1:]
}

func (d *daemon) runCommand() *cmdline.Command {
	f := runFlags{
		config: cmdline.Path("-c,--config",
			"The settings file; else $PULSAR_STANDALONE_CONF, else conf/standalone.conf if it exists"),
		setup: cmdline.Path(
			"--setup",
			"A file as 'pulsar-admin export' writes it, which is applied first and after each reset; else $PULSAR_SETUP",
		),
		set:          cmdline.Map("--set", "A setting of the broker, which beats the file and the environment"),
		dir:          cmdline.Path("--dir", "Keep the data in this directory, instead of a temporary one"),
		log:          cmdline.Path("--log", "Append the broker's log to this file, instead of a temporary one"),
		defaultPorts: cmdline.Bool("--default-ports", "Listen on 6650 and 8080, instead of free ports"),
	}
	return &cmdline.Command{
		Name:  runCommandName,
		Short: "Run a command with a broker of its own, and clean up",
		Args:  []string{"command..."},
		Long: "Starts a broker on free loopback ports, with the test controls on, and runs the <command> that follows --.\n" +
			"That gets PULSAR_SERVICE_URL and PULSAR_ADMIN_URL, and pulsar-admin and pulsar-client in it need no flags.\n" +
			"The streams, the signals and the exit code are the command's. If it fails, the broker's log is kept.\n\n" +
			"Without a command, it prints the addresses as one line of JSON, and runs until its stdin closes.",
		Example: "pulsar-daemon run -- mvn test\n" +
			"pulsar-daemon run --setup topics.yaml --set brokerDeduplicationEnabled=true -- ./script.sh",
		Flags: []cmdline.Flag{f.setup, f.set, f.dir, f.defaultPorts, f.config, f.log},
		Run: func(ctx context.Context, args []string) error {
			if len(args) > 0 {
				return cmdline.Usagef("Put -- before the command: pulsar-daemon run -- %s", cmdline.Quote(args[0]))
			}
			if d.command != nil && len(d.command) == 0 {
				return cmdline.Usagef("No command follows --")
			}
			for _, flag := range []*cmdline.Value[string]{f.config, f.setup, f.dir, f.log} {
				if flag.Given && flag.Value == "" {
					return cmdline.Usagef("The value of %s is empty", flag.Name())
				}
			}
			return d.run(ctx, f)
		},
	}
}

// runPlan is what run has read and checked before it creates anything.
type runPlan struct {
	runFlags
	home     home.Home
	settings *settings.Broker
	notes    settings.Notes
	wanted   *setup.Setup
	level    slog.Level
}

func (d *daemon) planRun(f runFlags) (plan runPlan, err error) {
	plan.runFlags = f
	if err := d.readStable(); err != nil {
		return plan, err
	}
	plan.home, err = home.Find(d.env)
	if err != nil {
		return plan, err
	}
	plan.level, err = logLevel(d.env)
	if err != nil {
		return plan, err
	}
	plan.wanted, err = (&standaloneFlags{setup: f.setup}).readSetup(d.env)
	if err != nil {
		return plan, err
	}
	plan.settings, plan.notes, err = f.brokerSettings(plan.home)
	return plan, err
}

// brokerSettings takes the addresses from the flags alone: those of the file and the environment are the daemon's.
func (f runFlags) brokerSettings(h home.Home) (*settings.Broker, settings.Notes, error) {
	usual := settings.Default()
	own := map[string]string{
		"bindAddress":         usual.BindAddress,
		"advertisedAddress":   usual.AdvertisedAddress,
		"brokerServicePort":   "0",
		"webServicePort":      "0",
		"testControlsEnabled": "true",
	}
	if f.defaultPorts.Value {
		own["brokerServicePort"] = strconv.Itoa(int(usual.ServicePort))
		own["webServicePort"] = strconv.Itoa(int(usual.WebPort))
	}
	maps.Copy(own, f.set.Value)
	s, notes, err := h.BrokerSettings(f.config.Value, own)
	if err != nil || f.defaultPorts.Value {
		return s, notes, err
	}
	if s.ServicePortTLS != nil && own["brokerServicePortTls"] == "" {
		s.ServicePortTLS = new(int32)
	}
	if s.WebPortTLS != nil && own["webServicePortTls"] == "" {
		s.WebPortTLS = new(int32)
	}
	return s, notes, nil
}

func (d *daemon) run(ctx context.Context, f runFlags) error {
	plan, err := d.planRun(f)
	if err != nil {
		return err
	}
	d.warnOf(plan)
	signals, stopCatching := catchSignals()
	defer stopCatching()
	scratch, err := newScratch()
	if err != nil {
		return err
	}
	var sweeper sync.WaitGroup
	sweeper.Go(scratch.sweepOthers)
	defer sweeper.Wait()

	logPath, err := filepath.Abs(cmp.Or(f.log.Value, scratch.path("broker.log")))
	if err != nil {
		return errors.Join(err, scratch.remove())
	}
	err = d.withBroker(ctx, plan, scratch, logPath, func(b runBroker) error {
		if d.command == nil {
			return d.announceAndWait(ctx, b, signals)
		}
		return d.execute(ctx, b.environment(d.env), signals)
	})
	code, hasFailed := errors.AsType[exitCode](err)
	if !hasFailed {
		return errors.Join(err, scratch.remove())
	}
	var keepErr error
	if !f.log.Given {
		logPath, keepErr = scratch.keep(logPath)
	}
	if err := errors.Join(keepErr, scratch.remove()); err != nil {
		d.complain("Warning: %v", err)
	}
	if keepErr == nil {
		d.complain("The command ended with exit code %d. The broker's log is in %s", code, d.shownRunLog(f, logPath))
	}
	return code
}

// complain has nowhere else to say it if stderr is closed.
func (d *daemon) complain(format string, args ...any) {
	_, _ = fmt.Fprintf(d.Stderr, format+"\n", args...)
}

// warnOf leaves the remarks about a settings file to the log, and says only what --set will not do.
func (d *daemon) warnOf(plan runPlan) {
	for _, key := range slices.Sorted(maps.Keys(plan.set.Value)) {
		if slices.Contains(plan.notes.Ignored, key) {
			d.complain("Warning: the bundled broker does not read the setting %s", cmdline.Quote(key))
		}
		for _, warning := range plan.notes.Warnings {
			if strings.Contains(warning, key) {
				d.complain("Warning: %s", warning)
			}
		}
	}
}

func (d *daemon) shownRunLog(f runFlags, path string) string {
	switch {
	case f.log.Given:
		return f.log.Value
	case d.isStable:
		return strings.Replace(keptLogPattern, "*", output.StableName, 1)
	}
	return path
}

// withBroker runs a broker for as long as the work takes.
func (d *daemon) withBroker(
	ctx context.Context,
	plan runPlan,
	s *scratch,
	logPath string,
	work func(runBroker) error,
) error {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return fmt.Errorf("open the broker's log: %w", err)
	}
	defer func() { _ = log.Close() }() // Each line has been written.
	logger := slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: plan.level}))
	logNotes(logger, plan.notes)

	dir, err := filepath.Abs(cmp.Or(plan.dir.Value, s.path("data")))
	if err != nil {
		return err
	}
	hold, err := datadir.AwaitHold(ctx, dir, holderPatience)
	if err != nil {
		return err
	}
	var rewind func() error
	if plan.settings.TestControls {
		rewind, err = saveBaseline(dir, s.path("baseline.tar"))
	}
	if err != nil {
		return errors.Join(err, hold.Release())
	}
	broker, err := instance.Start(ctx, hold, instance.Options{
		Settings:  plan.settings,
		Logger:    logger,
		Providers: providers.Load,
		Prepare:   applying(plan.wanted, logger),
		Rewind:    rewind,
		Scratch:   !plan.dir.Given,
		Functions: instance.Functions{Home: plan.home.Dir, Env: d.env},
	})
	if err != nil {
		return err
	}
	b := runBroker{
		addresses:  addressesOf(broker.Endpoint),
		PID:        broker.PID,
		DataDir:    dir,
		ClientConf: s.path("client.conf"),
		Log:        logPath,
	}
	err = b.writeClientConf(plan, broker.Endpoint)
	if err == nil {
		err = work(b)
	}
	closeErr := broker.Close()
	if closeErr != nil && err != nil {
		d.complain("Error: %v", closeErr) // The command's exit code would hide it.
	}
	return cmp.Or(err, closeErr)
}

// announceAndWait is run without a command.
func (d *daemon) announceAndWait(ctx context.Context, b runBroker, signals <-chan os.Signal) error {
	if err := json.NewEncoder(d.Stdout).Encode(b); err != nil {
		return fmt.Errorf("print the addresses: %w", err)
	}
	if d.Stdin == nil {
		return nil
	}
	closed := make(chan struct{})
	go func() { // It ends with stdin, or with this process.
		defer close(closed)
		_, _ = io.Copy(io.Discard, d.Stdin) // One that cannot be read is as good as closed.
	}()
	select {
	case <-closed:
	case <-signals:
	case <-ctx.Done():
	}
	return nil
}
