package daemon

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/pidlock"
)

// notRunning is the exit code that init scripts give to a service that is stopped.
const notRunning exitCode = 3

// addresses are those that a broker's clients use.
type addresses struct {
	ServiceURL    string `json:"brokerServiceUrl,omitzero"`
	AdminURL      string `json:"webServiceUrl,omitzero"`
	ServiceURLTLS string `json:"brokerServiceUrlTls,omitzero"`
	AdminURLTLS   string `json:"webServiceUrlTls,omitzero"`
}

// addressesOf leaves out a plain one that only --embedded commands can use.
func addressesOf(e datadir.Endpoint) addresses {
	a := addresses{
		ServiceURL:    e.ServiceURL,
		AdminURL:      e.AdminURL,
		ServiceURLTLS: e.ServiceURLTLS,
		AdminURLTLS:   e.AdminURLTLS,
	}
	if e.ServiceTLSOnly {
		a.ServiceURL = e.ServiceURLTLS
		a.ServiceURLTLS = ""
	}
	if e.AdminTLSOnly {
		a.AdminURL = e.AdminURLTLS
		a.AdminURLTLS = ""
	}
	return a
}

// state is the daemon's, as --output json prints it.
type state struct {
	IsRunning bool `json:"running"`
	// PID is nil unless the daemon runs here, and not in another container or on another machine.
	PID  *int   `json:"pid,omitzero"`
	Home string `json:"home"`
	addresses
}

func (d *daemon) readState(f files) (state, error) {
	pid, isRunning, err := pidlock.Holder(f.lock)
	s := state{IsRunning: isRunning, Home: f.home.Dir}
	if d.isStable {
		s.Home = "."
	}
	if err != nil || !isRunning {
		return s, err
	}
	if pid > 0 && errors.Is(pidlock.Prove(f.lock, pid), pidlock.ErrNotHolder) {
		return s, nil // Its pid and its loopback addresses may be a stranger's here.
	}
	s.PID = new(d.shownPID(pid))
	if endpoint, ok := datadir.ReadEndpoint(f.home.DataDir()); ok && endpoint.PID == pid {
		s.addresses = addressesOf(endpoint)
		for _, address := range []*string{&s.ServiceURL, &s.AdminURL, &s.ServiceURLTLS, &s.AdminURLTLS} {
			*address = d.shownAddress(*address)
		}
	}
	return s, nil
}

func (d *daemon) status(_ context.Context, f files) error {
	s, err := d.readState(f)
	switch {
	case err != nil:
		return err
	case d.output.Given:
		if err := json.NewEncoder(d.Stdout).Encode(s); err != nil || s.IsRunning {
			return err
		}
		return notRunning
	case !s.IsRunning:
		return d.sayState(standalone, 0, false)
	case s.PID == nil:
		d.say("%s is running in another container or on another machine", standalone)
		return nil
	}
	err = d.sayState(standalone, *s.PID, true)
	d.sayAddress("brokerServiceUrl", s.ServiceURL)
	d.sayAddress("brokerServiceUrlTls", s.ServiceURLTLS)
	d.sayAddress("webServiceUrl", s.AdminURL)
	d.sayAddress("webServiceUrlTls", s.AdminURLTLS)
	return err
}

func (d *daemon) sayState(name string, pid int, isRunning bool) error {
	if !isRunning {
		d.say("%s is not running", name)
		return notRunning
	}
	d.say("%s is running as process %d", name, d.shownPID(pid))
	return nil
}

func (d *daemon) sayAddress(key, address string) {
	if address != "" {
		d.say("%s=%s", key, address)
	}
}
