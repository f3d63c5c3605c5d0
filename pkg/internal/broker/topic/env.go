package topic

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/memory"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/rate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/replication"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/txn"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// Env is what the topics of one broker share. Its exported fields are set before the first topic is loaded.
type Env struct {
	Store  *storage.Store
	Logger *slog.Logger
	Now    func() time.Time
	// OpenedAt is when the broker started.
	OpenedAt time.Time
	// Ephemeral says that the broker lives for one command, and stands in for one that has been running all along.
	Ephemeral bool

	Policies Policies
	Schemas  Schemas
	Txns     *txn.Coordinator
	Clusters *replication.Clusters
	Memory   *memory.Budget
	Saver    *Saver
	// Faults is nil outside a test.
	Faults Faults

	workers        workers
	reads          sharedReads
	buffers        wire.Buffers
	events         eventQueue
	producersNamed atomic.Int64
	lastUnload     atomic.Int64 // in milliseconds
	quotaChecks    atomic.Int64
}

// Policies is where a topic reads its policies.
type Policies interface {
	Layers(names.Topic) (policy.Layers, error)
	GroupLimit(resourceGroup string) *rate.Shared
}

// Schemas is where a topic's schemas are kept.
type Schemas interface {
	History(names.Topic) (schema.History, error)
	Add(name names.Topic, s schema.Schema, strategy api.SchemaStrategy, mayAdd bool) (int64, error)
}

// Wait returns when the goroutines of the topics, which have all been closed, have ended.
func (e *Env) Wait() { e.workers.Wait() }

// NoteQuotaCheck says that a round of quota checks begins. From then on, statistics show the age of each backlog.
func (e *Env) NoteQuotaCheck() { e.quotaChecks.Add(1) }

// DropSharedReads frees the entries that are kept for other subscriptions.
func (e *Env) DropSharedReads() { e.reads.clear() }

// Client is the connection behind a producer or a consumer.
type Client interface {
	refusal.Holder
	Address() string
	Version() string
}

// Permit is asked whether a client may have a producer or a consumer: before that is opened, and after each change that
// may have taken the right away. A nil one permits.
type Permit func() error

// Check asks.
func (p Permit) Check() error {
	if p == nil {
		return nil
	}
	return p()
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }
