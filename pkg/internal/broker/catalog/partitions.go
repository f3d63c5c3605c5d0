package catalog

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// PartitionCount is 0 if the topic is not partitioned, or does not exist.
func (ts *Topics) PartitionCount(name names.Topic) (int, error) {
	record, err := records.Get(ts.c.store, records.Partitioned, records.TopicKey(name))
	return int(record.Partitions), err
}

// PartitionNames lists a topic's partitions in order.
func PartitionNames(name names.Topic, count int) []names.Topic {
	partitions := make([]names.Topic, count)
	for i := range partitions {
		partitions[i] = name.Partition(i)
	}
	return partitions
}

// partitionOf reports whether the name looks like a partition of a partitioned topic that exists,
// and whether it is one.
func partitionOf(tx *storage.Tx, name names.Topic) (hasBase, isWithin bool, err error) {
	base, index := name.CutPartition()
	if index < 0 {
		return false, false, nil
	}
	record, hasBase, err := records.Partitioned.Get(tx, records.TopicKey(base))
	return hasBase, index < int(record.Partitions), err
}

func (ts *Topics) checkPartitionCount(name names.Topic, count int32) error {
	if err := policy.CheckPartitions(count, ts.c.Settings()); err != nil {
		return err
	}
	_, err := name.Namespace.Topic(name.Domain, name.Partition(int(count-1)).Local) // The suffix may make it too long.
	return err
}

// missingPartitions leaves out those of a non-persistent topic, which appear on first use.
func (ts *Topics) missingPartitions(tx *storage.Tx, name names.Topic, count int32) []names.Topic {
	if !name.IsPersistent() {
		return nil
	}
	exists := func(partition names.Topic) bool { return ts.exists(tx, partition) }
	return slices.DeleteFunc(PartitionNames(name, int(count)), exists)
}

// CreatePartitioned adds a partitioned topic with all its partitions.
func (ts *Topics) CreatePartitioned(name names.Topic, partitions int32, properties map[string]string) error {
	if strings.Contains(name.Local, names.PartitionSuffix) {
		return api.Invalid("Partitioned Topic Name should not contain '%s'", names.PartitionSuffix)
	}
	return ts.createPartitioned(name, partitions, properties)
}

func (ts *Topics) createPartitioned(name names.Topic, partitions int32, properties map[string]string) error {
	if name.IsPersistent() && isReserved(name) {
		return reservedName()
	}
	if err := ts.checkPartitionCount(name, partitions); err != nil {
		return err
	}
	return ts.changePartitions(name, func(tx *storage.Tx, create creator) error {
		if ts.isTaken(tx, name) {
			return api.Conflict("This topic already exists")
		}
		if err := create(ts.missingPartitions(tx, name, partitions), nil); err != nil {
			return err
		}
		record := records.PartitionedTopic{Partitions: partitions, Properties: properties}
		return records.Partitioned.Put(tx, records.TopicKey(name), record)
	})
}

// changePartitions announces the partitioned topic too, since a non-persistent one's partitions get no records.
func (ts *Topics) changePartitions(name names.Topic, change func(*storage.Tx, creator) error) error {
	err := ts.add(name.Namespace, change)
	if err == nil {
		ts.announce(name.Namespace, []names.Topic{name})
	}
	return err
}

// Grow raises the partition count. The new partitions get the subscriptions that the others have.
func (ts *Topics) Grow(name names.Topic, partitions int32) error {
	if err := ts.checkPartitionCount(name, partitions); err != nil {
		return err
	}
	return ts.changePartitions(name, func(tx *storage.Tx, create creator) error {
		key := records.TopicKey(name)
		record, err := records.Need(tx,
			records.Partitioned, key, api.Conflict("Topic %s is not the partitioned topic.", name))
		if err != nil {
			return err
		}
		if partitions < record.Partitions {
			return api.Refuse(http.StatusUnprocessableEntity,
				"Desired partitions %d can't be less than the current partitions %d.", partitions, record.Partitions)
		}
		inherited, err := subscriptionsToInherit(tx, PartitionNames(name, int(record.Partitions)))
		if err != nil {
			return err
		}
		missing := ts.missingPartitions(tx, name, partitions)
		if err := create(missing, nil); err != nil {
			return err
		}
		if err := putSubscriptions(tx, missing, inherited); err != nil {
			return err
		}
		record.Partitions = partitions
		return records.Partitioned.Put(tx, key, record)
	})
}

