package instance

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/functions"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/functions/local"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/runner"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

// Functions is what the functions worker takes from the program around the broker.
type Functions struct {
	// Off leaves the worker out. Its stored functions stay, and do not run.
	Off bool
	// Home may have Apache Pulsar's Java runtime.
	Home string
	// LogDir gets a folder named functions. If it is empty, logs/ in the data directory does.
	LogDir string
	// Env says where the instances' interpreters are.
	Env []string
}

// openWorker starts no instance.
func (r *running) openWorker() (err error) {
	if r.Functions.Off {
		return nil
	}
	broker := local.Broker{Engine: r.engine}
	r.worker, err = functions.Open(functions.Options{
		Store:     r.engine.Store(),
		Broker:    broker,
		Logger:    r.Logger,
		WorkDir:   filepath.Join(r.hold.Dir, "functions"),
		LogDir:    filepath.Join(cmp.Or(r.Functions.LogDir, filepath.Join(r.hold.Dir, "logs")), "functions"),
		Home:      r.Functions.Home,
		Env:       r.Functions.Env,
		Ephemeral: r.Private,
	})
	if err != nil || !r.Settings.FunctionsOpen || r.Private {
		return err
	}
	return broker.EnsureNamespace(functions.Namespace())
}

// startWorker needs the ports to be open. An instance that comes before they are served waits in their queues.
func (r *running) startWorker() {
	if r.worker == nil || r.Private {
		return
	}
	s := r.Settings
	self := function.Worker{Host: s.AdvertisedAddress}
	if address, err := url.Parse(cmp.Or(r.admin.advertised, r.admin.advertisedTLS)); err == nil {
		self.Port, _ = strconv.Atoi(address.Port()) // It is a listener's.
	}
	self.ID = fmt.Sprintf("c-%s-fw-%s-%d", s.ClusterName, self.Host, self.Port)
	r.worker.Start(functions.Site{
		Worker: self,
		Broker: runner.Broker{ServiceURL: r.service.local, WebURL: r.admin.local, Cluster: s.ClusterName},
	})
}

// closeWorker may be called again.
func (r *running) closeWorker() error {
	worker := r.worker
	if worker == nil {
		return nil
	}
	r.worker = nil
	return worker.Close()
}
