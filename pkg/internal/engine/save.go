package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/storage"
)

// markUnsaved has the topic's changed cursors and marks saved within a second. The caller holds topic.mu.
func (t *topic) markUnsaved() {
	if t.isUnsaved || t.stream == nil {
		return
	}
	t.isUnsaved = true
	t.engine.unsavedMu.Lock()
	defer t.engine.unsavedMu.Unlock()
	t.engine.unsaved[t] = struct{}{}
}

func (e *Engine) forgetUnsaved(topics []*topic) {
	e.unsavedMu.Lock()
	defer e.unsavedMu.Unlock()
	for _, t := range topics {
		delete(e.unsaved, t)
	}
}

func (e *Engine) saveChanged() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.unsavedMu.Lock()
	topics := slices.Collect(maps.Keys(e.unsaved))
	e.unsavedMu.Unlock()
	// A topic that failed to load, or to be saved as it was deleted, may have been loaded again since.
	return e.save(slices.DeleteFunc(topics, func(t *topic) bool {
		isStale := e.topics[t.name] != t
		if isStale {
			e.forgetUnsaved([]*topic{t})
		}
		return isStale
	}))
}

// changes is what a topic has to save.
type changes struct {
	topic         *topic
	subscriptions map[*sub]subscriptionRecord
	dedup         *dedupRecord
}

// save writes what has changed in the topics, in one commit. The caller holds Engine.mu.
func (e *Engine) save(topics []*topic) (err error) {
	e.forgetUnsaved(topics)
	var all []changes
	for _, t := range topics {
		c, failure := t.takeChanges()
		if err = errors.Join(err, failure); len(c.subscriptions) > 0 || c.dedup != nil {
			all = append(all, c)
		}
	}
	if len(all) == 0 {
		return err
	}
	failure := e.store.Update(func(tx *storage.Tx) (err error) {
		for _, c := range all {
			err = errors.Join(err, c.write(tx))
		}
		return err
	})
	for _, c := range all {
		c.settle(failure == nil)
	}
	if err = errors.Join(err, failure); err != nil {
		return fmt.Errorf("save cursors: %w", err)
	}
	return nil
}

func (t *topic) takeChanges() (c changes, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c = changes{topic: t, subscriptions: map[*sub]subscriptionRecord{}}
	t.isUnsaved = false
	for _, s := range t.subscriptions {
		if !s.isUnsaved {
			continue
		}
		cursor, failure := s.core.Cursor().Save()
		if err = errors.Join(err, failure); failure == nil {
			c.subscriptions[s], s.isUnsaved = subscriptionRecord{cursor, s.properties, s.replicated}, false
		}
	}
	if d := t.dedup; d != nil && d.isUnsaved {
		c.dedup, d.isUnsaved = &dedupRecord{Upto: d.Upto, Marks: maps.Clone(d.Marks)}, false
	}
	return c, err
}

func (c changes) write(tx *storage.Tx) (err error) {
	key := streamKey(c.topic.record.Stream)
	for s, record := range c.subscriptions {
		err = errors.Join(err, subscriptionTable.Put(tx, key+s.name, record))
	}
	if c.dedup != nil {
		err = errors.Join(err, dedupTable.Put(tx, key, *c.dedup))
	}
	return err
}

// settle has the changes written again later if they were not saved.
func (c changes) settle(isSaved bool) {
	t := c.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	if isSaved {
		if c.dedup != nil {
			t.dedup.savedUpto = c.dedup.Upto
		}
		return
	}
	for s := range c.subscriptions {
		s.markUnsaved()
	}
	if c.dedup != nil {
		t.dedup.isUnsaved = true
		t.markUnsaved()
	}
}
