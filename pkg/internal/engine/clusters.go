package engine

import (
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/storage"
)

func clusterDoesNotExist() error { return api.NotFound("Cluster does not exist") }

// Clusters lists the clusters' names.
func (e *Engine) Clusters() ([]string, error) {
	return view(e, func(tx *storage.Tx) ([]string, error) {
		return slices.AppendSeq([]string{}, clusterTable.Keys(tx, "")), nil
	})
}

// Cluster returns a cluster. The broker's own has the given addresses until someone updates it.
func (e *Engine) Cluster(name string, own api.Lookup) (api.Cluster, error) {
	return view(e, func(tx *storage.Tx) (api.Cluster, error) {
		record, err := need(tx, clusterTable, name, clusterDoesNotExist())
		if record.Automatic {
			record.Cluster.ServiceURL, record.Cluster.BrokerServiceURL = &own.HTTPURL, &own.BrokerURL
		}
		return record.Cluster, err
	})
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
	return e.changeCluster(name, func(_ *storage.Tx, record *clusterRecord) error {
		record.Cluster, record.Automatic = cluster, false
		return nil
	})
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
		if !clusterTable.Has(tx, name) {
			return clusterDoesNotExist()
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
