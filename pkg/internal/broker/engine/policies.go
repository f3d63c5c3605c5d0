package engine

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// NamespacePolicies returns a namespace's policies, above the broker's settings.
func (e *Engine) NamespacePolicies(ns names.Namespace) (policy.Layers, error) {
	return view(e, func(tx *storage.Tx) (policy.Layers, error) { return e.namespaceLayers(tx, ns, namespaceDoesNotExist()) })
}

// ChangeNamespacePolicies stores what change returns, and applies it to the loaded topics.
// No other change comes between the two.
func (e *Engine) ChangeNamespacePolicies(ns names.Namespace, change func(policy.Layers) (policy.Set, error)) error {
	return e.changeNamespace(ns, func(_ *storage.Tx, l policy.Layers) (policy.Set, error) { return change(l) })
}

func (e *Engine) changeNamespace(ns names.Namespace, change func(*storage.Tx, policy.Layers) (policy.Set, error)) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	err := e.store.Update(func(tx *storage.Tx) error {
		layers, err := e.namespaceLayers(tx, ns, namespaceDoesNotExist())
		if err != nil {
			return err
		}
		changed, err := change(tx, layers)
		if err != nil {
			return err
		}
		return namespaceTable.Put(tx, ns.String(), namespaceRecord{changed})
	})
	if err != nil {
		return err
	}
	return e.reapplyPolicies(func(name names.Topic) bool { return name.Namespace == ns })
}

// TopicPolicies returns all that a topic, which may be partitioned, has and inherits.
func (e *Engine) TopicPolicies(name names.Topic) (policy.Layers, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return view(e, func(tx *storage.Tx) (policy.Layers, error) { return e.existingTopicLayers(tx, name) })
}

// ChangeTopicPolicies stores what change returns, and applies it to the topic or its partitions.
func (e *Engine) ChangeTopicPolicies(name names.Topic, change func(policy.Layers) (TopicPolicies, error)) error {
	return e.changeTopic(name, func(_ *storage.Tx, l policy.Layers) (TopicPolicies, error) { return change(l) })
}

// ChangedTopicPolicies returns the policies of the layers' topic after a change to its local or to its global ones.
func ChangedTopicPolicies(l policy.Layers, isGlobal bool, change func(policy.Set) (policy.Set, error)) (own TopicPolicies, err error) {
	own = TopicPolicies{Local: l.Topic, Global: l.GlobalTopic}
	if isGlobal {
		own.Global, err = change(own.Global)
	} else {
		own.Local, err = change(own.Local)
	}
	return own, err
}

func (e *Engine) changeTopic(name names.Topic, change func(*storage.Tx, policy.Layers) (TopicPolicies, error)) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	err := e.store.Update(func(tx *storage.Tx) error {
		layers, err := e.existingTopicLayers(tx, name)
		if err != nil {
			return err
		}
		changed, err := change(tx, layers)
		if err != nil {
			return err
		}
		return topicPolicyTable.Put(tx, topicKey(name), changed)
	})
	if err != nil {
		return err
	}
	return e.reapplyPolicies(func(loaded names.Topic) bool { return loaded.Base() == name })
}

func (e *Engine) existingTopicLayers(tx *storage.Tx, name names.Topic) (policy.Layers, error) {
	if name.Base() != name {
		return policy.Layers{}, api.Invalid("Not allowed to set/get topic policy for a partition")
	}
	layers, err := e.topicLayers(tx, name)
	if err == nil && !e.isTaken(tx, name) {
		err = topicNotFound(name)
	}
	return layers, err
}

func (e *Engine) namespaceLayers(tx *storage.Tx, ns names.Namespace, missing error) (policy.Layers, error) {
	record, err := need(tx, namespaceTable, ns.String(), missing)
	return policy.Layers{Namespace: record.Policies, Broker: e.Settings()}, err
}

func (e *Engine) topicLayers(tx *storage.Tx, name names.Topic) (policy.Layers, error) {
	layers, err := e.namespaceLayers(tx, name.Namespace, namespaceNotFound())
	if err != nil {
		return layers, err
	}
	own, _, err := topicPolicyTable.Get(tx, topicKey(name.Base()))
	layers.Topic, layers.GlobalTopic = own.Local, own.Global
	return layers, err
}
