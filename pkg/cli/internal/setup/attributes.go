package setup

import (
	"math"
	"net/http"
	"net/url"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// The sections of a resource, and the labels of the attributes that the code knows by name.
const (
	policies       = "policies"
	globalPolicies = "globalPolicies"

	adminRoles      = "adminRoles"
	allowedClusters = "allowedClusters"
	bundles         = "bundles"
	partitions      = "partitions"
	properties      = "properties"
	start           = "start"
)

// attribute is one thing that a resource may have.
type attribute struct {
	// section is empty for a key that stands directly under the resource.
	section, key string
	form         form
	// entry is set for a map whose entries change one by one, and is the form of their values.
	entry *form
	// unset is the JSON that means the same as no value.
	unset string
	// policy checks the value, which is the part of it that part names if there is one.
	policy policy.Descriptor
	part   string

	// pick finds the value in the resource's document. Without it, get asks for the value.
	pick func(document output.Value) output.Value
	get  func(id) string
	// isText marks an answer that is bare text, and isSuperUsers one that a tenant's administrator is refused.
	isText, isSuperUsers bool

	// Without set, the value counts only when the resource is created. Without remove, it can only be replaced.
	set, remove func(edit) []rest.Request
	// isInCreation marks a value that the request which creates the resource carries.
	isInCreation bool
}

func (a *attribute) label() string {
	if a.section == "" {
		return a.key
	}
	return a.section + "." + a.key
}

// suits is false for what Apache's broker does not keep of a non-persistent topic.
func (a *attribute) suits(i id) bool {
	return i.kind != Topic || i.topic.IsPersistent() || a.pick != nil
}

func (a *attribute) isUnset(value output.Value) bool {
	return value.Kind == output.Null || value.Compact() == a.unset
}

// edit is one change to a value, or to an entry of a map.
type edit struct {
	// resource has all the values as they will be in the end.
	*resource
	entry      string
	value, old output.Value
}

func one(method, path string, body any) []rest.Request {
	return []rest.Request{{Method: method, Path: path, Body: body}}
}

// sending sends the value to a route of the resource.
func sending(method, suffix string) func(edit) []rest.Request {
	return func(e edit) []rest.Request { return one(method, e.path()+suffix, e.value) }
}

// calling sends nothing to it.
func calling(method, suffix string) func(edit) []rest.Request {
	return func(e edit) []rest.Request { return one(method, e.path()+suffix, nil) }
}

func under(suffix string) func(id) string { return func(i id) string { return i.path() + suffix } }

func member(path ...string) func(output.Value) output.Value {
	return func(value output.Value) output.Value {
		for _, key := range path {
			value = value.Field(key)
		}
		return value
	}
}

// attributes has the rows of each kind, in the order in which they are written and applied.
type attributes map[Kind][]*attribute

func allAttributes() attributes {
	return attributes{
		ResourceGroup: resourceGroupAttributes(),
		Tenant:        tenantAttributes(),
		Namespace:     append(namespaceAttributes(), namespacePolicies()...),
		Topic:         append(append(topicAttributes(), topicPolicies(policies)...), topicPolicies(globalPolicies)...),
		Subscription:  subscriptionAttributes(),
	}
}

func resourceGroupAttributes() (all []*attribute) {
	for _, f := range []field{
		{key: "publishMessages", member: "publishRateInMsgs", form: int32s()}, {key: "publishBytes", member: "publishRateInBytes", form: bytes()},
		{key: "dispatchMessages", member: "dispatchRateInMsgs", form: int32s()}, {key: "dispatchBytes", member: "dispatchRateInBytes", form: bytes()},
	} {
		put := func(e edit, value output.Value) []rest.Request {
			return one(http.MethodPut, e.path(), map[string]output.Value{f.member: value})
		}
		all = append(all, &attribute{
			key: f.key, form: f.form, unset: "-1", pick: member(f.member),
			set:    func(e edit) []rest.Request { return put(e, e.value) },
			remove: func(e edit) []rest.Request { return put(e, output.Number(-1)) },
		})
	}
	return all
}

func tenantDocument(r *resource) api.Tenant {
	return api.Tenant{
		AdminRoles:      api.Set(r.values[adminRoles].Texts()),
		AllowedClusters: api.Set(r.values[allowedClusters].Texts()),
	}
}

func tenantAttributes() []*attribute {
	update := func(e edit) []rest.Request { return one(http.MethodPost, e.path(), tenantDocument(e.resource)) }
	return []*attribute{
		{
			key:          adminRoles,
			form:         set(name()),
			unset:        "[]",
			pick:         member(adminRoles),
			set:          update,
			remove:       update,
			isInCreation: true,
		},
		{key: allowedClusters, form: set(name()), pick: member(allowedClusters), set: update, isInCreation: true},
	}
}

func entries(a attribute, key, item form) *attribute {
	a.form = mapOf(key, item)
	a.entry = &item
	return &a
}

func addProperty(e edit) []rest.Request {
	return one(http.MethodPut, e.path()+"/properties", map[string]string{e.entry: e.value.Text})
}

func grants(pick func(output.Value) output.Value) *attribute {
	actions := set(word(api.Actions()...))
	actions.tidy = func(list output.Value) output.Value {
		var given []api.Action
		for _, action := range list.Texts() {
			given = append(given, api.Action(action))
		}
		return output.Texts(api.ActionSet(given))
	}
	path := func(e edit) string { return e.path() + "/permissions/" + url.PathEscape(e.entry) }
	return entries(attribute{
		key: "grants", unset: "[]", pick: pick,
		set:    func(e edit) []rest.Request { return one(http.MethodPost, path(e), e.value) },
		remove: func(e edit) []rest.Request { return one(http.MethodDelete, path(e), nil) },
	}, name(), actions)
}

func namespaceAttributes() []*attribute {
	return []*attribute{
		{key: bundles, form: whole(1, 1<<16), pick: member(policy.Bundles.Field, "numBundles"), isInCreation: true},
		entries(attribute{
			key: properties, pick: member(policy.Properties.Field), set: addProperty,
			remove: func(e edit) []rest.Request {
				return one(http.MethodDelete, e.path()+"/property/"+url.PathEscape(e.entry), nil)
			},
		}, name(), anyText()),
		grants(member(policy.Grants.Field, "namespace_auth")),
		entries(attribute{
			key: "subscriptionGrants", unset: "[]", pick: member(policy.Grants.Field, "subscription_auth_roles"),
			set: func(e edit) []rest.Request {
				return one(http.MethodPost, e.path()+"/permissions/subscription/"+url.PathEscape(e.entry), e.value)
			},
			remove: func(e edit) (requests []rest.Request) {
				for _, role := range e.old.Texts() {
					requests = append(
						requests,
						one(http.MethodDelete,
							e.path()+"/permissions/"+url.PathEscape(e.entry)+"/"+url.PathEscape(role), nil)...)
				}
				return requests
			},
		}, name(), set(name())),
	}
}

// topicAttributes pick from a document that reader.topic makes up, because a topic has none.
func topicAttributes() []*attribute {
	return []*attribute{
		{
			key: partitions, form: whole(0, math.MaxInt32), unset: "0", pick: member(partitions), isInCreation: true,
			set: sending(http.MethodPost, "/partitions"),
		},
		entries(attribute{
			key: properties, get: under("/properties"), set: addProperty, isInCreation: true,
			remove: func(e edit) []rest.Request {
				return one(http.MethodDelete, e.path()+"/properties?key="+url.QueryEscape(e.entry), nil)
			},
		}, anyText(), anyText()),
		grants(member("grants")),
	}
}

// subscriptionAttributes pick from a subscription's statistics.
func subscriptionAttributes() []*attribute {
	const status = "/replicatedSubscriptionStatus"
	replace := func(e edit) []rest.Request {
		return one(http.MethodPut, e.path()+"/properties", textsIn(e.values[properties]))
	}
	rate := func(i id) string { return rest.TopicPath(i.topic) + "/" + url.QueryEscape(i.name) + "/dispatchRate" }
	all := []*attribute{
		{
			key:          start,
			form:         word("earliest", "latest"),
			pick:         func(output.Value) output.Value { return output.Value{} },
			isInCreation: true,
		},
		{ // Apache's broker ignores it in the request that creates a subscription on a partitioned topic.
			key:    "replicated",
			form:   boolean(),
			unset:  "false",
			pick:   member("isReplicated"),
			set:    sending(http.MethodPost, status),
			remove: func(e edit) []rest.Request { return one(http.MethodPost, e.path()+status, false) },
		},
		entries(
			attribute{
				key:          properties,
				pick:         member("subscriptionProperties"),
				set:          replace,
				remove:       replace,
				isInCreation: true,
			},
			anyText(),
			anyText(),
		),
	}
	for _, section := range []string{policies, globalPolicies} {
		query := scopeQuery(section, "?")
		all = append(all, &attribute{
			section: section, key: policy.DispatchRate.Name, form: policyForm(policy.DispatchRate),
			get:    func(i id) string { return rate(i) + query },
			set:    func(e edit) []rest.Request { return one(http.MethodPost, rate(e.id)+query, e.value) },
			remove: func(e edit) []rest.Request { return one(http.MethodDelete, rate(e.id)+query, nil) },
		})
	}
	return all
}

// textsIn is never nil, so it is sent as an object.
func textsIn(object output.Value) map[string]string {
	pairs := map[string]string{}
	for _, entry := range object.Items {
		pairs[entry.Key] = entry.Text
	}
	return pairs
}
