package engine

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// This file has the ways in which an admin operation reaches its topics. Each loads them, and holds Engine.mu meanwhile.
//
//	withTopic       one topic
//	withStored      one persistent topic; inTopic and inSub hold topic.mu too
//	onPartition     the same, with its own refusal of a partitioned topic
//	withPersistent  a persistent topic, or each of its partitions
//	eachPartition   each partition of a partitioned topic
//	withSubs        a subscription, on each partition that has it

// withTopic runs an admin operation on a topic that exists.
func withTopic[T any](e *Engine, name names.Topic, operate func(*topic) (T, error)) (result T, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	t, err := e.load(name)
	if err != nil {
		return result, err
	}
	return operate(t)
}

func withStored[T any](e *Engine, name names.Topic, operate func(*topic) (T, error)) (result T, err error) {
	return withTopic(e, name, func(t *topic) (T, error) {
		if t.stream == nil {
			return result, api.NotAllowed("A non-persistent topic stores no messages, so this is not allowed")
		}
		return operate(t)
	})
}

// inTopic runs read with topic.mu held.
func inTopic[T any](e *Engine, name names.Topic, read func(*topic) (T, error)) (T, error) {
	return withStored(e, name, func(t *topic) (T, error) {
		t.mu.Lock()
		defer t.mu.Unlock()
		return read(t)
	})
}

func inSub[T any](e *Engine, name names.Topic, subscription string, read func(*sub) T) (T, error) {
	return inTopic(e, name, func(t *topic) (result T, err error) {
		if s := t.subscriptions[subscription]; s != nil {
			return read(s), nil
		}
		return result, subscriptionNotFound(subscription, name)
	})
}

// onPartition runs an admin operation on one persistent topic.
func onPartition[T any](e *Engine, name names.Topic, ifPartitioned string, operate func(*topic) (T, error)) (result T, err error) {
	if err := e.refusePartitioned(name, ifPartitioned); err != nil {
		return result, err
	}
	return withStored(e, name, operate)
}

func (e *Engine) refusePartitioned(name names.Topic, reason string) error {
	count, err := e.partitionCount(name)
	if count > 0 {
		return api.NotAllowed("%s", reason)
	}
	return err
}

// withPersistent runs an admin operation on a persistent topic, or on each of its partitions.
func (e *Engine) withPersistent(name names.Topic, operation string, operate func(*topic) error) error {
	if !name.IsPersistent() {
		return api.NotAllowed("%s of a non-persistent topic is not allowed", operation)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	topics, _, err := e.loadAll(name)
	for i := 0; i < len(topics) && err == nil; i++ {
		err = operate(topics[i])
	}
	return err
}

func (e *Engine) eachPartition(name names.Topic, visit func(*topic) error) (api.PartitionedMetadata, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	missing := api.NotFound("Partitioned Topic %s not found", name)
	metadata, err := e.metadata(name, &firstUse{refusal: missing})
	if err != nil {
		return metadata, err
	} else if metadata.Partitions == 0 {
		return metadata, missing
	}
	topics, _, err := e.loadAll(name)
	for i := 0; i < len(topics) && err == nil; i++ {
		err = visit(topics[i])
	}
	return metadata, err
}

// withSubs runs an admin operation on a subscription, on each partition that has it.
func (e *Engine) withSubs(name names.Topic, subscription string, operate func([]*sub) error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	topics, isPartitioned, err := e.loadAll(name)
	if err != nil {
		return err
	}
	var subs []*sub
	for _, t := range topics {
		if s := t.sub(subscription); s != nil {
			subs = append(subs, s)
		}
	}
	switch {
	case len(subs) > 0:
		return operate(subs)
	case isPartitioned:
		return api.NotFound("Subscription not found")
	default:
		return subscriptionNotFound(subscription, name)
	}
}
