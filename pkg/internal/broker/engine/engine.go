package engine

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/memory"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/rate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/repair"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/replication"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/txn"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// Options configures an engine.
type Options struct {
	Settings *settings.Broker
	Logger   *slog.Logger
	Now      func() time.Time
	// Ephemeral says that the engine lives for one command, and stands in for a broker that has been running all along.
	Ephemeral bool
	// Storage may carry a test's faults. The engine fills in its clock, logger and rollover rules.
	Storage storage.Options
	// Controls is nil outside a test. Otherwise Now is its clock.
	Controls *Controls
}

// Engine is an open broker.
type Engine struct {
	Catalog *catalog.Catalog
	Txns    *txn.Coordinator
	Memory  *memory.Budget
	Clients ClientCounts

	store       *storage.Store
	env         *topic.Env
	controls    *Controls
	topics      *registry
	maintenance *maintenance
}

// ClientCounts is what the servers count for the metrics, since the broker started.
type ClientCounts struct {
	// These count connections of the binary protocol.
	Accepted, Admitted, Refused, Closed atomic.Int64
	Lookups, FailedLookups              atomic.Int64
}

// CountLookup counts one that has ended so.
func (c *ClientCounts) CountLookup(err error) {
	if err == nil {
		c.Lookups.Add(1)
	} else {
		c.FailedLookups.Add(1)
	}
}

// Open opens a data directory, whose lock the caller holds, and makes public/default usable.
func Open(dir string, options Options) (*Engine, error) {
	store, err := storage.Open(dir, storageOptions(options))
	if err != nil {
		return nil, err
	}
	if options.Settings.ReplicationStart == "earliest" {
		store.UseFreshIDs() // Any entry may be replicated later.
	}
	repair.LogDamage(store, options.Logger)
	e := &Engine{Memory: memory.NewBudget(), store: store, controls: options.Controls}
	if err := e.openParts(options); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	e.Txns.Start()
	e.maintenance.start()
	return e, nil
}

func storageOptions(options Options) storage.Options {
	s := options.Settings
	filled := options.Storage
	filled.Now = options.Now
	filled.Logger = options.Logger
	filled.CountMessages = topic.CountMessages
	filled.Rollover = storage.Rollover{
		MaxEntries: int64(s.LedgerMaxEntries),
		MaxBytes:   int64(s.LedgerMaxMegabytes) << 20,
		MinAge:     settings.Minutes(s.LedgerMinMinutes),
		MaxAge:     settings.Minutes(s.LedgerMaxMinutes),
	}
	return filled
}

// openParts starts no goroutine.
func (e *Engine) openParts(options Options) (err error) {
	e.env = &topic.Env{
		Store:     e.store,
		Logger:    options.Logger,
		Now:       options.Now,
		OpenedAt:  options.Now(),
		Ephemeral: options.Ephemeral,
		Memory:    e.Memory,
		Saver:     topic.NewSaver(e.store),
	}
	if options.Controls != nil {
		e.env.Faults = options.Controls
	}
	e.topics = newRegistry(e.env)
	e.Catalog, err = catalog.Open(catalog.Options{
		Store:     e.store,
		Settings:  options.Settings,
		Logger:    options.Logger,
		Now:       options.Now,
		Listener:  e.topics,
		Ephemeral: options.Ephemeral,
	})
	if err != nil {
		return err
	}
	e.topics.catalog = e.Catalog
	e.maintenance = &maintenance{topics: e.topics}
	e.Txns, err = txn.Open(txn.Options{
		Store:   e.store,
		Logger:  options.Logger,
		Now:     options.Now,
		Topics:  participants{e.topics},
		Enabled: options.Settings.Transactions,
		MaxOpen: int(options.Settings.MaxOpenTxns),
		Count:   e.Catalog.CoordinatorCount,
	})
	e.env.Policies = e.Catalog.Policies
	e.env.Schemas = e.Catalog.Schemas
	e.env.Txns = e.Txns
	e.env.Clusters = e.newClusters()
	return err
}

func (e *Engine) newClusters() *replication.Clusters {
	return replication.NewClusters(replication.Options{
		Catalog: replication.Catalog{
			Settings:       e.Settings,
			Cluster:        e.Catalog.Clusters.Stored,
			PartitionCount: e.Catalog.Topics.PartitionCount,
			Schemas:        e.Catalog.Schemas.History,
		},
		Logger: e.env.Logger,
		Now:    e.env.Now,
		Window: func(now time.Time) rate.Window { return rate.WindowAt(e.env.OpenedAt, now, e.Settings().StatsSeconds) },
		Paused: e.env.Ephemeral,
	})
}

// Close saves the cursors and closes the store. The servers have stopped by then.
func (e *Engine) Close() error {
	e.maintenance.stop()
	e.Txns.Stop()
	e.topics.closeAll()
	e.env.Clusters.Close()
	e.env.Wait()
	err := e.env.Saver.SaveAll()
	if err == nil {
		e.tidy()
	}
	err = errors.Join(err, e.store.Close())
	e.env.Wait() // The store answers its last appends as it closes.
	return err
}

// tidy is what a stop can do without. An in-process broker may never live until the next round of maintenance.
func (e *Engine) tidy() {
	if err := errors.Join(records.FoldCursorChanges(e.store), e.Catalog.Close()); err != nil {
		e.env.Logger.Error("the journals of the metadata were not folded, and are kept", "error", err)
	}
	if err := e.store.ReclaimIfDue(context.Background()); err != nil {
		e.env.Logger.Error("space was not reclaimed", "error", err)
	}
}

// Settings returns the settings that are in force.
func (e *Engine) Settings() *settings.Broker { return e.Catalog.Settings() }

// Store is for the parts of a broker that keep tables of their own in the metadata.
func (e *Engine) Store() *storage.Store { return e.store }

// Health fails if the store can no longer be written to.
func (e *Engine) Health() error { return e.store.Health() }

// Snapshot has every confirmed message, every admin change and every acknowledgement so far. The caller closes it.
func (e *Engine) Snapshot() (*storage.Snapshot, error) {
	if err := e.env.Saver.SaveAll(); err != nil {
		// A failing disk is when a backup is needed most.
		e.env.Logger.Warn("a backup lacks the latest acknowledgements", "error", err)
	}
	return e.store.Snapshot()
}
