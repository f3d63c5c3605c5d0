package engine

import (
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

func tenantDoesNotExist() error { return api.NotFound("Tenant does not exist") }

// Tenants lists the tenants' names.
func (e *Engine) Tenants() ([]string, error) { return keysOf(e, tenantTable) }

// Tenant returns a tenant.
func (e *Engine) Tenant(name string) (api.Tenant, error) {
	return view(e, func(tx *storage.Tx) (api.Tenant, error) { return need(tx, tenantTable, name, tenantDoesNotExist()) })
}

// CreateTenant adds a tenant.
func (e *Engine) CreateTenant(name string, tenant api.Tenant) error {
	if !names.Valid(name) {
		return api.Invalid("Tenant name is not valid")
	}
	return e.update(func(tx *storage.Tx) error {
		if err := checkAllowedClusters(tx, tenant.AllowedClusters); err != nil {
			return err
		}
		if tenantTable.Has(tx, name) {
			return api.Conflict("Tenant already exist")
		}
		if most := e.Settings().MaxTenants; most > 0 && len(slices.Collect(tenantTable.Keys(tx, ""))) >= int(most) {
			return api.Invalid("Exceed the maximum number of tenants")
		}
		return putTenant(tx, name, tenant)
	})
}

// UpdateTenant replaces a tenant's settings.
func (e *Engine) UpdateTenant(name string, tenant api.Tenant) error {
	defer e.dismissFromTenant(name)
	return e.update(func(tx *storage.Tx) error {
		if err := checkAllowedClusters(tx, tenant.AllowedClusters); err != nil {
			return err
		}
		old, err := need(tx, tenantTable, name, api.NotFound("Tenant %s not found", name))
		if err != nil {
			return err
		}
		for _, cluster := range old.AllowedClusters {
			if !slices.Contains(tenant.AllowedClusters, cluster) && hasAny(namespaceTable.Keys(tx, name+"/"+cluster+"/")) {
				return api.Conflict("Failed to update the tenant because active namespaces are present in colos [%s]. "+
					"Please delete those namespaces first", cluster)
			}
		}
		return putTenant(tx, name, tenant)
	})
}

func putTenant(tx *storage.Tx, name string, tenant api.Tenant) error {
	tenant.AllowedClusters = api.Set(tenant.AllowedClusters)
	if tenant.AdminRoles != nil {
		tenant.AdminRoles = api.Set(tenant.AdminRoles)
	}
	return tenantTable.Put(tx, name, tenant)
}

func checkAllowedClusters(tx *storage.Tx, clusters []string) error {
	switch {
	case clusters == nil:
		return api.Invalid("Clusters cannot be null")
	case len(clusters) == 0 || slices.ContainsFunc(clusters, func(c string) bool { return strings.TrimSpace(c) == "" }):
		return api.Invalid("Clusters cannot be empty or blank")
	case slices.ContainsFunc(clusters, func(c string) bool { return c != names.GlobalCluster && !clusterTable.Has(tx, c) }):
		return api.Invalid("Clusters do not exist")
	}
	return nil
}

// DeleteTenant removes a tenant that has no namespaces or, with force, a tenant and all that it has.
func (e *Engine) DeleteTenant(name string, force bool) error {
	if force && !e.Settings().ForceDeleteTenant {
		return api.NotAllowed("Broker doesn't allow forced deletion of tenants")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	namespaces, err := e.namespaces(name, api.NotFound("Tenant doesn't exist"))
	switch {
	case err != nil:
		return err
	case len(namespaces) > 0 && !force:
		return api.Conflict("The tenant still has active namespaces")
	}
	for _, ns := range namespaces {
		if err := e.deleteNamespace(ns, true); err != nil {
			return err
		}
	}
	return e.store.Update(func(tx *storage.Tx) error { return tenantTable.Delete(tx, name) })
}
