package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-viper/mapstructure/v2"
	"go.yaml.in/yaml/v3"
)

// readDocument sets the fields of a document, by their JSON names, from a YAML or JSON file.
func readDocument(c *call, path string, document any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return decodeDocument(c, path, text, document)
}

// decodeDocument is as lenient as Pulsar's reader, to which 8 and "8" are the same, but it warns of the keys that it leaves out.
func decodeDocument(c *call, source string, text []byte, document any) error {
	var seen mapstructure.Metadata
	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{
		Result: document, Metadata: &seen, TagName: "json", Squash: true, WeaklyTypedInput: true,
		MatchName:  func(key, field string) bool { return key == field },
		DecodeHook: mapstructure.DecodeHookFuncKind(keepMeaning),
	})
	if err != nil {
		return err
	}
	fields, err := parseFields(text)
	if err == nil {
		err = decoder.Decode(fields)
	}
	if err != nil {
		cause := strings.TrimPrefix(err.Error(), "decoding failed due to the following error(s):")
		return fmt.Errorf("%s is not valid: %s", source, strings.Join(strings.Fields(cause), " "))
	}
	if slices.Sort(seen.Unused); len(seen.Unused) > 0 {
		c.warn("%s has unknown fields, which are left out: %s", source, strings.Join(seen.Unused, ", "))
	}
	return nil
}

func parseFields(text []byte) (map[string]any, error) {
	var document any
	var err error
	if json.Valid(text) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		err = decoder.Decode(&document)
	} else {
		var root yaml.Node
		if err = yaml.Unmarshal(text, &root); err == nil {
			retag(&root, 0)
			err = root.Decode(&document)
		}
	}
	fields, isObject := document.(map[string]any)
	if err == nil && !isObject {
		err = errors.New("expected keys with their values")
	}
	return fields, err
}

// retag gives scalars the types that Pulsar's reader gives them. Keys and dates are text. Words such as "yes" are booleans,
// except directly in the document, where the type of their field decides.
func retag(node *yaml.Node, depth int) {
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode && child.ShortTag() != "!!merge"
		if isKey || child.ShortTag() == "!!timestamp" {
			child.Tag = "!!str"
		} else if truth, ok := booleanWord(child.Value); ok && depth > 1 && child.Kind == yaml.ScalarNode && child.Style == 0 {
			child.Tag, child.Value = "!!bool", strconv.FormatBool(truth)
		}
		retag(child, depth+1)
	}
}

func booleanWord(text string) (truth, ok bool) {
	truth, ok = map[string]bool{"yes": true, "on": true, "no": false, "off": false}[strings.ToLower(text)]
	return truth, ok
}

// keepMeaning corrects the decoder where its leniency would change a value.
func keepMeaning(from, to reflect.Kind, value any) (any, error) {
	text := fmt.Sprint(value)
	if number, ok := value.(float64); ok {
		text = strconv.FormatFloat(number, 'f', -1, 64)
	}
	switch {
	case from == reflect.Bool && to == reflect.String:
		return text, nil
	case from == reflect.String && to == reflect.Bool:
		if truth, ok := booleanWord(text); ok {
			return truth, nil
		}
	case to == reflect.Int32 || to == reflect.Int64:
		number, err := strconv.ParseInt(text, 10, 64)
		if err != nil || to == reflect.Int32 && int64(int32(number)) != number {
			return nil, fmt.Errorf("is %q, which is not a whole number of the size that it takes", text)
		}
		return number, nil
	}
	return value, nil
}
