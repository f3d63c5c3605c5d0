package auth

import (
	"net/http"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// Resource is what a request is about. It has as many of the fields as apply.
type Resource struct {
	Tenant       string
	Namespace    names.Namespace
	Topic        names.Topic
	Subscription string

	// These appear only in reasons.
	Cluster, Broker string
	IsChanged       bool
}

// InNamespace is a namespace as a resource.
func InNamespace(ns names.Namespace) Resource { return Resource{Tenant: ns.Tenant, Namespace: ns} }

// OnTopic is a topic as a resource, or one of its subscriptions if that is not empty.
func OnTopic(topic names.Topic, subscription string) Resource {
	return Resource{
		Tenant:       topic.Namespace.Tenant,
		Namespace:    topic.Namespace,
		Topic:        topic,
		Subscription: subscription,
	}
}

// PrefixError refuses a consumer whose subscription is not named after its role, where the namespace wants that.
type PrefixError struct{ error }

func (e PrefixError) Unwrap() error { return e.error }

// Check refuses with an *api.Error. Any other error is the store's.
func (g *Guard) Check(who Identity, rule Rule, what Resource) error {
	if rule == nil {
		return api.Refuse(http.StatusForbidden, "No rule says who may do this")
	}
	s := g.Directory.Settings()
	isOpen := !s.Authentication && !s.RequireClientCert // An instance could then connect as anyone.
	if who.Function != nil && !isOpen {
		if err := who.Function.check(rule, what); err != nil || who.Function.ByGuest {
			return err
		}
	}
	if !s.Authorization || who.IsGuest || who.Role != "" && slices.Contains(s.SuperUserRoles, who.Role) {
		return nil
	}
	for _, d := range rule.demands() {
		if isMet, err := g.meets(who.Role, d, what); err != nil {
			return err
		} else if !isMet {
			return &api.Error{Status: d.status, Reason: what.fill(d.reason, who.Role)}
		}
	}
	return nil
}

// meets is not asked about super users.
func (g *Guard) meets(role string, d demand, what Resource) (bool, error) {
	if d.circle < tenantAdmins || role == "" {
		return d.circle == everyone || d.circle == anyRole && role != "", nil
	}
	tenant, err := g.Directory.Tenant(what.Tenant)
	switch {
	case api.StatusOf(err) == http.StatusNotFound && d.hidesTenant:
		return false, nil
	case err != nil:
		return false, err
	case slices.Contains(tenant.AdminRoles, role):
		return true, nil
	case d.circle == tenantAdmins:
		return false, nil
	}
	all, err := g.Directory.Access(what.Namespace, what.Topic)
	if api.StatusOf(err) == http.StatusNotFound {
		return false, nil
	} else if err != nil {
		return false, err
	}
	grants := []api.Grants{all.Namespace}
	if !d.onNamespace {
		grants = append(grants, all.Topic...)
	}
	may := func(action api.Action) bool {
		return isGranted(grants, role, action, g.Directory.Settings().WildcardRoles)
	}
	switch {
	case d.circle == producers:
		return may("produce"), nil
	case d.circle == producersAndConsumers:
		return may("produce") || may("consume"), nil
	case d.circle == functionManagers:
		return may("functions"), nil
	case !may("consume"):
		return false, nil
	case d.onNamespace || what.Subscription == "":
		return true, nil
	}
	return mayUseSubscription(role, what, all.Subscriptions[what.Subscription], all.SubscriptionMode)
}

func mayUseSubscription(role string, what Resource, reservedFor []string, mode api.AuthMode) (bool, error) {
	if len(reservedFor) > 0 && !slices.Contains(reservedFor, role) {
		return false, nil
	}
	if mode == "Prefix" && !strings.HasPrefix(what.Subscription, role) {
		return false, PrefixError{
			api.Refuse(http.StatusUnauthorized, "Failed to create consumer - The subscription name needs to be "+
				"prefixed by the authentication role, like %s-xxxx for topic: %s", role, what.Topic),
		}
	}
	return true, nil
}

func isGranted(all []api.Grants, role string, action api.Action, withWildcards bool) bool {
	for _, grants := range all {
		if slices.Contains(grants[role], action) {
			return true
		}
		if !withWildcards {
			continue
		}
		for holder, actions := range grants {
			if matches(holder, role) && slices.Contains(actions, action) {
				return true
			}
		}
	}
	return false
}

// matches lets a star stand for the start of a role, or for its end.
func matches(pattern, role string) bool {
	start, isOpenEnded := strings.CutSuffix(pattern, "*")
	end, isOpenStarted := strings.CutPrefix(pattern, "*")
	return isOpenEnded && strings.HasPrefix(role, start) || isOpenStarted && strings.HasSuffix(role, end)
}

func (r Resource) fill(reason, role string) string {
	access := "READ"
	kind := "Namespace"
	holder := r.Namespace.String()
	if r.IsChanged {
		access = "WRITE"
	}
	if r.Topic != (names.Topic{}) {
		kind, holder = "Topic", r.Topic.String()
	}
	return strings.NewReplacer("{role}", role, "{tenant}", r.Tenant, "{namespace}", r.Namespace.String(), "{topic}",
		r.Topic.String(), "{cluster}", r.Cluster, "{broker}", r.Broker, "{access}", access, "{Holder}", kind,
		"{holder}", strings.ToLower(kind)+" ["+holder+"]").Replace(reason)
}
