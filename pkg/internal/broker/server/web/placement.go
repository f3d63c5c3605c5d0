package web

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// This file has the routes that say which of a cluster's brokers serve what.
// With one broker, they are all recorded only.

func (s *Server) mountPlacement() {
	s.onAdmin("GET /clusters/{cluster}/migrate", auth.ClusterPolicy(), func(r *request) (any, error) {
		p, err := s.Engine.Catalog.Clusters.Placement(r.param("cluster"))
		if err == nil && p.Migration == nil {
			err = api.NotFound("Cluster does not exist")
		}
		return p.Migration, err
	})
	s.onAdmin("POST /clusters/{cluster}/migrate", auth.ClusterPolicy(), func(r *request) (any, error) {
		migration := api.Migration{Migrated: r.flag("migrated")}
		if err := r.decode(&migration.To); err != nil {
			return nil, err
		}
		r.warn(recordedOnly)
		return emptyOK{}, s.Engine.Catalog.Clusters.ChangePlacement(
			r.param("cluster"),
			func(p *records.ClusterPlacement) error { p.Migration = &migration; return nil },
		)
	})
	s.mountFailureDomains()
	s.mountIsolationPolicies()
	s.mountAntiAffinity()
}

// placement refuses a missing cluster with the status that Pulsar has on the route.
func (s *Server) placement(r *request, missing int) (records.ClusterPlacement, error) {
	p, err := s.Engine.Catalog.Clusters.Placement(r.param("cluster"))
	if api.StatusOf(err) == http.StatusNotFound {
		err = api.Refuse(missing, "Cluster %s does not exist.", r.param("cluster"))
	}
	return p, err
}

func (s *Server) changePlacement(r *request, change func(*records.ClusterPlacement) error) error {
	if _, err := s.placement(r, http.StatusPreconditionFailed); err != nil {
		return err
	}
	if r.Method != http.MethodDelete {
		r.warn(recordedOnly)
	}
	return s.Engine.Catalog.Clusters.ChangePlacement(r.param("cluster"), change)
}

// editable is a copy that is never nil.
func editable[V any](m map[string]V) map[string]V {
	copied := map[string]V{}
	maps.Copy(copied, m)
	return copied
}

func (s *Server) mountFailureDomains() {
	const path = " /clusters/{cluster}/failureDomains"
	s.onAdmin("GET"+path, auth.OnCluster("GET_FAILURE_DOMAIN"), func(r *request) (any, error) {
		p, err := s.Engine.Catalog.Clusters.Placement(r.param("cluster"))
		if api.StatusOf(err) == http.StatusNotFound {
			err = nil
		}
		return editable(p.FailureDomains), err
	})
	s.onAdmin("GET"+path+"/{domain}", auth.OnCluster("GET_FAILURE_DOMAIN"), func(r *request) (any, error) {
		p, err := s.placement(r, http.StatusPreconditionFailed)
		domain, ok := p.FailureDomains[r.param("domain")]
		if err == nil && !ok {
			err = api.NotFound("Domain %s for cluster %s does not exist", r.param("domain"), r.param("cluster"))
		}
		return domain, err
	})
	s.onAdmin("POST"+path+"/{domain}", auth.OnCluster("UPDATE_FAILURE_DOMAIN"), s.setFailureDomain)
	s.onAdmin("DELETE"+path+"/{domain}", auth.OnCluster("DELETE_FAILURE_DOMAIN"), func(r *request) (any, error) {
		return emptyOK{}, s.changePlacement(r, func(p *records.ClusterPlacement) error {
			if _, ok := p.FailureDomains[r.param("domain")]; !ok {
				return api.NotFound("Domain-name %s or cluster %s does not exist",
					r.param("domain"), r.param("cluster"))
			}
			delete(p.FailureDomains, r.param("domain"))
			return nil
		})
	})
}

func (s *Server) setFailureDomain(r *request) (any, error) {
	var domain api.FailureDomain
	if err := r.decode(&domain); err != nil {
		return nil, err
	}
	if domain.Brokers != nil {
		domain.Brokers = api.Set(domain.Brokers)
	}
	return nil, s.changePlacement(r, func(p *records.ClusterPlacement) error {
		for _, other := range slices.Sorted(maps.Keys(p.FailureDomains)) {
			shared := slices.DeleteFunc(
				slices.Clone(domain.Brokers),
				func(b string) bool { return !slices.Contains(p.FailureDomains[other].Brokers, b) },
			)
			if other != r.param("domain") && len(shared) > 0 {
				return api.Conflict("%s already exists in %s", api.JavaList(shared), other)
			}
		}
		p.FailureDomains = editable(p.FailureDomains)
		p.FailureDomains[r.param("domain")] = domain
		return nil
	})
}

type isolationPolicies = map[string]api.IsolationPolicy

