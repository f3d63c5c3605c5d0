package engine

import (
	"cmp"
	"errors"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"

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
func (e *Engine) Select(selection Selection) ([]names.Topic, error) {
	all, err := e.allTopicNames()
	all = slices.DeleteFunc(all, func(name names.Topic) bool { return !selection.has(name) })
	slices.SortFunc(all, func(a, b names.Topic) int { return cmp.Compare(topicKey(a), topicKey(b)) })
	return all, err
}

// visitAll holds Engine.mu for one topic at a time, and goes on after a failure. Unlike a sweep, it takes in the dormant topics.
func (e *Engine) visitAll(selection Selection, work func(*topic) error) error {
	list, err := e.Select(selection)
	for _, name := range list {
		err = errors.Join(err, e.visit(name, work))
	}
	return err
}

func (e *Engine) loadedIn(selection Selection) (topics []*topic) {
	for name, t := range e.topics {
		if selection.has(name) {
			topics = append(topics, t)
		}
	}
	return topics
}

// UnloadSelection sends the topics' clients away to look them up again.
func (e *Engine) UnloadSelection(selection Selection) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.unload(e.loadedIn(selection))
}

// ClearBacklogs acknowledges every message for one subscription, on the topics that have it, or for all if none is named.
func (e *Engine) ClearBacklogs(selection Selection, subscription string) error {
	var hasTopics, isFound bool
	err := e.visitAll(selection, func(t *topic) error {
		if t.stream == nil {
			return nil
		}
		hasTopics = true
		subs, end := t.userSubs(), t.stream.End()
		t.mu.Lock()
		for _, s := range subs {
			if subscription == "" || s.name == subscription {
				isFound = true
				s.skipBefore(end)
			}
		}
		t.mu.Unlock()
		return e.save([]*topic{t})
	})
	if err == nil && subscription != "" && hasTopics && !isFound {
		return api.NotFound("Subscription %s not found for namespace %s", subscription, selection.Namespace)
	}
	return err
}

// UnsubscribeSelection deletes a subscription from the topics that have it, or from none if it is in use.
func (e *Engine) UnsubscribeSelection(selection Selection, subscription string) error {
	busy := api.Invalid("Subscription has active connected consumers")
	isBusy := func(t *topic) bool { s := t.sub(subscription); return s != nil && s.hasConsumers() }
	e.mu.Lock()
	anyIsBusy := slices.ContainsFunc(e.loadedIn(selection), isBusy)
	e.mu.Unlock()
	if anyIsBusy {
		return busy
	}
	return e.visitAll(selection, func(t *topic) error {
		if isBusy(t) { // A consumer has come meanwhile.
			return busy
		}
		if s := t.sub(subscription); s != nil && !isReplicatorCursor(subscription) {
			return e.removeSubs(nil, s)
		}
		return nil
	})
}

// Sample is one topic's statistics.
type Sample struct {
	Name names.Topic
	TopicStats
	// Pending counts the entries that are on their way to the disk.
	Pending int64
}

// Survey measures the topics, in order. Those that are not loaded have backlogs too.
func (e *Engine) Survey(selection Selection) (samples []Sample, err error) {
	err = e.visitAll(selection, func(t *topic) error {
		stats, err := t.stats(StatsOptions{})
		if err != nil {
			return err
		}
		sample := Sample{Name: t.name, TopicStats: stats}
		if t.stream != nil {
			sample.Pending = t.stream.Pending()
		}
		samples = append(samples, sample)
		return nil
	})
	if errors.Is(err, storage.ErrCorrupt) {
		e.logger.Error("the statistics leave out damaged topics", "error", err)
		return samples, nil
	}
	return samples, err
}
