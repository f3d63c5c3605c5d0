package admin

import (
	"fmt"
	"maps"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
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

// valueOf sends a flag's value as the body, or no body if the flag has none.
func valueOf(flag cmdline.Flag) func(*call) (any, error) {
	return func(*call) (any, error) { return flag.Get(), nil }
}

// setOf sends a flag's distinct items as the body.
func setOf[T ~string](flag *cmdline.Value[[]T]) func(*call) (any, error) {
	return func(*call) (any, error) { return api.Set(flag.Value), nil }
}
