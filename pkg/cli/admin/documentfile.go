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

	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
)

// readDocument sets the fields of a document, by their JSON names, from a YAML or JSON file.
func readDocument(c *call, path string, document any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return decodeDocument(c, path, text, document)
}

// decodeDocument is as lenient as Pulsar's reader, to which 8 and "8" are the same,
// but it warns of the keys that it leaves out.
func decodeDocument(c *call, source string, text []byte, document any) error {
	var seen mapstructure.Metadata
	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{
		Result: document, Metadata: &seen, TagName: "json", Squash: true, WeaklyTypedInput: true,
		MatchName: func(key, field string) bool { return key == field },
		DecodeHook: mapstructure.ComposeDecodeHookFunc(
			mapstructure.DecodeHookFuncKind(chooseReading), mapstructure.DecodeHookFuncKind(keepMeaning)),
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
	slices.Sort(seen.Unused)
	if len(seen.Unused) > 0 {
		c.warn("%s has unknown fields, which are left out: %s", source, strings.Join(seen.Unused, ", "))
	}
	return nil
}

func parseFields(data []byte) (map[string]any, error) {
	decoded, err := conffile.Text(data)
	if err != nil {
		return nil, err
	}
	text := []byte(decoded)
	var document any
	if json.Valid(text) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		err = decoder.Decode(&document)
	} else {
		document, err = parseYAML(text)
	}
	fields, isObject := document.(map[string]any)
	if err == nil && !isObject {
		err = errors.New("expected keys with their values")
	}
	return fields, err
}

// parseYAML gives a scalar for each number and boolean. It decodes twice, which leaves anchors and merges to
// the library.
func parseYAML(text []byte) (any, error) {
	typed, err := decodeYAML(text, func(root *yaml.Node) { retag(root, 0) })
	if err != nil {
		return nil, err
	}
	written, err := decodeYAML(text, tagAsText)
	return withSpelling(typed, written), err
}

func decodeYAML(text []byte, tag func(*yaml.Node)) (document any, err error) {
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return nil, err
	}
	dropRepeatedKeys(&root)
	tag(&root)
	err = root.Decode(&document)
	return document, err
}

func tagAsText(node *yaml.Node) {
	if slices.Contains([]string{"!!int", "!!float", "!!bool", "!!timestamp"}, node.ShortTag()) {
		node.Tag = "!!str"
	}
	for _, child := range node.Content {
		tagAsText(child)
	}
}

// dropRepeatedKeys keeps the last of each, as Pulsar's reader does.
func dropRepeatedKeys(node *yaml.Node) {
	for _, child := range node.Content {
		dropRepeatedKeys(child)
	}
	if node.Kind != yaml.MappingNode {
		return
	}
	last := map[string]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		last[pair[0].Value] = pair[0]
	}
	var kept []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		if last[pair[0].Value] == pair[0] {
			kept = append(kept, pair...)
		}
	}
	node.Content = kept
}

// scalar is a value of YAML that is not text, with its spelling: a text field keeps 007 and 1.10 as they are written.
type scalar struct {
	value    any
	spelling string
}

func withSpelling(typed, written any) any {
	switch written := written.(type) {
	case map[string]any:
		members, _ := typed.(map[string]any)
		for key, member := range members {
			members[key] = withSpelling(member, written[key])
		}
	case []any:
		items, _ := typed.([]any)
		for i, item := range items {
			items[i] = withSpelling(item, written[i])
		}
	case string:
		if _, isText := typed.(string); !isText {
			return scalar{value: typed, spelling: written}
		}
	}
	return typed
}

func withoutSpelling(value any) any {
	switch value := value.(type) {
	case scalar:
		return value.value
	case map[string]any:
		for key, member := range value {
			value[key] = withoutSpelling(member)
		}
	case []any:
		for i, item := range value {
			value[i] = withoutSpelling(item)
		}
	}
	return value
}

// chooseReading takes a scalar as the type of its field wants it. A pointer or a list is asked about again,
// for what it holds.
func chooseReading(_, to reflect.Kind, value any) (any, error) {
	given, isScalar := value.(scalar)
	switch {
	case isScalar && to == reflect.String:
		return given.spelling, nil
	case to == reflect.Interface, isScalar && to != reflect.Pointer && to != reflect.Slice:
		return withoutSpelling(value), nil
	}
	return value, nil
}

// retag gives scalars the types that Pulsar's reader gives them. Keys and dates are text.
// Words such as "yes" are booleans, except directly in the document, where the type of their field decides.
func retag(node *yaml.Node, depth int) {
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode &&
			child.ShortTag() != "!!merge"
		if isKey || child.ShortTag() == "!!timestamp" {
			child.Tag = "!!str"
		} else if truth, ok := booleanWord(child.Value); ok && depth > 1 && child.Kind == yaml.ScalarNode && child.Style == 0 {
			child.Tag = "!!bool"
			child.Value = strconv.FormatBool(truth)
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
