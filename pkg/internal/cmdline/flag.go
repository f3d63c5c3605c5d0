package cmdline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Flag is a *Value of any type.
type Flag interface {
	pflag.Value
	Describe() *Spec
	// Get returns the value, or nil if the flag has no default and was not given.
	Get() any
}

// Spec is the part of a flag that does not depend on its value's type.
type Spec struct {
	// Names has every spelling, with its dashes.
	Names []string
	Help  string
	// Kind stands for the value in the help, and Words are the values allowed, if there are few.
	Kind  string
	Words []string

	DefaultText                        string
	IsRequired, IsHidden, IsRepeatable bool
	// Given is true once the command line has had the flag.
	Given bool

	// formerNames is how many of the last Names are left out of the help.
	formerNames int
	// bare is the value of a flag that was given none. It is empty if the flag needs one.
	bare string
	// text is what the command line last gave it.
	text string
}

// Name is the first spelling with two dashes, or else the first.
func (s *Spec) Name() string {
	return s.Names[max(slices.IndexFunc(s.Names, func(name string) bool { return strings.HasPrefix(name, "--") }), 0)]
}

// needsValue is false for a switch, which still takes a value after =.
func (s *Spec) needsValue() bool { return s.bare == "" }

func (s *Spec) key() string { return strings.TrimLeft(s.Name(), "-") }

// Value is a flag, and what the command line gave it.
type Value[T any] struct {
	Spec
	Value T
	// parse is given the value so far, to which a repeatable flag adds.
	parse func(text string, earlier T) (T, error)
}

// New declares a flag that takes a value. Its spellings have commas between them, as in "--messageTTL,-ttl".
func New[T any](names, kind, help string, parse func(string) (T, error)) *Value[T] {
	return &Value[T]{
		Spec:  Spec{Names: strings.Split(names, ","), Kind: kind, Help: help},
		parse: func(text string, _ T) (T, error) { return parse(text) },
	}
}

// Required makes the flag mandatory.
func (v *Value[T]) Required() *Value[T] {
	v.IsRequired = true
	return v
}

// Shown gives the word that stands for the value in the help.
func (v *Value[T]) Shown(kind string) *Value[T] {
	v.Kind = kind
	return v
}

// Hidden leaves the flag out of the help.
func (v *Value[T]) Hidden() *Value[T] {
	v.IsHidden = true
	return v
}

// Formerly adds an older spelling, which the help leaves out.
func (v *Value[T]) Formerly(name string) *Value[T] {
	v.Names = append(v.Names, name)
	v.formerNames++
	return v
}

// Once refuses a second use of a list or a map.
func (v *Value[T]) Once() *Value[T] {
	v.IsRepeatable = false
	return v
}

// Check refuses the values for which the function returns an error.
func (v *Value[T]) Check(check func(T) error) *Value[T] {
	parse := v.parse
	v.parse = func(text string, earlier T) (T, error) {
		value, err := parse(text, earlier)
		if err != nil {
			return value, err
		}
		return value, check(value)
	}
	return v
}

// Bare lets the flag stand without a value, in which case it has this one. A value must then follow =.
func (v *Value[T]) Bare(text string) *Value[T] {
	v.bare = text
	return v
}

// Default gives the value, as a user would type it, that the flag has unless it is given.
func (v *Value[T]) Default(text string) *Value[T] {
	var zero T
	value, err := v.parse(text, zero)
	if err != nil {
		panic(fmt.Sprintf("the default of %s: %v", v.Name(), err))
	}
	v.Value = value
	v.DefaultText = text
	if v.bare == "true" && text == "true" {
		v.bare = "false" // As in Pulsar's tools, a bare switch is the opposite of its default.
	}
	return v
}

// Describe implements Flag.
func (v *Value[T]) Describe() *Spec { return &v.Spec }

// Get implements Flag.
func (v *Value[T]) Get() any {
	if !v.Given && v.DefaultText == "" {
		return nil
	}
	return v.Value
}

// Pointer is Get with a type.
func (v *Value[T]) Pointer() *T {
	if v.Get() == nil {
		return nil
	}
	return &v.Value
}

// Set implements pflag.Value.
func (v *Value[T]) Set(text string) error {
	var earlier T
	if v.Given {
		earlier = v.Value
	}
	value, err := v.parse(text, earlier)
	if err != nil {
		return Usagef("Invalid value for option '%s': %v", v.Name(), err)
	}
	v.Value = value
	v.Given = true
	v.text = text
	return nil
}

// String implements pflag.Value.
func (v *Value[T]) String() string { return v.DefaultText }

// Type implements pflag.Value.
func (v *Value[T]) Type() string { return v.Kind }