func (s *Server) mountIsolationPolicies() {
	const path = " /clusters/{cluster}/namespaceIsolationPolicies"
	read := func(missing int, pick func(*request, isolationPolicies) (any, error)) handler {
		return func(r *request) (any, error) {
			p, err := s.placement(r, missing)
			if err == nil && p.Isolation == nil {
				err = api.NotFound("NamespaceIsolationPolicies for cluster %s does not exist", r.param("cluster"))
			}
			if err != nil {
				return nil, err
			}
			return pick(r, p.Isolation)
		}
	}
	s.onAdmin(
		"GET"+path,
		auth.ClusterPolicy(),
		read(http.StatusNotFound, func(_ *request, all isolationPolicies) (any, error) { return all, nil }),
	)
	s.onAdmin(
		"GET"+path+"/{policy}",
		auth.ClusterPolicy(),
		read(http.StatusPreconditionFailed, func(r *request, all isolationPolicies) (any, error) {
			if isolation, ok := all[r.param("policy")]; ok {
				return isolation, nil
			}
			return nil, api.NotFound("Cannot find NamespaceIsolationPolicy %s for cluster %s",
				r.param("policy"), r.param("cluster"))
		}),
	)
	s.onAdmin(
		"GET"+path+"/brokers",
		auth.ClusterPolicy(),
		read(http.StatusPreconditionFailed, func(_ *request, all isolationPolicies) (any, error) {
			return []brokerIsolation{isolationOf(s.BrokerID, all)}, nil
		}),
	)
	s.onAdmin(
		"GET"+path+"/brokers/{broker}",
		auth.ClusterPolicy(),
		read(http.StatusPreconditionFailed, func(r *request, all isolationPolicies) (any, error) {
			return isolationOf(r.param("broker"), all), nil
		}),
	)
	s.onAdmin("POST"+path+"/{policy}", auth.ClusterPolicy(), func(r *request) (any, error) {
		var isolation api.IsolationPolicy
		if err := r.decode(&isolation); err != nil {
			return nil, err
		}
		return nil, s.changePlacement(r, func(p *records.ClusterPlacement) error {
			if fault := isolationFault(isolation); fault != "" {
				return api.Refuse(http.StatusBadRequest,
					"Invalid format of input policy data. policy: %s; %s", r.param("policy"), fault)
			}
			p.Isolation = editable(p.Isolation)
			p.Isolation[r.param("policy")] = isolation
			return nil
		})
	})
	s.onAdmin("DELETE"+path+"/{policy}", auth.ClusterPolicy(), func(r *request) (any, error) {
		return nil, s.changePlacement(r, func(p *records.ClusterPlacement) error {
			p.Isolation = editable(p.Isolation)
			delete(p.Isolation, r.param("policy"))
			return nil
		})
	})
}

func isolationFault(p api.IsolationPolicy) string {
	switch {
	case len(p.Namespaces) == 0 || len(p.Primary) == 0 || p.Secondary == nil:
		return "it needs namespaces, primary and secondary"
	case p.Failover.Type != "min_available":
		return "its policy_type must be min_available"
	}
	for _, key := range []string{"min_limit", "usage_threshold"} {
		if _, err := strconv.ParseInt(p.Failover.Parameters[key], 10, 32); err != nil {
			return "its parameter " + key + " must be a whole number"
		}
	}
	for _, pattern := range slices.Concat(p.Primary, p.Secondary) {
		if _, err := regexp.Compile(pattern); err != nil {
			return err.Error()
		}
	}
	return ""
}

type brokerIsolation struct {
	Broker     string   `json:"brokerName"`
	Policy     string   `json:"policyName,omitzero"`
	Namespaces []string `json:"namespaceRegex"`
	IsPrimary  bool     `json:"primary"`
}

func isolationOf(broker string, all isolationPolicies) brokerIsolation {
	host := broker
	if at := strings.LastIndex(broker, ":"); at >= 0 {
		host = broker[:at]
	}
	isNamedBy := func(patterns []string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			whole, err := regexp.Compile("^(?:" + pattern + ")$")
			return err == nil && (whole.MatchString(broker) || whole.MatchString(host))
		})
	}
	found := brokerIsolation{Broker: broker, Namespaces: []string{}}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if p := all[name]; isNamedBy(p.Primary) || isNamedBy(p.Secondary) {
			found.Policy, found.IsPrimary, found.Namespaces = name, isNamedBy(p.Primary), append(
				found.Namespaces,
				p.Namespaces...)
		}
	}
	return found
}

func (s *Server) mountAntiAffinity() {
	s.onNamespacePolicy(
		"GET /antiAffinity",
		auth.Policy("ANTI_AFFINITY"),
		reading(func(_ *request, own policy.Set, _ policy.Layers) any {
			if group, ok := policy.AntiAffinity.In(own); ok {
				return text(group)
			}
			return noContent{}
		}),
	)
	s.onNamespacePolicy("POST /antiAffinity", auth.Policy("ANTI_AFFINITY"), func(r *request, h holder) (any, error) {
		group, err := r.anyBody() // It is labelled as JSON, but is the bare name.
		if err == nil && len(group) == 0 {
			err = api.Invalid("antiAffinityGroup can't be empty")
		}
		if err != nil {
			return nil, err
		}
		r.warn(recordedOnly)
		return nil, h.change(func(own policy.Set, _ policy.Change) (policy.Set, error) {
			return policy.AntiAffinity.Put(own, string(group)), nil
		})
	})
	s.onNamespacePolicy("DELETE /antiAffinity", auth.Policy("ANTI_AFFINITY"), removing(policy.AntiAffinity))
	s.onAdmin("GET /namespaces/{cluster}/antiAffinity/{group}", auth.Authenticated, s.antiAffinityNamespaces)
}

func (s *Server) antiAffinityNamespaces(r *request) (any, error) {
	tenant := cmp.Or(r.query("tenant"), r.query("property"))
	if tenant == "" {
		return nil, api.Refuse(http.StatusBadRequest, "Tenant should not be null")
	}
	if err := s.Guard.Check(r.client, auth.TenantAdmin, auth.Resource{Tenant: tenant}); err != nil {
		return nil, err
	}
	if _, err := s.placement(r, http.StatusPreconditionFailed); err != nil {
		return nil, err
	}
	all, err := s.Engine.Catalog.Namespaces.List(tenant)
	if api.StatusOf(err) == http.StatusNotFound {
		err = nil
	}
	return fullNames(slices.DeleteFunc(all, func(ns names.Namespace) bool {
		l, err := s.Engine.Catalog.Policies.OfNamespace(ns)
		return err != nil || !strings.EqualFold(policy.AntiAffinity.Effective(l), r.param("group"))
	}), err)
}
