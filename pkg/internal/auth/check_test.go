package auth_test

import (
	"errors"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// directory has the same grants in every namespace.
type directory struct {
	settings settings.Broker
	grants   api.AuthPolicies
	failure  error
}

func (d *directory) Settings() *settings.Broker { return &d.settings }

func (d *directory) Tenant(string) (api.Tenant, error) {
	return api.Tenant{AdminRoles: []string{""}}, nil
}

func (d *directory) Access(_ names.Namespace, topic names.Topic) (policy.Access, error) {
	onTopic := []api.Grants{d.grants.Topics[topic.Base().String()], d.grants.Topics[topic.String()]}
	return policy.Access{
		Namespace:     d.grants.Namespace,
		Topic:         onTopic,
		Subscriptions: d.grants.Subscriptions,
	}, d.failure
}

func (d *directory) allows(role string, rule auth.Rule, topic string) bool {
	d.settings.Authorization = true
	guard := auth.Guard{Directory: d}
	return guard.Check(auth.Identity{Role: role}, rule, auth.OnTopic(authtest.Must(names.ParseTopic(topic)), "")) == nil
}

func TestWhatAGrantReaches(t *testing.T) {
	produce := []api.Action{"produce"}
	d := &directory{grants: api.AuthPolicies{
		Namespace: api.Grants{"team.*": produce, "in*side": produce},
		Topics: map[string]api.Grants{
			"persistent://public/default/t": {
				"ann":  produce,
				"*.eu": produce,
			},
			"persistent://public/default/t-partition-1": {"bob": produce},
		},
	}}
	for _, c := range []struct {
		role, topic          string
		plain, withWildcards bool
	}{
		{"ann", "t", true, true}, {"ann", "t-partition-0", true, true}, {"ann", "t2", false, false}, {"Ann", "t", false, false},
		{"ann", "non-persistent://public/default/t", false, false}, {"ann", "other/default/t", false, false},
		{"bob", "t-partition-1", true, true}, {"bob", "t-partition-0", false, false}, {"bob", "t", false, false},
		{"team.a", "u", false, true}, {"my.team.a", "u", false, false}, {"a.eu", "t-partition-0", false, true}, {"a.eu.x", "t", false, false},
		{"inside", "t", false, false}, {"*", "t", false, false},
	} {
		for wildcards, want := range map[bool]bool{false: c.plain, true: c.withWildcards} {
			d.settings.WildcardRoles = wildcards
			if d.allows(c.role, auth.Produce, c.topic) != want {
				t.Errorf("%s on %s, wildcards %v: want %v", c.role, c.topic, wildcards, want)
			}
		}
	}
	if d.allows("ann", auth.GetTopics, "t") {
		t.Error("a grant on a topic lists the namespace")
	}
}

func TestItFailsClosed(t *testing.T) {
	d := &directory{grants: api.AuthPolicies{Namespace: api.Grants{"*": {"produce"}}}}
	d.settings.WildcardRoles = true
	d.settings.SuperUserRoles = []string{"root", ""}
	if !d.allows("ann", auth.Produce, "t") || d.allows("root", nil, "t") {
		t.Error("the grant does not count, or a missing rule does")
	}
	for _, rule := range []auth.Rule{auth.Authenticated, auth.Produce, auth.TenantAdmin, auth.SuperUser} {
		if d.allows("", rule, "t") {
			t.Errorf("the empty role meets %v", rule)
		}
	}
	d.failure = errors.New("the disk is gone")
	if d.allows("ann", auth.Produce, "t") {
		t.Error("grants that could not be read count")
	}
}
