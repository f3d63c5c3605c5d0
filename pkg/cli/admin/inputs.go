package admin

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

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

func positive[T ~int32 | ~int64](subject string) func(T) error {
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
	apply func(*call) error
}

// overrides are applied in their order.
type overrides []override

func setting(flag cmdline.Flag, set func()) override {
	return override{flag, func(*call) error { set(); return nil }}
}

func onto[T any](field *T, flag *cmdline.Value[T]) override {
	return setting(flag, func() { *field = flag.Value })
}

func ontoOptional[T any](field **T, flag *cmdline.Value[T]) override {
	return setting(flag, func() { *field = &flag.Value })
}

// ontoJSON takes an object. Its strings may be in single quotes, as they are in many of Pulsar's examples.
func ontoJSON[T any](field *T, flag *cmdline.Value[string]) override {
	flag.Kind = "json"
	return override{flag, func(c *call) error {
		if !json.Valid([]byte(flag.Value)) && !strings.Contains(flag.Value, "'") {
			return cmdline.Usagef("Invalid value for option '%s': it is not JSON", flag.Name())
		}
		var zero T
		*field = zero
		return decodeDocument(c, flag.Name(), []byte(flag.Value), field)
	}}
}

// fromFile reads the whole document, so it goes first.
func fromFile(document any, flag *cmdline.Value[string]) override {
	flag.Kind = "file"
	return override{flag, func(c *call) error { return readDocument(c, flag.Value, document) }}
}

func (list overrides) flags() (all flags) {
	for _, o := range list {
		all = append(all, o.flag)
	}
	return all
}

func (list overrides) apply(c *call) error {
	for _, o := range list {
		if !o.flag.Describe().Given {
			continue
		}
		if err := o.apply(c); err != nil {
			return err
		}
	}
	return nil
}
