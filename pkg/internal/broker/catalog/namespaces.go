package catalog

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

const maxBundles = 1 << 16

// Namespaces is the broker's namespaces.
type Namespaces struct {
	c       *Catalog
	decoded cache[names.Namespace, *namespace]
}

// namespace is a namespace's record, decoded once for all its topics.
type namespace struct {
	// policies and grants leave out the grants on topics, of which there may be one for each.
	policies policy.Set
	grants   api.AuthPolicies

	mu          sync.RWMutex
	topicGrants map[string]api.Grants // by topic; a value is replaced, never changed
}

// get must not be called from within a transaction.
func (ns *Namespaces) get(name names.Namespace, missing func() error) (*namespace, error) {
	return ns.decoded.get(name, func() (*namespace, error) {
		return records.View(
			ns.c.store,
			func(tx *storage.Tx) (*namespace, error) { return readNamespace(tx, name, missing) },
		)
	})
}

func readNamespace(tx *storage.Tx, name names.Namespace, missing func() error) (*namespace, error) {
	record, err := records.Need(tx, records.Namespaces, name.String(), missing())
	if err != nil {
		return nil, err
	}
	changes, err := records.GrantChanges.All(tx, records.NamespacePrefix(name))
	if err != nil {
		return nil, err
	}
	n := &namespace{policies: record.Policies, topicGrants: map[string]api.Grants{}}
	n.grants, _ = policy.Grants.In(record.Policies)
	if len(n.grants.Topics) > 0 {
		n.topicGrants = n.grants.Topics
		n.grants.Topics = map[string]api.Grants{}
		n.policies = policy.Grants.Put(n.policies, n.grants)
	}
	n.applyGrantChanges(changes)
	return n, nil
}

func (n *namespace) applyGrantChanges(changes map[string]api.Grants) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for topic, grants := range changes {
		if len(grants) == 0 {
			delete(n.topicGrants, topic)
		} else {
			n.topicGrants[topic] = grants
		}
	}
}

// withTopicGrants returns the policies as the namespace's record has them.
func (n *namespace) withTopicGrants(policies policy.Set) policy.Set {
	n.mu.RLock()
	defer n.mu.RUnlock()
	if len(n.topicGrants) == 0 {
		return policies
	}
	return policy.ChangeGrants(policies, func(all *api.AuthPolicies) { all.Topics = n.topicGrants })
}

// put stores new policies, and folds the journal of grants into the record.
func (n *namespace) put(tx *storage.Tx, name names.Namespace, policies policy.Set) error {
	return errors.Join(
		records.Namespaces.Put(tx, name.String(), records.Namespace{Policies: n.withTopicGrants(policies)}),
		records.GrantChanges.DeleteAll(tx, records.NamespacePrefix(name)),
	)
}

// List returns a tenant's namespaces.
func (ns *Namespaces) List(tenant string) ([]names.Namespace, error) {
	if !names.Valid(tenant) {
		return nil, api.Invalid("Tenant name is not valid")
	}
	return records.View(ns.c.store, func(tx *storage.Tx) (list []names.Namespace, err error) {
		if !records.Tenants.Has(tx, tenant) {
			return nil, api.NotFound("Tenant not found")
		}
		for key := range records.Namespaces.Keys(tx, tenant+"/") {
			name, err := names.ParseNamespace(key)
			if err != nil {
				return nil, fmt.Errorf("%w: the namespace key %q", storage.ErrCorrupt, key)
			}
			list = append(list, name)
		}
		return list, nil
	})
}

// Create adds a namespace with the policies, whose values have been checked.
func (ns *Namespaces) Create(name names.Namespace, policies policy.Set) error {
	isReplaced, err := ns.store(name, policies)
	if err != nil || !isReplaced {
		return err
	}
	return ns.c.listener.PoliciesChanged(Scope{Namespace: name})
}

func (ns *Namespaces) store(name names.Namespace, policies policy.Set) (isReplaced bool, err error) {
	ns.c.mu.Lock()
	defer ns.c.mu.Unlock()
	err = ns.c.store.Update(func(tx *storage.Tx) error {
		old, exists, err := records.Namespaces.Get(tx, name.String())
		if err != nil {
			return err
		}
		if !exists && exceeds(records.Namespaces.Keys(tx, name.Tenant+"/"), 1, ns.c.Settings().MaxNamespaces) {
			return api.Invalid("Exceed the maximum number of namespace in tenant :%s", name.Tenant)
		}
		policies, err = ns.complete(tx, name, policies)
		if err != nil {
			return err
		}
		if exists && !ns.c.replacesNamespace(tx, name, old, policies) {
			return api.Conflict("Namespace already exists")
		}
		isReplaced = exists
		return records.Namespaces.Put(tx, name.String(), records.Namespace{Policies: policies})
	})
	if isReplaced {
		ns.decoded.forget(name)
	}
	return isReplaced, err
}

// complete checks a new namespace's policies against its tenant, and adds its clusters and its bundles.
func (ns *Namespaces) complete(tx *storage.Tx, name names.Namespace, policies policy.Set) (policy.Set, error) {
	tenant, err := records.Need(tx, records.Tenants, name.Tenant, tenantDoesNotExist())
	if err != nil {
		return nil, err
	}
	clusters, _ := policy.ReplicationClusters.In(policies)
	if !name.IsV1() && len(clusters) == 0 {
		clusters = []string{ns.c.Settings().ClusterName}
	}
	policies = policy.ReplicationClusters.Put(policies, api.Set(clusters))
	allowed, _ := policy.AllowedClusters.In(policies)
	if len(allowed) > 0 && !containsAll(allowed, clusters) {
		return nil, api.Refuse(http.StatusBadRequest,
			"[%s] All replication clusters should be included in allowed clusters. "+
				"Repl clusters: %s, allowed clusters: %s", name, api.JavaList(clusters), api.JavaList(allowed))
	}
	if name.IsLocal() {
		clusters = append(clusters, name.Cluster)
	}
	if err := checkTenantAllows(name.Tenant, tenant.Tenant, slices.Concat(clusters, allowed)); err != nil {
		return nil, err
	}
	if group, _ := policy.ResourceGroup.In(policies); group != "" && !records.ResourceGroups.Has(tx, group) {
		return nil, api.Invalid(noResourceGroup)
	}
	given, _ := policy.Bundles.In(policies)
	bundles, err := CompleteBundles(given, ns.c.Settings())
	return policy.Bundles.Put(policies, bundles), err
}

// CompleteBundles gives boundaries to what has only a count, or not even that.
func CompleteBundles(bundles api.Bundles, s *settings.Broker) (api.Bundles, error) {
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
