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

// notRunning is the exit code that init scripts give to a service that is stopped.
const notRunning exitCode = 3

func (d *daemon) status(f files) error {
	pid, isRunning, err := pidlock.Holder(f.lock)
	if err != nil {
		return err
	}
	if !isRunning {
		d.say("%s is not running", service)
		return notRunning
	}
	d.say("%s is running as process %d", service, d.shownPID(pid))
	if endpoint, ok := datadir.ReadEndpoint(f.home.DataDir()); ok && endpoint.PID == pid {
		d.say("brokerServiceUrl=%s\nwebServiceUrl=%s", d.shownAddress(endpoint.ServiceURL), d.shownAddress(endpoint.AdminURL))
	}
	return nil
}

func (d *daemon) stop(ctx context.Context, f files, force bool) error {
	text := cmp.Or(home.Env(d.Env).Get("PULSAR_STOP_TIMEOUT"), "30")
	patience, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return fmt.Errorf("PULSAR_STOP_TIMEOUT: %q is not a number of seconds", text)
	}
	pid, isRunning, err := pidlock.Holder(f.lock)
	if err != nil {
		return err
	}
	if !isRunning || pid <= 0 {
		d.say("no %s to stop", service)
		return f.removePID()
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	d.say("stopping %s", service)
	if err := terminate(process); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("stop process %d: %w", pid, err)
	}
	for range patience {
		if hasEnded, err := awaitEnd(ctx, f, pid, time.Second); err != nil {
			return err
		} else if hasEnded {
			if err := f.outcome(); err != nil {
				return errors.Join(fmt.Errorf("%s did not stop cleanly: %w", service, err), f.removePID())
			}
			d.say("Shutdown completed.")
			return f.removePID()
		}
		if !d.isStable {
			d.say("Shutdown is in progress... Please wait...")
		}
	}
	if !force {
		d.say("WARNNING :  %s is not stopped completely.", service) // Scripts match Pulsar's spelling.
		return exitCode(1)
	}
	return d.kill(ctx, f, process)
}

func (d *daemon) kill(ctx context.Context, f files, process *os.Process) error {
	d.say("forcefully stopping %s", service)
	if err := process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("kill process %d: %w", process.Pid, err)
	}
	if hasEnded, err := awaitEnd(ctx, f, process.Pid, 10*time.Second); err != nil {
		return err
	} else if !hasEnded {
		return fmt.Errorf("process %d was killed, but has not ended", process.Pid)
	}
	d.say("Successfully stopped the process")
	return f.removePID()
}

// awaitEnd watches the lock, which the broker keeps until its ports and its data directory are free.
func awaitEnd(ctx context.Context, f files, pid int, patience time.Duration) (bool, error) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if holder, isHeld, err := pidlock.Holder(f.lock); err != nil || !isHeld || holder != pid {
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
