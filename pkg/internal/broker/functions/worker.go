// Package functions is the bundled broker's functions worker.
// It stores functions with the broker's metadata, and keeps
// their instances running through package runner. Package web has its routes, and decides who may use them.
//
// Invariants:
//   - A change that returns success is on disk. One that is refused leaves the function running as it was.
//   - A worker without functions has no goroutine, no file and no namespace.
//   - A refusal is an *api.Error.
//
// Changes to one function take turns, and those to others do not wait for them.
// Worker.mu guards the maps, and is a leaf.
// A deployment is never changed once it is in the map: a change puts another in its place.
package functions

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"slices"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/runner"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// Broker is what a worker needs of the broker that it is part of.
type Broker interface {
	HasTenant(name string) (bool, error)
	HasNamespace(names.Namespace) (bool, error)
	// EnsureNamespace does nothing if it is there.
	EnsureNamespace(names.Namespace) error
	// Topics lists a namespace's persistent topics, each partition by itself.
	Topics(names.Namespace) ([]names.Topic, error)
	// Subscribe creates a subscription, and its topic if the policies allow.
	Subscribe(topic names.Topic, subscription string, fromEarliest bool) error
	// ExpectText gives a topic the schema STRING if a consumer with that schema would.
	ExpectText(names.Topic) error
	// IsAttached reports whether a subscription has a consumer of the instance.
	IsAttached(topic names.Topic, subscription string, instance int) bool
	// Unsubscribe refuses with status 412 while the subscription has consumers.
	Unsubscribe(topic names.Topic, subscription string) error
	// Publish returns when the message is stored.
	Publish(ctx context.Context, topic names.Topic, payload []byte) (api.MessageID, error)
	// Tail reads what a topic gets from now on.
	Tail(names.Topic) (Tail, error)
	// Authorize is auth.Guard's Check.
	Authorize(auth.Identity, auth.Rule, auth.Resource) error
}

// Tail is for one goroutine.
type Tail interface {
	Next(context.Context) (wire.Entry, error)
	Close()
}

// Options configures a worker.
type Options struct {
	Store  *storage.Store
	Broker Broker
	Logger *slog.Logger
	// WorkDir is where code is unpacked. It is the worker's alone, and is deleted when that opens and closes.
	WorkDir string
	// LogDir gets a folder for each function.
	LogDir string
	// Home may have Apache Pulsar's Java runtime.
	Home string
	// Env is the broker's environment, of which an instance gets only runner.Essentials.
	Env []string
	// Ephemeral says that the broker lives for one command, so Start is never called.
	Ephemeral bool
}

// Site is how a worker's instances reach its broker, and how the worker names itself.
type Site struct {
	Worker function.Worker
	Broker runner.Broker
}

// Worker has the functions of one broker.
type Worker struct {
	options Options
	store   store

	mu sync.Mutex
	// site is nil until Start, and for ever in a broker that lives for one command. No instance runs without it.
	site      *Site
	functions map[function.Name]*deployment
	// instances has, by a token's hash, who its bearer is.
	instances map[[sha256.Size]byte]auth.Identity
	// turns has the functions that are being changed. A channel is closed when that is over.
	turns    map[function.Name]chan struct{}
	isClosed bool
}

// Open reads the stored functions, and starts none.
func Open(options Options) (*Worker, error) {
	w := &Worker{
		options:   options,
		store:     store{options.Store},
		functions: map[function.Name]*deployment{},
		instances: map[[sha256.Size]byte]auth.Identity{},
		turns:     map[function.Name]chan struct{}{},
	}
	if err := os.RemoveAll(options.WorkDir); err != nil {
		options.Logger.Warn("the code that an earlier run has unpacked could not be removed", "error", err)
	}
	stored, err := w.store.load(options.Logger)
	if err != nil {
		return nil, fmt.Errorf("read the stored functions: %w", err)
	}
	for _, record := range stored {
		w.functions[record.Config.FullName()] = w.newDeployment(record, nil)
	}
	return w, nil
}

// Start runs the instances that are not stopped. It is called before any request can come, and does not wait for them.
func (w *Worker) Start(site Site) {
	w.mu.Lock()
	w.site = &site
	all := slices.Collect(maps.Values(w.functions))
	w.mu.Unlock()
	for _, d := range all {
		w.launch(d, d.wanted())
	}
}

// Close refuses further changes, waits for those under way, and returns when every instance has ended.
func (w *Worker) Close() error {
	w.mu.Lock()
	w.isClosed = true
	turns := slices.Collect(maps.Values(w.turns))
	w.mu.Unlock()
	for _, over := range turns {
		<-over
	}
	var running []*runner.Instance
	for _, d := range w.all() {
		running = append(running, d.instances...)
	}
	runner.Stop(running...)
	return os.RemoveAll(w.options.WorkDir)
}

// awaitTurn returns when no other change to the function is under way. The caller ends its own turn with done.
func (w *Worker) awaitTurn(ctx context.Context, name function.Name) (done func(), err error) {
	for {
		w.mu.Lock()
		over, isTaken := w.turns[name]
		isClosed := w.isClosed
		if !isTaken && !isClosed {
			over = make(chan struct{})
			w.turns[name] = over
		}
		w.mu.Unlock()
		if isClosed {
			return nil, api.Refuse(http.StatusServiceUnavailable, "The functions worker is stopping")
		}
		if !isTaken {
			return func() {
				w.mu.Lock()
				defer w.mu.Unlock()
				delete(w.turns, name)
				close(over)
			}, nil
		}
		select {
		case <-over:
		case <-ctx.Done():
			return nil, errors.Join(errors.New("another change to the function is under way"), context.Cause(ctx))
		}
	}
}

func missing(name function.Name) error { return api.NotFound("Function %s doesn't exist", name.Local) }

func (w *Worker) find(name function.Name) (*deployment, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	d := w.functions[name]
	if d == nil {
		return nil, missing(name)
	}
	return d, nil
}

func (w *Worker) all() []*deployment {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.functions))
}

func (w *Worker) currentSite() *Site {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.site
}

// Self is the worker as Pulsar describes one.
func (w *Worker) Self() function.Worker {
	if site := w.currentSite(); site != nil {
		return site.Worker
	}
	return function.Worker{ID: "in-process", Host: "localhost"}
}

// Identify says whose a token is, if it is that of a function's instances. It is auth.Guard's Instance.
func (w *Worker) Identify(token string) (auth.Identity, bool) {
	hash := sha256.Sum256([]byte(token))
	w.mu.Lock()
	defer w.mu.Unlock()
	who, found := w.instances[hash]
	return who, found
}

// List is in order, and never nil.
func (w *Worker) List(ns names.Namespace) []string {
	list := []string{}
	for _, d := range w.all() {
		if d.name().Namespace == ns {
			list = append(list, d.name().Local)
		}
	}
	slices.Sort(list)
	return list
}

// Config returns a function's complete config. Its CodePath is the name of the file that was uploaded.
func (w *Worker) Config(name function.Name) (function.Config, error) {
	d, err := w.find(name)
	if err != nil {
		return function.Config{}, err
	}
	return d.Config, nil
}
