package admin

import (
	"encoding/json"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// override is a flag that, if it is given, replaces a field of a document.
type override struct {
	flag  cmdline.Flag
	apply func(*call) error
}

// overrides are applied in their order.
type overrides []override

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

// setting calls set if the flag is given.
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

// readLater only declares a flag among the overrides: its command looks at the value itself.
func readLater(flag cmdline.Flag) override { return setting(flag, func() {}) }
