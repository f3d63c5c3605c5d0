package web

import (
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// mountPolicies gives each row of the policy table its routes, and adds those that do not fit the table.
func (s *Server) mountPolicies() {
	for _, p := range policy.All() {
		mountPolicy(s.onNamespacePolicy, p, p.Describe().Namespace)
		mountPolicy(s.onTopicPolicy, p, p.Describe().Topic)
	}
	mountBacklogQuotas(s.onNamespacePolicy)
	mountBacklogQuotas(s.onTopicPolicy)
	s.mountOffloadPolicies()
	s.mountTopicPolicies()
}

func mountPolicy(on policyMounter, p policy.Descriptor, level policy.Level) {
	if level.Path == "" {
		return
	}
	read := policyRule(p.Describe().Access)
	write := read
	if level.SuperUserSets {
		write = auth.SuperUser
	}
	get := reading(func(r *request, own policy.Set, l policy.Layers) any {
		switch value := stored(own, p); {
		case level.Applied != "" && r.flag("applied"):
			return p.Applied(l)
		case value == nil && level.NoContent && (level.Unset == "" || own == nil):
			return noContent{}
		case value == nil && level.Unset != "":
			return json.RawMessage(level.Unset)
		case value == nil && level.UnsetIsApplied:
			return p.Applied(l)
		default:
			return value
		}
	})
	on("GET /"+level.Path, read, func(r *request, h holder) (any, error) {
		value, err := get(r, h)
		return value, notFoundAs(err, level.MissingOnGet)
	})
	on(level.SetMethod()+" /"+level.Path, write, func(r *request, h holder) (any, error) {
		body, err := policyBody(r, p.Describe(), level)
		if err != nil {
			return nil, err
		}
		if r.query("allowAutoUpdateSchemaWithReplicator") != "" {
			r.warn("the bundled broker has no separate rule for the schemas of replicators")
		}
		return nil, notFoundAs(h.store(r, p, body), level.Missing)
	})
	if !level.Permanent {
		on(
			"DELETE /"+level.Path,
			write,
			func(r *request, h holder) (any, error) { return nil, notFoundAs(h.store(r, p, nil), level.Missing) },
		)
	}
}

// policyBody returns the JSON of the value that is being set, or nil if the request removes it.
func policyBody(r *request, spec *policy.Spec, level policy.Level) ([]byte, error) {
	switch {
	case level.Noun != "" && len(spec.Inputs) == 0:
		return []byte("true"), nil
	case level.Query != "" && r.query(level.Query) == "":
		return nil, nil
	case level.Query != "":
		number, err := strconv.ParseInt(r.query(level.Query), 10, 64)
		if err != nil {
			return nil, api.Refuse(http.StatusBadRequest,
				"The parameter %s is not a whole number: %q", level.Query, r.query(level.Query))
		}
		return strconv.AppendInt(nil, number, 10), nil
	}
	body, err := r.body()
	if err == nil && body == nil && level.NoneRefused != "" {
		return nil, api.Refuse(http.StatusBadRequest, "%s", level.NoneRefused)
	}
	// Pulsar's clients remove a document by setting null, but a forgotten number must not remove a limit.
	isScalar := len(spec.Inputs) == 1 && spec.Inputs[0].Field == ""
	if err == nil && body == nil && (isScalar && !level.RemovedBySet || level.Permanent) {
		err = errNoBody()
	}
	return body, err
}

func mountBacklogQuotas(on policyMounter) {
	on("GET /backlogQuotaMap", auth.Policy("BACKLOG"), reading(func(r *request, own policy.Set, l policy.Layers) any {
		if r.flag("applied") {
			return policy.EffectiveQuotas(l)
		}
		return entriesIn(own, policy.BacklogQuotas)
	}))
	on("POST /backlogQuota", auth.Policy("BACKLOG"), changeBacklogQuota)
	on("DELETE /backlogQuota", auth.Policy("BACKLOG"), changeBacklogQuota)
}

func changeBacklogQuota(r *request, h holder) (any, error) {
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
	return nil, changeEntries(h, policy.BacklogQuotas, func(quotas api.BacklogQuotas, c policy.Change) error {
		delete(quotas, kind)
		if r.Method == http.MethodDelete {
			return nil
		}
		quotas[kind] = quota
		return policy.BacklogQuotas.Check(api.BacklogQuotas{kind: quota}, c)
	})
}
