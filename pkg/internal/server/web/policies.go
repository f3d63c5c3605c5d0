package web

import (
	"encoding/json"
	"maps"
	"net/http"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/policy"
)

const recordedOnly = "this is recorded only: it has no effect on the bundled broker"

// holder is the policies that a request addresses: a namespace's, or a topic's local or global ones.
type holder struct {
	// read returns them, and all the layers of which they are one.
	read func() (policy.Set, policy.Layers, error)
	// change stores what edit returns. No other change comes between the two.
	change func(edit func(policy.Set, policy.Change) (policy.Set, error)) error
}

// policyMounter mounts a route on namespaces, or on topics.
type policyMounter func(route string, rule auth.Rule, handle func(*request, holder) (any, error))

func (s *Server) onNamespacePolicy(route string, rule auth.Rule, handle func(*request, holder) (any, error)) {
	s.onNamespace(route, rule, func(r *request, ns names.Namespace) (any, error) {
		return handle(r, holder{
			read: func() (policy.Set, policy.Layers, error) {
				l, err := s.Engine.NamespacePolicies(ns)
				return l.Namespace, l, err
			},
			change: func(edit func(policy.Set, policy.Change) (policy.Set, error)) error {
				return s.Engine.ChangeNamespacePolicies(ns, func(l policy.Layers) (policy.Set, error) { return edit(l.Namespace, policy.Change{Layers: l}) })
			},
		})
	})
}

func (s *Server) onTopicPolicy(route string, rule auth.Rule, handle func(*request, holder) (any, error)) {
	s.onTopic(route, rule, func(r *request, topic names.Topic) (any, error) {
		isGlobal := r.flag("isGlobal")
		return handle(r, holder{
			read: func() (policy.Set, policy.Layers, error) {
				l, err := s.Engine.TopicPolicies(topic)
				if isGlobal {
					l.Topic = nil
					return l.GlobalTopic, l, err
				}
				return l.Topic, l, err
			},
			change: func(edit func(policy.Set, policy.Change) (policy.Set, error)) error {
				return s.Engine.ChangeTopicPolicies(topic, func(l policy.Layers) (engine.TopicPolicies, error) {
					return engine.Changed(l, isGlobal, func(own policy.Set) (policy.Set, error) { return edit(own, policy.Change{Layers: l, OnTopic: true}) })
				})
			},
		})
	})
}

// reading answers with a part of the policies.
func reading(pick func(r *request, own policy.Set, l policy.Layers) any) func(*request, holder) (any, error) {
	return func(r *request, h holder) (any, error) {
		own, l, err := h.read()
		if err != nil {
			return nil, err
		}
		return pick(r, own, l), nil
	}
}

func removing(policies ...policy.Descriptor) func(*request, holder) (any, error) {
	return func(_ *request, h holder) (any, error) {
		return nil, h.change(func(own policy.Set, _ policy.Change) (policy.Set, error) {
			for _, p := range policies {
				own = own.With(p.Describe().Name, nil)
			}
			return own, nil
		})
	}
}

// store checks a value's JSON, and removes the policy if that is nil.
func (h holder) store(r *request, p policy.Descriptor, body []byte) error {
	return h.change(func(own policy.Set, c policy.Change) (_ policy.Set, err error) {
		var value json.RawMessage
		if body != nil {
			value, err = p.Accept(body, c)
		}
		if value != nil && p.Describe().RecordedOnly {
			r.warn(recordedOnly)
		}
		return own.With(p.Describe().Name, value), err
	})
}

// changeEntries edits a copy of a policy that is a map.
func changeEntries[M ~map[K]V, K comparable, V any](h holder, p *policy.Policy[M], edit func(M, policy.Change) error) error {
	return h.change(func(own policy.Set, c policy.Change) (policy.Set, error) {
		entries := entriesIn(own, p)
		err := edit(entries, c)
		return p.Put(own, entries), err
	})
}

// entriesIn is never nil, so it is written as an object.
func entriesIn[M ~map[K]V, K comparable, V any](set policy.Set, p *policy.Policy[M]) M {
	entries := M{}
	stored, _ := p.In(set)
	maps.Copy(entries, stored)
	return entries
}

// stored is the JSON of a policy's value, or else nil.
func stored(set policy.Set, p policy.Descriptor) any {
	if value, ok := set[p.Describe().Name]; ok {
		return value
	}
	return nil
}

// mountPolicies gives each row of the policy table its routes, and adds those that do not fit the table.
func (s *Server) mountPolicies() {
	rules := policyRules()
	for _, p := range policy.All() {
		onNamespace := rules[p]
		if p == policy.DelayedDelivery {
			onNamespace = auth.SuperUser
		}
		mountPolicy(s.onNamespacePolicy, p, p.Describe().Namespace, rules[p], onNamespace)
		mountPolicy(s.onTopicPolicy, p, p.Describe().Topic, rules[p], rules[p])
	}
	mountBacklogQuotas(s.onNamespacePolicy)
	mountBacklogQuotas(s.onTopicPolicy)
	s.mountOffloadPolicies()
	s.mountTopicPolicies()
}

func mountPolicy(on policyMounter, p policy.Descriptor, level policy.Level, read, write auth.Rule) {
	if level.Path == "" {
		return
	}
	get := reading(func(r *request, own policy.Set, l policy.Layers) any {
		switch value := stored(own, p); {
		case level.Applied != "" && r.flag("applied"):
			return p.Applied(l)
		case value == nil && level.NoContent && (level.Unset == "" || own == nil):
			return noContent{}
		case value == nil && level.Unset != "":
			return json.RawMessage(level.Unset)
		case value == nil && p == policy.SchemaAutoUpdate:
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
		return nil, notFoundAs(h.store(r, p, body), level.Missing)
	})
	if !level.Permanent {
		on("DELETE /"+level.Path, write, func(r *request, h holder) (any, error) { return nil, notFoundAs(h.store(r, p, nil), level.Missing) })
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
			return nil, api.Refuse(http.StatusBadRequest, "The parameter %s is not a whole number: %q", level.Query, r.query(level.Query))
		}
		return strconv.AppendInt(nil, number, 10), nil
	}
	body, err := r.body()
	// Pulsar's clients remove a document by setting null, but a forgotten number must not remove a limit.
	isScalar := len(spec.Inputs) == 1 && spec.Inputs[0].Field == ""
	if err == nil && body == nil && (isScalar && !level.RemovedBySet || level.Permanent) {
		err = errNoBody()
	}
	return body, err
}

// notFoundAs gives a 404 the reason, if there is one, that Pulsar gives on this route.
func notFoundAs(err error, reason string) error {
	if reason != "" && api.StatusOf(err) == http.StatusNotFound {
		return api.NotFound("%s", reason)
	}
	return err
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
		if delete(quotas, kind); r.Method == http.MethodDelete {
			return nil
		}
		quotas[kind] = quota
		return policy.BacklogQuotas.Check(api.BacklogQuotas{kind: quota}, c)
	})
}
