package functions

import (
	"crypto/rand"
	"crypto/sha256"
	"io"
	"slices"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/runner"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// deployment is one version of a function, with the instances that run it.
type deployment struct {
	records.Function
	// instances has a place for each, which is nil while that does not run.
	instances []*runner.Instance
	code      *unpacked
	// token is what its instances show to the broker. It is never stored.
	token string
}

// unpacked is a deployment's code, which is taken from the store when an instance first needs it.
type unpacked struct {
	unpack func() (*runner.Code, error)

	mu   sync.Mutex
	code *runner.Code
}

func (u *unpacked) get() (_ *runner.Code, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.code == nil {
		u.code, err = u.unpack()
	}
	return u.code, err
}

func (u *unpacked) remove() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.code.Remove()
}

// newDeployment takes over the code, which may be nil.
func (w *Worker) newDeployment(record records.Function, code *runner.Code) *deployment {
	return &deployment{
		Function:  record,
		instances: make([]*runner.Instance, *record.Config.Parallelism),
		code:      &unpacked{code: code, unpack: func() (*runner.Code, error) { return w.unpackStored(record) }},
		token:     rand.Text(),
	}
}

func (w *Worker) unpackStored(record records.Function) (*runner.Code, error) {
	return runner.Unpack(record.Config, w.options.WorkDir, func(out io.Writer) error {
		return w.store.readCode(record.Config.FullName(), record.Code, out)
	})
}

func (d *deployment) name() function.Name { return d.Config.FullName() }

// everyInstance lists the ids.
func (d *deployment) everyInstance() []int {
	ids := make([]int, len(d.instances))
	for id := range ids {
		ids[id] = id
	}
	return ids
}

func (d *deployment) isStopped(id int) bool { return slices.Contains(d.Stopped, id) }

// wanted lists the instances that are to run.
func (d *deployment) wanted() []int { return slices.DeleteFunc(d.everyInstance(), d.isStopped) }

// identity is who its instances are, and in whose name the worker makes and removes its subscriptions.
func (d *deployment) identity() auth.Identity {
	namespaces := []names.Namespace{d.name().Namespace}
	for _, topic := range d.Config.Topics() {
		namespaces = append(namespaces, topic.Namespace)
	}
	return auth.Identity{
		Role:     d.Owner.Role,
		Method:   auth.MethodToken,
		Function: &auth.Delegation{Function: d.name().String(), Namespaces: namespaces, ByGuest: d.Owner.IsGuest},
	}
}

// launch starts those of the instances that do not run, and makes the result the function's deployment.
func (w *Worker) launch(old *deployment, ids []int) {
	d := *old
	d.instances = slices.Clone(old.instances)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.functions[d.name()] = &d
	if w.site == nil {
		return
	}
	broker := w.site.Broker
	broker.AuthPlugin = runner.TokenPlugin
	broker.AuthParams = "token:" + d.token
	w.instances[sha256.Sum256([]byte(d.token))] = d.identity()
	for _, id := range ids {
		if d.instances[id] != nil {
			continue
		}
		d.instances[id] = runner.Start(runner.Spec{
			Config:     d.Config,
			Code:       d.code.get,
			ID:         id,
			FunctionID: d.ID,
			Version:    d.Version,
			Broker:     broker,
			Env:        runner.Essentials(w.options.Env),
			Home:       w.options.Home,
			State:      state{w.store, d.name()},
			Log:        w.logOf(d.name(), id),
		})
	}
}

// halt returns when the instances have ended. Its result is the deployment without them, which the caller launches.
func (d deployment) halt(ids []int) *deployment {
	d.instances = slices.Clone(d.instances)
	var running []*runner.Instance
	for _, id := range ids {
		running = append(running, d.instances[id])
		d.instances[id] = nil
	}
	runner.Stop(running...)
	return &d
}

// retire ends a deployment for good.
func (w *Worker) retire(d *deployment) {
	runner.Stop(d.instances...)
	w.mu.Lock()
	delete(w.instances, sha256.Sum256([]byte(d.token)))
	w.mu.Unlock()
	if err := d.code.remove(); err != nil {
		w.options.Logger.Warn("a function's unpacked code could not be removed", "function", d.name(), "error", err)
	}
}
