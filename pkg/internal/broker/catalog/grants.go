package catalog

import (
	"maps"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// Grants is the permissions on topics. Those on a namespace and its subscriptions are among its Policies.
type Grants struct{ c *Catalog }

// TopicGrant replaces what a role may do on a topic. Nil actions revoke it.
type TopicGrant struct {
	Topic   names.Topic
	Role    string
	Actions []api.Action
}

func (n *namespace) grantsOn(topic names.Topic) api.Grants {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.topicGrants[topic.String()]
}

func (g Grants) access(ns names.Namespace, topic names.Topic) (policy.Access, error) {
	n, err := g.c.Namespaces.get(ns, namespaceNotFound)
	if err != nil {
		return policy.Access{}, err
	}
	mode, _ := policy.SubscriptionAuthMode.In(n.policies)
	return policy.Access{
		Namespace:        n.grants.Namespace,
		Topic:            []api.Grants{n.grantsOn(topic.Base()), n.grantsOn(topic)},
		Subscriptions:    n.grants.Subscriptions,
		SubscriptionMode: mode,
	}, nil
}

// OnTopic returns what each role may do on a topic, through the topic or its namespace.
func (g Grants) OnTopic(name names.Topic) (api.Grants, error) {
	access, err := g.access(name.Namespace, name)
	if err != nil {
		return nil, err
	}
	merged := api.Grants{}
	for _, grants := range append(access.Topic, access.Namespace) {
		for role, actions := range grants {
			merged[role] = api.ActionSet(slices.Concat(merged[role], actions))
		}
	}
	return merged, g.c.store.View(func(tx *storage.Tx) error { return g.c.Topics.checkTaken(tx, name) })
}

// Set stores grants on topics of one namespace, all or none.
func (g Grants) Set(ns names.Namespace, grants ...TopicGrant) error {
	touched, err := g.commit(ns, grants)
	if err == nil {
		g.c.listener.GrantsChanged(Scope{Topics: touched, Namespace: ns})
	}
	return err
}

func (g Grants) commit(ns names.Namespace, grants []TopicGrant) (touched []names.Topic, err error) {
	g.c.mu.Lock()
	defer g.c.mu.Unlock()
	n, err := g.c.Namespaces.get(ns, namespaceDoesNotExist)
	if err != nil {
		return nil, err
	}
	changes := map[string]api.Grants{}
	err = g.c.store.Update(func(tx *storage.Tx) error {
		for _, grant := range grants {
			if err := g.c.Topics.checkTaken(tx, grant.Topic); err != nil {
				return err
			}
			current, isChanged := changes[grant.Topic.String()]
			if !isChanged {
				current = maps.Clone(n.grantsOn(grant.Topic))
				touched = append(touched, g.c.Topics.family(tx, grant.Topic)...)
			}
			changes[grant.Topic.String()] = current.With(grant.Role, grant.Actions)
		}
		return journalGrants(tx, ns, changes)
	})
	if err != nil {
		return nil, err
	}
	g.applyLocked(ns, n, changes)
	return touched, nil
}

func journalGrants(tx *storage.Tx, ns names.Namespace, changes map[string]api.Grants) error {
	keyed := make(map[string]api.Grants, len(changes))
	for topic, grants := range changes {
		keyed[records.NamespacePrefix(ns)+topic] = grants
	}
	return records.GrantChanges.PutAll(tx, keyed)
}

func (g Grants) applyLocked(ns names.Namespace, n *namespace, changes map[string]api.Grants) {
	n.applyGrantChanges(changes)
	g.c.Namespaces.decoded.replace(ns, n)
}

// fold passes over a namespace whose records are damaged.
func (g Grants) fold() error {
	if isEmpty, err := records.IsEmpty(g.c.store, records.GrantChanges); isEmpty || err != nil {
		return err
	}
	return g.c.update(func(tx *storage.Tx) error {
		var changed []string
		for key := range records.GrantChanges.Keys(tx, "") {
			ns, _, _ := strings.Cut(key, records.Separator)
			changed = append(changed, ns)
		}
		for _, key := range slices.Compact(changed) {
			ns, _ := names.ParseNamespace(key) // NamespacePrefix wrote it.
			n, err := readNamespace(tx, ns, namespaceNotFound)
			if err != nil {
				continue
			}
			if err := n.put(tx, ns, n.policies); err != nil {
				return err
			}
		}
		return nil
	})
}
