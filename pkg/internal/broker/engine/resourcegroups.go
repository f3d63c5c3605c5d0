package engine

import (
	"cmp"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

const noResourceGroup = "ResourceGroup does not exist"

// groupLimit is the publish limit that the topics of a resource group's namespaces share. A nil one limits nothing.
type groupLimit struct {
	mu    sync.Mutex // A leaf.
	limit limiter
}

func (g *groupLimit) charge(now time.Time, messages, bytes int64) {
	if g != nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.limit.charge(now, messages, bytes)
	}
}

func (g *groupLimit) wait(now time.Time) time.Duration {
	if g == nil {
		return 0
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.limit.wait(now)
}

func (e *Engine) loadResourceGroups() error {
	groups, err := view(e, func(tx *storage.Tx) (map[string]api.ResourceGroup, error) { return resourceGroupTable.All(tx, "") })
	e.groups = map[string]*groupLimit{}
	for name, group := range groups {
		e.enforceGroup(name, group)
	}
	return err
}

// enforceGroup changes the limit in place, because topics hold it. The caller holds Engine.mu.
func (e *Engine) enforceGroup(name string, group api.ResourceGroup) {
	g := cmp.Or(e.groups[name], new(groupLimit))
	e.groups[name] = g
	g.mu.Lock()
	defer g.mu.Unlock()
	g.limit.set(int64(*group.PublishMessages), *group.PublishBytes, time.Second)
}

// ResourceGroups lists the groups' names.
func (e *Engine) ResourceGroups() ([]string, error) { return keysOf(e, resourceGroupTable) }

// ResourceGroup returns a group's limits.
func (e *Engine) ResourceGroup(name string) (api.ResourceGroup, error) {
	return view(e, func(tx *storage.Tx) (api.ResourceGroup, error) {
		return need(tx, resourceGroupTable, name, api.NotFound(noResourceGroup))
	})
}

// PutResourceGroup changes the limits that are given, and creates the group if it is missing.
func (e *Engine) PutResourceGroup(name string, group api.ResourceGroup) error {
	if len(name) > names.MaxLength {
		return api.Invalid("ResourceGroup name is longer than %d bytes", names.MaxLength)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	err := e.store.Update(func(tx *storage.Tx) error {
		old, _, err := resourceGroupTable.Get(tx, name)
		if err != nil {
			return err
		}
		group.PublishMessages = cmp.Or(group.PublishMessages, old.PublishMessages, new(int32(-1)))
		group.PublishBytes = cmp.Or(group.PublishBytes, old.PublishBytes, new(int64(-1)))
		group.DispatchMessages = cmp.Or(group.DispatchMessages, old.DispatchMessages, new(int32(-1)))
		group.DispatchBytes = cmp.Or(group.DispatchBytes, old.DispatchBytes, new(int64(-1)))
		return resourceGroupTable.Put(tx, name, group)
	})
	if err == nil {
		e.enforceGroup(name, group)
	}
	return err
}

// DeleteResourceGroup removes a group that no namespace is in.
func (e *Engine) DeleteResourceGroup(name string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	err := e.store.Update(func(tx *storage.Tx) error {
		if !resourceGroupTable.Has(tx, name) {
			return api.NotFound(noResourceGroup)
		}
		namespaces, err := namespaceTable.All(tx, "")
		if err != nil {
			return err
		}
		for _, record := range namespaces {
			if group, _ := policy.ResourceGroup.In(record.Policies); group == name {
				return api.Invalid("ResourceGroup is in use")
			}
		}
		return resourceGroupTable.Delete(tx, name)
	})
	if err == nil {
		delete(e.groups, name)
	}
	return err
}

// JoinResourceGroup puts a namespace under a group's limits.
func (e *Engine) JoinResourceGroup(ns names.Namespace, group string) error {
	return e.changeNamespace(ns, func(tx *storage.Tx, l policy.Layers) (policy.Set, error) {
		if !resourceGroupTable.Has(tx, group) {
			return nil, api.Invalid(noResourceGroup)
		}
		return policy.ResourceGroup.Put(l.Namespace, group), nil
	})
}
