package catalog

import (
	"iter"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// Tenants is the broker's tenants.
type Tenants struct{ c *Catalog }

// List returns their names.
func (ts Tenants) List() ([]string, error) { return records.Keys(ts.c.store, records.Tenants) }

// Get returns a tenant.
func (ts Tenants) Get(name string) (api.Tenant, error) {
	return records.View(ts.c.store, func(tx *storage.Tx) (api.Tenant, error) {
		record, err := records.Need(tx, records.Tenants, name, tenantDoesNotExist())
		return record.Tenant, err
	})
}

// Create adds a tenant.
func (ts Tenants) Create(name string, tenant api.Tenant) error {
	if !names.Valid(name) {
		return api.Invalid("Tenant name is not valid")
	}
	isReplaced := false
	err := ts.c.update(func(tx *storage.Tx) error {
		if err := checkTenant(tx, tenant); err != nil {
			return err
		}
		old, exists, err := records.Tenants.Get(tx, name)
		switch {
		case err != nil:
			return err
		case exists && !ts.c.replacesTenant(tx, name, old, tenant):
			return api.Conflict("Tenant already exist")
		case !exists && exceeds(records.Tenants.Keys(tx, ""), 1, ts.c.Settings().MaxTenants):
			return api.Invalid("Exceed the maximum number of tenants")
		}
		isReplaced = exists
		return putTenant(tx, name, tenant)
	})
	if err == nil && isReplaced {
		ts.c.listener.GrantsChanged(Scope{Tenant: name})
	}
	return err
}

// exceeds reports whether so many more keys would pass a limit, where 0 is no limit.
func exceeds(keys iter.Seq[string], more int, limit int32) bool {
	if limit <= 0 {
		return false
	}
	for range keys {
		more++
	}
	return more > int(limit)
}

// Update replaces a tenant's settings.
func (ts Tenants) Update(name string, tenant api.Tenant) error {
	err := ts.c.update(func(tx *storage.Tx) error {
		if err := checkTenant(tx, tenant); err != nil {
			return err
		}
		old, err := records.Need(tx, records.Tenants, name, api.NotFound("Tenant %s not found", name))
		if err != nil {
			return err
		}
		for _, cluster := range old.AllowedClusters {
			isDropped := !slices.Contains(tenant.AllowedClusters, cluster)
			if isDropped && records.HasPrefix(tx, records.Namespaces, name+"/"+cluster+"/") {
				return api.Conflict("Failed to update the tenant because active namespaces are present in colos [%s]. "+
					"Please delete those namespaces first", cluster)
			}
		}
		return putTenant(tx, name, tenant)
	})
	if err == nil {
		ts.c.listener.GrantsChanged(Scope{Tenant: name})
	}
	return err
}

func putTenant(tx *storage.Tx, name string, tenant api.Tenant) error {
	tenant.AllowedClusters = api.Set(tenant.AllowedClusters)
	if tenant.AdminRoles != nil {
		tenant.AdminRoles = api.Set(tenant.AdminRoles)
	}
	return records.Tenants.Put(tx, name, records.Tenant{Tenant: tenant})
}

func checkTenant(tx *storage.Tx, tenant api.Tenant) error {
	if err := checkAllowedClusters(tx, tenant.AllowedClusters); err != nil {
		return err
	}
	if slices.ContainsFunc(tenant.AdminRoles, func(role string) bool { return role != strings.TrimSpace(role) }) {
		return api.Invalid("AdminRoles contains whitespace in the beginning or end.")
	}
	return nil
}

func checkAllowedClusters(tx *storage.Tx, clusters []string) error {
	isBlank := func(cluster string) bool { return strings.TrimSpace(cluster) == "" }
	isMissing := func(cluster string) bool { return cluster != names.GlobalCluster && !records.Clusters.Has(tx, cluster) }
	switch {
	case clusters == nil:
		return api.Invalid("Clusters cannot be null")
	case len(clusters) == 0 || slices.ContainsFunc(clusters, isBlank):
		return api.Invalid("Clusters cannot be empty or blank")
	case slices.ContainsFunc(clusters, isMissing):
		return api.Invalid("Clusters do not exist")
	}
	return nil
}

// Delete removes a tenant that has no namespaces.
func (ts Tenants) Delete(name string) error {
	return ts.c.update(func(tx *storage.Tx) error {
		if !records.Tenants.Has(tx, name) {
			return api.NotFound("Tenant doesn't exist")
		}
		if records.HasPrefix(tx, records.Namespaces, name+"/") {
			return api.Conflict("The tenant still has active namespaces")
		}
		return records.Tenants.Delete(tx, name)
	})
}
