package catalog

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/rate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// Policies is those of namespaces and of topics. The layers that it returns leave out the grants on topics.
type Policies struct{ c *Catalog }

func (p Policies) namespaceLayers(ns names.Namespace, missing func() error) (policy.Layers, error) {
	layers := policy.Layers{Broker: p.c.Settings()}
	n, err := p.c.Namespaces.get(ns, missing)
	if err == nil {
		layers.Namespace = n.policies
	}
	return layers, err
}

// OfNamespace returns a namespace's policies, above the broker's settings.
func (p Policies) OfNamespace(ns names.Namespace) (policy.Layers, error) {
	return p.namespaceLayers(ns, namespaceDoesNotExist)
}

// Document returns a namespace's policies and all its grants, as the REST API shows them.
func (p Policies) Document(ns names.Namespace) (json.RawMessage, error) {
	n, err := p.c.Namespaces.get(ns, namespaceDoesNotExist)
	if err != nil {
		return nil, err
	}
	return policy.Document(policy.Layers{Namespace: n.withTopicGrants(n.policies), Broker: p.c.Settings()}), nil
}

// ChangeNamespace stores what change returns. No other change comes between the two.
func (p Policies) ChangeNamespace(ns names.Namespace, change func(policy.Layers) (policy.Set, error)) error {
	return p.changeNamespace(ns, func(_ *storage.Tx, l policy.Layers) (policy.Set, error) { return change(l) })
}

type namespaceChange func(*storage.Tx, policy.Layers) (policy.Set, error)

func (p Policies) changeNamespace(ns names.Namespace, change namespaceChange) error {
	before, after, err := p.commitNamespace(ns, change)
	if err != nil {
		return err
	}
	isSame := func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }
	onlyGrants := maps.EqualFunc(before.With(policy.Grants.Name, nil), after.With(policy.Grants.Name, nil), isSame)
	if onlyGrants && !isSame(before[policy.Grants.Name], after[policy.Grants.Name]) {
		p.c.listener.GrantsChanged(Scope{Namespace: ns})
		return nil
	}
	return p.c.listener.PoliciesChanged(Scope{Namespace: ns, KeepsDeadlines: !movesDeadlines(before, after)})
}

func movesDeadlines(before, after policy.Set) bool {
	return slices.ContainsFunc(policy.All(), func(p policy.Descriptor) bool {
		spec := p.Describe()
		return spec.Timed && !bytes.Equal(before[spec.Name], after[spec.Name])
	})
}

func (p Policies) commitNamespace(ns names.Namespace, change namespaceChange) (before, after policy.Set, err error) {
	p.c.mu.Lock()
	defer p.c.mu.Unlock()
	n, err := p.c.Namespaces.get(ns, namespaceDoesNotExist)
	if err != nil {
		return nil, nil, err
	}
	defer p.c.Namespaces.decoded.forget(ns)
	err = p.c.store.Update(func(tx *storage.Tx) error {
		after, err = change(tx, policy.Layers{Namespace: n.policies, Broker: p.c.Settings()})
		if err != nil {
			return err
		}
		return n.put(tx, ns, after)
	})
	return n.policies, after, err
}

// Layers returns all that a topic, which need not exist, has and inherits. A partition has those of its topic.
func (p Policies) Layers(name names.Topic) (policy.Layers, error) {
	layers, err := p.namespaceLayers(name.Namespace, namespaceNotFound)
	if err != nil {
		return layers, err
	}
	own, err := records.Get(p.c.store, records.TopicPolicies, records.TopicKey(name.Base()))
	layers.Topic = own.Local
	layers.GlobalTopic = own.Global
	return layers, err
}

// OfTopic is Layers for a topic that exists, and is no partition.
func (p Policies) OfTopic(name names.Topic) (policy.Layers, error) {
	if name.Base() != name {
		return policy.Layers{}, api.Invalid("Not allowed to set/get topic policy for a partition")
	}
	layers, err := p.Layers(name)
	if err != nil {
		return layers, err
	}
	return layers, p.c.store.View(func(tx *storage.Tx) error { return p.c.Topics.checkTaken(tx, name) })
}

// ChangeTopic stores what change makes of a topic's local or global policies. No other change comes between the two.
func (p Policies) ChangeTopic(
	name names.Topic,
	isGlobal bool,
	change func(policy.Set, policy.Layers) (policy.Set, error),
) error {
	return p.changeTopicLevel(name, isGlobal, func(_ *storage.Tx, own policy.Set, l policy.Layers) (policy.Set, error) {
		return change(own, l)
	})
}

// ClearTopic removes all of a topic's own policies.
func (p Policies) ClearTopic(name names.Topic) error {
	return p.changeTopic(name, func(*storage.Tx, policy.Layers) (records.OwnPolicies, error) {
		return records.OwnPolicies{}, nil
	})
}

type levelChange func(tx *storage.Tx, own policy.Set, l policy.Layers) (policy.Set, error)

func (p Policies) changeTopicLevel(name names.Topic, isGlobal bool, change levelChange) error {
	return p.changeTopic(name, func(tx *storage.Tx, l policy.Layers) (own records.OwnPolicies, err error) {
		own = records.OwnPolicies{Local: l.Topic, Global: l.GlobalTopic}
		if isGlobal {
			own.Global, err = change(tx, own.Global, l)
		} else {
			own.Local, err = change(tx, own.Local, l)
		}
		return own, err
	})
}

type topicChange func(*storage.Tx, policy.Layers) (records.OwnPolicies, error)

func (p Policies) changeTopic(name names.Topic, change topicChange) error {
	touched, err := p.commitTopic(name, change)
	if err != nil {
		return err
	}
	return p.c.listener.PoliciesChanged(Scope{Topics: touched})
}

func (p Policies) commitTopic(name names.Topic, change topicChange) (touched []names.Topic, err error) {
	p.c.mu.Lock()
	defer p.c.mu.Unlock()
	layers, err := p.OfTopic(name)
	if err != nil {
		return nil, err
	}
	err = p.c.store.Update(func(tx *storage.Tx) error {
		changed, err := change(tx, layers)
		if err != nil {
			return err
		}
		touched = p.c.Topics.family(tx, name)
		return records.TopicPolicies.Put(tx, records.TopicKey(name), changed)
	})
	return touched, err
}

// Bundle returns the range of its namespace that a topic, which need not exist, falls in.
func (p Policies) Bundle(name names.Topic) (string, error) {
	layers, err := p.namespaceLayers(name.Namespace, namespaceNotFound)
	if err != nil {
		return "", err
	}
	return policy.Bundles.Effective(layers).Of(name.String()), nil
}

// GroupLimit returns the publish limit of a resource group, or nil if there is no such group.
func (p Policies) GroupLimit(group string) *rate.Shared { return p.c.ResourceGroups.limit(group) }
