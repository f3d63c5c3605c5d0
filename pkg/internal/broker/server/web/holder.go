package web

import (
	"encoding/json"
	"maps"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// holder is the policies that a request addresses: a namespace's, or a topic's local or global ones.
type holder struct {
	// read returns them, and all the layers of which they are one.
	read func() (policy.Set, policy.Layers, error)
	// change stores what edit returns. No other change comes between the two.
	change func(edit func(policy.Set, policy.Change) (policy.Set, error)) error
}

type policyHandler func(*request, holder) (any, error)

// policyMounter mounts a route on namespaces, or on topics.
type policyMounter func(route string, rule auth.Rule, handle policyHandler)

func (s *Server) onNamespacePolicy(route string, rule auth.Rule, handle policyHandler) {
	s.onNamespace(route, rule, func(r *request, ns names.Namespace) (any, error) {
		return handle(r, holder{
			read: func() (policy.Set, policy.Layers, error) {
				l, err := s.Engine.Catalog.Policies.OfNamespace(ns)
				return l.Namespace, l, err
			},
			change: func(edit func(policy.Set, policy.Change) (policy.Set, error)) error {
				return s.Engine.Catalog.Policies.ChangeNamespace(
					ns,
					func(l policy.Layers) (policy.Set, error) { return edit(l.Namespace, policy.Change{Layers: l}) },
				)
			},
		})
	})
}

func (s *Server) onTopicPolicy(route string, rule auth.Rule, handle policyHandler) {
	s.onTopic(route, rule, func(r *request, topic names.Topic) (any, error) {
		isGlobal := r.flag("isGlobal")
		return handle(r, holder{
			read: func() (policy.Set, policy.Layers, error) {
				l, err := s.Engine.Catalog.Policies.OfTopic(topic)
				if isGlobal {
					l.Topic = nil
					return l.GlobalTopic, l, err
				}
				return l.Topic, l, err
			},
			change: func(edit func(policy.Set, policy.Change) (policy.Set, error)) error {
				return s.Engine.Catalog.Policies.ChangeTopic(
					topic,
					isGlobal,
					func(own policy.Set, l policy.Layers) (policy.Set, error) {
						return edit(own, policy.Change{Layers: l, OnTopic: true})
					},
				)
			},
		})
	})
}

// reading answers with a part of the policies.
func reading(pick func(r *request, own policy.Set, l policy.Layers) any) policyHandler {
	return func(r *request, h holder) (any, error) {
		own, l, err := h.read()
		if err != nil {
			return nil, err
		}
		return pick(r, own, l), nil
	}
}

func removing(policies ...policy.Descriptor) policyHandler {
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
func changeEntries[M ~map[K]V, K comparable, V any](
	h holder,
	p *policy.Policy[M],
	edit func(M, policy.Change) error,
) error {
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
