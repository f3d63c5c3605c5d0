package rest

import (
	"net/url"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// Root is the first version of the API for a three-part namespace.
func Root(ns names.Namespace) string {
	if ns.IsV1() {
		return "/admin"
	}
	return "/admin/v2"
}

// NamespacePath is where a namespace's routes start.
func NamespacePath(ns names.Namespace) string { return Root(ns) + "/namespaces/" + ns.String() }

// DomainPath lists a namespace's topics in one domain.
func DomainPath(ns names.Namespace, domain names.Domain) string {
	return Root(ns) + "/" + string(domain) + "/" + ns.String()
}

// TopicPath is where a topic's routes start.
func TopicPath(topic names.Topic) string { return Root(topic.Namespace) + "/" + topic.Path() }

// BarePath is a topic's path without its domain, as schemas and transactions have it.
func BarePath(topic names.Topic) string {
	return strings.TrimPrefix(topic.Path(), string(topic.Domain)+"/")
}

// SchemaPath is where the routes of a topic's schema start.
func SchemaPath(topic names.Topic) string {
	return Root(topic.Namespace) + "/schemas/" + BarePath(topic)
}

// LookupPath asks which broker serves a topic.
func LookupPath(topic names.Topic) string {
	if topic.Namespace.IsV1() {
		return "/lookup/v2/destination/" + topic.Path()
	}
	return "/lookup/v2/topic/" + topic.Path()
}

// IsDots reports whether a server would read a path's segment as a step to another path.
func IsDots(segment string) bool { return segment == "." || segment == ".." }

// SubscriptionSegment is a subscription's name under a topic's subscription/, where the broker undoes two encodings.
func SubscriptionSegment(name string) string {
	if IsDots(name) {
		return strings.Repeat("%252E", len(name))
	}
	return url.QueryEscape(url.QueryEscape(name))
}
