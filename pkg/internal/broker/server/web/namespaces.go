package web

import (
	"maps"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

func (s *Server) mountNamespaces() {
	s.onAdmin(
		"GET /namespaces/{tenant}",
		auth.WithinTenant("LIST_NAMESPACES"),
		func(r *request) (any, error) { return fullNames(s.Engine.Catalog.Namespaces.List(r.param("tenant"))) },
	)
	s.mount("GET /namespaces/{tenant}/{cluster}", auth.WithinTenant("LIST_NAMESPACES"), s.namespacesInCluster, "/admin")
	s.onNamespace("PUT", auth.WithinTenant("CREATE_NAMESPACE"), s.createNamespace)
	s.onNamespace("PUT /policy", auth.WithinTenant("CREATE_NAMESPACE"), s.createNamespace)
	s.onNamespace("GET", auth.Policy("ALL"), func(_ *request, ns names.Namespace) (any, error) {
		return s.Engine.Catalog.Policies.Document(ns)
	})
	s.onNamespace("DELETE", auth.WithinTenant("DELETE_NAMESPACE"), func(r *request, ns names.Namespace) (any, error) {
		return nil, s.Engine.DeleteNamespace(ns, r.flag("force"))
	})
	s.onNamespace("GET /topics", auth.GetTopics, s.namespaceTopics)
	s.onNamespace("GET /destinations", auth.GetTopics, s.namespaceTopics)

	s.onNamespace("GET /replication",
		auth.Policy("REPLICATION"), s.namespaceClusters(policy.ReplicationClusters, "replication"))
	s.onNamespace("POST /replication", auth.Policy("REPLICATION"), func(r *request, ns names.Namespace) (any, error) {
		clusters, err := r.clusters()
		if err != nil {
			return nil, err
		}
		return emptyOK{}, s.Engine.Catalog.Policies.SetReplicationClusters(ns, clusters)
	})
	s.onNamespace("GET /allowedClusters",
		auth.Policy("ALLOW_CLUSTERS"), s.namespaceClusters(policy.AllowedClusters, "allowed"))
	s.onNamespace(
		"POST /allowedClusters",
		auth.Policy("ALLOW_CLUSTERS"),
		func(r *request, ns names.Namespace) (any, error) {
			var clusters []string
			if err := r.decode(&clusters); err != nil {
				return nil, err
			}
			return emptyOK{}, s.Engine.Catalog.Policies.SetAllowedClusters(ns, clusters)
		},
	)
	s.mountNamespaceProperties()
}

func (s *Server) namespacesInCluster(r *request) (any, error) {
	if _, err := s.Engine.Catalog.Clusters.Placement(r.param("cluster")); err != nil &&
		r.param("cluster") != names.GlobalCluster {
		return nil, err
	}
	all, err := s.Engine.Catalog.Namespaces.List(r.param("tenant"))
	return fullNames(slices.DeleteFunc(all, func(ns names.Namespace) bool { return ns.Cluster != r.param("cluster") }),
		err)
}

func (s *Server) createNamespace(r *request, ns names.Namespace) (any, error) {
	var policies policy.Set
	body, err := r.body()
	switch {
	case body == nil:
	case ns.IsV1() && !strings.HasSuffix(r.URL.Path, ns.String()+"/policy"): // The first API takes only the bundles here.
		var bundles api.Bundles
		err = api.Unmarshal(body, &bundles)
		policies = policy.Bundles.Put(nil, bundles)
	default:
		policies, err = policy.ParseDocument(body, policy.Layers{Broker: s.Engine.Settings()})
	}
	if err != nil {
		return nil, err
	}
	for _, p := range policy.All() {
		if spec := p.Describe(); spec.RecordedOnly && p != policy.Bundles && policies[spec.Name] != nil {
			r.warn(spec.Field + ": " + recordedOnly)
		}
	}
	return nil, s.Engine.Catalog.Namespaces.Create(ns, policies)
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
		topics, err := s.Engine.Catalog.Topics.List(ns, domain)
		if err != nil {
			return nil, err
		}
		all = append(all, topics...)
	}
	return fullNames(all, nil)
}

func (s *Server) namespaceClusters(p *policy.Policy[[]string], kind string) namespaceHandler {
	return func(_ *request, ns names.Namespace) (any, error) {
		if ns.IsLocal() {
			return nil, api.Invalid("Cannot get the %s clusters for a non-global namespace", kind)
		}
		l, err := s.Engine.Catalog.Policies.OfNamespace(ns)
		return api.Set(p.Effective(l)), err
	}
}

func (s *Server) mountNamespaceProperties() {
	add := func(h holder, added map[string]string) error {
		return changeEntries(h, policy.Properties, func(properties map[string]string, _ policy.Change) error {
			maps.Copy(properties, added)
			return nil
		})
	}
	valueIn := func(properties map[string]string, key string) any {
		if value, ok := properties[key]; ok {
			return text(value)
		}
		return emptyOK{}
	}
	s.onNamespacePolicy(
		"GET /properties",
		auth.TenantAdmin,
		reading(func(_ *request, own policy.Set, _ policy.Layers) any { return entriesIn(own, policy.Properties) }),
	)
	s.onNamespacePolicy("DELETE /properties", auth.TenantAdmin, removing(policy.Properties))
	s.onNamespacePolicy("PUT /properties", auth.TenantAdmin, func(r *request, h holder) (any, error) {
		var added map[string]string
		if err := r.decode(&added); err != nil {
			return nil, err
		}
		return nil, add(h, added)
	})
	s.onNamespacePolicy(
		"GET /property/{key}",
		auth.TenantAdmin,
		reading(func(r *request, own policy.Set, _ policy.Layers) any {
			return valueIn(entriesIn(own, policy.Properties), r.param("key"))
		}),
	)
	s.onNamespacePolicy("PUT /property/{key}/{value}", auth.TenantAdmin, func(r *request, h holder) (any, error) {
		return nil, add(h, map[string]string{r.param("key"): r.param("value")})
	})
	s.onNamespacePolicy("DELETE /property/{key}", auth.TenantAdmin, func(r *request, h holder) (old any, err error) {
		err = changeEntries(h, policy.Properties, func(properties map[string]string, _ policy.Change) error {
			old = valueIn(properties, r.param("key"))
			delete(properties, r.param("key"))
			return nil
		})
		return old, err
	})
}
