package web

import (
	"net/http"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

func (s *Server) mountResources() {
	s.mountResourceGroups()
	s.mountResourceQuotas()
	s.mountBookies()
}

func (s *Server) mountResourceGroups() {
	s.onAdmin(
		"GET /resourcegroups",
		auth.SuperUser,
		func(*request) (any, error) { return s.Engine.Catalog.ResourceGroups.List() },
	)
	s.onAdmin(
		"GET /resourcegroups/{group}",
		auth.SuperUser,
		func(r *request) (any, error) { return s.Engine.Catalog.ResourceGroups.Get(r.param("group")) },
	)
	s.onAdmin("PUT /resourcegroups/{group}", auth.SuperUser, func(r *request) (any, error) {
		var group api.ResourceGroup
		if err := r.decode(&group); err != nil {
			return nil, err
		}
		if group.DispatchMessages != nil && *group.DispatchMessages > 0 ||
			group.DispatchBytes != nil && *group.DispatchBytes > 0 {
			r.warn("a resource group's dispatch rates are recorded only: its publish rates are enforced")
		}
		return nil, s.Engine.Catalog.ResourceGroups.Put(r.param("group"), group)
	})
	s.onAdmin(
		"DELETE /resourcegroups/{group}",
		auth.SuperUser,
		func(r *request) (any, error) { return nil, s.Engine.Catalog.ResourceGroups.Delete(r.param("group")) },
	)

	s.onNamespacePolicy(
		"GET /resourcegroup",
		auth.Policy("RESOURCEGROUP"),
		reading(func(_ *request, _ policy.Set, l policy.Layers) any {
			return text(policy.ResourceGroup.Effective(l))
		}),
	)
	s.onNamespace(
		"POST /resourcegroup/{group}",
		auth.Policy("RESOURCEGROUP"),
		func(r *request, ns names.Namespace) (any, error) {
			return nil, notFoundAs(s.Engine.Catalog.ResourceGroups.Join(ns, r.param("group")), policy.NoPolicies)
		},
	)
	s.onNamespacePolicy("DELETE /resourcegroup", auth.Policy("RESOURCEGROUP"), func(r *request, h holder) (any, error) {
		return nil, notFoundAs(h.store(r, policy.ResourceGroup, nil), policy.NoPolicies)
	})
}

func (s *Server) mountResourceQuotas() {
	s.onAdmin("GET /resource-quotas", auth.SuperUser, func(*request) (any, error) { return s.defaultResourceQuota() })
	s.onAdmin("POST /resource-quotas", auth.SuperUser, func(r *request) (any, error) {
		quota, err := resourceQuota(r)
		if err != nil {
			return nil, err
		}
		return nil, s.Engine.Catalog.Clusters.ChangeBrokerPlacement(
			func(p *records.BrokerPlacement) error { p.DefaultQuota = &quota; return nil },
		)
	})
	for _, method := range []string{"GET", "POST", "DELETE"} {
		s.mount(
			method+" /{bundle}",
			auth.SuperUser,
			withNamespace(s.bundleResourceQuota),
			namespacePaths("/admin/v2/resource-quotas", "/admin/resource-quotas", "")...)
	}
}

func resourceQuota(r *request) (api.ResourceQuota, error) {
	quota := api.ResourceQuota{Dynamic: true}
	r.warn(recordedOnly)
	err := r.decode(&quota)
	return quota, err
}

func (s *Server) defaultResourceQuota() (api.ResourceQuota, error) {
	p, err := s.Engine.Catalog.Clusters.BrokerPlacement()
	if p.DefaultQuota == nil {
		return api.ResourceQuota{
			MsgRateIn:    40,
			MsgRateOut:   120,
			BandwidthIn:  100_000,
			BandwidthOut: 300_000,
			Memory:       80,
			Dynamic:      true,
		}, err
	}
	return *p.DefaultQuota, err
}

func (s *Server) bundleResourceQuota(r *request, ns names.Namespace) (any, error) {
	l, err := s.Engine.Catalog.Policies.OfNamespace(ns)
	if err != nil {
		return nil, err
	}
	bundle, err := policy.Bundles.Effective(l).Find(ns.String(), r.param("bundle"))
	if err != nil {
		return nil, err
	}
	quota, hasOwn := policy.ResourceQuotas.Effective(l)[bundle.String()]
	switch r.Method {
	case http.MethodPost:
		quota, err = resourceQuota(r)
		if err != nil {
			return nil, err
		}
	case http.MethodDelete:
	default:
		if hasOwn {
			return quota, nil
		}
		return s.defaultResourceQuota()
	}
	return nil, s.Engine.Catalog.Policies.ChangeNamespace(ns, func(l policy.Layers) (policy.Set, error) {
		quotas := entriesIn(l.Namespace, policy.ResourceQuotas)
		if r.Method == http.MethodDelete {
			delete(quotas, bundle.String())
		} else {
			quotas[bundle.String()] = quota
		}
		return policy.ResourceQuotas.Put(l.Namespace, quotas), nil
	})
}

func (s *Server) mountBookies() {
	s.onAdmin(
		"GET /bookies/all",
		auth.SuperUser,
		func(*request) (any, error) { return map[string][]string{"bookies": {}}, nil },
	)
	s.onAdmin("GET /bookies/racks-info", auth.SuperUser, func(*request) (any, error) {
		p, err := s.Engine.Catalog.Clusters.BrokerPlacement()
		return editable(p.Racks), err
	})
	s.onAdmin("GET /bookies/racks-info/{bookie}", auth.SuperUser, func(r *request) (any, error) {
		p, err := s.Engine.Catalog.Clusters.BrokerPlacement()
		if err != nil {
			return nil, err
		}
		return takeRack(&p, r.param("bookie"))
	})
	s.onAdmin("POST /bookies/racks-info/{bookie}", auth.SuperUser, s.setRack)
	s.onAdmin("DELETE /bookies/racks-info/{bookie}", auth.SuperUser, func(r *request) (any, error) {
		return nil, s.Engine.Catalog.Clusters.ChangeBrokerPlacement(func(p *records.BrokerPlacement) error {
			_, err := takeRack(p, r.param("bookie"))
			return err
		})
	})
}

// takeRack removes a bookie from its group, and the group if that was its last.
func takeRack(p *records.BrokerPlacement, bookie string) (api.BookieRack, error) {
	for name, group := range p.Racks {
		if rack, ok := group[bookie]; ok {
			delete(group, bookie)
			if len(group) == 0 {
				delete(p.Racks, name)
			}
			return rack, nil
		}
	}
	return api.BookieRack{}, api.NotFound("Bookie rack placement configuration not found: %s", bookie)
}

func (s *Server) setRack(r *request) (any, error) {
	var rack api.BookieRack
	switch err := r.decode(&rack); {
	case err != nil:
		return nil, err
	case !r.URL.Query().Has("group"):
		return nil, api.Invalid("Bookie 'group' parameters is missing")
	case rack.Rack != nil && strings.Contains(strings.Trim(*rack.Rack, "/"), "/"):
		return nil, api.Invalid("Bookie 'rack' parameter is invalid: it may have a slash only at its start and its end")
	}
	r.warn(recordedOnly)
	return nil, s.Engine.Catalog.Clusters.ChangeBrokerPlacement(func(p *records.BrokerPlacement) error {
		_, _ = takeRack(p, r.param("bookie")) // It may be new.
		group := editable(p.Racks[r.query("group")])
		group[r.param("bookie")] = rack
		p.Racks = editable(p.Racks)
		p.Racks[r.query("group")] = group
		return nil
	})
}
