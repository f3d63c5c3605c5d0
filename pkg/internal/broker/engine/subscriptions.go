package engine

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// This file has the admin operations on subscriptions. Each takes a partitioned topic too.

// Subscriptions lists the names of a topic's subscriptions.
func (e *Engine) Subscriptions(name names.Topic) ([]string, error) {
	var list []string
	err := e.fanOut(name, purpose{}, func(topics []*topic.Topic) error {
		for _, t := range topics {
			list = append(list, t.SubscriptionNames()...)
		}
		list = api.Set(list)
		return nil
	})
	return api.Set(list), err
}

// CreateSubscription adds a durable subscription, and creates its topic if the policies allow.
func (e *Engine) CreateSubscription(
	name names.Topic, subscriptionName string, at api.Position, isReplicated bool,
) error {
	if !name.IsPersistent() {
		return api.Refuse(
			http.StatusBadRequest,
			"Create subscription on non-persistent topic can only be done through client",
		)
	}
	if err := subscription.CheckName(subscriptionName); err != nil {
		return err
	}
	use := catalog.FirstUse{MayCreate: true, Refusal: api.Invalid("Topic does not exist and cannot be auto-created")}
	if _, err := e.Catalog.Topics.MetadataFor(name, use); err != nil {
		return err
	}
	created := 0
	err := e.fanOut(name, purpose{firstUse: &use}, func(topics []*topic.Topic) error {
		count, err := topic.CreateSubscription(topics, subscriptionName, at, isReplicated)
		created += count
		return err
	})
	if err == nil && created == 0 {
		return api.Conflict("Subscription already exists for topic")
	}
	return err
}

// DeleteSubscription removes a subscription. Without force, it may have no consumers.
func (e *Engine) DeleteSubscription(name names.Topic, subscriptionName string, force bool) error {
	if subscription.IsReplicatorName(subscriptionName) {
		return api.Invalid(
			"A replicator's cursor goes when its cluster is taken off the topic's or the namespace's list",
		)
	}
	count, err := e.Catalog.Topics.PartitionCount(name)
	if err != nil {
		return err
	}
	if !force && hasConsumers(e.topics.among(catalog.PartitionNames(name, count)), subscriptionName) {
		return topic.SubscriptionBusy()
	}
	deleted := 0
	err = e.fanOut(name, purpose{}, func(topics []*topic.Topic) error {
		count, err := topic.DeleteSubscription(topics, subscriptionName, force)
		deleted += count
		return err
	})
	if err == nil && deleted == 0 {
		return e.subscriptionNotFound(name, subscriptionName)
	}
	return err
}

func hasConsumers(slots []*slot, subscription string) bool {
	return slices.ContainsFunc(slots, func(slot *slot) bool {
		t := slot.topic.Load()
		if t == nil {
			return false
		}
		s := t.Subscription(subscription)
		return s != nil && s.HasConsumers()
	})
}

func (e *Engine) subscriptionNotFound(name names.Topic, subscription string) error {
	count, err := e.Catalog.Topics.PartitionCount(name)
	if count > 0 {
		return api.NotFound("Subscription not found")
	}
	return cmp.Or(err, topic.SubscriptionNotFound(subscription, name))
}

// ReadSubscription looks at a subscription on each partition that has it.
func (e *Engine) ReadSubscription(name names.Topic, subscription string, read func(*topic.Subscription)) error {
	return e.withSubscriptions(name, subscription, func(subs []*topic.Subscription) error {
		for _, s := range subs {
			read(s)
		}
		return nil
	})
}

// ChangeSubscription changes one on each partition that has it. Unlike a consumer's acknowledgements,
// the change is saved before it returns.
func (e *Engine) ChangeSubscription(
	name names.Topic,
	subscription string,
	change func(*topic.Subscription) error,
) error {
	if !name.IsPersistent() {
		return api.NotAllowed("A non-persistent topic has no backlog, so this is not allowed")
	}
	return e.withSubscriptions(name, subscription, func(subs []*topic.Subscription) (err error) {
		topics := make([]*topic.Topic, len(subs))
		for i, s := range subs {
			topics[i] = s.Topic()
			err = cmp.Or(err, change(s))
		}
		return errors.Join(err, e.env.Saver.Save(topics...))
	})
}

func (e *Engine) withSubscriptions(
	name names.Topic,
	subscription string,
	work func([]*topic.Subscription) error,
) error {
	isFound := false
	err := e.fanOut(name, purpose{}, func(topics []*topic.Topic) error {
		var subs []*topic.Subscription
		for _, t := range topics {
			if s := t.Subscription(subscription); s != nil {
				subs = append(subs, s)
				isFound = true
			}
		}
		return work(subs)
	})
	if err == nil && !isFound {
		return e.subscriptionNotFound(name, subscription)
	}
	return err
}

// Expire expires the entries of a subscription that are older than the age. Pulsar refuses that if there is no backlog.
func (e *Engine) Expire(name names.Topic, subscription string, ageSeconds int64) error {
	hadBacklog := false
	err := e.ChangeSubscription(name, subscription, func(s *topic.Subscription) error {
		hadBacklog = hadBacklog || s.HasBacklog()
		return s.Topic().Expire(age(ageSeconds), s)
	})
	if err == nil && !hadBacklog {
		return nothingToExpire(name, subscription)
	}
	return err
}

func nothingToExpire(name names.Topic, subscription string) error {
	return api.Conflict(
		"Expire message by timestamp not issued on topic %s for subscription %s due to ongoing message "+
			"expiration not finished or subscription almost catch  up. If it's performed on a partitioned topic operation "+
			"might succeeded on other partitions, please check stats of individual partition.",
		name,
		subscription,
	)
}

// ExpireAll is Expire for every subscription. One that has no backlog makes it a refusal, after the others
// have expired.
func (e *Engine) ExpireAll(name names.Topic, ageSeconds int64) error {
	if !name.IsPersistent() {
		return notPersistent("Expiry")
	}
	hadBacklog := map[string]bool{}
	err := e.fanOut(name, purpose{}, func(topics []*topic.Topic) (err error) {
		for _, t := range topics {
			all := t.Backlogs()
			for _, s := range all {
				hadBacklog[s.Name()] = hadBacklog[s.Name()] || s.HasBacklog()
			}
			err = cmp.Or(err, t.Expire(age(ageSeconds), all...))
		}
		return errors.Join(err, e.env.Saver.Save(topics...))
	})
	for _, subscription := range slices.Sorted(maps.Keys(hadBacklog)) {
		if err == nil && !hadBacklog[subscription] {
			err = nothingToExpire(name, subscription)
		}
	}
	return err
}

func age(seconds int64) time.Duration {
	return time.Duration(min(max(seconds, 0), math.MaxInt32)) * time.Second
}
