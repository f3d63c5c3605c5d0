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
		d.sayAddresses("brokerServiceUrl", endpoint.ServiceURL, endpoint.ServiceURLTLS, endpoint.ServiceTLSOnly)
		d.sayAddresses("webServiceUrl", endpoint.AdminURL, endpoint.AdminURLTLS, endpoint.AdminTLSOnly)
	}
	return nil
}

// sayAddresses leaves out a plain one that only --embedded commands can use.
func (d *daemon) sayAddresses(key, plain, secure string, isTLSOnly bool) {
	if isTLSOnly {
		plain, secure = secure, ""
	}
	if d.say("%s=%s", key, d.shownAddress(plain)); secure != "" {
		d.say("%sTls=%s", key, d.shownAddress(secure))
	}
}

func (d *daemon) stop(ctx context.Context, f files, force bool) error {
	pid, isRunning, err := pidlock.Holder(f.lock)
	if err != nil {
		return err
	} else if !isRunning {
		pid = 0
	}
	// The broker keeps the lock until its ports and its data directory are free.
	return d.end(ctx, running{service, pid, f, func() (bool, error) {
		holder, isHeld, err := pidlock.Holder(f.lock)
		return !isHeld || holder != pid, err
	}}, d.Env, force)
}

// running is the process of a service. Its pid is 0 if there is none.
type running struct {
	name     string
	pid      int
	files    files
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

func (d *daemon) end(ctx context.Context, r running, env home.Env, force bool) error {
	patience, err := secondsIn(env, "PULSAR_STOP_TIMEOUT", "30")
	if err != nil {
		return err
	}
	if r.pid <= 0 {
		d.say("no %s to stop", r.name)
		return r.files.removePID()
	}
	process, err := os.FindProcess(r.pid)
	if err != nil {
		return err
	}
	d.say("stopping %s", r.name)
	if err := terminate(process); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("stop process %d: %w", r.pid, err)
	}
	for range patience {
		if hasEnded, err := r.awaitEnd(ctx, time.Second); err != nil {
			return err
		} else if hasEnded {
			if err := r.files.outcome(); err != nil {
				return errors.Join(fmt.Errorf("%s did not stop cleanly: %w", r.name, err), r.files.removePID())
			}
			d.say("Shutdown completed.")
			return r.files.removePID()
		}
		if !d.isStable {
			d.say("Shutdown is in progress... Please wait...")
		}
	}
	if !force {
		d.say("WARNNING :  %s is not stopped completely.", r.name) // Scripts match Pulsar's spelling.
		return exitCode(1)
	}
	return d.kill(ctx, r, process)
}

func (d *daemon) kill(ctx context.Context, r running, process *os.Process) error {
	d.say("forcefully stopping %s", r.name)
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
