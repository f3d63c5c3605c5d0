package catalog

import (
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// Clusters is the broker's own cluster, and those that it may replicate to.
type Clusters struct{ c *Catalog }

// List returns their names.
func (cs Clusters) List() ([]string, error) { return records.Keys(cs.c.store, records.Clusters) }

func (cs Clusters) record(name string) (records.Cluster, error) {
	return records.View(cs.c.store, func(tx *storage.Tx) (records.Cluster, error) {
		return records.Need(tx, records.Clusters, name, clusterDoesNotExist())
	})
}

// Get returns a cluster. The broker's own has the given addresses until someone updates it.
func (cs Clusters) Get(name string, own api.Lookup) (api.Cluster, error) {
	record, err := cs.record(name)
	cluster := record.Cluster
	if record.Automatic {
		cluster.ServiceURL = unlessEmpty(own.HTTPURL)
		cluster.ServiceURLTLS = unlessEmpty(own.HTTPURLTLS)
		cluster.BrokerServiceURL = unlessEmpty(own.BrokerURL)
		cluster.BrokerServiceURLTLS = unlessEmpty(own.BrokerURLTLS)
	}
	return cluster, err
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// Stored returns a cluster as it is stored. A missing one has no addresses.
func (cs Clusters) Stored(name string) (api.Cluster, error) {
	record, err := records.Get(cs.c.store, records.Clusters, name)
	return record.Cluster, err
}

// Create adds a cluster.
func (cs Clusters) Create(name string, cluster api.Cluster) error {
	if !names.Valid(name) {
		return api.Invalid("Cluster name is not valid")
	}
	return cs.c.update(func(tx *storage.Tx) error {
		old, exists, err := records.Clusters.Get(tx, name)
		if err != nil {
			return err
		}
		if exists && !cs.c.replacesCluster(old, cluster) {
			return api.Conflict("Cluster already exists")
		}
		return records.Clusters.Put(tx, name, records.Cluster{Cluster: cluster})
	})
}

// Update replaces a cluster's settings.
func (cs Clusters) Update(name string, cluster api.Cluster) error {
	err := cs.change(name, func(_ *storage.Tx, record *records.Cluster) error {
		record.Cluster = cluster
		record.Automatic = false
		return nil
	})
	if err != nil {
		return err
	}
	return cs.c.listener.PoliciesChanged(Scope{})
}

func (cs Clusters) change(name string, change func(*storage.Tx, *records.Cluster) error) error {
	return cs.c.update(func(tx *storage.Tx) error {
		record, err := records.Need(tx, records.Clusters, name, clusterDoesNotExist())
		if err != nil {
			return err
		}
		if err := change(tx, &record); err != nil {
			return err
		}
		return records.Clusters.Put(tx, name, record)
	})
}

// Delete removes a cluster that no namespace uses.
func (cs Clusters) Delete(name string) error {
	return cs.c.update(func(tx *storage.Tx) error {
		cluster, err := records.Need(tx, records.Clusters, name, clusterDoesNotExist())
		if err != nil {
			return err
		}
		if len(cluster.Isolation) > 0 {
			return api.Invalid("Cluster not empty")
		}
		namespaces, err := records.Namespaces.All(tx, "")
		if err != nil {
			return err
		}
		for key, record := range namespaces {
			ns, _ := names.ParseNamespace(key)
			clusters, _ := policy.ReplicationClusters.In(record.Policies)
			if ns.Cluster == name || slices.Contains(clusters, name) {
				return api.Invalid("Cluster not empty")
			}
		}
		return records.Clusters.Delete(tx, name)
	})
}

// SetPeers sets the clusters that take over a cluster's lookups.
func (cs Clusters) SetPeers(name string, peers []string) error {
	return cs.change(name, func(tx *storage.Tx, record *records.Cluster) error {
		unique := slices.Clip(peers[:0]) // It is nil only if the peers are, which Pulsar tells from none.
		for _, peer := range peers {
			switch {
			case strings.EqualFold(peer, name):
				return api.Invalid("%s itself can't be part of peer-list", name)
			case !records.Clusters.Has(tx, peer):
				return api.Invalid("Peer cluster %s does not exist", peer)
			case !slices.Contains(unique, peer):
				unique = append(unique, peer)
			}
		}
		record.Cluster.PeerClusterNames = unique
		return nil
	})
}

// Placement returns what is recorded about the brokers of a cluster.
func (cs Clusters) Placement(name string) (records.ClusterPlacement, error) {
	record, err := cs.record(name)
	return record.ClusterPlacement, err
}

// ChangePlacement stores what change leaves.
func (cs Clusters) ChangePlacement(name string, change func(*records.ClusterPlacement) error) error {
	return cs.change(
		name,
		func(_ *storage.Tx, record *records.Cluster) error { return change(&record.ClusterPlacement) },
	)
}

// BrokerPlacement returns what is recorded for a load manager and for bookies.
func (cs Clusters) BrokerPlacement() (records.BrokerPlacement, error) {
	return records.Get(cs.c.store, records.Placements, records.PlacementKey)
}

// ChangeBrokerPlacement stores what change leaves.
func (cs Clusters) ChangeBrokerPlacement(change func(*records.BrokerPlacement) error) error {
	return cs.c.update(func(tx *storage.Tx) error {
		record, _, err := records.Placements.Get(tx, records.PlacementKey)
		if err != nil {
			return err
		}
		if err := change(&record); err != nil {
			return err
		}
		return records.Placements.Put(tx, records.PlacementKey, record)
	})
}
