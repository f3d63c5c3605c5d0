package admin

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/go-viper/mapstructure/v2"
	"go.yaml.in/yaml/v3"
)

// readYAML sets the fields of a document, by their JSON names, from a YAML or JSON file.
func readYAML(c *call, path string, document any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("read the config file: %w", err)
	}
	var fields any
	if err = yaml.Unmarshal(text, &fields); err == nil && fields == nil {
		err = errors.New("it is empty")
	}
	var unknown []string
	if err == nil {
		unknown, err = decodeFields(fields, document)
	}
	if err != nil {
		return fmt.Errorf("the config file %s is not valid: %s", path, strings.Join(strings.Fields(err.Error()), " "))
	}
	if len(unknown) > 0 {
		c.warn("%s has fields that mean nothing here: %s", path, strings.Join(unknown, ", "))
	}
	return nil
}

// decodeFields is as lenient as Pulsar's reader, to which 8 and "8" are the same. It returns the keys that the document lacks.
func decodeFields(fields, document any) (unknown []string, err error) {
	var seen mapstructure.Metadata
	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{
		Result: document, Metadata: &seen, TagName: "json", Squash: true, WeaklyTypedInput: true,
		MatchName:  func(key, field string) bool { return key == field },
		DecodeHook: mapstructure.DecodeHookFuncKind(keepMeaning),
	})
	if err != nil {
		return nil, err
	}
	err = decoder.Decode(fields)
	return slices.Sorted(slices.Values(seen.Unused)), err
}

// keepMeaning corrects the decoder where its leniency would change a value.
func keepMeaning(from, to reflect.Kind, value any) (any, error) {
	switch {
	case from == reflect.Bool && to == reflect.String:
		return fmt.Sprint(value), nil
	case from == reflect.String && to == reflect.Bool:
		if known, ok := map[string]bool{"yes": true, "on": true, "no": false, "off": false}[strings.ToLower(fmt.Sprint(value))]; ok {
			return known, nil
		}
	case from == reflect.Int && to == reflect.Int32:
		if number := reflect.ValueOf(value).Int(); int64(int32(number)) != number {
			return nil, fmt.Errorf("%d is too large", number)
		}
	}
	return value, nil
}
