package engine

import (
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/storage"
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
	return e.changeNamespace(name.Namespace, func(tx *storage.Tx, l policy.Layers) (policy.Set, error) {
		if !e.isTaken(tx, name) {
			return nil, topicNotFound(name)
		}
		return policy.ChangeGrants(l.Namespace, func(all *api.AuthPolicies) {
			if all.Topics[name.String()] = all.Topics[name.String()].With(role, actions); len(all.Topics[name.String()]) == 0 {
				delete(all.Topics, name.String())
			}
		}), nil
	})
}
