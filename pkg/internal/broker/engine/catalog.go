package engine

import (
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// Topics lists a namespace's topics in a domain, each partition by itself.
func (e *Engine) Topics(ns names.Namespace, domain names.Domain) ([]names.Topic, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return view(e, func(tx *storage.Tx) ([]names.Topic, error) {
		if !namespaceTable.Has(tx, ns.String()) {
			return nil, namespaceDoesNotExist()
		}
		return e.topicNames(tx, ns, domain), nil
	})
}

// PartitionedTopics lists a namespace's partitioned topics in a domain.
func (e *Engine) PartitionedTopics(ns names.Namespace, domain names.Domain) ([]names.Topic, error) {
	return view(e, func(tx *storage.Tx) ([]names.Topic, error) {
		if !namespaceTable.Has(tx, ns.String()) {
			return nil, namespaceDoesNotExist()
		}
		return namesIn(tx, partitionedTable, ns, domain), nil
	})
}

func namesIn[T any](tx *storage.Tx, table storage.Table[T], ns names.Namespace, domain names.Domain) (list []names.Topic) {
	prefix := domainPrefix(ns, domain)
	for key := range table.Keys(tx, prefix) {
		list = append(list, names.Topic{Domain: domain, Namespace: ns, Local: key[len(prefix):]})
	}
	return list
}

// topicNames includes the non-persistent topics that first use created, which exist only while they are loaded.
func (e *Engine) topicNames(tx *storage.Tx, ns names.Namespace, domain names.Domain) []names.Topic {
	list := namesIn(tx, topicTable, ns, domain)
	if domain == names.Persistent {
		return list
	}
	for name := range e.topics {
		if name.Namespace == ns && name.Domain == domain {
			list = append(list, name)
		}
	}
	slices.SortFunc(list, func(a, b names.Topic) int { return strings.Compare(a.Local, b.Local) })
	return slices.Compact(list)
}

func (e *Engine) exists(tx *storage.Tx, name names.Topic) bool {
	return e.topics[name] != nil || topicTable.Has(tx, topicKey(name))
}

// isTaken reports whether the name is that of a topic, partitioned or not.
func (e *Engine) isTaken(tx *storage.Tx, name names.Topic) bool {
	return e.exists(tx, name) || partitionedTable.Has(tx, topicKey(name))
}

// partitionOf reports whether the name looks like a partition of an existing partitioned topic, and if so whether it is one.
func partitionOf(tx *storage.Tx, name names.Topic) (hasBase, isWithin bool, err error) {
	base, index := name.CutPartition()
	if index < 0 {
		return false, false, nil
	}
	record, hasBase, err := partitionedTable.Get(tx, topicKey(base))
	return hasBase, index < int(record.Partitions), err
}

// Metadata returns a topic's partition count. With mayCreate, a missing topic is treated as first use would treat it:
// it is created now if it would be partitioned, and is reported as not partitioned otherwise.
func (e *Engine) Metadata(name names.Topic, mayCreate bool) (api.PartitionedMetadata, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.metadata(name, &firstUse{isWanted: mayCreate, refusal: topicNotFound(name)})
}

func (e *Engine) metadata(name names.Topic, use *firstUse) (api.PartitionedMetadata, error) {
	var toCreate int32
	metadata, err := view(e, func(tx *storage.Tx) (api.PartitionedMetadata, error) {
		layers, err := e.namespaceLayers(tx, name.Namespace, namespaceNotFound())
		if err != nil {
			return api.PartitionedMetadata{}, err
		}
		record, found, err := partitionedTable.Get(tx, topicKey(name))
		if err != nil || found || e.exists(tx, name) {
			return api.PartitionedMetadata{Partitions: record.Partitions, Properties: record.Properties}, err
		}
		if _, isWithin, err := partitionOf(tx, name); err != nil || isWithin {
			return api.PartitionedMetadata{}, err
		}
		rule := policy.AutoTopicCreation.Effective(layers)
		if !use.isWanted || !rule.Allowed {
			return api.PartitionedMetadata{}, use.refusal
		}
		if strings.EqualFold(rule.Type, api.Partitioned) && !strings.Contains(name.Local, names.PartitionSuffix) {
			toCreate = *rule.Partitions
		}
		return api.PartitionedMetadata{Partitions: toCreate}, nil
	})
	if err != nil || toCreate == 0 {
		return metadata, err
	}
	return metadata, e.createPartitioned(name, partitionedRecord{Partitions: toCreate})
}

// CreateTopic adds a topic that is not partitioned.
func (e *Engine) CreateTopic(name names.Topic, properties map[string]string) error {
	return e.update(func(tx *storage.Tx) error {
		if e.isTaken(tx, name) {
			return api.Conflict("This topic already exists")
		}
		if hasBase, isWithin, err := partitionOf(tx, name); err != nil {
			return err
		} else if hasBase && !isWithin {
			return api.Invalid("Can't create topic %s with %q followed by a number smaller than number of partition of partitioned topic %s",
				name.Local, names.PartitionSuffix, name.Base().Local)
		}
		return e.createTopics(tx, []names.Topic{name}, properties)
	})
}

// createTopics adds topics of one namespace.
func (e *Engine) createTopics(tx *storage.Tx, list []names.Topic, properties map[string]string) error {
	if len(list) == 0 {
		return nil
	}
	if err := e.checkRoomFor(tx, list[0].Namespace, len(list)); err != nil {
		return err
	}
	e.topicsChanged(list[0].Namespace)
	e.replicationDue.Store(true)
	records := make(map[string]topicRecord, len(list))
	for _, name := range list {
		record := topicRecord{Properties: properties}
		if name.IsPersistent() {
			var err error
			if record.Stream, err = tx.CreateStream(name.String()); err != nil {
				return err
			}
		}
		records[topicKey(name)], e.lastUsed[name] = record, e.now()
	}
	return topicTable.PutAll(tx, records)
}

func (e *Engine) checkRoomFor(tx *storage.Tx, ns names.Namespace, more int) error {
	layers, err := e.namespaceLayers(tx, ns, namespaceNotFound())
	if err != nil {
		return err
	}
	if limit := policy.MaxTopics.Effective(layers); limit > 0 && len(e.topicNames(tx, ns, names.Persistent))+more > int(limit) {
		return api.Invalid("Exceed maximum number of topics in namespace.")
	}
	return nil
}

// Bundle returns the range of its namespace that a topic, which need not exist, falls in.
func (e *Engine) Bundle(name names.Topic) (string, error) {
	return view(e, func(tx *storage.Tx) (string, error) {
		layers, err := e.namespaceLayers(tx, name.Namespace, namespaceNotFound())
		if err != nil {
			return "", err
		}
		return policy.Bundles.Effective(layers).Of(name.String()), nil
	})
}
