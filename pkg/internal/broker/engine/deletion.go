package engine

import (
	"errors"
	"maps"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// DeleteTopic removes a topic that is not partitioned. Without force, nobody may be connected to it.
func (e *Engine) DeleteTopic(name names.Topic, force bool) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	err := e.store.View(func(tx *storage.Tx) error {
		if partitionedTable.Has(tx, topicKey(name)) {
			return api.Conflict("%s is a partitioned topic, instead of calling delete topic, please call delete-partitioned-topic.", name)
		}
		return e.checkExists(tx, name, topicNotFound(name))
	})
	if err == nil && !force {
		err = e.checkUnused(name)
	}
	if err != nil {
		return err
	}
	return e.deleteTopic(name)
}

func (e *Engine) deleteTopic(name names.Topic) error {
	return e.deleteTopics([]names.Topic{name}, func(tx *storage.Tx) error {
		if e.isTaken(tx, name.Base()) {
			return nil // What the partitions share stays with their partitioned topic.
		}
		return deleteShared(tx, name)
	})
}

// DeletePartitionedTopic removes a partitioned topic and its partitions, all or none.
func (e *Engine) DeletePartitionedTopic(name names.Topic, force bool) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	count, err := e.partitionCount(name)
	if err != nil {
		return err
	}
	if count == 0 {
		return e.store.View(func(tx *storage.Tx) error {
			if err := e.checkExists(tx, name, api.NotFound("Topic %s not found.", name)); err != nil {
				return err
			}
			return api.Conflict("%s is a non-partitioned topic. Instead of calling delete-partitioned-topic please call delete.", name)
		})
	}
	partitions := partitionNames(name, count)
	for _, partition := range partitions {
		if err := e.checkUnused(partition); err != nil && !force {
			return err
		}
	}
	return e.deleteTopics(partitions, func(tx *storage.Tx) error { return deletePartitionedRecord(tx, name) })
}

func deletePartitionedRecord(tx *storage.Tx, name names.Topic) error {
	return errors.Join(partitionedTable.Delete(tx, topicKey(name)), deleteShared(tx, name))
}

func (e *Engine) checkExists(tx *storage.Tx, name names.Topic, missing error) error {
	switch {
	case !namespaceTable.Has(tx, name.Namespace.String()):
		return namespaceNotFound()
	case !e.exists(tx, name):
		return missing
	}
	return nil
}

func (e *Engine) checkUnused(name names.Topic) error {
	if t := e.topics[name]; t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		if count := t.clientCount(); count > 0 {
			return api.Invalid("Topic has %d connected producers/consumers", count)
		}
	}
	return nil
}

// deleteTopics removes the topics that exist, in one commit with whatever else goes with them.
func (e *Engine) deleteTopics(list []names.Topic, also func(*storage.Tx) error) error {
	var closed []*topic
	for _, name := range list {
		if t := e.topics[name]; t != nil {
			t.close()
			closed = append(closed, t)
			delete(e.topics, name)
		}
		delete(e.lastUsed, name)
		delete(e.dormant, name)
		e.topicsChanged(name.Namespace)
	}
	err := e.store.Update(func(tx *storage.Tx) error {
		for _, name := range list {
			if err := deleteRecords(tx, name); err != nil {
				return err
			}
		}
		return also(tx)
	})
	defer retire(closed...)
	if err != nil {
		// The topics load again on their next use, and should find their latest cursors.
		return errors.Join(err, e.save(closed))
	}
	e.reclaimDue.Store(true)
	return nil
}

func deleteRecords(tx *storage.Tx, name names.Topic) error {
	record, _, err := topicTable.Get(tx, topicKey(name))
	if err == nil && record.Stream != 0 {
		err = errors.Join(
			deleteStreams(tx, record.Stream, record.View, record.Draft),
			subscriptionTable.DeleteAll(tx, streamKey(record.Stream)),
			dedupTable.Delete(tx, streamKey(record.Stream)),
			bufferTable.Delete(tx, streamKey(record.Stream)),
			abortedTable.DeleteAll(tx, streamKey(record.Stream)),
		)
	}
	return errors.Join(err, topicTable.Delete(tx, topicKey(name)))
}

// deleteShared removes what belongs to a name rather than to one partition: its policies, grants and schemas.
func deleteShared(tx *storage.Tx, name names.Topic) error {
	err := errors.Join(deleteGrants(tx, name), topicPolicyTable.Delete(tx, topicKey(name)))
	namesake := name
	namesake.Domain = names.Persistent
	if !name.IsPersistent() && (topicTable.Has(tx, topicKey(namesake)) || partitionedTable.Has(tx, topicKey(namesake))) {
		return err // The persistent namesake still needs the schemas to read its messages.
	}
	return errors.Join(err, schemaTable.Delete(tx, schemaKey(name)))
}

// deleteGrants removes those on a topic and on the partitions that went with it, so that a new topic of the name has none.
func deleteGrants(tx *storage.Tx, name names.Topic) error {
	ns, _, err := namespaceTable.Get(tx, name.Namespace.String())
	grants, _ := policy.Grants.In(ns.Policies)
	before := len(grants.Topics)
	maps.DeleteFunc(grants.Topics, func(key string, _ api.Grants) bool {
		granted, err := names.ParseTopic(key)
		return err == nil && (granted == name || granted.Base() == name && !topicTable.Has(tx, topicKey(granted)))
	})
	if len(grants.Topics) == before {
		return err
	}
	return namespaceTable.Put(tx, name.Namespace.String(), namespaceRecord{policy.Grants.Put(ns.Policies, grants)})
}
