package engine

import (
	"errors"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// This file has the admin operations on many topics at once.

// Selection is the topics of a namespace that fall in a range. The zero value is every topic of the broker.
type Selection struct {
	Namespace names.Namespace
	Range     api.Range
}

func (s Selection) has(name names.Topic) bool {
	return s == Selection{} || name.Namespace == s.Namespace && s.Range.Has(name.String())
}

// Select lists the topics in order, each partition by itself.
func (e *Engine) Select(selection Selection) (list []names.Topic, err error) {
	var keys []string
	err = e.Catalog.Topics.Each(selection.Namespace, func(name names.Topic) bool {
		if selection.has(name) {
			keys = append(keys, records.TopicKey(name))
		}
		return true
	})
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		name, _ := records.ParseTopicKey(key) // TopicKey wrote it.
		list = append(list, name)
	}
	return list, err
}

// visitAll goes on after a failure.
func (e *Engine) visitAll(selection Selection, work func(*topic.Topic) error) error {
	list, err := e.Select(selection)
	v := &visitor{r: e.topics}
	v.fail(err)
	for _, name := range list {
		v.visit(name, work)
		v.relieve()
	}
	e.maintenance.churn.Add(int64(len(list)))
	return v.finish()
}

// UnloadSelection sends the topics' clients away to look them up again.
func (e *Engine) UnloadSelection(selection Selection) error {
	list, err := e.Select(selection)
	if err != nil {
		return err
	}
	return e.unload(list)
}

// unload also closes each topic's ledger, even if the topic was not loaded, as under a broker that lives for
// one command.
func (e *Engine) unload(list []names.Topic) error {
	v := &visitor{r: e.topics}
	for _, name := range list {
		if name.IsPersistent() {
			v.visit(name, func(t *topic.Topic) error {
				t.CloseLedger()
				return nil
			})
			v.relieve()
		}
	}
	return errors.Join(v.finish(), e.topics.unload(list))
}

// ClearBacklogs acknowledges every message for one subscription, on the topics that have it,
// or for all if none is named.
func (e *Engine) ClearBacklogs(selection Selection, subscription string) error {
	var hasTopics, isFound bool
	err := e.visitAll(selection, func(t *topic.Topic) error {
		if !t.IsPersistent() {
			return nil
		}
		hasTopics = true
		for _, s := range t.Backlogs() {
			if subscription == "" || s.Name() == subscription {
				isFound = true
				s.ClearBacklog()
			}
		}
		return nil
	})
	err = errors.Join(err, e.env.Saver.SaveAll())
	if err == nil && subscription != "" && hasTopics && !isFound {
		return api.NotFound("Subscription %s not found for namespace %s", subscription, selection.Namespace)
	}
	return err
}

// UnsubscribeSelection deletes a subscription from the topics that have it, or from none if it is in use.
func (e *Engine) UnsubscribeSelection(selection Selection, subscriptionName string) error {
	loaded := slices.DeleteFunc(e.topics.all(), func(s *slot) bool { return !selection.has(s.name) })
	if hasConsumers(loaded, subscriptionName) {
		return topic.SubscriptionBusy()
	}
	if subscription.IsReplicatorName(subscriptionName) {
		return nil
	}
	return e.visitAll(selection, func(t *topic.Topic) error {
		_, err := topic.DeleteSubscription([]*topic.Topic{t}, subscriptionName, false)
		return err
	})
}

// Sample is one topic's statistics.
type Sample struct {
	Name names.Topic
	topic.Stats
}

// Survey measures the topics, in order. Those that are not loaded have backlogs too.
func (e *Engine) Survey(selection Selection, take func(Sample)) error {
	err := e.visitAll(selection, func(t *topic.Topic) error {
		stats, err := t.Report().Stats(topic.StatsOptions{})
		if err == nil {
			take(Sample{Name: t.Name(), Stats: stats})
		}
		return err
	})
	if errors.Is(err, storage.ErrCorrupt) {
		e.env.Logger.Error("the statistics leave out damaged topics", "error", err)
		return nil
	}
	return err
}
