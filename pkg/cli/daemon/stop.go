package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/pidlock"
)

// claimPatience outlasts the moment in which a starting broker has the lock, and has not written its pid into it.
const claimPatience = 200 * time.Millisecond

func (d *daemon) stop(ctx context.Context, f files) error {
	process, err := findDaemon(ctx, f)
	if err != nil {
		return err
	}
	// The broker keeps the lock until its ports and its data directory are free.
	return d.end(ctx, running{f, process, func() (bool, error) {
		holder, isHeld, err := pidlock.Holder(f.lock)
		return !isHeld || holder != process.Pid, err
	}}, d.env)
}

// findDaemon returns the process that is proved to hold the daemon's lock, or nil if the lock is free.
func findDaemon(ctx context.Context, f files) (*os.Process, error) {
	deadline := time.Now().Add(claimPatience)
	for {
		pid, isHeld, err := pidlock.Holder(f.lock)
		if err != nil || !isHeld {
			return nil, err
		}
		process, err := provenProcess(pid, func() error { return pidlock.Prove(f.lock, pid) })
		if err == nil {
			return process, nil
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("%s runs, but process %d is not proved to be it, so nothing was stopped: %w",
				f.name, pid, err)
		}
		if err := delay.For(ctx, datadir.PollInterval); err != nil {
			return nil, err
		}
	}
}

// provenProcess takes the handle before the proof, so that it cannot name a later process with the same pid.
func provenProcess(pid int, prove func() error) (*os.Process, error) {
	if pid <= 0 {
		return nil, errors.New("its pid is unknown")
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return nil, err
	}
	if err := prove(); err != nil {
		return nil, errors.Join(err, process.Release())
	}
	return process, nil
}

// running is the process of a service, which is nil if there is none.
type running struct {
	files    files
	process  *os.Process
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
	if r.process == nil {
		d.say("no %s to stop", r.files.name)
		return r.files.removePID()
	}
	d.say("stopping %s", r.files.name)
	if err := terminate(r.process); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("stop process %d: %w", r.process.Pid, err)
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
	return d.kill(ctx, r)
}

func (d *daemon) kill(ctx context.Context, r running) error {
	process := r.process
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
