package catalog

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// FirstUse says how a missing topic is treated. With a nil one, it is refused.
type FirstUse struct {
	// MayCreate is false if the client asks that only a missing partition be created.
	MayCreate bool
	// Refusal is the answer if the topic is not created.
	Refusal error
	// By names the client in the log.
	By string
}

// Metadata returns a topic's partition count. With mayCreate, a missing topic is treated as first use would treat it:
// it is created now if it would be partitioned, and is reported as not partitioned otherwise.
func (ts *Topics) Metadata(name names.Topic, mayCreate bool) (api.PartitionedMetadata, error) {
	return ts.MetadataFor(name, FirstUse{MayCreate: mayCreate, Refusal: TopicNotFound(name)})
}

// MetadataFor is Metadata with the caller's own refusal.
func (ts *Topics) MetadataFor(name names.Topic, use FirstUse) (api.PartitionedMetadata, error) {
	for {
		layers, err := ts.c.Policies.namespaceLayers(name.Namespace, namespaceNotFound)
		if err != nil {
			return api.PartitionedMetadata{}, err
		}
		metadata, isKnown, err := ts.storedMetadata(name)
		if err != nil || isKnown {
			return metadata, err
		}
		rule := policy.AutoTopicCreation.Effective(layers)
		if !use.MayCreate || !rule.Allowed {
			return metadata, use.Refusal
		}
		if !strings.EqualFold(rule.Type, api.Partitioned) || isNeverPartitioned(name) {
			return metadata, nil
		}
		metadata.Partitions = *rule.Partitions
		err = ts.createPartitioned(name, metadata.Partitions, nil)
		if err == nil {
			ts.logFirstUse(name, use)
		}
		if api.StatusOf(err) != http.StatusConflict { // Else another client has created it first.
			return metadata, err
		}
	}
}

// isNeverPartitioned is for first use: it is true of a partition, and of the clients' dead-letter and retry topics.
func isNeverPartitioned(name names.Topic) bool {
	return name != name.Base() || strings.HasSuffix(name.Local, "-DLQ") || strings.HasSuffix(name.Local, "-RETRY")
}

// storedMetadata also knows a missing partition of a topic that exists.
func (ts *Topics) storedMetadata(name names.Topic) (metadata api.PartitionedMetadata, isKnown bool, err error) {
	err = ts.c.store.View(func(tx *storage.Tx) error {
		record, isPartitioned, err := records.Partitioned.Get(tx, records.TopicKey(name))
		metadata = api.PartitionedMetadata{Partitions: record.Partitions, Properties: record.Properties}
		isKnown = isPartitioned || ts.exists(tx, name)
		if err != nil || isKnown {
			return err
		}
		_, isKnown, err = partitionOf(tx, name)
		return err
	})
	return metadata, isKnown, err
}

// Ensure returns nil once the topic or partition exists, which it creates if the use and the policies allow.
func (ts *Topics) Ensure(name names.Topic, use *FirstUse) error {
	exists, err := ts.Exists(name)
	if exists || err != nil {
		return err
	}
	layers, err := ts.c.Policies.namespaceLayers(name.Namespace, namespaceNotFound)
	if err != nil {
		return err
	}
	if use == nil {
		return TopicNotFound(name)
	}
	err = ts.add(name.Namespace, func(tx *storage.Tx, create creator) error {
		exists = ts.exists(tx, name)
		if exists {
			return nil
		}
		if err := checkFirstUse(tx, name, *use, layers); err != nil {
			return err
		}
		if name.IsPersistent() {
			return create([]names.Topic{name}, nil)
		}
		ts.mu.Lock()
		defer ts.mu.Unlock()
		ts.unstored[name] = struct{}{}
		return nil
	})
	if err != nil || exists {
		return err
	}
	ts.logFirstUse(name, *use)
	if !name.IsPersistent() {
		ts.announce(name.Namespace, []names.Topic{name})
	}
	return nil
}

func (ts *Topics) logFirstUse(name names.Topic, use FirstUse) {
	ts.c.logger.Info("created a topic on first use", "topic", name.String(), "by", cmp.Or(use.By, "a request"))
}

func checkFirstUse(tx *storage.Tx, name names.Topic, use FirstUse, layers policy.Layers) error {
	hasBase, isWithin, err := partitionOf(tx, name)
	switch {
	case err != nil || isWithin:
		return err
	case records.Partitioned.Has(tx, records.TopicKey(name)):
		return api.Conflict("%s is a partitioned topic: use its partitions", name)
	case name.IsPersistent() && isReserved(name):
		return api.Conflict("Can not create transaction system topic %s", name)
	case hasBase || !use.MayCreate || !policy.AutoTopicCreation.Effective(layers).Allowed:
		return use.Refusal
	}
	return nil
}

// Forget ends a non-persistent topic that first use created. It leaves any other alone, and returns false.
func (ts *Topics) Forget(name names.Topic) bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	_, isUnstored := ts.unstored[name]
	delete(ts.unstored, name)
	return isUnstored
}
