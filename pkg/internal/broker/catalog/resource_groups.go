package catalog

import (
	"cmp"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/rate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

const noResourceGroup = "ResourceGroup does not exist"

// ResourceGroups is the groups of namespaces that share a publish limit.
type ResourceGroups struct {
	c *Catalog

	mu sync.Mutex
	// limits is by group. A limit is changed in place, because topics hold it.
	limits map[string]*rate.Shared
}

func (gs *ResourceGroups) load() error {
	groups, err := records.View(gs.c.store, func(tx *storage.Tx) (map[string]api.ResourceGroup, error) {
		return records.ResourceGroups.All(tx, "")
	})
	for name, group := range groups {
		gs.enforce(name, group)
	}
	return err
}

func (gs *ResourceGroups) enforce(name string, group api.ResourceGroup) {
	gs.mu.Lock()
	limit := cmp.Or(gs.limits[name], new(rate.Shared))
	gs.limits[name] = limit
	gs.mu.Unlock()
	limit.Set(int64(*group.PublishMessages), *group.PublishBytes)
}

func (gs *ResourceGroups) limit(name string) *rate.Shared {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	return gs.limits[name]
}

// List returns the groups' names.
func (gs *ResourceGroups) List() ([]string, error) {
	return records.Keys(gs.c.store, records.ResourceGroups)
}

// Get returns a group's limits.
func (gs *ResourceGroups) Get(name string) (api.ResourceGroup, error) {
	return records.View(gs.c.store, func(tx *storage.Tx) (api.ResourceGroup, error) {
		return records.Need(tx, records.ResourceGroups, name, api.NotFound(noResourceGroup))
	})
}

// Put changes the limits that are given, and creates the group if it is missing.
func (gs *ResourceGroups) Put(name string, group api.ResourceGroup) error {
	if len(name) > names.MaxLength {
		return api.Invalid("ResourceGroup name is longer than %d bytes", names.MaxLength)
	}
	gs.c.mu.Lock()
	defer gs.c.mu.Unlock()
	err := gs.c.store.Update(func(tx *storage.Tx) error {
		old, _, err := records.ResourceGroups.Get(tx, name)
		if err != nil {
			return err
		}
		group.PublishMessages = cmp.Or(group.PublishMessages, old.PublishMessages, new(int32(-1)))
		group.PublishBytes = cmp.Or(group.PublishBytes, old.PublishBytes, new(int64(-1)))
		group.DispatchMessages = cmp.Or(group.DispatchMessages, old.DispatchMessages, new(int32(-1)))
		group.DispatchBytes = cmp.Or(group.DispatchBytes, old.DispatchBytes, new(int64(-1)))
		return records.ResourceGroups.Put(tx, name, group)
	})
	if err == nil {
		gs.enforce(name, group)
	}
	return err
}

// Delete removes a group that no namespace is in.
func (gs *ResourceGroups) Delete(name string) error {
	gs.c.mu.Lock()
	defer gs.c.mu.Unlock()
	err := gs.c.store.Update(func(tx *storage.Tx) error {
		if !records.ResourceGroups.Has(tx, name) {
			return api.NotFound(noResourceGroup)
		}
		namespaces, err := records.Namespaces.All(tx, "")
		if err != nil {
			return err
		}
		for _, record := range namespaces {
			if group, _ := policy.ResourceGroup.In(record.Policies); group == name {
				return api.Invalid("ResourceGroup is in use")
			}
		}
		return records.ResourceGroups.Delete(tx, name)
	})
	if err != nil {
		return err
	}
	gs.mu.Lock()
	defer gs.mu.Unlock()
	delete(gs.limits, name)
	return nil
}

// Join puts a namespace under a group's limits.
func (gs *ResourceGroups) Join(ns names.Namespace, group string) error {
	return gs.c.Policies.changeNamespace(ns, func(tx *storage.Tx, l policy.Layers) (policy.Set, error) {
		if !records.ResourceGroups.Has(tx, group) {
			return nil, api.Invalid(noResourceGroup)
		}
		return policy.ResourceGroup.Put(l.Namespace, group), nil
	})
}
