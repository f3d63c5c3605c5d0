package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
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

// retire keeps topics that are no longer loaded from writing over what their successors save.
func retire(topics ...*topic) {
	for _, t := range topics {
		t.mu.Lock()
		t.isRetired, t.isLossy = true, t.isUnsaved
		t.mu.Unlock()
	}
}

// saveChanged does without Engine.mu, so that a long admin operation does not hold acknowledgements back.
func (e *Engine) saveChanged() error {
	e.unsavedMu.Lock()
	topics := slices.Collect(maps.Keys(e.unsaved))
	e.unsavedMu.Unlock()
	return e.save(topics)
}

// changes is what a topic has to save.
type changes struct {
	topic         *topic
	subscriptions map[*sub]subscriptionRecord
	dedup         *deduplication
	marks         dedupRecord
	buffer        *bufferChanges
}

// save writes what has changed in the topics, in one commit.
func (e *Engine) save(topics []*topic) error { return e.saveWith(topics, nil) }

// saveWith adds more to that commit.
func (e *Engine) saveWith(topics []*topic, more func(*storage.Tx) error) error {
	e.saveMu.Lock()
	defer e.saveMu.Unlock()
	if more == nil && !slices.ContainsFunc(topics, (*topic).hasUnsaved) {
		return nil
	}
	var all []changes
	err := e.store.Update(func(tx *storage.Tx) error {
		// They are taken within the transaction, so that no subscription is deleted and made again in between.
		for _, t := range topics {
			if !t.hasUnsaved() {
				continue
			}
			c, err := t.takeChanges()
			all = append(all, c)
			if err == nil {
				err = c.write(tx)
			}
			if err != nil {
				return err
			}
		}
		if more == nil {
			return nil
		}
		return more(tx)
	})
	for _, c := range all {
		c.settle(err == nil)
	}
	if err != nil {
		return fmt.Errorf("save cursors: %w", err)
	}
	return nil
}

func (t *topic) hasUnsaved() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.isUnsaved
}

func (t *topic) hasRetired() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.isRetired
}

// checkNothingLost is for a change that was made before a save that has succeeded. The topic may have been retired in between.
func (t *topic) checkNothingLost() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.isLossy {
		return fmt.Errorf("%s was closed before its cursors were saved", t.name)
	}
	return nil
}

func (t *topic) takeChanges() (c changes, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.engine.unsavedMu.Lock()
	delete(t.engine.unsaved, t)
	t.engine.unsavedMu.Unlock()
	t.isUnsaved = false
	c = changes{topic: t, subscriptions: map[*sub]subscriptionRecord{}}
	if t.isRetired {
		return c, nil
	}
	for _, s := range t.subscriptions {
		if s.isUnsaved {
			record, failure := s.record()
			c.subscriptions[s], s.isUnsaved, err = record, false, errors.Join(err, failure)
		}
	}
	if d := t.dedup; d != nil && d.isUnsaved {
		c.dedup, c.marks, d.isUnsaved = d, dedupRecord{Upto: d.Upto, Marks: maps.Clone(d.Marks)}, false
	}
	c.buffer = t.txns.takeChanges()
	return c, err
}

// write passes over a record that has just been deleted, and that the topic does not yet know to be gone.
func (c changes) write(tx *storage.Tx) (err error) {
	if c.topic.stream == nil {
		return nil
	}
	key := streamKey(c.topic.stream.StreamID())
	for s, record := range c.subscriptions {
		if subscriptionTable.Has(tx, key+s.name) {
			err = errors.Join(err, subscriptionTable.Put(tx, key+s.name, record))
		}
	}
	if c.dedup != nil && dedupTable.Has(tx, key) {
		err = errors.Join(err, dedupTable.Put(tx, key, c.marks))
	}
	if c.buffer != nil && topicTable.Has(tx, topicKey(c.topic.name)) {
		err = errors.Join(err, c.buffer.write(tx, key))
	}
	return err
}

// settle has the changes written again later if they were not saved.
func (c changes) settle(isSaved bool) {
	t := c.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.buffer != nil {
		c.buffer.settle(t, isSaved)
	}
	if isSaved {
		if c.dedup != nil {
			c.dedup.savedUpto = c.marks.Upto
		}
		return
	}
	for s := range c.subscriptions {
		s.markUnsaved()
	}
	if c.dedup != nil {
		c.dedup.isUnsaved = true
		t.markUnsaved()
	}
}

func (s *sub) record() (subscriptionRecord, error) {
	cursor, err := s.core.Cursor().Save()
	claims, failure := s.core.SaveClaims()
	return subscriptionRecord{Cursor: cursor, Properties: s.properties, Replicated: s.replicated, Claims: claims}, errors.Join(err, failure)
}
