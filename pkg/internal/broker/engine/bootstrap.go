package engine

import (
	"errors"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// bootstrap reads what the engine keeps in memory, and creates what a standalone always has. It commits nothing if that is all there.
func (e *Engine) bootstrap() error {
	if err := errors.Join(e.loadDynamicSettings(), e.loadResourceGroups()); err != nil {
		return err
	}
	s := e.Settings()
	builtIn := []names.Namespace{{Tenant: "public", Name: "default"}, {Tenant: "pulsar", Name: "system"}}
	isComplete, err := view(e, func(tx *storage.Tx) (bool, error) {
		isMissing := func(ns names.Namespace) bool { return !namespaceTable.Has(tx, ns.String()) }
		if s.Transactions && !partitionedTable.Has(tx, topicKey(CoordinatorTopic())) {
			return false, nil
		}
		// A deleted one comes back when a broker starts, but not between two commands.
		return clusterTable.Has(tx, s.ClusterName) && (e.isBrief || !slices.ContainsFunc(builtIn, isMissing)), nil
	})
	if isComplete || err != nil {
		return err
	}
	return e.update(func(tx *storage.Tx) error {
		if !clusterTable.Has(tx, s.ClusterName) {
			if err := clusterTable.Put(tx, s.ClusterName, clusterRecord{Cluster: api.NewCluster(), Automatic: true}); err != nil {
				return err
			}
		}
		for _, ns := range builtIn {
			if err := e.bootstrapNamespace(tx, ns); err != nil {
				return err
			}
		}
		if key := topicKey(CoordinatorTopic()); s.Transactions && !partitionedTable.Has(tx, key) {
			return partitionedTable.Put(tx, key, partitionedRecord{Partitions: 1})
		}
		return nil
	})
}

func (e *Engine) bootstrapNamespace(tx *storage.Tx, ns names.Namespace) error {
	s := e.Settings()
	tenant, found, err := tenantTable.Get(tx, ns.Tenant)
	if err != nil {
		return err
	}
	if !found {
		tenant.AdminRoles = api.Set(s.SuperUserRoles)
	}
	tenant.AllowedClusters = api.Set(append(tenant.AllowedClusters, s.ClusterName))
	if err := tenantTable.Put(tx, ns.Tenant, tenant); err != nil || namespaceTable.Has(tx, ns.String()) {
		return err
	}
	return e.createNamespace(tx, ns, policy.Set{})
}
