package connect

import (
	"errors"
	"os"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
)

func TestTheDefaultPortsAreOnlyForAHomeThatUsesThem(t *testing.T) {
	const stopped, usual = "", "http://localhost:8080"
	announce := func(endpoint datadir.Endpoint) func(home.Home) {
		return func(h home.Home) {
			hold := authtest.Must(datadir.TryHold(h.DataDir()))
			t.Cleanup(func() { _ = hold.Release() }) // The directory is deleted anyway.
			authtest.Must(0, hold.Announce(endpoint))
		}
	}
	wasOnOtherPorts := func(h home.Home) {
		authtest.Must(0, os.MkdirAll(h.DataDir(), 0o700))
		authtest.Must(0, os.WriteFile(h.OtherPortsFile(), nil, 0o600))
	}
	for name, c := range map[string]struct {
		conf    string
		prepare func(home.Home)
		want    string
	}{
		"no settings":                {want: usual},
		"the defaults spelled out":   {conf: "webServicePort=8080\nbindAddress=0.0.0.0", want: usual},
		"a mistake in other setting": {conf: "maxMessageSize=big", want: usual},
		"a free port":                {conf: "webServicePort=0", want: stopped},
		"the other protocol's port":  {conf: "brokerServicePort=6660", want: stopped},
		"a closed port":              {conf: "webServicePort=", want: stopped},
		"another address":            {conf: "bindAddress=127.0.0.2", want: stopped},
		"last on other ports":        {prepare: wasOnOtherPorts, want: stopped},
		"running":                    {prepare: announce(datadir.Endpoint{AdminURL: "http://own"}), want: "http://own"},
		"held by a command": {
			conf:    "webServicePort=0",
			prepare: announce(datadir.Endpoint{AdminURL: "http://guests", Private: true}),
			want:    stopped,
		},
	} {
		env := home.Env{"PULSAR_HOME=" + t.TempDir(), "PULSAR_STANDALONE_CONF=" + authtest.File(t, c.conf)}
		h := authtest.Must(home.Find(env))
		if c.prepare != nil {
			c.prepare(h)
		}
		found, err := findDaemon(h)
		_, isStopped := errors.AsType[*StoppedError](err)
		if found.admin.URL != c.want || isStopped != (c.want == stopped) {
			t.Errorf("%s: got %q (%v), want %q", name, found.admin.URL, err, c.want)
		}
	}
}
