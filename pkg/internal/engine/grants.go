package engine

import (
	"maps"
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

// Permit is asked, with Engine.mu held, whether a client may have a producer or a consumer: before that is opened,
// and after each change that may have taken the right away. A nil one permits.
type Permit func() error

func (p Permit) check() error {
	if p == nil {
		return nil
	}
	return p()
}

// dismissFromTenant sends away those who were let in as admins of a tenant, and no longer are.
func (e *Engine) dismissFromTenant(tenant string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for name, t := range e.topics {
		if name.Namespace.Tenant == tenant {
			t.dismissUnpermitted()
		}
	}
}

// dismissUnpermitted disconnects the clients that have lost their right. The caller holds Engine.mu, so no other comes meanwhile.
func (t *topic) dismissUnpermitted() {
	t.mu.Lock()
	producers := slices.AppendSeq(slices.Clone(t.waiting), maps.Values(t.producers))
	var consumers []*Consumer
	for _, s := range t.subscriptions {
		consumers = append(consumers, s.consumers...)
	}
	t.mu.Unlock()

	for _, p := range producers {
		if err := p.spec.Permit.check(); err != nil {
			p.dismiss(err)
		}
	}
	t.admitNext()
	for _, c := range consumers {
		if c.spec.Permit.check() != nil && c.IsAttached() {
			c.Close()
			c.spec.Events.Disconnected()
		}
	}
}

func (p *Producer) dismiss(reason error) {
	t := p.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	switch p.state {
	case producerActive:
		p.disconnect()
	case producerWaiting:
		t.waiting, p.state = slices.DeleteFunc(t.waiting, func(other *Producer) bool { return other == p }), producerClosed
		p.spec.Events.Refused(reason)
	}
}
