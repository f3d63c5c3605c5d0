// Package policy declares each of Pulsar's policies once.
//
// The REST server ranges over All to mount a policy's routes, pulsar-admin to build its get-, set- and remove- verbs,
// and the engine calls Effective. Both ends share this table, so a typo survives a round trip between them:
// check a new row against Apache Pulsar. A policy that does not fit gets plain code at both ends, and no Level.
package policy

import (
	"encoding/json"
	"fmt"
	"maps"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// Set is the policies of one namespace or topic, by name. A Set is never changed once it is shared.
type Set map[string]json.RawMessage

// With returns a copy that has the value, or that lacks the policy if the value is nil.
func (s Set) With(name string, value json.RawMessage) Set {
	changed := make(Set, len(s)+1)
	maps.Copy(changed, s)
	if value == nil {
		delete(changed, name)
	} else {
		changed[name] = value
	}
	return changed
}

// Layers is everything that a topic inherits from, most specific first.
type Layers struct {
	Topic, GlobalTopic, Namespace Set
	Broker                        *settings.Broker
}

// Change is the setting in which a new value is checked.
type Change struct {
	Layers
	OnTopic bool
}

// Policy declares a policy whose values have the type T.
type Policy[T any] struct {
	Spec
	// Broker gives the value that applies when no namespace or topic has one.
	Broker func(*settings.Broker) T
	// Check refuses a value with an *api.Error.
	Check func(T, Change) error
	// Tidy returns the form in which an accepted value is stored.
	Tidy func(T) T
	// Older finds the value that a namespace has under the policy that this one replaced.
	Older func(namespace Set) (T, bool)
}

// Descriptor is a Policy of any type.
type Descriptor interface {
	Describe() *Spec
	// Accept checks a request's JSON and returns it as it is stored, or nil if it means that there is no value.
	Accept(body []byte, change Change) (json.RawMessage, error)
	// Applied returns the effective value.
	Applied(Layers) any
}

// Describe returns the declaration.
func (p *Policy[T]) Describe() *Spec { return &p.Spec }

// Accept implements Descriptor.
func (p *Policy[T]) Accept(body []byte, change Change) (json.RawMessage, error) {
	var value T
	if err := api.Unmarshal(body, &value); err != nil {
		return nil, err
	}
	level := p.Namespace
	if change.OnTopic {
		level = p.Topic
	}
	if level.Negative != "" && isNegative(value) {
		return nil, api.Invalid("%s", level.Negative)
	}
	if p.Check != nil {
		if err := p.Check(value, change); err != nil {
			return nil, err
		}
	}
	if p.Tidy != nil {
		value = p.Tidy(value)
	}
	stored, err := api.Marshal(value)
	if string(stored) == p.Unset && (!change.OnTopic || !level.Permanent) {
		return nil, err
	}
	return stored, err
}

func isNegative(value any) bool {
	switch number := value.(type) {
	case int32:
		return number < 0
	case int64:
		return number < 0
	}
	return false
}

// Applied returns the effective value.
func (p *Policy[T]) Applied(l Layers) any { return p.Effective(l) }

// Effective returns the most specific value.
func (p *Policy[T]) Effective(l Layers) T {
	for _, set := range []Set{l.Topic, l.GlobalTopic, l.Namespace} {
		if value, ok := p.In(set); ok {
			return value
		}
	}
	if p.Older != nil {
		if value, ok := p.Older(l.Namespace); ok {
			return value
		}
	}
	if p.Broker == nil {
		var zero T
		return zero
	}
	return p.Broker(l.Broker)
}

// In returns the value that the set has for this policy.
func (p *Policy[T]) In(set Set) (T, bool) { return lookUp[T](set, p.Name) }

// Put returns a copy of the set with the value, unchecked.
func (p *Policy[T]) Put(set Set, value T) Set {
	encoded, err := api.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("policy %s has a type that JSON cannot hold: %v", p.Name, err))
	}
	return set.With(p.Name, encoded)
}

func lookUp[T any](set Set, name string) (value T, ok bool) {
	// Only Accept and Put write values, so each one decodes.
	stored, ok := set[name]
	ok = ok && json.Unmarshal(stored, &value) == nil
	return value, ok
}
