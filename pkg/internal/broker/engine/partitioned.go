package engine

import (
	"net/http"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// CreatePartitionedTopic adds a partitioned topic with all its partitions.
func (e *Engine) CreatePartitionedTopic(name names.Topic, partitions int32, properties map[string]string) error {
	if strings.Contains(name.Local, names.PartitionSuffix) {
		return api.Invalid("Partitioned Topic Name should not contain '%s'", names.PartitionSuffix)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.createPartitioned(name, partitionedRecord{partitions, properties})
}

func (e *Engine) createPartitioned(name names.Topic, record partitionedRecord) error {
	if err := e.checkPartitionCount(name, record.Partitions); err != nil {
		return err
	}
	return e.store.Update(func(tx *storage.Tx) error {
		if !namespaceTable.Has(tx, name.Namespace.String()) {
			return namespaceNotFound()
		}
		if e.isTaken(tx, name) {
			return api.Conflict("This topic already exists")
		}
		if err := e.createTopics(tx, e.missingPartitions(tx, name, record.Partitions), nil); err != nil {
			return err
		}
		return e.putPartitioned(tx, name, record)
	})
}

// putPartitioned signals the watches itself, since the partitions of a non-persistent topic get no records.
func (e *Engine) putPartitioned(tx *storage.Tx, name names.Topic, record partitionedRecord) error {
	e.topicsChanged(name.Namespace)
	return partitionedTable.Put(tx, topicKey(name), record)
}

func (e *Engine) checkPartitionCount(name names.Topic, count int32) error {
	if err := policy.CheckPartitions(count, e.Settings()); err != nil {
		return err
	}
	_, err := name.Namespace.Topic(name.Domain, name.Partition(int(count-1)).Local) // The suffix may make it too long.
	return err
}

// missingPartitions leaves out those of a non-persistent topic, which appear on first use.
func (e *Engine) missingPartitions(tx *storage.Tx, name names.Topic, count int32) (missing []names.Topic) {
	for i := range int(count) {
		if name.IsPersistent() && !e.exists(tx, name.Partition(i)) {
			missing = append(missing, name.Partition(i))
		}
	}
	return missing
}

// GrowPartitionedTopic raises the partition count. The new partitions get the subscriptions that the others have.
func (e *Engine) GrowPartitionedTopic(name names.Topic, partitions int32) error {
	if err := e.checkPartitionCount(name, partitions); err != nil {
		return err
	}
	return e.update(func(tx *storage.Tx) error {
		if !namespaceTable.Has(tx, name.Namespace.String()) {
			return namespaceNotFound()
		}
		record, err := need(tx, partitionedTable, topicKey(name), api.Conflict("Topic %s is not the partitioned topic.", name))
		if err != nil {
			return err
		}
		if partitions < record.Partitions {
			return api.Refuse(http.StatusUnprocessableEntity, "Desired partitions %d can't be less than the current partitions %d.",
				partitions, record.Partitions)
		}
		inherited, err := subscriptionsToInherit(tx, name, record.Partitions)
		if err != nil {
			return err
		}
		missing := e.missingPartitions(tx, name, partitions)
		if err := e.createTopics(tx, missing, nil); err != nil {
			return err
		}
		for _, partition := range missing {
			if err := putSubscriptions(tx, partition, inherited); err != nil {
				return err
			}
		}
		record.Partitions = partitions
		return e.putPartitioned(tx, name, record)
	})
}

func subscriptionsToInherit(tx *storage.Tx, name names.Topic, partitions int32) (map[string]subscriptionRecord, error) {
	inherited := map[string]subscriptionRecord{}
	for i := range int(partitions) {
		partition, _, err := topicTable.Get(tx, topicKey(name.Partition(i)))
		if err != nil {
			return nil, err
		}
		records, err := subscriptionTable.All(tx, streamKey(partition.Stream))
		if err != nil {
			return nil, err
		}
		for name, record := range records {
			// Its cursor and its claims are about the other partition's entries.
			inherited[name] = subscriptionRecord{Properties: record.Properties, Replicated: record.Replicated}
		}
	}
	delete(inherited, compactionSubscription)
	return inherited, nil
}

func putSubscriptions(tx *storage.Tx, name names.Topic, records map[string]subscriptionRecord) error {
	partition, _, err := topicTable.Get(tx, topicKey(name))
	for subscriptionName, record := range records {
		if err == nil {
			err = subscriptionTable.Put(tx, streamKey(partition.Stream)+subscriptionName, record)
		}
	}
	return err
}

// partitionCount is 0 if the topic is not partitioned, or does not exist.
func (e *Engine) partitionCount(name names.Topic) (int, error) {
	record, err := recordOf(e, partitionedTable, topicKey(name))
	return int(record.Partitions), err
}

func partitionNames(name names.Topic, count int) []names.Topic {
	partitions := make([]names.Topic, count)
	for i := range partitions {
		partitions[i] = name.Partition(i)
	}
	return partitions
}
