package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pidlock"
)

func (d *daemon) stop(ctx context.Context, f files) error {
	pid, isRunning, err := pidlock.Holder(f.lock)
	if err != nil {
		return err
	} else if !isRunning {
		pid = 0
	}
	// The broker keeps the lock until its ports and its data directory are free.
	return d.end(ctx, running{f, pid, func() (bool, error) {
		holder, isHeld, err := pidlock.Holder(f.lock)
		return !isHeld || holder != pid, err
	}}, d.env)
}

// running is the process of a service. Its pid is 0 if there is none.
type running struct {
	files    files
	pid      int
	hasEnded func() (bool, error)
}

func secondsIn(env home.Env, variable, usual string) (uint64, error) {
	text := cmp.Or(env.Get(variable), usual)
	seconds, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%s: %q is not a number of seconds", variable, text)
	}
	return seconds, nil
}

func (d *daemon) end(ctx context.Context, r running, env home.Env) error {
	patience, err := secondsIn(env, "PULSAR_STOP_TIMEOUT", "30")
	if err != nil {
		return err
	}
	if r.pid <= 0 {
		d.say("no %s to stop", r.files.name)
		return r.files.removePID()
	}
	process, err := os.FindProcess(r.pid)
	if err != nil {
		return err
	}
	d.say("stopping %s", r.files.name)
	if err := terminate(process); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("stop process %d: %w", r.pid, err)
	}
	for range patience {
		if hasEnded, err := r.awaitEnd(ctx, time.Second); err != nil {
			return err
		} else if hasEnded {
			if err := r.files.outcome(); err != nil {
				return errors.Join(fmt.Errorf("%s did not stop cleanly: %w", r.files.name, err), r.files.removePID())
			}
			d.say("Shutdown completed.")
			return r.files.removePID()
		}
		if !d.isStable {
			d.say("Shutdown is in progress... Please wait...")
		}
	}
	if !d.force.Value {
		d.say("WARNNING :  %s is not stopped completely.", r.files.name) // Scripts match Pulsar's spelling.
		return exitCode(1)
	}
	return d.kill(ctx, r, process)
}

func (d *daemon) kill(ctx context.Context, r running, process *os.Process) error {
	d.say("forcefully stopping %s", r.files.name)
	if err := process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("kill process %d: %w", process.Pid, err)
	}
	if hasEnded, err := r.awaitEnd(ctx, 10*time.Second); err != nil {
		return err
	} else if !hasEnded {
		return fmt.Errorf("process %d was killed, but has not ended", process.Pid)
	}
	d.say("Successfully stopped the process")
	return r.files.removePID()
}

func (r running) awaitEnd(ctx context.Context, patience time.Duration) (bool, error) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if hasEnded, err := r.hasEnded(); err != nil || hasEnded {
			return err == nil, err
		}
		select {
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-time.After(datadir.PollInterval):
		}
	}
	return false, nil
}
