package engine

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/remote"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// This file keeps a topic's replicators in step with its policies. Engine.mu is held unless a function says otherwise.

// remoteCluster is shared by the replicators to one cluster, until its record or the broker's credentials change.
type remoteCluster struct {
	name   string
	record api.Cluster
	login  settings.BrokerClient
	// Cluster is nil if the record cannot be used, and failure then says why.
	*remote.Cluster
	failure error
}

func (e *Engine) remote(name string) (*remoteCluster, error) {
	record, err := recordOf(e, clusterTable, name)
	old, login := e.remotes[name], e.Settings().BrokerClient
	if err != nil || old != nil && old.login == login && reflect.DeepEqual(old.record, record.Cluster) {
		return old, err
	}
	if old != nil {
		e.workers.Go(old.close)
	}
	next := &remoteCluster{name: name, record: record.Cluster, login: login}
	if cluster, err := remote.Open(record.Cluster, login); err != nil {
		next.failure = err
	} else {
		next.Cluster = cluster
	}
	e.remotes[name] = next
	return next, nil
}

func (c *remoteCluster) close() {
	if c.Cluster != nil {
		c.Close()
	}
}

// otherClusters returns those that a topic's messages go to. A broker whose own cluster is not listed sends none.
func otherClusters(l policy.Layers) []string {
	clusters, own := policy.ReplicationClusters.Effective(l), l.Broker.ClusterName
	if len(clusters) < 2 || !slices.Contains(clusters, own) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(clusters), func(cluster string) bool { return cluster == own })
}

func isReplicatorCursor(name string) bool { return strings.HasPrefix(name, wire.ReplicatorPrefix) }

// syncReplicators adds and removes the cursors that hold each cluster's backlog, and starts and stops their replicators.
func (t *topic) syncReplicators() error {
	wanted := otherClusters(t.rules.Layers)
	if len(wanted) == 0 && len(t.replicators) == 0 && !t.hasSub(isReplicatorCursor) {
		return nil
	}
	t.mu.Lock()
	for cluster, r := range t.replicators {
		if !slices.Contains(wanted, cluster) {
			r.stop()
			delete(t.replicators, cluster)
		}
	}
	t.mu.Unlock()
	err := t.engine.removeSubs(nil, slices.DeleteFunc(t.subs(), func(s *sub) bool {
		cluster, isCursor := strings.CutPrefix(s.name, wire.ReplicatorPrefix)
		return !isCursor || slices.Contains(wanted, cluster)
	})...)
	for _, cluster := range wanted {
		err = errors.Join(err, t.startReplicator(cluster))
	}
	return err
}

func (t *topic) hasSub(isWanted func(name string) bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Keys(t.subscriptions)), isWanted)
}

func (t *topic) startReplicator(cluster string) error {
	e, cursor := t.engine, t.sub(wire.ReplicatorPrefix+cluster)
	if t.stream != nil && cursor == nil {
		start, end := t.bounds()
		if e.Settings().ReplicationStart == "latest" {
			start = end
		}
		cursor = t.newSub(wire.ReplicatorPrefix+cluster, subscription.NewCursor(start), true)
		if err := e.addSubs(cursor); err != nil {
			return err
		}
	}
	if t.stream != nil {
		t.stream.UseFreshIDs() // The other cluster takes an entry for a duplicate unless its id is the highest yet.
	}
	target, err := e.remote(cluster)
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.replicators[cluster]
	if r == nil || r.target != target {
		if r != nil {
			r.stop()
		}
		r = newReplicator(t, cursor, target)
		if t.replicators == nil {
			t.replicators = map[string]*replicator{}
		}
		// A broker that lives for one command only keeps the backlog.
		t.replicators[cluster] = r
		if !e.isBrief {
			e.workers.Go(r.run)
		}
	}
	r.limit.setDispatch(policy.ReplicatorDispatchRate.Effective(t.rules.Layers))
	r.wake()
	return nil
}

// loadReplicated loads the topics that have replicators, which then stay loaded. It takes Engine.mu for one at a time.
func (e *Engine) loadReplicated(ctx context.Context) error {
	if clusters, err := e.Clusters(); err != nil || len(clusters) < 2 || e.isBrief {
		return err
	}
	all, err := e.allTopicNames()
	for _, name := range all {
		isReplicated, failure := view(e, func(tx *storage.Tx) (bool, error) {
			layers, err := e.topicLayers(tx, name)
			return len(otherClusters(layers)) > 0, err
		})
		if isReplicated && ctx.Err() == nil {
			failure = e.visit(name, func(*topic) error { return nil })
		}
		if api.StatusOf(failure) == 0 { // Else it has been deleted meanwhile.
			err = errors.Join(err, failure)
		}
	}
	return err
}

// replicationStats is called with topic.mu held.
func (t *topic) replicationStats(w window, now time.Time) map[string]api.ReplicatorStats {
	all := map[string]api.ReplicatorStats{}
	for cluster, r := range t.replicators {
		all[cluster] = r.stats(w, now)
	}
	for _, p := range t.producers {
		if p.origin == "" {
			continue
		}
		stats := all[p.origin]
		stats.MsgRateIn, stats.MsgThroughputIn = p.meters.messages.rate(w), p.meters.bytes.rate(w)
		stats.MsgInCount, stats.BytesInCount = p.meters.messages.total, p.meters.bytes.total
		stats.InboundConnection, stats.InboundConnectedSince = "/"+p.spec.Client.Address(), formatTime(p.connectedAt)
		all[p.origin] = stats
	}
	return all
}
