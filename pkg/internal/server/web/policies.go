package web

import (
	"encoding/json"
	"maps"
	"net/http"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/policy"
)

// mountPolicies gives each row of the policy table its routes.
func (s *Server) mountPolicies() {
	for _, p := range policy.All() {
		if level := p.Describe().Namespace; level.Path != "" {
			s.mountNamespacePolicy(p, level)
		}
	}
	s.onNamespace("GET /backlogQuotaMap", s.fromPolicies(func(l policy.Layers) any { return quotasIn(l.Namespace) }))
	s.onNamespace("POST /backlogQuota", s.changeBacklogQuota)
	s.onNamespace("DELETE /backlogQuota", s.changeBacklogQuota)
}

func (s *Server) mountNamespacePolicy(p policy.Descriptor, level policy.Level) {
	spec := p.Describe()
	s.onNamespace("GET /"+level.Path, s.fromPolicies(func(l policy.Layers) any { return storedValue(l.Namespace, spec, level) }))
	s.onNamespace(level.SetMethod()+" /"+level.Path, func(r *request, ns names.Namespace) (any, error) {
		body, err := r.body()
		if err != nil {
			return nil, err
		}
		if spec.RecordedOnly {
			r.warn("this policy is recorded only: it has no effect on the bundled broker")
		}
		return nil, s.Engine.ChangeNamespacePolicies(ns, func(l policy.Layers) (policy.Set, error) {
			if body == nil {
				return l.Namespace.With(spec.Name, nil), nil // Pulsar's clients remove some policies in this way.
			}
			value, err := p.Accept(body, policy.Change{Layers: l})
			return l.Namespace.With(spec.Name, value), err
		})
	})
	if !level.Permanent {
		s.onNamespace("DELETE /"+level.Path, func(_ *request, ns names.Namespace) (any, error) {
			return nil, s.Engine.ChangeNamespacePolicies(ns, func(l policy.Layers) (policy.Set, error) {
				return l.Namespace.With(spec.Name, nil), nil
			})
		})
	}
}

func storedValue(set policy.Set, spec *policy.Spec, level policy.Level) any {
	if value, ok := set[spec.Name]; ok {
		return value
	}
	if level.Unset != "" {
		return json.RawMessage(level.Unset)
	}
	return nil
}

func quotasIn(set policy.Set) api.BacklogQuotas {
	quotas := api.BacklogQuotas{}
	stored, _ := policy.BacklogQuotas.In(set)
	maps.Copy(quotas, stored)
	return quotas
}

func (s *Server) changeBacklogQuota(r *request, ns names.Namespace) (any, error) {
	kind := api.QuotaBySize
	if given := r.query("backlogQuotaType"); given != "" {
		if err := kind.UnmarshalText([]byte(given)); err != nil {
			return nil, api.Refuse(http.StatusBadRequest, "Invalid backlogQuotaType: %v", err)
		}
	}
	var quota api.BacklogQuota
	if r.Method == http.MethodPost {
		if err := r.decode(&quota); err != nil {
			return nil, err
		}
	}
	return nil, s.Engine.ChangeNamespacePolicies(ns, func(l policy.Layers) (policy.Set, error) {
		quotas := quotasIn(l.Namespace)
		if delete(quotas, kind); r.Method == http.MethodDelete {
			return policy.BacklogQuotas.Put(l.Namespace, quotas), nil
		}
		quotas[kind] = quota
		return policy.BacklogQuotas.Put(l.Namespace, quotas), policy.BacklogQuotas.Check(api.BacklogQuotas{kind: quota}, policy.Change{Layers: l})
	})
}
