package catalog

import (
	"net/http"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// CoordinatorTopic has a partition for each transaction coordinator. Clients only look it up.
func CoordinatorTopic() names.Topic {
	return names.Topic{Domain: names.Persistent, Namespace: systemNamespace(), Local: "transaction_coordinator_assign"}
}

// isReserved reports whether Pulsar keeps the name for the state of its transactions, and lets no user create it.
func isReserved(name names.Topic) bool {
	isCoordinators := strings.HasPrefix(name.Local, CoordinatorTopic().Local) ||
		strings.HasPrefix(name.Local, "__transaction_log_")
	isCoordinators = isCoordinators && name.IsPersistent() && name.Namespace == systemNamespace()
	return isCoordinators || strings.HasSuffix(name.Local, "__transaction_pending_ack")
}

func reservedName() error {
	return api.Refuse(http.StatusBadRequest, "Cannot create topic in system topic format!")
}

func systemNamespace() names.Namespace { return names.Namespace{Tenant: "pulsar", Name: "system"} }

func builtInNamespaces() []names.Namespace {
	return []names.Namespace{{Tenant: "public", Name: "default"}, systemNamespace()}
}

// bootstrap commits nothing if the cluster, the built-in namespaces and the coordinators' topic are there.
func (c *Catalog) bootstrap(isEphemeral bool) error {
	s := c.Settings()
	coordinators := records.TopicKey(CoordinatorTopic())
	isComplete, err := records.View(c.store, func(tx *storage.Tx) (bool, error) {
		if !records.Clusters.Has(tx, s.ClusterName) || s.Transactions && !records.Partitioned.Has(tx, coordinators) {
			return false, nil
		}
		isMissing := func(ns names.Namespace) bool { return !records.Namespaces.Has(tx, ns.String()) }
		return isEphemeral || !slices.ContainsFunc(builtInNamespaces(), isMissing), nil
	})
	if isComplete || err != nil {
		return err
	}
	return c.update(func(tx *storage.Tx) error {
		if !records.Clusters.Has(tx, s.ClusterName) {
			own := records.Cluster{Cluster: api.NewCluster(), Automatic: true}
			if err := records.Clusters.Put(tx, s.ClusterName, own); err != nil {
				return err
			}
		}
		for _, ns := range builtInNamespaces() {
			if err := c.bootstrapNamespace(tx, ns); err != nil {
				return err
			}
		}
		if s.Transactions && !records.Partitioned.Has(tx, coordinators) {
			return records.Partitioned.Put(tx, coordinators, records.PartitionedTopic{Partitions: 1})
		}
		return nil
	})
}

func (c *Catalog) bootstrapNamespace(tx *storage.Tx, ns names.Namespace) error {
	s := c.Settings()
	tenant, found, err := records.Tenants.Get(tx, ns.Tenant)
	if err != nil {
		return err
	}
	if !found {
		tenant.AdminRoles = api.Set(s.SuperUserRoles)
		tenant.BuiltIn = true
	}
	tenant.AllowedClusters = api.Set(append(tenant.AllowedClusters, s.ClusterName))
	if err := records.Tenants.Put(tx, ns.Tenant, tenant); err != nil {
		return err
	}
	if records.Namespaces.Has(tx, ns.String()) {
		return nil
	}
	policies, err := c.Namespaces.complete(tx, ns, policy.Set{})
	if err != nil {
		return err
	}
	return records.Namespaces.Put(tx, ns.String(), records.Namespace{Policies: policies, BuiltIn: true})
}

// CoordinatorCount is how many transaction coordinators there are.
func (c *Catalog) CoordinatorCount() (int, error) { return c.Topics.PartitionCount(CoordinatorTopic()) }

// ScaleCoordinators raises that number. Clients use the new ones once they start again.
func (c *Catalog) ScaleCoordinators(count int32) error {
	name := CoordinatorTopic()
	return c.update(func(tx *storage.Tx) error {
		record, _, err := records.Partitioned.Get(tx, records.TopicKey(name))
		if err != nil {
			return err
		}
		if count <= record.Partitions {
			return api.Refuse(http.StatusNotAcceptable,
				"Number of transaction coordinators should be more than the current number of transaction coordinator")
		}
		if err := c.Topics.checkPartitionCount(name, count); err != nil {
			return err
		}
		record.Partitions = count
		return records.Partitioned.Put(tx, records.TopicKey(name), record)
	})
}
