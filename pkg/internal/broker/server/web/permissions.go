package web

import (
	"net/http"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

func (s *Server) mountPermissions() {
	grants := func(own policy.Set) api.AuthPolicies { all, _ := policy.Grants.In(own); return policy.Grants.Tidy(all) }
	s.onNamespacePolicy(
		"GET /permissions",
		auth.GetPermission,
		reading(func(_ *request, own policy.Set, _ policy.Layers) any { return grants(own).Namespace }),
	)
	s.onNamespacePolicy("POST /permissions/{role}", auth.GrantPermission, func(r *request, h holder) (any, error) {
		var actions []api.Action
		if err := r.decode(&actions); err != nil {
			return nil, err
		}
		err := changeGrants(h, func(all *api.AuthPolicies) { all.Namespace[r.param("role")] = api.ActionSet(actions) })
		return nil, notFoundAs(err, "Topic's namespace does not exist")
	})
	s.onNamespacePolicy("DELETE /permissions/{role}", auth.RevokePermission, func(r *request, h holder) (any, error) {
		return nil, changeGrants(h, func(all *api.AuthPolicies) { delete(all.Namespace, r.param("role")) })
	})

	s.onNamespacePolicy(
		"GET /permissions/subscription",
		auth.GetPermission,
		reading(func(_ *request, own policy.Set, _ policy.Layers) any { return grants(own).Subscriptions }),
	)
	s.onNamespacePolicy(
		"POST /permissions/subscription/{subscription}",
		auth.GrantPermission,
		func(r *request, h holder) (any, error) {
			var roles []string
			if err := r.decode(&roles); err != nil {
				return nil, err
			}
			return nil, changeGrants(
				h,
				func(all *api.AuthPolicies) { all.Subscriptions[r.param("subscription")] = api.Set(roles) },
			)
		},
	)
	s.onNamespacePolicy("DELETE /permissions/{subscription}/{role}", auth.RevokePermission, revokeOnSubscription)

	s.onTopic(
		"GET /permissions",
		auth.TenantAdmin,
		func(_ *request, topic names.Topic) (any, error) { return s.Engine.Catalog.Grants.OnTopic(topic) },
	)
	s.onTopic("POST /permissions/{role}", auth.TenantAdmin, func(r *request, topic names.Topic) (any, error) {
		var actions []api.Action
		if err := r.decode(&actions); err != nil {
			return nil, err
		}
		return nil, s.grantOnTopic(topic, r.param("role"), actions)
	})
	s.onTopic("DELETE /permissions/{role}", auth.TenantAdmin, func(r *request, topic names.Topic) (any, error) {
		return nil, s.grantOnTopic(topic, r.param("role"), nil)
	})
	s.onAdmin("POST /namespaces/grantPermissionsOnTopics", auth.Authenticated, s.changeTopicGrants(true))
	s.onAdmin("POST /namespaces/revokePermissionsOnTopics", auth.Authenticated, s.changeTopicGrants(false))
}

func changeGrants(h holder, change func(*api.AuthPolicies)) error {
	return h.change(func(own policy.Set, _ policy.Change) (policy.Set, error) {
		return policy.ChangeGrants(own, change), nil
	})
}

func revokeOnSubscription(r *request, h holder) (any, error) {
	subscription := r.param("subscription")
	return nil, h.change(func(own policy.Set, _ policy.Change) (_ policy.Set, err error) {
		own = policy.ChangeGrants(own, func(all *api.AuthPolicies) {
			roles, ok := all.Subscriptions[subscription]
			if !ok {
				err = api.NotFound("No role has been granted the subscription %s", subscription)
			}
			all.Subscriptions[subscription] = slices.DeleteFunc(
				roles,
				func(role string) bool { return role == r.param("role") },
			)
			if len(all.Subscriptions[subscription]) == 0 {
				delete(all.Subscriptions, subscription)
			}
		})
		return own, err
	})
}

// changeTopicGrants grants or revokes on several topics of one namespace, all or none.
// Only the body says whose they are.
func (s *Server) changeTopicGrants(isGranting bool) handler {
	return func(r *request) (any, error) {
		var items []struct {
			Topic   string       `json:"topic"`
			Role    string       `json:"role"`
			Actions []api.Action `json:"actions"`
		}
		if err := r.decode(&items); err != nil {
			return nil, err
		}
		grants := make([]catalog.TopicGrant, len(items))
		for i, item := range items {
			topic, err := names.ParseTopic(item.Topic)
			if err != nil {
				return nil, invalidTopicName(err)
			}
			grants[i] = catalog.TopicGrant{Topic: topic, Role: item.Role}
			if isGranting {
				grants[i].Actions = api.ActionSet(item.Actions)
			}
		}
		if len(grants) == 0 ||
			slices.ContainsFunc(
				grants,
				func(g catalog.TopicGrant) bool { return g.Topic.Namespace != grants[0].Topic.Namespace },
			) {
			return nil, api.Refuse(http.StatusBadRequest, "The namespace should be the same")
		}
		if err := s.Guard.Check(r.client, auth.TenantAdmin, auth.InNamespace(grants[0].Topic.Namespace)); err != nil {
			return nil, err
		}
		return nil, s.Engine.Catalog.Grants.Set(grants[0].Topic.Namespace, grants...)
	}
}

func (s *Server) grantOnTopic(name names.Topic, role string, actions []api.Action) error {
	return s.Engine.Catalog.Grants.Set(name.Namespace, catalog.TopicGrant{Topic: name, Role: role, Actions: actions})
}
