package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// Options configures an engine.
type Options struct {
	Settings *settings.Broker
	Logger   *slog.Logger
	Now      func() time.Time
	// Brief says that the engine lives for one command, and stands in for a broker that has been running all along.
	Brief bool
	// Storage may carry a test's faults. The engine fills in its clock, logger and rollover rules.
	Storage storage.Options
	// Controls is nil outside a test. Otherwise Now is its clock.
	Controls *Controls
}

// Engine is an open broker.
type Engine struct {
	store    *storage.Store
	logger   *slog.Logger
	now      func() time.Time
	openedAt time.Time
	// uptime does not follow the clock when that is set.
	uptime   func() time.Duration
	isBrief  bool
	controls *Controls
	txns     *coordinators // nil unless transactions are in use
	// settings is those that the broker was started with, which are configured, under the dynamic ones.
	settings   atomic.Pointer[settings.Broker]
	configured *settings.Broker

	mu     sync.Mutex
	topics map[names.Topic]*topic
	// lastUsed remembers, for topics that were created or unloaded since the start, what their inactivity counts from.
	lastUsed map[names.Topic]time.Time
	// dormant is the topics that are not loaded, and on which maintenance has nothing to do until they are used or a policy changes.
	dormant        map[names.Topic]struct{}
	watches        map[*watch]struct{}
	groups         map[string]*groupLimit
	remotes        map[string]*remoteCluster
	producersNamed int64
	closed         bool

	saveMu    sync.Mutex // Held from taking a topic's changes until they are known to be saved or not.
	unsavedMu sync.Mutex
	unsaved   map[*topic]struct{}

	reclaimDue atomic.Bool
	// replicationDue says that a topic that is not loaded may need a replicator.
	replicationDue atomic.Bool
	stopWork       context.CancelFunc
	workers        sync.WaitGroup
}

// Open opens a data directory, whose lock the caller holds, and makes public/default usable.
func Open(dir string, options Options) (*Engine, error) {
	s := options.Settings
	options.Storage.Now, options.Storage.Logger = options.Now, options.Logger
	options.Storage.Rollover = storage.Rollover{
		MaxEntries: int64(s.LedgerMaxEntries), MaxBytes: int64(s.LedgerMaxMegabytes) << 20,
		MinAge: minutes(s.LedgerMinMinutes), MaxAge: minutes(s.LedgerMaxMinutes),
	}
	store, err := storage.Open(dir, options.Storage)
	if err != nil {
		return nil, err
	}
	e := &Engine{
		store: store, logger: options.Logger, now: options.Now, openedAt: options.Now(), isBrief: options.Brief, controls: options.Controls, configured: s,
		topics: map[names.Topic]*topic{}, lastUsed: map[names.Topic]time.Time{}, unsaved: map[*topic]struct{}{},
		watches: map[*watch]struct{}{}, dormant: map[names.Topic]struct{}{}, remotes: map[string]*remoteCluster{},
	}
	started := time.Now()
	e.uptime = func() time.Duration { return time.Since(started) }
	e.settings.Store(s)
	if s.ReplicationStart == "earliest" {
		store.UseFreshIDs() // Any entry may be replicated later.
	}
	e.reportDamage()
	if err := e.bootstrap(); err != nil {
		return nil, errors.Join(fmt.Errorf("set up public/default: %w", err), store.Close())
	}
	ctx, cancel := context.WithCancel(context.Background())
	e.stopWork = cancel
	if err := e.openCoordinators(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	e.workers.Go(func() { e.maintain(ctx) })
	return e, nil
}

// Close saves the cursors and closes the store. The servers have stopped by then.
func (e *Engine) Close() error {
	e.stopWork()
	if e.txns != nil {
		e.txns.stop()
	}
	e.mu.Lock()
	e.closed = true
	for _, t := range e.topics {
		t.close()
	}
	for _, cluster := range e.remotes {
		e.workers.Go(cluster.close)
	}
	e.mu.Unlock()
	e.workers.Wait()
	err := e.saveChanged()
	if err == nil && e.reclaimDue.Load() {
		// An in-process broker may never live until the next round of maintenance.
		if err := e.reclaim(context.Background()); err != nil {
			e.logger.Error("space was not reclaimed", "error", err)
		}
	}
	return errors.Join(err, e.store.Close())
}

// Settings returns the settings that are in force.
func (e *Engine) Settings() *settings.Broker { return e.settings.Load() }

// Health fails if the store can no longer be written to.
func (e *Engine) Health() error { return e.store.Health() }

// Snapshot has every confirmed message, every admin change and every acknowledgement so far. The caller closes it.
func (e *Engine) Snapshot() (*storage.Snapshot, error) {
	if err := e.saveChanged(); err != nil {
		e.logger.Warn("a backup lacks the latest acknowledgements", "error", err) // A failing disk is when it is needed most.
	}
	return e.store.Snapshot()
}

// update is a change to metadata that touches no loaded topic.
func (e *Engine) update(change func(*storage.Tx) error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.store.Update(change)
}

// view returns what read finds in the metadata.
func view[T any](e *Engine, read func(*storage.Tx) (T, error)) (result T, err error) {
	err = e.store.View(func(tx *storage.Tx) error {
		result, err = read(tx)
		return err
	})
	return result, err
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

// minutes stops at about 285 years, beyond which a Duration would overflow.
func minutes(n int32) time.Duration { return time.Duration(min(n, 150_000_000)) * time.Minute }
