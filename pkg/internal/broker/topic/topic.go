package topic

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/rate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/txn"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// Topic is a loaded topic.
type Topic struct {
	env       *Env
	name      names.Topic
	partition int // -1 if it is no partition
	log       Log
	// rules changes while both locks are held.
	rules   atomic.Pointer[rules]
	appends appends
	// isOverQuota is what the log has last said of the backlog quotas.
	isOverQuota atomic.Bool

	adminMu sync.Mutex
	mu      sync.Mutex
	// record changes while both locks are held, so either allows reading it.
	record records.Topic

	producers   producerSet
	subs        subscriptionSet
	replicators replicatorSet
	compaction  compaction
	dedup       *deduplication // nil while it is off
	txns        *txn.Buffer    // nil until a transaction has used the topic

	publishLimit, dispatchLimit rate.Limiter
	meters                      topicMeters
	times                       topicTimes
	saving                      saveState
	isClosed                    bool
}

// topicTimes is in milliseconds.
type topicTimes struct {
	loaded, restored, lastActive int64
	// quotaChecks is how many rounds of those the broker had begun when the topic was loaded.
	quotaChecks int64
}

// Name is the topic's full name.
func (t *Topic) Name() names.Topic { return t.name }

// IsPersistent reports whether the topic stores its entries.
func (t *Topic) IsPersistent() bool { return t.log.stream != nil }

func (t *Topic) layers() policy.Layers { return t.rules.Load().Layers }

func (t *Topic) noteActiveLocked(now time.Time) { t.times.lastActive = now.UnixMilli() }

// LastActive is when a client last came or went, or a cursor last moved.
func (t *Topic) LastActive() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.UnixMilli(t.times.lastActive)
}

// Clients counts the producers, with those that wait, and the consumers.
func (t *Topic) Clients() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.clientsLocked()
}

func (t *Topic) clientsLocked() int {
	return len(t.producers.byName) + len(t.producers.waiting) + t.subs.consumers
}

// Close sends the topic's clients away to look it up again, and waits for the appends that it has accepted.
// The cause is for the log. The caller then has it saved, and calls Retire.
func (t *Topic) Close(cause string) {
	t.adminMu.Lock()
	defer t.adminMu.Unlock()
	t.mu.Lock()
	t.isClosed = true
	t.producers.disconnectAllLocked(refusal.New(pb.ServerError_ServiceNotReady, "Topic is temporarily unavailable"),
		cause)
	for _, s := range t.subs.byName {
		s.disconnectAllLocked(cause)
	}
	for _, r := range t.replicators.byCluster {
		r.Stop()
	}
	t.mu.Unlock()
	t.awaitAppends()

	t.mu.Lock()
	defer t.mu.Unlock()
	t.saveMarksLocked()
	t.saveTallyLocked()
}

func (t *Topic) hasClosed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.isClosed
}

// changeRecordAdminLocked stores a change to the topic's record, and then shows it.
func (t *Topic) changeRecordAdminLocked(change func(*storage.Tx, *records.Topic) error) error {
	record := t.record
	key := records.TopicKey(t.name)
	err := t.env.Store.Update(func(tx *storage.Tx) error {
		if err := change(tx, &record); err != nil {
			return err
		}
		if !records.Topics.Has(tx, key) {
			return nil // It is a non-persistent topic that first use created.
		}
		return records.Topics.Put(tx, key, record)
	})
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.record = record
	return nil
}

// Properties returns the user's own notes on the topic, which the caller must not change.
func (t *Topic) Properties() map[string]string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return orEmpty(t.record.Properties)
}

// ChangeProperties stores what change makes of a copy of them.
func (t *Topic) ChangeProperties(change func(map[string]string)) error {
	t.adminMu.Lock()
	defer t.adminMu.Unlock()
	return t.changeRecordAdminLocked(func(_ *storage.Tx, record *records.Topic) error {
		record.Properties = maps.Clone(orEmpty(record.Properties))
		change(record.Properties)
		return nil
	})
}

// orEmpty is written as {} rather than null.
func orEmpty(m map[string]string) map[string]string {
	if m == nil {
		return map[string]string{}
	}
	return m
}

// Terminate closes a persistent topic to producers for ever, and returns its last id.
func (t *Topic) Terminate() (api.FullMessageID, error) {
	t.adminMu.Lock()
	defer t.adminMu.Unlock()
	err := t.changeRecordAdminLocked(func(_ *storage.Tx, record *records.Topic) error {
		record.Terminated = true
		return nil
	})
	if err != nil {
		return api.FullMessageID{}, err
	}
	t.mu.Lock()
	t.producers.disconnectAllLocked(terminated(), "the topic was terminated")
	t.mu.Unlock()
	t.awaitAppends()

	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.subs.byName {
		s.announceEndLocked()
	}
	return api.FullMessageID{MessageID: t.log.stream.ID(t.log.End() - 1), PartitionIndex: -1, BatchIndex: -1}, nil
}

func terminated() error {
	return refusal.New(pb.ServerError_TopicTerminatedError, "Topic was already terminated")
}

// Truncate empties every backlog of a persistent topic and deletes every entry, whatever retention says.
// The store's next checkpoint makes that durable.
func (t *Topic) Truncate() error {
	t.adminMu.Lock()
	defer t.adminMu.Unlock()
	if err := t.compaction.dropViewAdminLocked(); err != nil {
		return err
	}
	t.log.stream.Roll(true)
	end := t.log.End()
	for _, s := range t.subs.all() {
		s.skipBefore(end)
	}
	t.mu.Lock()
	t.saveMarksLocked()
	t.mu.Unlock()
	if err := t.env.Saver.Save(t); err != nil {
		return err
	}
	t.log.stream.Trim(end)
	return nil
}
