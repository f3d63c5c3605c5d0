package engine

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"net/http"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

const maxBundles = 1 << 16

// Namespaces lists a tenant's namespaces.
func (e *Engine) Namespaces(tenant string) ([]names.Namespace, error) {
	if !names.Valid(tenant) {
		return nil, api.Invalid("Tenant name is not valid")
	}
	return e.namespaces(tenant, api.NotFound("Tenant not found"))
}

func (e *Engine) namespaces(tenant string, missing error) ([]names.Namespace, error) {
	return view(e, func(tx *storage.Tx) (list []names.Namespace, err error) {
		if !tenantTable.Has(tx, tenant) {
			return nil, missing
		}
		for key := range namespaceTable.Keys(tx, tenant+"/") {
			ns, err := names.ParseNamespace(key)
			if err != nil {
				return nil, fmt.Errorf("%w: the namespace key %q", storage.ErrCorrupt, key)
			}
			list = append(list, ns)
		}
		return list, nil
	})
}

// CreateNamespace adds a namespace with the policies, whose values have been checked.
func (e *Engine) CreateNamespace(ns names.Namespace, policies policy.Set) error {
	return e.update(func(tx *storage.Tx) error {
		most := e.Settings().MaxNamespaces
		if most > 0 && !namespaceTable.Has(tx, ns.String()) && len(slices.Collect(namespaceTable.Keys(tx, ns.Tenant+"/"))) >= int(most) {
			return api.Invalid("Exceed the maximum number of namespace in tenant :%s", ns.Tenant)
		}
		return e.createNamespace(tx, ns, policies)
	})
}

func (e *Engine) createNamespace(tx *storage.Tx, ns names.Namespace, policies policy.Set) error {
	tenant, err := need(tx, tenantTable, ns.Tenant, tenantDoesNotExist())
	if err != nil {
		return err
	}
	clusters, _ := policy.ReplicationClusters.In(policies)
	if !ns.IsV1() && len(clusters) == 0 {
		clusters = []string{e.Settings().ClusterName}
	}
	policies = policy.ReplicationClusters.Put(policies, api.Set(clusters))
	allowed, _ := policy.AllowedClusters.In(policies)
	if len(allowed) > 0 && !containsAll(allowed, clusters) {
		return api.Refuse(http.StatusBadRequest, "[%s] All replication clusters should be included in allowed clusters. Repl clusters: %s, allowed clusters: %s",
			ns, api.JavaList(clusters), api.JavaList(allowed))
	}
	if ns.IsLocal() {
		clusters = append(clusters, ns.Cluster)
	}
	if err := checkTenantAllows(ns.Tenant, tenant, slices.Concat(clusters, allowed)); err != nil {
		return err
	}
	if group, _ := policy.ResourceGroup.In(policies); group != "" && !resourceGroupTable.Has(tx, group) {
		return api.Invalid(noResourceGroup)
	}
	bundles, _ := policy.Bundles.In(policies)
	if bundles, err = completeBundles(bundles, e.Settings()); err != nil {
		return err
	}
	if namespaceTable.Has(tx, ns.String()) {
		return api.Conflict("Namespace already exists")
	}
	return namespaceTable.Put(tx, ns.String(), namespaceRecord{policy.Bundles.Put(policies, bundles)})
}

func checkTenantAllows(name string, tenant api.Tenant, clusters []string) error {
	for _, cluster := range clusters {
		if !slices.Contains(tenant.AllowedClusters, cluster) {
			return api.Refuse(http.StatusForbidden, "Cluster [%s] is not in the list of allowed clusters list for tenant [%s]", cluster, name)
		}
	}
	return nil
}

// completeBundles gives boundaries to what has only a count, or not even that.
func completeBundles(bundles api.Bundles, s *settings.Broker) (api.Bundles, error) {
	if len(bundles.Boundaries) > 0 {
		return api.ParseBundles(bundles.Boundaries)
	}
	count := int64(bundles.NumBundles)
	if count <= 0 {
		count = int64(s.NamespaceBundles)
	}
	if count > maxBundles {
		return api.Bundles{}, api.Refuse(http.StatusBadRequest, "Invalid number of bundles. The most is %d", maxBundles)
	}
	bounds := make([]uint32, count+1)
	for i := range count {
		bounds[i] = uint32(i * (1 << 32 / count))
	}
	bounds[count] = math.MaxUint32
	return api.NewBundles(bounds), nil
}

// DeleteNamespace removes a namespace that has no topics or, with force, a namespace and its topics.
func (e *Engine) DeleteNamespace(ns names.Namespace, force bool) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.deleteNamespace(ns, force)
}

func (e *Engine) deleteNamespace(ns names.Namespace, force bool) error {
	if force && !e.Settings().ForceDeleteNamespace {
		return api.NotAllowed("Broker doesn't allow forced deletion of namespaces")
	}
	var topics []names.Topic
	err := e.store.View(func(tx *storage.Tx) error {
		record, err := need(tx, namespaceTable, ns.String(), api.NotFound("Namespace %s does not exist.", ns))
		if err != nil {
			return err
		}
		if clusters, _ := policy.ReplicationClusters.In(record.Policies); len(clusters) > 1 {
			return api.Invalid("Cannot delete the global namespace %s. There are still more than one replication clusters configured.", ns)
		}
		topics = slices.Concat(e.topicNames(tx, ns, names.Persistent), e.topicNames(tx, ns, names.NonPersistent))
		if !force && (len(topics) > 0 || hasAny(partitionedTable.Keys(tx, namespacePrefix(ns)))) {
			return api.Conflict("Cannot delete non empty namespace")
		}
		return nil
	})
	if err != nil {
		return err
	}
	return e.deleteTopics(topics, func(tx *storage.Tx) error {
		return errors.Join(
			partitionedTable.DeleteAll(tx, namespacePrefix(ns)),
			topicPolicyTable.DeleteAll(tx, namespacePrefix(ns)),
			schemaTable.DeleteAll(tx, namespacePrefix(ns)),
			namespaceTable.Delete(tx, ns.String()),
		)
	})
}

func hasAny(keys iter.Seq[string]) bool {
	for range keys {
		return true
	}
	return false
}
