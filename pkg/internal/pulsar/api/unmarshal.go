package api

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Unmarshal decodes a request's body by the rules of Jackson, Pulsar's reader, and refuses a malformed one
// with status 400.
//
//   - A key counts only in its exact case, and unknown ones are ignored.
//   - A number or a boolean may stand in quotes, and text may be given as either.
//   - A whole number loses its fraction. It is true unless it is 0, and names an enum's value by its position.
//   - A number or a boolean that is null or blank is zero.
func Unmarshal(body []byte, into any) error {
	if !utf8.Valid(body) {
		return Refuse(http.StatusBadRequest, "Malformed JSON: it is not UTF-8")
	}
	var value json.RawMessage
	err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), &value)
	if err == nil {
		value, err = coerce(value, reflect.TypeOf(into).Elem(), "")
	}
	if err == nil {
		err = json.Unmarshal(value, into)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be %s", cmp.Or(mismatch.Field, "the body"), mismatch.Value)
	}
	if err != nil && StatusOf(err) == 0 {
		return Refuse(http.StatusBadRequest, "Malformed JSON: %v", err)
	}
	return err
}

// UnmarshalMessage is Unmarshal for what carries messages. It reads a well-typed document only once, and so
// takes keys in any case.
func UnmarshalMessage(body []byte, into any) error {
	if json.Unmarshal(body, into) == nil {
		return nil
	}
	return Unmarshal(body, into)
}

const jsonNull = "null"

// coerce rewrites a value as the type takes it. What it cannot help, it leaves for the decoder to refuse.
// The key is that of the value in its document, and empty for the whole body.
func coerce(value json.RawMessage, t reflect.Type, key string) (json.RawMessage, error) {
	isOptional := t.Kind() == reflect.Pointer
	if isOptional {
		t = t.Elem()
	}
	switch pointer := reflect.PointerTo(t); {
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()):
		return value, nil
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) && isScalar(value):
		return json.Marshal(scalarText(value))
	case value[0] == '{' && (t.Kind() == reflect.Struct || t.Kind() == reflect.Map):
		return coerceObject(value, t)
	case value[0] == '[' && t.Kind() == reflect.Slice:
		return coerceList(value, t.Elem(), key)
	case t.Kind() == reflect.String && isScalar(value) && value[0] != '"':
		return json.Marshal(string(value))
	case t.Kind() < reflect.Bool || t.Kind() > reflect.Float64:
		return value, nil
	}
	text := scalarText(value)
	// A body that is only a blank is a script's unset variable, and must not remove a limit.
	if isBlank := text == "" || text == jsonNull; isBlank && key != "" {
		if isOptional {
			return json.RawMessage(jsonNull), nil
		}
		return json.Marshal(reflect.Zero(t).Interface())
	}
	return coerceScalar(value, text, t.Kind()), nil
}

func isScalar(value json.RawMessage) bool {
	return value[0] != '{' && value[0] != '[' && string(value) != jsonNull
}

// scalarText is a value without its quotes, and without the spaces inside them.
func scalarText(value json.RawMessage) string {
	var text string
	if value[0] != '"' || json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return strings.TrimSpace(text)
}

func coerceScalar(value json.RawMessage, text string, kind reflect.Kind) json.RawMessage {
	isQuoted := value[0] == '"'
	number, err := strconv.ParseFloat(text, 64)
	isNumber := err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
	switch kind {
	case reflect.Bool:
		if isNumber && !isQuoted && !strings.ContainsAny(text, ".eE") {
			return strconv.AppendBool(nil, number != 0)
		}
		if truth, err := strconv.ParseBool(text); err == nil && len(text) > 1 { // The six spellings of the two words.
			return strconv.AppendBool(nil, truth)
		}
	case reflect.Float32, reflect.Float64:
		if isNumber {
			return strconv.AppendFloat(nil, number, 'g', -1, 64)
		}
	default:
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			return strconv.AppendInt(nil, whole, 10)
		}
		if isNumber && !isQuoted && math.Abs(number) < math.MaxInt64 {
			return strconv.AppendInt(nil, int64(number), 10)
		}
	}
	return value
}

func coerceList(value json.RawMessage, item reflect.Type, key string) (json.RawMessage, error) {
	var items []json.RawMessage
	err := json.Unmarshal(value, &items)
	for i := 0; i < len(items) && err == nil; i++ {
		if string(items[i]) == jsonNull && item.Kind() == reflect.String {
			return nil, fmt.Errorf("%s cannot hold null", cmp.Or(key, "the body"))
		}
		items[i], err = coerce(items[i], item, key)
	}
	if err != nil {
		return nil, err
	}
	return Marshal(items)
}

func coerceObject(value json.RawMessage, t reflect.Type) (json.RawMessage, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(value, &members); err != nil {
		return nil, err
	}
	fields := fieldTypes(t)
	for key, member := range members {
		memberType := fields[key]
		if t.Kind() == reflect.Map {
			memberType = t.Elem()
		}
		isNullText := t.Kind() == reflect.Map && memberType.Kind() == reflect.String && string(member) == jsonNull
		if memberType == nil || isNullText {
			delete(members, key)
			continue
		}
		var err error
		members[key], err = coerce(member, memberType, key)
		if err != nil {
			return nil, err
		}
	}
	return Marshal(members)
}

// fieldTypes is by JSON key. That of a field without a tag is its name, with a small first letter.
func fieldTypes(t reflect.Type) map[string]reflect.Type {
	if t.Kind() != reflect.Struct {
		return nil
	}
	types := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(t) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		types[cmp.Or(key, strings.ToLower(field.Name[:1])+field.Name[1:])] = field.Type
	}
	return types
}
