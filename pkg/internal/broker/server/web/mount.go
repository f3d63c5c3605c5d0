package web

import (
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// The functions here take a route as "METHOD" or "METHOD /rest". Those named on...
// mount it under both versions of the API.
// The rule is checked, before the handler runs, against the tenant, namespace, topic and subscription in the path.

type (
	namespaceHandler func(*request, names.Namespace) (any, error)
	topicHandler     func(*request, names.Topic) (any, error)
)

func (s *Server) mount(route string, rule auth.Rule, handle handler, prefixes ...string) {
	method, rest, _ := strings.Cut(route, " ")
	for _, prefix := range prefixes {
		s.routes.add(method+" "+prefix+rest, rule, handle)
	}
}

func (s *Server) onAdmin(route string, rule auth.Rule, handle handler) {
	s.mount(route, rule, handle, "/admin/v2", "/admin")
}

func (s *Server) onNamespace(route string, rule auth.Rule, handle namespaceHandler) {
	s.mount(route, rule, withNamespace(handle), namespacePaths("/admin/v2/namespaces", "/admin/namespaces", "")...)
}

// onDomain mounts a route about the topics that a namespace has in one domain.
func (s *Server) onDomain(
	route string,
	rule auth.Rule,
	handle func(*request, names.Namespace, names.Domain) (any, error),
) {
	for _, domain := range names.Domains() {
		inDomain := withNamespace(func(r *request, ns names.Namespace) (any, error) { return handle(r, ns, domain) })
		s.mount(route, rule, inDomain, namespacePaths("/admin/v2/"+string(domain), "/admin/"+string(domain), "")...)
	}
}

func (s *Server) onTopic(route string, rule auth.Rule, handle topicHandler) {
	for _, domain := range names.Domains() {
		s.mount(
			route,
			rule,
			withTopic(domain, handle),
			namespacePaths("/admin/v2/"+string(domain), "/admin/"+string(domain), "/{topic}")...)
	}
}

func (s *Server) onLookup(route string, rule auth.Rule, handle topicHandler) {
	for _, domain := range names.Domains() {
		paths := namespacePaths("/lookup/v2/topic/"+string(domain),
			"/lookup/v2/destination/"+string(domain), "/{topic}")
		s.mount(route, rule, withTopic(domain, handle), paths...)
	}
}

// namespacePaths puts a namespace after the start that each version of the API has. The first has a cluster in it.
func namespacePaths(v2, v1, suffix string) []string {
	return []string{v2 + "/{tenant}/{namespace}" + suffix, v1 + "/{tenant}/{cluster}/{namespace}" + suffix}
}

// withNamespace gives a handler the namespace in the path, and refuses a malformed one.
func withNamespace(handle namespaceHandler) handler {
	return func(r *request) (any, error) {
		ns, err := r.namespace()
		if err != nil {
			return nil, err
		}
		return handle(r, ns)
	}
}

// withTopic is withNamespace for a topic.
func withTopic(domain names.Domain, handle topicHandler) handler {
	return withNamespace(func(r *request, ns names.Namespace) (any, error) {
		topic, err := ns.Topic(domain, r.formParam("topic"))
		if err != nil {
			return nil, invalidTopicName(err)
		}
		return handle(r, topic)
	})
}

// about answers with what the engine says of the topic.
func about[T any](get func(names.Topic) (T, error)) topicHandler {
	return func(_ *request, topic names.Topic) (any, error) { return get(topic) }
}
