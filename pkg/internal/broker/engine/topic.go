package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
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
