package engine

import (
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

func clusterDoesNotExist() error { return api.NotFound("Cluster does not exist") }

// Clusters lists the clusters' names.
func (e *Engine) Clusters() ([]string, error) { return keysOf(e, clusterTable) }

// Cluster returns a cluster. The broker's own has the given addresses until someone updates it.
func (e *Engine) Cluster(name string, own api.Lookup) (api.Cluster, error) {
	return view(e, func(tx *storage.Tx) (api.Cluster, error) {
		record, err := need(tx, clusterTable, name, clusterDoesNotExist())
		if record.Automatic {
			c := &record.Cluster
			c.ServiceURL, c.ServiceURLTLS = unlessEmpty(own.HTTPURL), unlessEmpty(own.HTTPURLTLS)
			c.BrokerServiceURL, c.BrokerServiceURLTLS = unlessEmpty(own.BrokerURL), unlessEmpty(own.BrokerURLTLS)
		}
		return record.Cluster, err
	})
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// CreateCluster adds a cluster.
func (e *Engine) CreateCluster(name string, cluster api.Cluster) error {
	if !names.Valid(name) {
		return api.Invalid("Cluster name is not valid")
	}
	return e.update(func(tx *storage.Tx) error {
		if clusterTable.Has(tx, name) {
			return api.Conflict("Cluster already exists")
		}
		return clusterTable.Put(tx, name, clusterRecord{Cluster: cluster})
	})
}

// UpdateCluster replaces a cluster's settings.
func (e *Engine) UpdateCluster(name string, cluster api.Cluster) error {
	err := e.changeCluster(name, func(_ *storage.Tx, record *clusterRecord) error {
		record.Cluster, record.Automatic = cluster, false
		return nil
	})
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.reapplyPolicies(func(loaded names.Topic) bool { return e.topics[loaded].replicators[name] != nil })
}

func (e *Engine) changeCluster(name string, change func(*storage.Tx, *clusterRecord) error) error {
	return e.update(func(tx *storage.Tx) error {
		record, err := need(tx, clusterTable, name, clusterDoesNotExist())
		if err != nil {
			return err
		}
		if err := change(tx, &record); err != nil {
			return err
		}
		return clusterTable.Put(tx, name, record)
	})
}

// DeleteCluster removes a cluster that no namespace uses.
func (e *Engine) DeleteCluster(name string) error {
	return e.update(func(tx *storage.Tx) error {
		cluster, err := need(tx, clusterTable, name, clusterDoesNotExist())
		if err != nil {
			return err
		}
		if len(cluster.Isolation) > 0 {
			return api.Invalid("Cluster not empty")
		}
		namespaces, err := namespaceTable.All(tx, "")
		if err != nil {
			return err
		}
		for key, record := range namespaces {
			clusters, _ := policy.ReplicationClusters.In(record.Policies)
			if ns, _ := names.ParseNamespace(key); ns.Cluster == name || slices.Contains(clusters, name) {
				return api.Invalid("Cluster not empty")
			}
		}
		return clusterTable.Delete(tx, name)
	})
}

// SetPeers sets the clusters that take over a cluster's lookups.
func (e *Engine) SetPeers(name string, peers []string) error {
	return e.changeCluster(name, func(tx *storage.Tx, record *clusterRecord) error {
		record.Cluster.PeerClusterNames = slices.Clip(peers[:0])
		for _, peer := range peers {
			switch {
			case strings.EqualFold(peer, name):
				return api.Invalid("%s itself can't be part of peer-list", name)
			case !clusterTable.Has(tx, peer):
				return api.Invalid("Peer cluster %s does not exist", peer)
			case !slices.Contains(record.Cluster.PeerClusterNames, peer):
				record.Cluster.PeerClusterNames = append(record.Cluster.PeerClusterNames, peer)
			}
		}
		return nil
	})
}
