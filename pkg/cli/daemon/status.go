package daemon

import (
	"context"
	"errors"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/pidlock"
)

// notRunning is the exit code that init scripts give to a service that is stopped.
const notRunning exitCode = 3

func (d *daemon) status(_ context.Context, f files) error {
	pid, isRunning, err := pidlock.Holder(f.lock)
	if err != nil {
		return err
	}
	if isRunning && pid > 0 && errors.Is(pidlock.Prove(f.lock, pid), pidlock.ErrNotHolder) {
		// Its pid and its loopback addresses may be a stranger's here.
		d.say("%s is running in another container or on another machine", standalone)
		return nil
	}
	if err := d.sayState(standalone, pid, isRunning); err != nil {
		return err
	}
	if endpoint, ok := datadir.ReadEndpoint(f.home.DataDir()); ok && endpoint.PID == pid {
		d.sayAddresses("brokerServiceUrl", endpoint.ServiceURL, endpoint.ServiceURLTLS, endpoint.ServiceTLSOnly)
		d.sayAddresses("webServiceUrl", endpoint.AdminURL, endpoint.AdminURLTLS, endpoint.AdminTLSOnly)
	}
	return nil
}

func (d *daemon) sayState(name string, pid int, isRunning bool) error {
	if !isRunning {
		d.say("%s is not running", name)
		return notRunning
	}
	d.say("%s is running as process %d", name, d.shownPID(pid))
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
