package catalog

import (
	"slices"
	"strings"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// Topics is the broker's topics, partitioned or not.
type Topics struct {
	c *Catalog

	mu sync.Mutex
	// unstored has the non-persistent topics that first use created, which exist only until Forget.
	unstored map[names.Topic]struct{}
	watches  map[names.Namespace][]*watch
}

func (ts *Topics) exists(tx *storage.Tx, name names.Topic) bool {
	return records.Topics.Has(tx, records.TopicKey(name)) || ts.isUnstored(name)
}

func (ts *Topics) isUnstored(name names.Topic) bool {
	if name.IsPersistent() {
		return false
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	_, ok := ts.unstored[name]
	return ok
}

// isTaken reports whether the name is that of a topic, partitioned or not.
func (ts *Topics) isTaken(tx *storage.Tx, name names.Topic) bool {
	return ts.exists(tx, name) || records.Partitioned.Has(tx, records.TopicKey(name))
}

func (ts *Topics) checkTaken(tx *storage.Tx, name names.Topic) error {
	if !ts.isTaken(tx, name) {
		return TopicNotFound(name)
	}
	return nil
}

// Exists reports whether there is a topic or a partition of the name.
func (ts *Topics) Exists(name names.Topic) (bool, error) {
	return records.View(ts.c.store, func(tx *storage.Tx) (bool, error) { return ts.exists(tx, name), nil })
}

// List returns a namespace's topics in a domain, in order, each partition by itself.
func (ts *Topics) List(ns names.Namespace, domain names.Domain) ([]names.Topic, error) {
	return records.View(ts.c.store, func(tx *storage.Tx) ([]names.Topic, error) {
		if !records.Namespaces.Has(tx, ns.String()) {
			return nil, namespaceDoesNotExist()
		}
		return ts.startingWith(tx, names.Topic{Domain: domain, Namespace: ns}), nil
	})
}

// ListPartitioned returns a namespace's partitioned topics in a domain, in order.
func (ts *Topics) ListPartitioned(ns names.Namespace, domain names.Domain) ([]names.Topic, error) {
	return records.View(ts.c.store, func(tx *storage.Tx) ([]names.Topic, error) {
		if !records.Namespaces.Has(tx, ns.String()) {
			return nil, namespaceDoesNotExist()
		}
		return namesIn(tx, records.Partitioned, names.Topic{Domain: domain, Namespace: ns}), nil
	})
}

// namesIn lists the topics whose names start with the given one.
func namesIn[T any](tx *storage.Tx, table storage.Table[T], start names.Topic) (list []names.Topic) {
	prefix := records.DomainPrefix(start.Namespace, start.Domain)
	for key := range table.Keys(tx, prefix+start.Local) {
		list = append(list, names.Topic{Domain: start.Domain, Namespace: start.Namespace, Local: key[len(prefix):]})
	}
	return list
}

func (ts *Topics) startingWith(tx *storage.Tx, start names.Topic) []names.Topic {
	list := namesIn(tx, records.Topics, start)
	if start.IsPersistent() {
		return list
	}
	ts.mu.Lock()
	for name := range ts.unstored {
		if name.Namespace == start.Namespace && strings.HasPrefix(name.Local, start.Local) {
			list = append(list, name)
		}
	}
	ts.mu.Unlock()
	slices.SortFunc(list, func(a, b names.Topic) int { return strings.Compare(a.Local, b.Local) })
	return slices.Compact(list)
}

// family is the name and its partitions, which share its policies and grants.
func (ts *Topics) family(tx *storage.Tx, name names.Topic) []names.Topic {
	start := name
	start.Local += names.PartitionSuffix
	return append(ts.startingWith(tx, start), name)
}

// pageSize is how many names Each reads in one transaction.
const pageSize = 1000

// Each visits a namespace's topics, or all if that is the zero value, until visit returns false.
// A topic that is created or deleted meanwhile may be visited or not.
func (ts *Topics) Each(ns names.Namespace, visit func(names.Topic) bool) error {
	var prefix string
	if ns != (names.Namespace{}) {
		prefix = records.NamespacePrefix(ns)
	}
	page := ts.unstoredWithPrefix(prefix)
	for from := prefix; ; {
		for _, name := range page {
			if !visit(name) {
				return nil
			}
		}
		var err error
		page, err = ts.page(prefix, from)
		if err != nil || len(page) == 0 {
			return err
		}
		from = records.TopicKey(page[len(page)-1]) + "\x00"
	}
}

func (ts *Topics) unstoredWithPrefix(prefix string) (list []names.Topic) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for name := range ts.unstored {
		if strings.HasPrefix(records.TopicKey(name), prefix) {
			list = append(list, name)
		}
	}
	return list
}

func (ts *Topics) page(prefix, from string) ([]names.Topic, error) {
	return records.View(ts.c.store, func(tx *storage.Tx) (page []names.Topic, err error) {
		for key := range records.Topics.KeysFrom(tx, prefix, from) {
			name, err := records.ParseTopicKey(key)
			if err != nil {
				return nil, err
			}
			page = append(page, name)
			if len(page) == pageSize {
				break
			}
		}
		return page, nil
	})
}

// Create adds a topic that is not partitioned.
func (ts *Topics) Create(name names.Topic, properties map[string]string) error {
	if isReserved(name) {
		return reservedName()
	}
	return ts.add(name.Namespace, func(tx *storage.Tx, create creator) error {
		if ts.isTaken(tx, name) {
			return api.Conflict("This topic already exists")
		}
		if err := checkPartitionName(tx, name); err != nil {
			return err
		}
		err := create([]names.Topic{name}, properties)
		if err != nil && err.Error() == tooManyTopics {
			return api.Conflict(tooManyTopics) // Pulsar has this status here, and 412 for a partitioned topic.
		}
		return err
	})
}

const tooManyTopics = "Exceed maximum number of topics in namespace."

// creator stores new topics within the transaction that it was made for.
type creator func(list []names.Topic, properties map[string]string) error

// add runs a change that may create topics in a namespace, and then announces them.
func (ts *Topics) add(ns names.Namespace, change func(*storage.Tx, creator) error) error {
	ts.c.mu.Lock()
	defer ts.c.mu.Unlock()
	layers, err := ts.c.Policies.namespaceLayers(ns, namespaceNotFound)
	if err != nil {
		return err
	}
	var created []names.Topic
	err = ts.c.store.Update(func(tx *storage.Tx) error {
		return change(tx, func(list []names.Topic, properties map[string]string) error {
			stored := records.Topics.Keys(tx, records.DomainPrefix(ns, names.Persistent))
			if len(list) > 0 && exceeds(stored, len(list), policy.MaxTopics.Effective(layers)) {
				return api.Invalid(tooManyTopics)
			}
			created = append(created, list...)
			return putTopics(tx, list, properties)
		})
	})
	if err != nil {
		return err
	}
	ts.c.listener.TopicsCreated(created)
	ts.announce(ns, created)
	return nil
}

func putTopics(tx *storage.Tx, list []names.Topic, properties map[string]string) error {
	all := make(map[string]records.Topic, len(list))
	for _, name := range list {
		record := records.Topic{Properties: properties}
		if name.IsPersistent() {
			stream, err := tx.CreateStream(name.String())
			if err != nil {
				return err
			}
			record.Stream = stream
		}
		all[records.TopicKey(name)] = record
	}
	return records.Topics.PutAll(tx, all)
}
