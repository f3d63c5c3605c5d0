package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/providers"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/instance"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/pidlock"
)

func (d *daemon) restart(ctx context.Context, f files, flags *standaloneFlags) error {
	// A mistake in the set-up file or the settings must not cost the broker that runs.
	if _, err := checkSettings(f, flags); err != nil {
		return err
	}
	if _, err := flags.readSetup(d.env); err != nil {
		return err
	}
	if err := d.stop(ctx, f); err != nil {
		return err
	}
	return d.start(ctx, f, flags)
}

// checkSettings reads the keys and certificates too.
func checkSettings(f files, flags *standaloneFlags) (settings.Notes, error) {
	s, notes, err := flags.settings(f.home)
	if err != nil {
		return notes, err
	}
	return notes, instance.Check(instance.Options{Settings: s, Providers: providers.Load})
}

func (d *daemon) start(ctx context.Context, f files, flags *standaloneFlags) error {
	if pid, isRunning, err := pidlock.Holder(f.lock); err != nil {
		return err
	} else if isRunning {
		d.say("%s", alreadyRunning(standalone, d.shownPID(pid)))
		return exitCode(1)
	}
	notes, err := checkSettings(f, flags)
	if err != nil {
		return err
	}
	for _, warning := range notes.Warnings {
		_, _ = fmt.Fprintln(d.Stderr, "Warning:", warning) // The log has it too.
	}
	if err := errors.Join(f.makeDirectories(), f.rotateOut()); err != nil {
		return home.WithAdvice(err)
	}
	d.say("starting %s, logging to %s", standalone, d.shownLog(f))
	return d.spawn(ctx, f, flags)
}

func (d *daemon) spawn(ctx context.Context, f files, flags *standaloneFlags) error {
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	child, err := startDetached(ctx, executable, append([]string{standalone}, flags.forward()...), f.out, d.env)
	if err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- child.Wait() }() // It ends with the broker, or with this process.

	dir := f.home.DataDir()
	for pid := child.Process.Pid; ; {
		// A broker that was killed may have left an endpoint with the same pid, but its lock would not be held.
		if endpoint, ok := datadir.ReadEndpoint(dir); ok && endpoint.PID == pid && datadir.IsHeldBy(dir, pid) {
			return f.writePID(pid)
		}
		select {
		case err := <-exited:
			return startFailure(f, err)
		case <-ctx.Done():
			return errors.Join(context.Cause(ctx), child.Process.Kill())
		case <-time.After(time.Millisecond):
		}
	}
}

// startDetached starts a program that outlives this command, and so its context.
func startDetached(
	ctx context.Context, program string, args []string, outPath string, env []string,
) (*exec.Cmd, error) {
	out, err := os.OpenFile(outPath, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	child := exec.CommandContext(context.WithoutCancel(ctx), program, args...)
	child.Env, child.Stdout, child.Stderr, child.SysProcAttr = env, out, out, detached()
	return child, errors.Join(child.Start(), out.Close())
}

// startFailure passes on what the broker said last.
func startFailure(f files, exit error) error {
	out, _ := os.ReadFile(f.out) // Without it, the exit status is all there is.
	if _, cause, ok := strings.Cut(string(out), "Error: "); ok {
		return errors.New(strings.TrimSpace(cause))
	}
	return errors.Join(fmt.Errorf("%s ended before it was ready; see %s", standalone, f.out), exit)
}
