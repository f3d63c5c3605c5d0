package settings

import (
	"encoding"
	"fmt"
	"iter"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/userpath"
)

// Default returns the settings of a broker without a conf file.
func Default() *Broker {
	b := new(Broker)
	for field, value := range b.fields() {
		if text := field.Tag.Get("default"); text != "" {
			if err := assign(value, field.Tag, text); err != nil {
				panic(fmt.Sprintf("the default of %s: %v", field.Name, err))
			}
		}
	}
	return b
}

// fields yields each setting, those of the embedded structs too.
func (b *Broker) fields() iter.Seq2[reflect.StructField, reflect.Value] {
	return func(yield func(reflect.StructField, reflect.Value) bool) {
		for _, field := range reflect.VisibleFields(reflect.TypeFor[Broker]()) {
			if field.Tag.Get("key") != "" && !yield(field, reflect.ValueOf(b).Elem().FieldByIndex(field.Index)) {
				return
			}
		}
	}
}

// Notes is what a user should know about settings that were accepted.
type Notes struct {
	// Warnings has a line for each setting that would change what clients see on Apache Pulsar, but not here.
	Warnings []string
	// Ignored has the other keys that the broker does not read: those about the JVM, BookKeeper or a cluster.
	Ignored []string
}

// With returns a copy of the settings with the values applied. An empty value changes nothing, as in Pulsar,
// except that it closes a plain port.
func (b *Broker) With(values map[string]string) (*Broker, Notes, error) {
	changed := *b
	var notes Notes
	values = withoutTokenPrefix(values)
	left := maps.Clone(values)
	for field, value := range changed.fields() {
		key := field.Tag.Get("key")
		delete(left, key)
		if text := strings.TrimSpace(values[key]); text != "" {
			if err := assign(value, field.Tag, text); err != nil {
				return nil, Notes{}, fmt.Errorf("setting %s: %w", key, err)
			}
		}
	}
	if !names.Valid(changed.ClusterName) {
		return nil, Notes{}, fmt.Errorf("setting clusterName: %q may hold only letters, digits and -=:._",
			changed.ClusterName)
	}
	if err := notes.addAll(left); err != nil {
		return nil, Notes{}, err
	}
	if err := changed.settle(values); err != nil {
		return nil, Notes{}, err
	}
	if _, err := changed.Listeners(); err != nil {
		return nil, Notes{}, err
	}
	return &changed, notes, nil
}

// Values returns every setting as text, by key. Those of the features that the broker lacks say that they are off.
func (b *Broker) Values() map[string]string {
	values := map[string]string{}
	for _, feature := range missingFeatures() {
		maps.Copy(values, feature.off)
	}
	for field, value := range b.fields() {
		text := ""
		value = reflect.Indirect(value)
		switch value.Kind() {
		case reflect.Invalid:
		case reflect.Slice:
			text = strings.ReplaceAll(fmt.Sprint(value), " ", ", ")
		default:
			text = fmt.Sprint(value)
		}
		values[field.Tag.Get("key")] = text
	}
	HideSecrets(values)
	return values
}

// DynamicKeys lists the settings that can change while the broker runs.
func DynamicKeys() []string {
	var keys []string
	for field := range new(Broker).fields() {
		if field.Tag.Get("dynamic") != "" {
			keys = append(keys, field.Tag.Get("key"))
		}
	}
	slices.Sort(keys)
	return keys
}

func assign(value reflect.Value, tag reflect.StructTag, text string) error {
	if enum, ok := value.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return enum.UnmarshalText([]byte(text))
	}
	switch value.Kind() {
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		return assign(value.Elem(), tag, text)
	case reflect.Slice:
		items := strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
		value.Set(reflect.MakeSlice(value.Type(), len(items), len(items)))
		for i, item := range items {
			if err := assign(value.Index(i), tag, strings.TrimSpace(item)); err != nil {
				return err
			}
		}
	case reflect.Bool:
		if !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false") {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		value.SetBool(strings.EqualFold(text, "true"))
	case reflect.Int32, reflect.Int64:
		return assignInt(value, tag, text)
	case reflect.Float64:
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			return fmt.Errorf("%q is not a number", text)
		}
		value.SetFloat(number)
	default:
		if words := tag.Get("oneof"); words != "" {
			text = strings.ToLower(text)
			if !slices.Contains(strings.Split(words, ","), text) {
				return fmt.Errorf("%q is not one of %s", text, words)
			}
		}
		if strings.HasSuffix(tag.Get("key"), "FilePath") {
			if err := userpath.Check(text); err != nil {
				return err
			}
		}
		value.SetString(text)
	}
	return nil
}

func assignInt(value reflect.Value, tag reflect.StructTag, text string) error {
	number, err := strconv.ParseInt(text, 10, value.Type().Bits())
	if err != nil {
		return fmt.Errorf("%q is not a whole number of %d bits", text, value.Type().Bits())
	}
	if least, err := strconv.ParseInt(tag.Get("min"), 10, 64); err == nil && number < least {
		return fmt.Errorf("%d is less than %d", number, least)
	}
	if most, err := strconv.ParseInt(tag.Get("max"), 10, 64); err == nil && number > most {
		return fmt.Errorf("%d is more than %d", number, most)
	}
	value.SetInt(number)
	return nil
}
