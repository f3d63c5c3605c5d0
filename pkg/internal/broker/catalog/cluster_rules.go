package catalog

import (
	"net/http"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// This file has the rules for which clusters a namespace or a topic may name.

// SetReplicationClusters sets the clusters of a namespace.
func (p Policies) SetReplicationClusters(ns names.Namespace, clusters []string) error {
	clusters = api.Set(clusters)
	return p.changeNamespace(ns, func(tx *storage.Tx, l policy.Layers) (policy.Set, error) {
		if ns.IsLocal() && len(clusters) > 0 && !slices.Equal(clusters, []string{l.Broker.ClusterName}) {
			return nil, api.Invalid("Cannot set replication on a non-global namespace")
		}
		err := checkReplicationClusters(tx, ns, l.Namespace, clusters)
		return policy.ReplicationClusters.Put(l.Namespace, clusters), err
	})
}

// SetTopicClusters sets the clusters of one topic.
func (p Policies) SetTopicClusters(name names.Topic, isGlobal bool, clusters []string) error {
	clusters = api.Set(clusters)
	return p.changeTopicLevel(
		name,
		isGlobal,
		func(tx *storage.Tx, own policy.Set, l policy.Layers) (policy.Set, error) {
			if len(clusters) > 0 && !isGlobal && !slices.Contains(clusters, l.Broker.ClusterName) {
				return nil, api.Invalid(
					"Can not remove local cluster from the local topic-level replication clusters policy",
				)
			}
			err := checkReplicationClusters(tx, name.Namespace, l.Namespace, clusters)
			return policy.ReplicationClusters.Put(own, clusters), err
		},
	)
}

func checkReplicationClusters(tx *storage.Tx, ns names.Namespace, policies policy.Set, clusters []string) error {
	switch {
	case len(clusters) == 0:
		return api.Invalid("ClusterIds should not be null or empty")
	case slices.Contains(clusters, names.GlobalCluster):
		return api.Invalid("Cannot specify global in the list of replication clusters")
	}
	if err := checkClusters(tx, clusters); err != nil {
		return err
	}
	allowed, _ := policy.AllowedClusters.In(policies)
	for _, cluster := range clusters {
		if len(allowed) > 0 && !slices.Contains(allowed, cluster) {
			return api.Refuse(http.StatusBadRequest,
				"Cluster [%s] is not in the list of allowed clusters list for namespace [%s]", cluster, ns)
		}
	}
	return checkTenantOf(tx, ns, clusters)
}

// SetAllowedClusters narrows the clusters that a namespace and its topics may name.
func (p Policies) SetAllowedClusters(ns names.Namespace, clusters []string) error {
	clusters = api.Set(clusters)
	return p.changeNamespace(ns, func(tx *storage.Tx, l policy.Layers) (policy.Set, error) {
		if err := checkTenantOf(tx, ns, clusters); err != nil {
			return nil, err
		}
		if slices.Contains(clusters, names.GlobalCluster) {
			return nil, api.Invalid("Cannot specify global in the list of allowed clusters")
		}
		if used := policy.ReplicationClusters.Effective(l); !containsAll(clusters, used) {
			return nil, api.Refuse(
				http.StatusBadRequest,
				"Allowed clusters do not contain the replication cluster %s. "+
					"Please remove the replication cluster if the cluster is not allowed for this namespace",
				api.JavaList(used),
			)
		}
		return policy.AllowedClusters.Put(l.Namespace, clusters), checkClusters(tx, clusters)
	})
}

// checkClusters wants each to exist, and none to be another's peer.
func checkClusters(tx *storage.Tx, clusters []string) error {
	for _, name := range clusters {
		missing := api.Refuse(http.StatusForbidden, "Invalid cluster id: %s", name)
		record, err := records.Need(tx, records.Clusters, name, missing)
		if err != nil {
			return err
		}
		isUnlisted := func(peer string) bool { return !slices.Contains(clusters, peer) }
		if peers := slices.DeleteFunc(record.Cluster.PeerClusterNames, isUnlisted); len(peers) > 0 {
			return api.Conflict("%s's peer-clusters %s can't be part of replication-clusters %s",
				name, api.JavaList(peers), api.JavaList(clusters))
		}
	}
	return nil
}

func checkTenantOf(tx *storage.Tx, ns names.Namespace, clusters []string) error {
	tenant, err := records.Need(tx, records.Tenants, ns.Tenant, tenantDoesNotExist())
	if err != nil {
		return err
	}
	return checkTenantAllows(ns.Tenant, tenant.Tenant, clusters)
}

func checkTenantAllows(name string, tenant api.Tenant, clusters []string) error {
	for _, cluster := range clusters {
		if !slices.Contains(tenant.AllowedClusters, cluster) {
			return api.Refuse(http.StatusForbidden,
				"Cluster [%s] is not in the list of allowed clusters list for tenant [%s]", cluster, name)
		}
	}
	return nil
}

func containsAll(list, items []string) bool {
	return !slices.ContainsFunc(items, func(item string) bool { return !slices.Contains(list, item) })
}
