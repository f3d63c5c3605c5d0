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
	"net/http"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/settings"
)

// Set is the policies of one namespace or topic, by name. A Set is never changed once it is shared.
type Set map[string]json.RawMessage

// With returns a copy that has the value, or that lacks the policy if the value is nil.
func (s Set) With(name string, value json.RawMessage) Set {
	changed := make(Set, len(s)+1)
	maps.Copy(changed, s)
	if changed[name] = value; value == nil {
		delete(changed, name)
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

// Spec is the part of a declaration that does not depend on the value's type.
type Spec struct {
	// Name is the key under which the value is stored, and its key in a set-up file, so it never changes.
	Name string
	// About completes "Show ..." and "Set ..." in the help.
	About string
	// RecordedOnly marks a policy that means something only on a cluster.
	RecordedOnly bool

	// Field is its name in a namespace's document, and Unset the JSON that stands there while it has no value.
	// Setting a policy to that is removing it, except on a topic that has no other way to overrule its namespace.
	Field, Unset string
	// PerCluster wraps the value, in that document, in an object keyed by the broker's cluster.
	PerCluster bool

	Namespace, Topic Level
	// Inputs are the flags of the set- verb. A policy that has verbs but no inputs is set to true.
	Inputs []Input
}

// Level is how a policy appears on namespaces or on topics. Pulsar's names are irregular, so they are spelled out.
type Level struct {
	// Noun follows get-, set- and remove-. Without one the policy has no regular verbs at this level.
	Noun string
	// Path follows the namespace or topic in the URL. Without one the policy has no regular routes at this level.
	Path string
	// Method sets the value. It is POST if empty.
	Method string
	// Flag names the first input, where the levels differ.
	Flag string
	// Negative is the reason for which a number below zero is refused.
	Negative string
	// Unset is the JSON that GET answers while there is no value.
	Unset string
	// NoContent makes that answer a 204: always, or with Unset only on a topic that has never had a policy.
	NoContent bool
	// Permanent is true if the value can be changed but not removed.
	Permanent bool
	// Applied holds the spellings of the flag that asks for the inherited value, if that can be asked for.
	Applied string
	// Query is the parameter that carries the value, where the body does not.
	Query string
	// RemovedBySet is true if Pulsar removes the value by setting none, and has no DELETE.
	RemovedBySet bool
	// Missing and MissingOnGet are the reasons, where they are not the usual one, for a missing namespace.
	Missing, MissingOnGet string
	// OlderNouns and OlderFlag take the place of Noun and Flag in the verbs under "topics", which has only the older policies.
	OlderNouns []string
	OlderFlag  string
}

// The spellings of Level.Applied.
const (
	AppliedFlag      = "--applied,-ap"
	shortAppliedFlag = "--applied,-a"
)

// NoPolicies is a reason for Level.Missing.
const NoPolicies = "Namespace policies does not exist"

// SetMethod is the HTTP method that sets the value.
func (l Level) SetMethod() string {
	if l.Method == "" {
		return http.MethodPost
	}
	return l.Method
}

// Input is one flag of a set- verb.
type Input struct {
	// Flag holds its spellings, with commas between them.
	Flag string
	Kind Kind
	// Field is the member of the JSON object that it fills. Without one, it is the whole value.
	Field string
	// Key is its name in a set-up file, where a policy has several inputs. It never changes.
	Key string
	// Default is as a user would type it. An input without one is required, unless it is Optional or a Switch.
	Default  string
	Optional bool
	Help     string
	// Least is the smallest number that is sent, if there is one.
	Least *int
	// Words are the values of a Word or of WordList.
	Words []string
}

// Kind is how an input is typed on the command line and sent.
type Kind int

// The kinds of input.
const (
	Int32 Kind = iota
	Int64
	Float
	Text
	Word
	WordList
	Switch
	// Toggle is a pair of switches, "on|off" in Flag, of which exactly one must be given.
	Toggle
	Bytes
	Megabytes
	Millis
	Seconds
	Minutes
)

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
	return value, ok && json.Unmarshal(stored, &value) == nil
}
