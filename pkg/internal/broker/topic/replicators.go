package topic

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/replication"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// replicatorSet keeps a topic's replicators in step with its policies.
type replicatorSet struct {
	t *Topic
	// byCluster changes while both of the topic's locks are held.
	byCluster map[string]*replication.Replicator
}

// Replicates reports whether the topic sends its entries to another cluster.
func (t *Topic) Replicates() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.replicators.byCluster) > 0
}

// syncAdminLocked adds and removes the cursors that hold each cluster's backlog,
// and starts and stops their replicators.
func (rs *replicatorSet) syncAdminLocked() error {
	t := rs.t
	wanted := replication.Destinations(t.layers())
	var unwanted []*Subscription
	t.mu.Lock()
	for cluster, r := range rs.byCluster {
		if !slices.Contains(wanted, cluster) {
			r.Stop()
			delete(rs.byCluster, cluster)
		}
	}
	for name, s := range t.subs.byName {
		if cluster, isCursor := strings.CutPrefix(name, wire.ReplicatorPrefix); isCursor &&
			!slices.Contains(wanted, cluster) {
			unwanted = append(unwanted, s)
		}
	}
	t.mu.Unlock()

	err := removeSubscriptionsAdminLocked("a change of the replication clusters", nil, unwanted...)
	for _, cluster := range wanted {
		err = errors.Join(err, rs.startAdminLocked(cluster))
	}
	return err
}

func (rs *replicatorSet) startAdminLocked(cluster string) error {
	t := rs.t
	var source replication.Source
	if t.IsPersistent() {
		cursor, err := rs.ensureCursorAdminLocked(cluster)
		if err != nil {
			return err
		}
		source = replicationSource{cursor}
		t.log.stream.UseFreshIDs() // The other cluster takes an entry for a duplicate unless its id is the highest yet.
	}
	r, err := t.env.Clusters.Replicate(t.name, cluster, source, rs.byCluster[cluster])
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if rs.byCluster == nil {
		rs.byCluster = map[string]*replication.Replicator{}
	}
	rs.byCluster[cluster] = r
	r.SetRate(policy.ReplicatorDispatchRate.Effective(t.layers()))
	return nil
}

func (rs *replicatorSet) ensureCursorAdminLocked(cluster string) (*Subscription, error) {
	t := rs.t
	name := wire.ReplicatorPrefix + cluster
	if cursor := t.Subscription(name); cursor != nil {
		return cursor, nil
	}
	start, end := t.log.bounds()
	if t.layers().Broker.ReplicationStart == "latest" {
		start = end
	}
	cursor := t.subs.newSubscription(name, subscription.NewCursor(start), true)
	return cursor, addSubscriptionsAdminLocked(cursor)
}

// replicationSource is a subscription that has a replicator in place of consumers.
type replicationSource struct{ s *Subscription }

func (r replicationSource) Backlog() (start, end storage.Seq) {
	t := r.s.t
	t.mu.Lock()
	defer t.mu.Unlock()
	return r.s.core.Cursor().Start(), t.readableEndLocked()
}

func (r replicationSource) Read(from storage.Seq, most int) ([]Entry, error) {
	return r.s.t.readCommitted(from, readLimits{entries: most, bytes: maxReadBytes})
}

func (r replicationSource) Advance(end storage.Seq) { r.s.skipBefore(end) }

// statsLocked describes what goes to each cluster, and what comes from it.
func (rs *replicatorSet) statsLocked(now time.Time) map[string]api.ReplicatorStats {
	t := rs.t
	window := t.window(now)
	all := map[string]api.ReplicatorStats{}
	for cluster, r := range rs.byCluster {
		stats := r.Stats(now)
		if cursor := t.subs.byName[wire.ReplicatorPrefix+cluster]; cursor != nil {
			stats.Backlog = cursor.backlogLocked()
			stats.MsgRateExpired = cursor.expired.Rate(window)
			stats.MsgExpiredCount = cursor.expired.Total()
		}
		all[cluster] = stats
	}
	for _, p := range t.producers.byName {
		if p.origin == "" {
			continue
		}
		stats := all[p.origin]
		stats.MsgRateIn = p.meters.messages.Rate(window)
		stats.MsgThroughputIn = p.meters.bytes.Rate(window)
		stats.MsgInCount = p.meters.messages.Total()
		stats.BytesInCount = p.meters.bytes.Total()
		stats.InboundConnection = "/" + p.spec.Client.Address()
		stats.InboundConnectedSince = api.FormatTime(p.connectedAt)
		all[p.origin] = stats
	}
	return all
}
