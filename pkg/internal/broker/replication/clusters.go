// Package replication sends a topic's entries to other clusters, by Pulsar's protocol.
//
// Invariants:
//   - A replicator sends in order, and moves its cursor only past what the other cluster has confirmed or is seen to
//     have.
//   - After any failure it starts again from the cursor. It never passes over an entry that was refused.
//
// Each Replicator has a goroutine, which Stop ends and Clusters.Close waits for. A replicator's lock is a leaf, which a
// topic takes under its own. So the replicator calls its Source without it.
package replication

import (
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/rate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/remote"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// Catalog is what replication needs of the broker's metadata.
type Catalog struct {
	Settings func() *settings.Broker
	// Cluster returns a cluster's record.
	Cluster        func(name string) (api.Cluster, error)
	PartitionCount func(names.Topic) (int, error)
	Schemas        func(names.Topic) (schema.History, error)
}

// Options configures replication.
type Options struct {
	Catalog Catalog
	Logger  *slog.Logger
	Now     func() time.Time
	// Window returns the window of the statistics that a time falls in.
	Window func(time.Time) rate.Window
	// Paused makes replicators only keep their backlogs, as a broker that lives for one command does.
	Paused bool
}

// Clusters has the connections to other clusters, which their replicators share.
type Clusters struct {
	options Options
	workers sync.WaitGroup

	mu      sync.Mutex
	targets map[string]*target
}

// target is another cluster, until its record or the broker's credentials change.
type target struct {
	name        string
	record      api.Cluster
	credentials settings.BrokerClient
	// client is nil if the record cannot be used, and failure then says why.
	client  *remote.Cluster
	failure error
}

// NewClusters connects to none yet.
func NewClusters(options Options) *Clusters {
	return &Clusters{options: options, targets: map[string]*target{}}
}

func (c *Clusters) target(name string) (*target, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	record, err := c.options.Catalog.Cluster(name)
	if err != nil {
		return nil, err
	}
	credentials := c.options.Catalog.Settings().BrokerClient
	old := c.targets[name]
	if old != nil && old.credentials == credentials && reflect.DeepEqual(old.record, record) {
		return old, nil
	}
	if old != nil {
		c.workers.Go(old.close)
	}
	next := &target{name: name, record: record, credentials: credentials}
	next.client, next.failure = remote.Open(record, credentials)
	c.targets[name] = next
	return next, nil
}

func (t *target) close() {
	if t.failure == nil {
		t.client.Close()
	}
}

// Close ends the connections, and waits for the replicators, which have been stopped.
func (c *Clusters) Close() {
	c.mu.Lock()
	for _, t := range c.targets {
		c.workers.Go(t.close)
	}
	c.mu.Unlock()
	c.workers.Wait()
}

// Destinations returns the clusters that a topic's messages go to. A broker whose own cluster is not listed sends none.
func Destinations(l policy.Layers) []string {
	clusters := policy.ReplicationClusters.Effective(l)
	if len(clusters) < 2 || !slices.Contains(clusters, l.Broker.ClusterName) {
		return nil
	}
	return slices.DeleteFunc(clusters, func(cluster string) bool { return cluster == l.Broker.ClusterName })
}
