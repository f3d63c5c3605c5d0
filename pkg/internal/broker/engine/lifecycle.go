package engine

import (
	"errors"
	"maps"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// This file has the admin operations on a whole topic, other than its creation and deletion.

// Unload sends the clients of a topic, or of its partitions, away to connect again.
func (e *Engine) Unload(name names.Topic) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	topics, _, err := e.loadAll(name)
	if err != nil {
		return err
	}
	return e.unload(topics)
}

// Terminate closes a topic to producers for ever, and returns its last id.
func (e *Engine) Terminate(name names.Topic) (api.FullMessageID, error) {
	return onPartition(e, name, "Termination of a partitioned topic is not allowed", (*topic).terminate)
}

// TerminatePartitions is Terminate for each partition.
func (e *Engine) TerminatePartitions(name names.Topic) (map[int]api.FullMessageID, error) {
	if count, err := e.partitionCount(name); err != nil {
		return nil, err
	} else if count == 0 {
		return nil, api.NotAllowed("Termination of a non-partitioned topic is not allowed using partitioned-terminate, please use terminate commands")
	}
	ids := map[int]api.FullMessageID{}
	return ids, e.withPersistent(name, "Termination", func(t *topic) (err error) {
		ids[t.partition], err = t.terminate()
		return err
	})
}

func (t *topic) terminate() (api.FullMessageID, error) {
	if err := t.changeRecord(func(r *topicRecord) { r.Terminated = true }); err != nil {
		return api.FullMessageID{}, err
	}
	t.mu.Lock()
	t.disconnectProducers(topicTerminated())
	t.mu.Unlock()
	t.awaitAppends()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.subscriptions {
		s.announceEnd()
	}
	return api.FullMessageID{MessageID: t.stream.ID(t.stream.End() - 1), PartitionIndex: -1, BatchIndex: -1}, nil
}

// Truncate empties every backlog and deletes every stored entry, whatever retention says.
func (e *Engine) Truncate(name names.Topic) error {
	return e.withPersistent(name, "Truncation", func(t *topic) error {
		if err := t.dropView(); err != nil {
			return err
		}
		t.stream.Roll(true)
		end := t.stream.End()
		for _, s := range t.subs() {
			s.skipTo(end)
		}
		if err := e.save([]*topic{t}); err != nil {
			return err
		}
		t.stream.Trim(end)
		e.reclaimDue.Store(true)
		return e.store.Checkpoint()
	})
}

// Trim applies retention now.
func (e *Engine) Trim(name names.Topic) error {
	return e.withPersistent(name, "Trimming", func(t *topic) error { return errors.Join(t.trim(e.now()), e.store.Checkpoint()) })
}

// CreateMissedPartitions creates again the partitions that have been deleted.
func (e *Engine) CreateMissedPartitions(name names.Topic) error {
	return e.update(func(tx *storage.Tx) error {
		record, err := need(tx, partitionedTable, topicKey(name), api.NotFound("Topic %s does not exist", name))
		if err != nil {
			return err
		}
		return e.createTopics(tx, e.missingPartitions(tx, name, record.Partitions), nil)
	})
}

// Properties returns the user's own notes on a topic, which may be partitioned.
func (e *Engine) Properties(name names.Topic) (map[string]string, error) {
	if metadata, err := e.Metadata(name, false); err != nil || metadata.Partitions > 0 {
		return orEmpty(metadata.Properties), err
	}
	return withTopic(e, name, func(t *topic) (map[string]string, error) { return orEmpty(t.record.Properties), nil })
}

// ChangeProperties stores what change makes of a copy of them.
func (e *Engine) ChangeProperties(name names.Topic, change func(map[string]string)) error {
	changed := func(old map[string]string) map[string]string {
		properties := maps.Clone(orEmpty(old))
		change(properties)
		return properties
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if count, err := e.partitionCount(name); err != nil {
		return err
	} else if count > 0 {
		return e.store.Update(func(tx *storage.Tx) error {
			record, _, err := partitionedTable.Get(tx, topicKey(name))
			record.Properties = changed(record.Properties)
			return errors.Join(err, partitionedTable.Put(tx, topicKey(name), record))
		})
	}
	t, err := e.load(name)
	if err != nil {
		return err
	}
	return t.changeRecord(func(r *topicRecord) { r.Properties = changed(r.Properties) })
}
