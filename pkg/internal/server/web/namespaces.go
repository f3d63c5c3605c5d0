package web

import (
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/policy"
)

func (s *Server) mountNamespaces() {
	s.onAdmin("GET /namespaces/{tenant}", func(r *request) (any, error) { return fullNames(s.Engine.Namespaces(r.param("tenant"))) })
	s.onNamespace("PUT", s.createNamespace)
	s.onNamespace("GET", s.fromPolicies(func(l policy.Layers) any { return policy.Document(l) }))
	s.onNamespace("DELETE", func(r *request, ns names.Namespace) (any, error) {
		return nil, s.Engine.DeleteNamespace(ns, r.flag("force"))
	})
	s.onNamespace("GET /topics", s.namespaceTopics)
	s.onNamespace("GET /bundles", s.fromPolicies(func(l policy.Layers) any { return policy.Bundles.Effective(l) }))
	s.onNamespace("GET /replication", s.fromPolicies(func(l policy.Layers) any { return api.Set(policy.ReplicationClusters.Effective(l)) }))
	s.onNamespace("POST /replication", s.setReplicationClusters)
}

// fromPolicies answers with a part of a namespace's policies.
func (s *Server) fromPolicies(pick func(policy.Layers) any) func(*request, names.Namespace) (any, error) {
	return func(_ *request, ns names.Namespace) (any, error) {
		layers, err := s.Engine.NamespacePolicies(ns)
		if err != nil {
			return nil, err
		}
		return pick(layers), nil
	}
}

func (s *Server) createNamespace(r *request, ns names.Namespace) (any, error) {
	var policies policy.Set
	body, err := r.body()
	if body != nil {
		policies, err = policy.ParseDocument(body, policy.Layers{Broker: s.Engine.Settings()})
	}
	if err != nil {
		return nil, err
	}
	return nil, s.Engine.CreateNamespace(ns, policies)
}

func (s *Server) namespaceTopics(r *request, ns names.Namespace) (any, error) {
	domains, ok := map[string][]names.Domain{
		"": {names.Persistent}, "PERSISTENT": {names.Persistent}, "NON_PERSISTENT": {names.NonPersistent},
		"ALL": {names.NonPersistent, names.Persistent},
	}[r.query("mode")]
	if !ok {
		return nil, api.Invalid("Invalid mode %q: expected PERSISTENT, NON_PERSISTENT or ALL", r.query("mode"))
	}
	var all []names.Topic
	for _, domain := range domains {
		topics, err := s.Engine.Topics(ns, domain)
		if err != nil {
			return nil, err
		}
		all = append(all, topics...)
	}
	return fullNames(all, nil)
}

func (s *Server) setReplicationClusters(r *request, ns names.Namespace) (any, error) {
	var clusters []string
	if _, err := r.decodeOptional(&clusters); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(clusters, func(cluster string) bool { return cluster != s.Engine.Settings().ClusterName }) {
		r.warn("the clusters are recorded only: the bundled broker does not replicate messages")
	}
	return nil, s.Engine.SetReplicationClusters(ns, clusters)
}
