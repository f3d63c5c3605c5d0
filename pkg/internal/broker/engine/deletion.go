package engine

import (
	"errors"
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// unlessForced refuses to delete a topic that has clients.
func unlessForced(force bool) func(*slot) error {
	return func(s *slot) error {
		t := s.topic.Load()
		if force || t == nil {
			return nil
		}
		if count := t.Clients(); count > 0 {
			return api.Invalid("Topic has %d connected producers/consumers", count)
		}
		return nil
	}
}

// DeleteTopic removes a topic that is not partitioned. Without force, nobody may be connected to it.
func (e *Engine) DeleteTopic(name names.Topic, force bool) error {
	plan := func() (*catalog.Deletion, error) { return e.Catalog.Topics.Deletion(name, false) }
	return e.topics.remove(plan, unlessForced(force))
}

// DeletePartitionedTopic removes a partitioned topic and its partitions, all or none.
func (e *Engine) DeletePartitionedTopic(name names.Topic, force bool) error {
	plan := func() (*catalog.Deletion, error) { return e.Catalog.Topics.PartitionedDeletion(name) }
	return e.topics.remove(plan, unlessForced(force))
}

// DeleteNamespace removes a namespace that has no topics or, with force, a namespace and its topics.
func (e *Engine) DeleteNamespace(ns names.Namespace, force bool) error {
	plan := func() (*catalog.Deletion, error) { return e.Catalog.Namespaces.Deletion(ns, force) }
	return e.topics.remove(plan, nil)
}

// DeleteTenant removes a tenant that has no namespaces or, with force, a tenant and all that it has.
func (e *Engine) DeleteTenant(name string, force bool) error {
	if !force {
		return e.Catalog.Tenants.Delete(name)
	}
	if !e.Settings().ForceDeleteTenant {
		return api.NotAllowed("Broker doesn't allow forced deletion of tenants")
	}
	namespaces, err := e.Catalog.Namespaces.List(name)
	if err != nil && api.StatusOf(err) == 0 { // The deletion has its own words for a missing tenant.
		return err
	}
	for _, ns := range namespaces {
		if err := e.DeleteNamespace(ns, true); err != nil {
			return err
		}
	}
	return e.Catalog.Tenants.Delete(name)
}

// errActiveAgain ends the deletion of a topic that someone has used since it was found inactive.
var errActiveAgain = errors.New("the topic is in use again")

func (r *registry) deleteInactive(name names.Topic) error {
	plan := func() (*catalog.Deletion, error) {
		return r.catalog.Topics.Deletion(name, r.catalog.Settings().DeleteInactivePartitioned)
	}
	err := r.remove(plan, func(s *slot) error {
		t, err := r.load(s, purpose{isVisit: true})
		if err == nil && !t.Upkeep().IsInactive(r.env.Now()) {
			return errActiveAgain
		}
		return err
	})
	if errors.Is(err, errActiveAgain) || isMissing(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("delete the inactive topic %s: %w", name, err)
	}
	r.env.Logger.Info("deleted an inactive topic", "topic", name.String())
	return nil
}
