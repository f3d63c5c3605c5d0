package engine

import (
	"maps"
	"net/http"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// This file has the admin operations on subscriptions. Each takes a partitioned topic too.

// Subscriptions lists the names of a topic's subscriptions.
func (e *Engine) Subscriptions(name names.Topic) ([]string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	topics, _, err := e.loadAll(name)
	var list []string
	for _, t := range topics {
		t.mu.Lock()
		list = slices.AppendSeq(list, maps.Keys(t.subscriptions))
		t.mu.Unlock()
	}
	return api.Set(slices.DeleteFunc(list, isReplicatorCursor)), err
}

// CreateSubscription adds a durable subscription, and creates its topic if the policies allow.
func (e *Engine) CreateSubscription(name names.Topic, subscription string, at api.Position, replicated bool) error {
	if !name.IsPersistent() {
		return api.Refuse(http.StatusBadRequest, "Create subscription on non-persistent topic can only be done through client")
	}
	if err := checkSubscriptionName(subscription); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	use := &firstUse{isWanted: true, refusal: api.Invalid("Topic does not exist and cannot be auto-created")}
	metadata, err := e.metadata(name, use)
	if err != nil {
		return err
	}
	targets := []names.Topic{name}
	if metadata.Partitions > 0 {
		targets = partitionNames(name, int(metadata.Partitions))
	}
	var drafts []*sub
	for _, target := range targets {
		t, err := e.loadOrCreate(target, use)
		if err != nil {
			return err
		}
		if t.sub(subscription) != nil {
			continue
		}
		start, _, err := t.findMessage(at.MessageID)
		if err != nil {
			return err
		}
		draft, err := t.draftSub(subscription, start, subOptions{isDurable: true, replicated: replicated, properties: at.Properties})
		if err != nil {
			return err
		}
		drafts = append(drafts, draft)
	}
	if len(drafts) == 0 {
		return api.Conflict("Subscription already exists for topic")
	}
	return e.addSubs(drafts...)
}

// DeleteSubscription removes a subscription. Without force, it may have no consumers.
func (e *Engine) DeleteSubscription(name names.Topic, subscription string, force bool) error {
	if isReplicatorCursor(subscription) {
		return api.Invalid("A replicator's cursor goes when its cluster is taken off the topic's or the namespace's list")
	}
	return e.withSubs(name, subscription, func(subs []*sub) error {
		if !force && slices.ContainsFunc(subs, (*sub).hasConsumers) {
			return api.Invalid("Subscription has active connected consumers")
		}
		return e.removeSubs(nil, subs...)
	})
}
