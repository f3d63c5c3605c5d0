package engine

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/wire/pb"
)

// topic is a loaded topic.
type topic struct {
	engine               *Engine
	name                 names.Topic
	partition            int             // -1 if it is no partition
	stream               *storage.Stream // nil if it is non-persistent
	view                 atomic.Pointer[compactedView]
	loadedAt, restoredAt time.Time

	isQuotaChecked bool // Engine.mu guards it.

	mu sync.Mutex
	// These two change only while Engine.mu is held as well, so either lock allows reading them.
	record topicRecord
	rules  *rules

	producers     map[string]*Producer
	waiting       []*Producer // Those that wait to be the only one, first come first.
	subscriptions map[string]*sub
	replicators   map[string]*replicator // by cluster; it changes only while Engine.mu is held as well
	dedup         *deduplication         // nil while it is off
	txns          *txnBuffer             // nil until a transaction has used it
	compaction    compaction
	lastActive    time.Time
	isUnsaved     bool
	closed        bool
	isRetired     bool // It is closed, and saves nothing more.
	isLossy       bool // It was retired with changes that had not been saved.

	publishLimit, dispatchLimit limiter
	subscribeLimits             map[subscriber]*limiter
	meters                      topicMeters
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
	if t.isUnsaved = false; isChanged {
		t.markUnsaved()
	}
	return nil
}

// close sends the topic's clients away to look it up again, and waits for the appends that it has accepted.
func (t *topic) close() {
	t.mu.Lock()
	t.closed = true
	t.disconnectProducers(refuse(pb.ServerError_ServiceNotReady, "Topic is temporarily unavailable"))
	for _, s := range t.subscriptions {
		s.disconnectAll()
	}
	for _, r := range t.replicators {
		r.stop()
		t.engine.replicationDue.Store(true)
	}
	t.mu.Unlock()
	t.awaitAppends()
}

func (t *topic) awaitAppends() {
	if t.stream != nil {
		_ = t.stream.NewAppender().Flush() // It fails only if the store is closed, which has answered them all.
	}
}

// unload closes topics, and forgets them once they are saved. The caller holds Engine.mu.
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

func (t *topic) bounds() (first, end storage.Seq) {
	if t.stream == nil {
		return 0, 0
	}
	return t.stream.Bounds()
}

func (t *topic) consumerCount() (count int) {
	for _, s := range t.subscriptions {
		count += len(s.consumers)
	}
	return count
}

// clientCount includes the producers that wait.
func (t *topic) clientCount() int { return len(t.producers) + len(t.waiting) + t.consumerCount() }

// changeRecord stores a change to the topic's record, and then shows it. The caller holds Engine.mu.
func (t *topic) changeRecord(change func(*topicRecord)) error {
	return t.changeRecordIn(func(_ *storage.Tx, record *topicRecord) error {
		change(record)
		return nil
	})
}

func (t *topic) changeRecordIn(change func(*storage.Tx, *topicRecord) error) error {
	record := t.record
	err := t.engine.store.Update(func(tx *storage.Tx) error {
		// A non-persistent topic that first use created has no stored record.
		if err := change(tx, &record); err != nil || !topicTable.Has(tx, topicKey(t.name)) {
			return err
		}
		return topicTable.Put(tx, topicKey(t.name), record)
	})
	if err == nil {
		t.mu.Lock()
		t.record = record
		t.mu.Unlock()
	}
	return err
}
