package web

import (
	"net/url"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

const namespaceNotFound = "Namespace not found"

func (s *Server) mountBundles() {
	s.onNamespacePolicy(
		"GET /bundles",
		auth.GetBundle,
		reading(func(_ *request, _ policy.Set, l policy.Layers) any { return policy.Bundles.Effective(l) }),
	)
	s.onSelection("GET /{bundle}/topicHashPositions", auth.Policy("PERSISTENCE"), "", s.hashPositions)
	s.onNamespace("PUT /{bundle}/split", auth.SuperUser, s.splitBundle)
	clearBacklog := func(r *request, topics engine.Selection) (any, error) {
		return nil, s.Engine.ClearBacklogs(topics, r.param("subscription"))
	}
	for _, within := range []string{"", "/{bundle}"} {
		s.onSelection("PUT "+within+"/unload", auth.SuperUser, namespaceNotFound, s.unloadSelection)
		s.onSelection("POST "+within+"/clearBacklog", auth.ClearBacklog, "", clearBacklog)
		s.onSelection("POST "+within+"/clearBacklog/{subscription}", auth.ClearBacklog, "", clearBacklog)
		s.onSelection(
			"POST "+within+"/unsubscribe/{subscription}",
			auth.UnsubscribeAll,
			"",
			func(r *request, topics engine.Selection) (any, error) {
				return nil, s.Engine.UnsubscribeSelection(topics, r.param("subscription"))
			},
		)
	}
}

// onSelection mounts a route about a namespace's topics: those of its {bundle}, or else all.
func (s *Server) onSelection(
	route string,
	rule auth.Rule,
	missing string,
	handle func(*request, engine.Selection) (any, error),
) {
	s.onNamespace(route, rule, func(r *request, ns names.Namespace) (any, error) {
		l, err := s.Engine.Catalog.Policies.OfNamespace(ns)
		selection := engine.Selection{Namespace: ns, Range: api.WholeRange()}
		if err == nil && r.param("bundle") != "" {
			selection.Range, err = policy.Bundles.Effective(l).Find(ns.String(), r.param("bundle"))
		}
		if err != nil {
			return nil, notFoundAs(err, missing)
		}
		return handle(r, selection)
	})
}

// bundleFinder reads each namespace's bundles once. It finds none for a namespace that has just been deleted.
func (s *Server) bundleFinder() func(names.Topic) (string, bool) {
	known := map[names.Namespace]api.Bundles{}
	return func(topic names.Topic) (string, bool) {
		if _, ok := known[topic.Namespace]; !ok {
			l, err := s.Engine.Catalog.Policies.OfNamespace(topic.Namespace)
			if err != nil {
				return "", false
			}
			known[topic.Namespace] = policy.Bundles.Effective(l)
		}
		return known[topic.Namespace].Of(topic.String()), true
	}
}

func (s *Server) unloadSelection(r *request, topics engine.Selection) (any, error) {
	to := strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(r.query("destinationBroker")), "http://"), "https://")
	if to != "" && to != s.BrokerID {
		return nil, api.Conflict("Not allowed unload namespace bundle to inactive destination broker")
	}
	return nil, s.Engine.UnloadSelection(topics)
}

func (s *Server) hashPositions(r *request, selection engine.Selection) (any, error) {
	var wanted []names.Topic
	for _, name := range r.URL.Query()["topics"] {
		// Java's client encodes the name before its library encodes the query.
		if decoded, err := url.QueryUnescape(name); err == nil && !strings.Contains(name, "/") {
			name = decoded
		}
		topic, err := names.ParseTopic(name)
		if err != nil {
			return nil, invalidTopicName(err)
		}
		wanted = append(wanted, topic)
	}
	topics, err := s.Engine.Select(selection)
	positions := map[string]uint32{}
	for _, topic := range topics {
		if len(wanted) == 0 || slices.Contains(wanted, topic) || slices.Contains(wanted, topic.Base()) {
			positions[topic.String()] = api.TopicHash(topic.String())
		}
	}
	return struct {
		Namespace string            `json:"namespace"`
		Bundle    string            `json:"bundle"`
		Positions map[string]uint32 `json:"topicHashPositions"`
	}{selection.Namespace.String(), selection.Range.String(), positions}, err
}
