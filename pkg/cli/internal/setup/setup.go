// Package setup reads, writes, compares and applies what a broker is set up with: resource groups, tenants, namespaces,
// topics and subscriptions, with their policies, grants and schemas, and functions.
// It reaches a broker only through REST.
//
// A Setup comes from a file (Parse) or from a broker (Read).
// Plan compares it with any broker, and Apply makes the changes.
//
// Invariants:
//   - Plan changes nothing, and refuses all that it can tell the broker would refuse.
//   - What a Setup does not mention is left alone, unless Plan is asked to prune.
//   - After Apply, the same Plan is empty.
//
// Each thing that a resource may have is an attribute: a row that says how it is written in a file,
// read from a broker and changed there. Most rows come from the policy table.
// Values are held as the API has them, and compared as a file has them.
package setup

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// Setup is some resources, and what each should have.
type Setup struct {
	// source names the file, for messages.
	source string
	// resources leaves out the subscriptions, which their topics hold.
	resources []*resource
	// hasFunctions says that the file has a section for them, even an empty one.
	deployables  []*deployable
	hasFunctions bool
}

// Kind is a kind of resource.
type Kind string

// The kinds.
const (
	ResourceGroup Kind = "resourceGroup"
	Tenant        Kind = "tenant"
	Namespace     Kind = "namespace"
	Topic         Kind = "topic"
	Subscription  Kind = "subscription"
	Function      Kind = "function"
)

// topKinds have a section of the file each. A resource depends only on those of earlier kinds.
func topKinds() []Kind { return []Kind{ResourceGroup, Tenant, Namespace, Topic} }

func (k Kind) section() string { return string(k) + "s" }

// id names a resource. A topic has its namespace, and a subscription its topic too.
type id struct {
	kind      Kind
	name      string
	namespace names.Namespace
	topic     names.Topic
}

func tenantID(name string) id { return id{kind: Tenant, name: name} }

func namespaceID(ns names.Namespace) id { return id{kind: Namespace, name: ns.String(), namespace: ns} }

func topicID(topic names.Topic) id { return id{Topic, topic.String(), topic.Namespace, topic} }

func subscriptionID(topic names.Topic, name string) id {
	return id{Subscription, name, topic.Namespace, topic}
}

func parseID(kind Kind, name string) (id, error) {
	switch kind {
	case Namespace:
		ns, err := names.ParseNamespace(name)
		return namespaceID(ns), cmp.Or(err, checkSegments(ns.Tenant, ns.Cluster, ns.Name))
	case Topic:
		topic, err := names.ParseTopic(name)
		if err == nil && topic != topic.Base() {
			err = fmt.Errorf("%q is the name of a partition: name its topic, and give that partitions", name)
		}
		return topicID(
				topic,
			), cmp.Or(
				err,
				checkSegments(topic.Namespace.Tenant, topic.Namespace.Cluster, topic.Namespace.Name, topic.Local),
			)
	default:
		if !names.Valid(name) {
			return id{}, fmt.Errorf("the name %q may hold only letters, digits and -=:._", name)
		}
		return id{kind: kind, name: name}, checkSegments(name)
	}
}

func checkSegments(segments ...string) error {
	if slices.ContainsFunc(segments, rest.IsDots) {
		return errors.New("a name cannot be '.' or '..', which a server reads as a step to another path")
	}
	return nil
}

// parent is what must exist first, if anything must.
func (i id) parent() (_ id, ok bool) {
	switch i.kind {
	case Namespace:
		return tenantID(i.namespace.Tenant), true
	case Topic:
		return namespaceID(i.namespace), true
	default:
		return id{}, false
	}
}

func (i id) path() string {
	switch i.kind {
	case ResourceGroup:
		return "/admin/v2/resourcegroups/" + url.PathEscape(i.name)
	case Tenant:
		return "/admin/v2/tenants/" + url.PathEscape(i.name)
	case Namespace:
		return rest.NamespacePath(i.namespace)
	case Topic:
		return rest.TopicPath(i.topic)
	default:
		return rest.TopicPath(i.topic) + "/subscription/" + rest.SubscriptionSegment(i.name)
	}
}

func (i id) String() string {
	if i.kind == Subscription {
		return output.Printable(fmt.Sprintf("%s %s on %s", i.kind, i.name, i.topic))
	}
	return output.Printable(string(i.kind) + " " + i.name)
}

// resource is what a file says of one, or what a broker has.
type resource struct {
	id
	// values and lines are by an attribute's label. The resource's own line is under "".
	values map[string]output.Value
	lines  map[string]int

	schemas       []version
	subscriptions []*resource
	// isParent marks one that was read only because another needs it.
	isParent bool
}

func newResource(i id) *resource {
	return &resource{id: i, values: map[string]output.Value{}, lines: map[string]int{}}
}

func (r *resource) line(label string) int { return cmp.Or(r.lines[label], r.lines[""]) }

func find(list []*resource, i id) *resource {
	if at := slices.IndexFunc(list, func(r *resource) bool { return r.id == i }); at >= 0 {
		return list[at]
	}
	return nil
}

func (s *Setup) ofKind(kind Kind) []*resource {
	return slices.DeleteFunc(slices.Clone(s.resources), func(r *resource) bool { return r.kind != kind })
}
