package catalog

import (
	"errors"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// ErrOutdated says that a deletion would now remove other topics than those that it has listed.
var ErrOutdated = errors.New("the topics have changed since the deletion was planned")

// Deletion removes topics, in one commit with whatever goes with them.
// It is planned first, so that the caller can close those topics before it commits.
type Deletion struct {
	// Topics lists them, each partition by itself.
	Topics []names.Topic

	c         *Catalog
	namespace names.Namespace
	// plan refuses the deletion, or lists its topics.
	plan func(*storage.Tx) ([]names.Topic, error)
	// finish removes what goes with the topics, and returns the names whose grants go too.
	finish func(*storage.Tx) ([]names.Topic, error)
}

func (c *Catalog) planned(d *Deletion) (*Deletion, error) {
	var err error
	d.c = c
	d.Topics, err = records.View(c.store, d.plan)
	return d, err
}

// Commit fails with ErrOutdated if the deletion must be planned again.
func (d *Deletion) Commit() error {
	c := d.c
	c.mu.Lock()
	defer c.mu.Unlock()
	n, err := c.Namespaces.get(d.namespace, namespaceNotFound)
	if err != nil {
		return err
	}
	revoked := map[string]api.Grants{}
	var isNamespaceGone bool
	err = c.store.Update(func(tx *storage.Tx) error {
		ungranted, err := d.remove(tx)
		if err != nil {
			return err
		}
		for _, name := range ungranted {
			if len(n.grantsOn(name)) > 0 {
				revoked[name.String()] = api.Grants{}
			}
		}
		isNamespaceGone = !records.Namespaces.Has(tx, d.namespace.String())
		return journalGrants(tx, d.namespace, revoked)
	})
	if err != nil {
		return err
	}
	if isNamespaceGone {
		c.Namespaces.decoded.forget(d.namespace)
	} else {
		c.Grants.applyLocked(d.namespace, n, revoked)
	}
	c.Schemas.decoded.forgetAll()
	for _, name := range d.Topics {
		c.Topics.Forget(name)
	}
	c.Topics.announce(d.namespace, d.Topics)
	return nil
}

func (d *Deletion) remove(tx *storage.Tx) (ungranted []names.Topic, err error) {
	current, err := d.plan(tx)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(current, d.Topics) {
		return nil, ErrOutdated
	}
	if err := records.DeleteTopics(tx, d.Topics); err != nil {
		return nil, err
	}
	return d.finish(tx)
}

// Deletion plans the removal of a topic that is not partitioned, or of one partition.
// With dropsBase, a partitioned topic goes with its last partition.
func (ts *Topics) Deletion(name names.Topic, dropsBase bool) (*Deletion, error) {
	plan := func(tx *storage.Tx) ([]names.Topic, error) {
		if records.Partitioned.Has(tx, records.TopicKey(name)) {
			return nil, api.Conflict("%s is a partitioned topic, instead of calling delete topic, "+
				"please call delete-partitioned-topic.", name)
		}
		return []names.Topic{name}, ts.checkExists(tx, name, TopicNotFound(name))
	}
	finish := func(tx *storage.Tx) ([]names.Topic, error) {
		base := name.Base()
		if base == name || !ts.isTaken(tx, base) {
			return []names.Topic{name}, deleteShared(tx, name)
		}
		record, isPartitioned, err := records.Partitioned.Get(tx, records.TopicKey(base))
		if err != nil || !isPartitioned || !dropsBase {
			return nil, err // What the partitions share stays with their topic.
		}
		for i := range int(record.Partitions) {
			if other := base.Partition(i); other != name && ts.exists(tx, other) {
				return nil, nil
			}
		}
		return deletePartitioned(tx, base, int(record.Partitions))
	}
	return ts.c.planned(&Deletion{namespace: name.Namespace, plan: plan, finish: finish})
}

// PartitionedDeletion plans the removal of a partitioned topic and its partitions.
func (ts *Topics) PartitionedDeletion(name names.Topic) (*Deletion, error) {
	d := &Deletion{namespace: name.Namespace}
	d.plan = func(tx *storage.Tx) ([]names.Topic, error) {
		record, isPartitioned, err := records.Partitioned.Get(tx, records.TopicKey(name))
		if err != nil || isPartitioned {
			return PartitionNames(name, int(record.Partitions)), err
		}
		if err := ts.checkExists(tx, name, api.NotFound("Topic %s not found.", name)); err != nil {
			return nil, err
		}
		return nil, api.Conflict("%s is a non-partitioned topic. Instead of calling delete-partitioned-topic "+
			"please call delete.", name)
	}
	d.finish = func(tx *storage.Tx) ([]names.Topic, error) { return deletePartitioned(tx, name, len(d.Topics)) }
	return ts.c.planned(d)
}

func (ts *Topics) checkExists(tx *storage.Tx, name names.Topic, missing error) error {
	switch {
	case !records.Namespaces.Has(tx, name.Namespace.String()):
		return namespaceNotFound()
	case !ts.exists(tx, name):
		return missing
	}
	return nil
}

func deletePartitioned(tx *storage.Tx, name names.Topic, count int) (ungranted []names.Topic, err error) {
	err = errors.Join(records.Partitioned.Delete(tx, records.TopicKey(name)), deleteShared(tx, name))
	return append(PartitionNames(name, count), name), err
}

// deleteShared removes the policies and schemas, which belong to a name rather than to one partition.
func deleteShared(tx *storage.Tx, name names.Topic) error {
	if err := records.TopicPolicies.Delete(tx, records.TopicKey(name)); err != nil {
		return err
	}
	namesake := name
	namesake.Domain = names.Persistent
	key := records.TopicKey(namesake)
	hasNamesake := records.Topics.Has(tx, key) || records.Partitioned.Has(tx, key)
	if !name.IsPersistent() && hasNamesake {
		return nil // The persistent namesake still needs the schemas to read its messages.
	}
	return records.Schemas.Delete(tx, records.SchemaKey(name))
}

// Deletion plans the removal of a namespace that has no topics or, with force, of a namespace and its topics.
func (ns *Namespaces) Deletion(name names.Namespace, force bool) (*Deletion, error) {
	if force && !ns.c.Settings().ForceDeleteNamespace {
		return nil, api.NotAllowed("Broker doesn't allow forced deletion of namespaces")
	}
	prefix := records.NamespacePrefix(name)
	plan := func(tx *storage.Tx) (topics []names.Topic, err error) {
		record, err := records.Need(tx,
			records.Namespaces, name.String(), api.NotFound("Namespace %s does not exist.", name))
		if err != nil {
			return nil, err
		}
		if clusters, _ := policy.ReplicationClusters.In(record.Policies); len(clusters) > 1 {
			return nil, api.Invalid("Cannot delete the global namespace %s. "+
				"There are still more than one replication clusters configured.", name)
		}
		for _, domain := range names.Domains() {
			topics = append(topics, ns.c.Topics.startingWith(tx, names.Topic{Domain: domain, Namespace: name})...)
		}
		isEmpty := len(topics) == 0 && !records.HasPrefix(tx, records.Partitioned, prefix)
		if !force && !isEmpty {
			return nil, api.Conflict("Cannot delete non empty namespace")
		}
		return topics, nil
	}
	finish := func(tx *storage.Tx) ([]names.Topic, error) {
		return nil, errors.Join(
			records.Partitioned.DeleteAll(tx, prefix),
			records.TopicPolicies.DeleteAll(tx, prefix),
			records.Schemas.DeleteAll(tx, prefix),
			records.GrantChanges.DeleteAll(tx, prefix),
			records.Namespaces.Delete(tx, name.String()),
		)
	}
	return ns.c.planned(&Deletion{namespace: name, plan: plan, finish: finish})
}