func subscriptionsToInherit(tx *storage.Tx, partitions []names.Topic) (map[string]records.Subscription, error) {
	inherited := map[string]records.Subscription{}
	for _, partition := range partitions {
		topic, _, err := records.Topics.Get(tx, records.TopicKey(partition))
		if err != nil {
			return nil, err
		}
		stored, err := records.Subscriptions.All(tx, records.StreamKey(topic.Stream))
		if err != nil {
			return nil, err
		}
		for name, record := range stored {
			// Its cursor and its claims are about the other partition's entries.
			inherited[name] = records.Subscription{Properties: record.Properties, Replicated: record.Replicated}
		}
	}
	delete(inherited, records.CompactionSubscription)
	return inherited, nil
}

func putSubscriptions(tx *storage.Tx, partitions []names.Topic, subscriptions map[string]records.Subscription) error {
	all := map[string]records.Subscription{}
	for _, partition := range partitions {
		topic, _, err := records.Topics.Get(tx, records.TopicKey(partition))
		if err != nil {
			return err
		}
		for name, record := range subscriptions {
			all[records.StreamKey(topic.Stream)+name] = record
		}
	}
	return records.Subscriptions.PutAll(tx, all)
}

// CreateMissedPartitions creates again the partitions that have been deleted.
func (ts *Topics) CreateMissedPartitions(name names.Topic) error {
	missing := api.NotFound("Topic %s does not exist", name)
	err := ts.add(name.Namespace, func(tx *storage.Tx, create creator) error {
		record, err := records.Need(tx, records.Partitioned, records.TopicKey(name), missing)
		if err != nil {
			return err
		}
		return create(ts.missingPartitions(tx, name, record.Partitions), nil)
	})
	if api.StatusOf(err) == http.StatusNotFound {
		return missing
	}
	return err
}

// ChangePartitionedProperties stores what change makes of the user's own notes on a partitioned topic.
func (ts *Topics) ChangePartitionedProperties(name names.Topic, change func(map[string]string)) error {
	return ts.c.update(func(tx *storage.Tx) error {
		record, err := records.Need(tx, records.Partitioned, records.TopicKey(name), TopicNotFound(name))
		if err != nil {
			return err
		}
		if record.Properties == nil {
			record.Properties = map[string]string{}
		}
		change(record.Properties)
		return records.Partitioned.Put(tx, records.TopicKey(name), record)
	})
}

// checkPartitionName refuses to create what looks like a partition, and is none. Here Pulsar reads any number
// after the first suffix.
func checkPartitionName(tx *storage.Tx, name names.Topic) error {
	base := name
	var suffix string
	base.Local, suffix, _ = strings.Cut(name.Local, names.PartitionSuffix)
	index, notANumber := strconv.ParseInt(suffix, 10, 64)
	record, isPartitioned, err := records.Partitioned.Get(tx, records.TopicKey(base))
	switch {
	case err != nil || notANumber != nil:
		return err
	case !isPartitioned:
		return api.Invalid("Can't create topic %s with %q followed by numeric value "+
			"if there isn't a partitioned topic %s created.",
			name.Local, names.PartitionSuffix, base.Local)
	case index >= int64(record.Partitions):
		return api.Invalid("Can't create topic %s with %q followed by a number smaller than number of partition of "+
			"partitioned topic %s", name.Local, names.PartitionSuffix, base.Local)
	}
	return nil
}
