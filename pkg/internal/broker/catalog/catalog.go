// Package catalog keeps what is stored about clusters, tenants, namespaces, topics, policies, grants, schemas and
// resource groups, and has the rules for changing it. It knows nothing of loaded topics or of clients.
//
// Invariants:
//   - A change that returns success is on disk, and the Listener has been told what it touched.
//   - A read waits for no change.
//   - A refusal is an *api.Error, or an error of package names or schema.
//
// Catalog.mu serialises the changes, and is held across their commits. It comes before the store's transaction.
// The package's other locks are leaves. The catalog starts no goroutine.
package catalog

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/rate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// Options configures a catalog.
type Options struct {
	Store    *storage.Store
	Settings *settings.Broker
	Logger   *slog.Logger
	Now      func() time.Time
	Listener Listener
	// Ephemeral says that the broker lives for one command, so a built-in namespace that was deleted stays deleted.
	Ephemeral bool
}

// Listener hears of changes once they are on disk.
type Listener interface {
	// TopicsCreated must not block, nor call the catalog.
	TopicsCreated([]names.Topic)
	// PoliciesChanged returns when the topics that are in use follow their new policies and grants.
	PoliciesChanged(Scope) error
	// GrantsChanged returns when the clients that have lost their rights are gone.
	GrantsChanged(Scope)
}

// Scope is the topics that a change has touched: those that are listed, or else a namespace's, or a tenant's, or all.
type Scope struct {
	Topics    []names.Topic
	Namespace names.Namespace
	Tenant    string
	// KeepsDeadlines says that no policy has changed by which time alone alters a topic.
	KeepsDeadlines bool
}

// Has reports whether a topic is in a scope that lists none.
func (s Scope) Has(name names.Topic) bool {
	if s.Namespace != (names.Namespace{}) {
		return name.Namespace == s.Namespace
	}
	return s.Tenant == "" || name.Namespace.Tenant == s.Tenant
}

// Catalog is a broker's metadata, by its nouns.
type Catalog struct {
	Clusters       Clusters
	Tenants        Tenants
	Namespaces     *Namespaces
	Topics         *Topics
	Policies       Policies
	Grants         Grants
	Schemas        *Schemas
	ResourceGroups *ResourceGroups
	Dynamic        DynamicSettings

	store    *storage.Store
	logger   *slog.Logger
	now      func() time.Time
	listener Listener
	// configured is the settings that the broker was started with, and settings those under the dynamic ones.
	configured *settings.Broker
	settings   atomic.Pointer[settings.Broker]

	mu sync.Mutex
}

// Open reads what the catalog keeps in memory, and creates what a standalone broker always has.
func Open(options Options) (*Catalog, error) {
	c := &Catalog{
		store:      options.Store,
		logger:     options.Logger,
		now:        options.Now,
		listener:   options.Listener,
		configured: options.Settings,
	}
	c.settings.Store(options.Settings)
	c.Clusters = Clusters{c}
	c.Tenants = Tenants{c}
	c.Namespaces = &Namespaces{c: c}
	c.Topics = &Topics{c: c, unstored: map[names.Topic]struct{}{}, watches: map[names.Namespace][]*watch{}}
	c.Policies = Policies{c}
	c.Grants = Grants{c}
	c.Schemas = &Schemas{c: c}
	c.ResourceGroups = &ResourceGroups{c: c, limits: map[string]*rate.Shared{}}
	c.Dynamic = DynamicSettings{c}
	if err := errors.Join(c.Dynamic.load(), c.ResourceGroups.load()); err != nil {
		return nil, err
	}
	if err := c.bootstrap(options.Ephemeral); err != nil {
		return nil, fmt.Errorf("set up public/default: %w", err)
	}
	return c, nil
}

// Close folds the journal of grants into the namespaces' records. The store is the caller's to close.
func (c *Catalog) Close() error { return c.Grants.fold() }

// Settings returns the settings that are in force.
func (c *Catalog) Settings() *settings.Broker { return c.settings.Load() }

// Tenant implements auth.Directory.
func (c *Catalog) Tenant(name string) (api.Tenant, error) { return c.Tenants.Get(name) }

// Access implements auth.Directory.
func (c *Catalog) Access(ns names.Namespace, topic names.Topic) (policy.Access, error) {
	return c.Grants.access(ns, topic)
}

// update is a change that nothing in memory depends on.
func (c *Catalog) update(change func(*storage.Tx) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.store.Update(change)
}

// TopicNotFound is the usual refusal of a missing topic.
func TopicNotFound(name names.Topic) error { return api.NotFound("Topic %s not found", name) }

// Pulsar words a missing namespace in one way on the routes of namespaces, and in another on those of topics.
func namespaceDoesNotExist() error { return api.NotFound("Namespace does not exist") }
func namespaceNotFound() error     { return api.NotFound("Namespace not found") }
func tenantDoesNotExist() error    { return api.NotFound("Tenant does not exist") }
func clusterDoesNotExist() error   { return api.NotFound("Cluster does not exist") }
