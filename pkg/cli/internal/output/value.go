package output

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
)

// Kind is a JSON type.
type Kind int

// The kinds. A Literal is a number, true or false.
const (
	Null Kind = iota
	Literal
	String
	Array
	Object
)

// Value is JSON as the server wrote it: every field, in its order, and every number in its spelling.
// The zero value is null.
type Value struct {
	Kind Kind
	// Key is set on the members of an object.
	Key string
	// Text is that of a literal or a string.
	Text string
	// Items are those of an array, or the members of an object.
	Items []Value
}

// Parse reads a body. An empty one is null.
func Parse(body []byte) (Value, error) {
	if len(bytes.TrimSpace(body)) == 0 {
		return Value{}, nil
	}
	if !json.Valid(body) { // That bounds the nesting, too.
		return Value{}, fmt.Errorf("the answer is not JSON: it starts with %q", body[:min(len(body), 60)])
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	return parseValue(decoder)
}

// UnmarshalJSON lets a struct keep one of its fields as it was written.
func (v *Value) UnmarshalJSON(data []byte) (err error) {
	*v, err = Parse(data)
	return err
}

// MarshalJSON writes it back.
func (v Value) MarshalJSON() ([]byte, error) { return []byte(v.Compact()), nil }

func parseValue(decoder *json.Decoder) (Value, error) {
	token, err := decoder.Token()
	switch token := token.(type) {
	case nil:
		return Value{}, err
	case string:
		return Value{Kind: String, Text: token}, nil
	case json.Delim:
		return parseItems(decoder, token == '{')
	default:
		return Value{Kind: Literal, Text: fmt.Sprint(token)}, nil
	}
}

func parseItems(decoder *json.Decoder, isObject bool) (Value, error) {
	container := Value{Kind: Array}
	if isObject {
		container.Kind = Object
	}
	for decoder.More() {
		var key Value
		var keyErr error
		if isObject {
			key, keyErr = parseValue(decoder)
		}
		item, err := parseValue(decoder)
		if err := errors.Join(keyErr, err); err != nil {
			return Value{}, err
		}
		item.Key = key.Text
		container.Items = append(container.Items, item)
	}
	if _, err := decoder.Token(); err != nil && !errors.Is(err, io.EOF) {
		return Value{}, err
	}
	return container, nil
}

// Text returns a string value.
func Text(text string) Value { return Value{Kind: String, Text: text} }

// ArrayOf returns an array.
func ArrayOf(items ...Value) Value { return Value{Kind: Array, Items: items} }

// Number returns a whole number.
func Number(number int64) Value { return Value{Kind: Literal, Text: strconv.FormatInt(number, 10)} }

// Bool returns true or false.
func Bool(truth bool) Value { return Value{Kind: Literal, Text: strconv.FormatBool(truth)} }

// Texts returns an array of strings.
func Texts[T ~string](list []T) Value {
	array := ArrayOf()
	for _, text := range list {
		array.Items = append(array.Items, Text(string(text)))
	}
	return array
}

// ValueOf returns what a Go value is in JSON.
func ValueOf(document any) (Value, error) {
	data, err := json.Marshal(document)
	if err != nil {
		return Value{}, err
	}
	return Parse(data)
}

// Int returns a whole number, or 0 for any other value.
func (v Value) Int() int64 {
	number, _ := strconv.ParseInt(v.Text, 10, 64)
	return number
}

// Texts returns the text of each item.
func (v Value) Texts() (list []string) {
	for _, item := range v.Items {
		list = append(list, item.Text)
	}
	return list
}

// Field returns an object's member, or null.
func (v Value) Field(key string) Value {
	if at := slices.IndexFunc(v.Items, func(member Value) bool { return member.Key == key }); at >= 0 {
		return v.Items[at]
	}
	return Value{Key: key}
}

// Pick returns an object of just these members, in this order.
func (v Value) Pick(keys ...string) Value {
	picked := Value{Kind: Object, Key: v.Key}
	for _, key := range keys {
		picked.Items = append(picked.Items, v.Field(key))
	}
	return picked
}

// With returns a copy of an object in which the member is replaced, or else added.
func (v Value) With(key string, member Value) Value {
	member.Key = key
	v.Items = slices.Clone(v.Items)
	if at := slices.IndexFunc(v.Items, func(other Value) bool { return other.Key == key }); at >= 0 {
		v.Items[at] = member
	} else {
		v.Items = append(v.Items, member)
	}
	return v
}

// WithoutNulls returns a copy of an object that lacks its null members.
func (v Value) WithoutNulls() Value {
	v.Items = slices.DeleteFunc(slices.Clone(v.Items), func(member Value) bool { return member.Kind == Null })
	return v
}

// KeepingNulls returns a copy whose null members, at any depth, are printed.
func (v Value) KeepingNulls() Value {
	if v.Kind == Null {
		return Value{Kind: Literal, Key: v.Key, Text: "null"}
	}
	return v.Each(Value.KeepingNulls)
}

// Each returns a copy in which every item or member has been changed.
func (v Value) Each(change func(Value) Value) Value {
	v.Items = slices.Clone(v.Items)
	for i, item := range v.Items {
		v.Items[i] = change(item)
		v.Items[i].Key = item.Key
	}
	return v
}

// Sorted returns a copy of an object with its members in the order of their keys.
func (v Value) Sorted() Value {
	v.Items = slices.SortedStableFunc(slices.Values(v.Items), func(a, b Value) int { return cmp.Compare(a.Key, b.Key) })
	return v
}

// ObjectOf returns an object of strings, sorted by key.
func ObjectOf(pairs map[string]string) Value {
	object := Value{Kind: Object}
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		object.Items = append(object.Items, Value{Kind: String, Key: key, Text: pairs[key]})
	}
	return object
}
