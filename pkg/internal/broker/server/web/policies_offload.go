package web

import (
	"cmp"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

func (s *Server) mountOffloadPolicies() {
	for _, on := range []policyMounter{s.onNamespacePolicy, s.onTopicPolicy} {
		on(
			"GET /offloadPolicies",
			auth.Policy("OFFLOAD"),
			reading(func(r *request, own policy.Set, l policy.Layers) any {
				if merged := policy.EffectiveOffload(l); merged != nil && r.flag("applied") {
					return merged
				}
				return stored(own, policy.Offload)
			}),
		)
		on("POST /offloadPolicies", auth.Policy("OFFLOAD"), setOffloadPolicies)
	}
	s.onTopicPolicy("DELETE /offloadPolicies", auth.Policy("OFFLOAD"), removing(policy.Offload))
	s.onNamespacePolicy(
		"DELETE /removeOffloadPolicies",
		auth.Policy("OFFLOAD"),
		removing(policy.Offload, policy.OffloadBytes, policy.OffloadSeconds, policy.OffloadLag),
	)

	never := new(int64(-1))
	lag := offloadField{
		"offloadDeletionLagMs",
		policy.OffloadLag,
		nil,
		func(o *api.Offload) **int64 { return &o.LagMillis },
	}
	for _, field := range []offloadField{
		{"offloadThreshold", policy.OffloadBytes, never, func(o *api.Offload) **int64 { return &o.ThresholdBytes }},
		{"offloadThresholdInSeconds", policy.OffloadSeconds, never, func(o *api.Offload) **int64 { return &o.ThresholdSeconds }},
		lag,
	} {
		s.onNamespacePolicy("GET /"+field.path, auth.Policy("OFFLOAD"), reading(field.get))
		s.onNamespacePolicy("PUT /"+field.path, auth.Policy("OFFLOAD"), field.put)
	}
	s.onNamespacePolicy(
		"DELETE /"+lag.path,
		auth.Policy("OFFLOAD"),
		func(_ *request, h holder) (any, error) { return nil, lag.store(h, nil) },
	)
}

func setOffloadPolicies(r *request, h holder) (any, error) {
	var offload api.Offload
	switch isGiven, err := r.decodeOptional(&offload); {
	case err != nil:
		return nil, err
	case !isGiven:
		return nil, api.Invalid("The offloadPolicies must be specified for namespace offload.")
	case offload.Driver == "":
		return nil, policy.UnsupportedOffloadDriver()
	}
	r.warn(recordedOnly)
	return nil, h.change(func(own policy.Set, c policy.Change) (policy.Set, error) {
		return policy.Offload.Put(own, offload), policy.Offload.Check(offload, c)
	})
}

// offloadField is a value of a namespace's offload policies that has routes of its own.
type offloadField struct {
	path  string
	older *policy.Policy[int64]
	unset *int64
	in    func(*api.Offload) **int64
}

func (f offloadField) get(_ *request, own policy.Set, _ policy.Layers) any {
	offload, _ := policy.Offload.In(own)
	fallback := f.unset
	if older, ok := f.older.In(own); ok {
		fallback = &older
	}
	if value := cmp.Or(*f.in(&offload), fallback); value != nil {
		return *value
	}
	return nil
}

func (f offloadField) put(r *request, h holder) (any, error) {
	var value int64
	if err := r.decode(&value); err != nil {
		return nil, err
	}
	if value >= 0 { // Below that is never, which is what happens.
		r.warn(recordedOnly)
	}
	if f.older == policy.OffloadSeconds {
		return emptyOK{}, f.store(h, &value)
	}
	return nil, f.store(h, &value)
}

func (f offloadField) store(h holder, value *int64) error {
	return h.change(func(own policy.Set, _ policy.Change) (policy.Set, error) {
		offload, ok := policy.Offload.In(own)
		if !ok {
			offload = api.NewOffload("")
		}
		*f.in(&offload) = value
		return policy.Offload.Put(own, offload).With(f.older.Name, nil), nil
	})
}
