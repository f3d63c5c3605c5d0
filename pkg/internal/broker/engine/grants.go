package engine

import (
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// TopicGrants returns what each role may do on a topic, through the topic or its namespace.
func (e *Engine) TopicGrants(name names.Topic) (api.Grants, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return view(e, func(tx *storage.Tx) (api.Grants, error) {
		layers, err := e.namespaceLayers(tx, name.Namespace, namespaceNotFound())
		if err == nil && !e.isTaken(tx, name) {
			err = topicNotFound(name)
		}
		all, merged := policy.Grants.Effective(layers), api.Grants{}
		for _, grants := range []api.Grants{all.Namespace, all.Topics[name.Base().String()], all.Topics[name.String()]} {
			for role, actions := range grants {
				merged[role] = api.ActionSet(slices.Concat(merged[role], actions))
			}
		}
		return merged, err
	})
}

// GrantOnTopic replaces what a role may do on a topic. Nil actions revoke it.
func (e *Engine) GrantOnTopic(name names.Topic, role string, actions []api.Action) error {
	return e.GrantOnTopics(name.Namespace, []TopicGrant{{name, role, actions}})
}

// TopicGrant is the arguments of GrantOnTopic.
type TopicGrant struct {
	Topic   names.Topic
	Role    string
	Actions []api.Action
}

// GrantOnTopics is GrantOnTopic for several topics of a namespace, all or none.
func (e *Engine) GrantOnTopics(ns names.Namespace, grants []TopicGrant) error {
	return e.changeNamespace(ns, func(tx *storage.Tx, l policy.Layers) (policy.Set, error) {
		for _, g := range grants {
			if !e.isTaken(tx, g.Topic) {
				return nil, topicNotFound(g.Topic)
			}
		}
		return policy.ChangeGrants(l.Namespace, func(all *api.AuthPolicies) {
			for _, g := range grants {
				name := g.Topic.String()
				if all.Topics[name] = all.Topics[name].With(g.Role, g.Actions); len(all.Topics[name]) == 0 {
					delete(all.Topics, name)
				}
			}
		}), nil
	})
}
