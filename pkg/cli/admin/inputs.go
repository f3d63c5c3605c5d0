package admin

import (
	"fmt"
	"maps"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// pairsIn returns a copy of a flag's pairs, which is never nil.
func pairsIn(flag *cmdline.Value[map[string]string]) map[string]string {
	pairs := map[string]string{}
	maps.Copy(pairs, flag.Value)
	return pairs
}

// pairsOf sends a flag's pairs as an object, even if there are none.
func pairsOf(flag *cmdline.Value[map[string]string]) func(*call) (any, error) {
	return func(*call) (any, error) { return pairsIn(flag), nil }
}

// either is the error of a command that needs exactly one of two flags.
func either(a, b cmdline.Flag) error {
	return cmdline.Usagef("Need to specify either %s or %s", a.Describe().Name(), b.Describe().Name())
}

func positive[T int32 | int64](subject string) func(T) error {
	return func(number T) error {
		if number <= 0 {
			return fmt.Errorf("%s should be more than 0", subject)
		}
		return nil
	}
}

// override is a flag that, if it is given, replaces a field of a document.
type override struct {
	flag  cmdline.Flag
	apply func()
}

// overrides are applied in their order, after the document's file has been read.
type overrides []override

func onto[T any](field *T, flag *cmdline.Value[T]) override {
	return override{flag, func() { *field = flag.Value }}
}

func ontoOptional[T any](field **T, flag *cmdline.Value[T]) override {
	return override{flag, func() { *field = &flag.Value }}
}

func (list overrides) flags() (all flags) {
	for _, o := range list {
		all = append(all, o.flag)
	}
	return all
}

func (list overrides) apply() {
	for _, o := range list {
		if o.flag.Describe().Given {
			o.apply()
		}
	}
}
