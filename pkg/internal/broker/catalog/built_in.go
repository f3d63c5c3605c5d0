package catalog

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// A secured Apache Pulsar starts without its cluster, public and public/default, and set-up scripts create them with
// their grants. So creating a built-in one replaces it, as long as nobody has changed or used it. On an open broker,
// where Apache Pulsar has them too, creating one just as it is stays a conflict.

func (c *Catalog) replacesBuiltIn(isSame bool) bool { return c.Settings().Authentication || !isSame }

func (c *Catalog) replacesCluster(old records.Cluster, cluster api.Cluster) bool {
	isUntouched := old.Automatic && old.Cluster.PeerClusterNames == nil &&
		reflect.ValueOf(old.ClusterPlacement).IsZero()
	return isUntouched && c.replacesBuiltIn(reflect.DeepEqual(old.Cluster, cluster))
}

func (c *Catalog) replacesTenant(tx *storage.Tx, name string, old records.Tenant, tenant api.Tenant) bool {
	if !old.BuiltIn {
		return false
	}
	for key := range records.Namespaces.Keys(tx, name+"/") {
		isBuiltIn := func(ns names.Namespace) bool { return ns.String() == key && isUnused(tx, ns) }
		if !slices.ContainsFunc(builtInNamespaces(), isBuiltIn) {
			return false
		}
	}
	hasSameRoles := len(tenant.AdminRoles) == 0 || slices.Equal(old.AdminRoles, api.Set(tenant.AdminRoles))
	return c.replacesBuiltIn(hasSameRoles && slices.Equal(old.AllowedClusters, api.Set(tenant.AllowedClusters)))
}

func (c *Catalog) replacesNamespace(tx *storage.Tx, ns names.Namespace, old records.Namespace, given policy.Set) bool {
	if !old.BuiltIn || !isUnused(tx, ns) {
		return false
	}
	// The documents give a default and the same value, spelled out, in one way.
	document := func(own policy.Set) []byte {
		return policy.Document(policy.Layers{Namespace: own, Broker: c.Settings()})
	}
	return c.replacesBuiltIn(bytes.Equal(document(old.Policies), document(given)))
}

// isUnused reports whether nothing is stored about any topic of the namespace.
func isUnused(tx *storage.Tx, ns names.Namespace) bool {
	prefix := records.NamespacePrefix(ns)
	return !slices.Contains([]bool{
		records.HasPrefix(tx, records.Topics, prefix),
		records.HasPrefix(tx, records.Partitioned, prefix),
		records.HasPrefix(tx, records.TopicPolicies, prefix),
		records.HasPrefix(tx, records.Schemas, prefix),
		records.HasPrefix(tx, records.GrantChanges, prefix),
	}, true)
}
