package engine

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// This file brings topics into memory and takes them out again. Engine.mu is held throughout.

// firstUse says how a missing topic is treated.
type firstUse struct {
	// isWanted is false if the client asks that only a missing partition be created.
	isWanted bool
	refusal  error
}

// load returns a topic that exists.
func (e *Engine) load(name names.Topic) (*topic, error) { return e.loadOrCreate(name, nil) }

func (e *Engine) loadOrCreate(name names.Topic, use *firstUse) (*topic, error) {
	if t := e.topics[name]; t != nil {
		return t, nil
	}
	if e.closed {
		return nil, api.Refuse(http.StatusServiceUnavailable, "The broker is shutting down")
	}
	isMissing, err := view(e, func(tx *storage.Tx) (bool, error) {
		if topicTable.Has(tx, topicKey(name)) {
			return false, nil
		}
		return true, e.checkFirstUse(tx, name, use)
	})
	switch {
	case err != nil || !isMissing:
	case name.IsPersistent():
		err = e.store.Update(func(tx *storage.Tx) error { return e.createTopics(tx, []names.Topic{name}, nil) })
	default:
		e.topicsChanged(name.Namespace) // It gets no record, and exists while it is loaded.
	}
	if err != nil {
		return nil, err
	}
	t, err := e.openTopic(name)
	if err != nil {
		return nil, err
	}
	e.topics[name] = t
	delete(e.dormant, name)
	return t, nil
}

func (e *Engine) checkFirstUse(tx *storage.Tx, name names.Topic, use *firstUse) error {
	layers, err := e.namespaceLayers(tx, name.Namespace, namespaceNotFound())
	if err != nil {
		return err
	}
	hasBase, isWithin, err := partitionOf(tx, name)
	switch {
	case err != nil:
		return err
	case use == nil:
		return topicNotFound(name)
	case isWithin:
		return nil
	case partitionedTable.Has(tx, topicKey(name)):
		return api.Conflict("%s is a partitioned topic: use its partitions", name)
	case hasBase || !use.isWanted || !policy.AutoTopicCreation.Effective(layers).Allowed:
		return use.refusal
	}
	return nil
}

// loadAll returns the existing partitions of a partitioned topic, or else the topic itself.
func (e *Engine) loadAll(name names.Topic) (topics []*topic, isPartitioned bool, err error) {
	count, err := e.partitionCount(name)
	if err != nil {
		return nil, false, err
	}
	if count == 0 {
		t, err := e.load(name)
		if err != nil {
			return nil, false, err
		}
		return []*topic{t}, false, nil
	}
	for i := range count {
		if t, err := e.load(name.Partition(i)); err == nil {
			topics = append(topics, t)
		} else if api.StatusOf(err) != http.StatusNotFound {
			return nil, true, err
		}
	}
	return topics, true, nil
}

// openTopic reads a topic from the store, and does the work that fell due while it was not loaded.
func (e *Engine) openTopic(name names.Topic) (*topic, error) {
	t := &topic{
		engine: e, name: name, producers: map[string]*Producer{}, subscriptions: map[string]*sub{},
		loadedAt: e.now(), lastActive: e.now(),
	}
	_, t.partition = name.CutPartition()
	var (
		layers  policy.Layers
		records map[string]subscriptionRecord
	)
	err := e.store.View(func(tx *storage.Tx) (err error) {
		if layers, err = e.topicLayers(tx, name); err != nil {
			return err
		}
		if t.record, _, err = topicTable.Get(tx, topicKey(name)); err != nil || t.record.Stream == 0 {
			return err
		}
		records, err = subscriptionTable.All(tx, streamKey(t.record.Stream))
		return err
	})
	if err == nil {
		t.rules = resolve(layers)
		err = t.restore(records)
	}
	if err == nil {
		err = t.applyPolicies(layers)
	}
	if err != nil {
		t.close()
		retire(t)
		return nil, fmt.Errorf("load %s: %w", name, err)
	}
	t.restoredAt = e.now()
	t.catchUp()
	return t, nil
}

func (t *topic) restore(records map[string]subscriptionRecord) (err error) {
	if t.record.Stream == 0 {
		return nil
	}
	if t.stream, err = t.engine.store.Stream(t.record.Stream); err != nil {
		return err
	}
	t.isUnsaved = true // So nothing lists it for saving while it is half restored.
	for name, record := range records {
		cursor, err := record.Cursor.Restore()
		if err != nil {
			return fmt.Errorf("subscription %s: %w", name, err)
		}
		if cursor.Reach() > t.stream.End() { // It would take the next messages for acknowledged.
			return fmt.Errorf("%w: subscription %s has acknowledged entries that the log lacks; run `pulsar-daemon repair`", storage.ErrCorrupt, name)
		}
		s := t.newSub(name, cursor, true)
		s.properties, s.replicated = record.Properties, record.Replicated
		t.subscriptions[name] = s
		if err := s.restoreClaims(record.Claims); err != nil {
			return fmt.Errorf("subscription %s: %w", name, err)
		}
	}
	if err := errors.Join(t.restoreView(), t.restoreDedup(), t.restoreBuffer()); err != nil {
		return err
	}
	isChanged := t.dedup != nil && t.dedup.isUnsaved || t.txns != nil && t.txns.isUnsaved
	for _, s := range t.subscriptions {
		isChanged = isChanged || s.isUnsaved
	}
	t.isUnsaved = false
	if isChanged {
		t.markUnsaved()
	}
	return nil
}

// catchUp does, as a topic loads, what a broker that had been running would have done by now.
func (t *topic) catchUp() {
	now := t.engine.now()
	if err := errors.Join(t.expireMessages(now), t.evictOverQuota(now), t.trim(now)); err != nil {
		t.engine.logger.Error("maintenance failed", "topic", t.name.String(), "error", err)
	}
}

// unload closes topics, and forgets them once they are saved.
func (e *Engine) unload(topics []*topic) error {
	for _, t := range topics {
		t.close()
		delete(e.topics, t.name)
		if t.lastActive.After(e.openedAt) {
			e.lastUsed[t.name] = t.lastActive
		}
	}
	err := e.save(topics)
	retire(topics...)
	return err
}
