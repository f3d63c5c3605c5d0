package schema

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// ErrNotJSON is a value for an Avro schema that is not even JSON.
var ErrNotJSON = errors.New("it is not JSON")

// encode turns Avro's JSON encoding into its binary one.
func (t *avroType) encode(text string) ([]byte, error) {
	var value any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if !json.Valid([]byte(text)) || decoder.Decode(&value) != nil {
		return nil, ErrNotJSON
	}
	return t.append([]byte{}, value)
}

func (t *avroType) name() string { return cmp.Or(t.fullName, t.kind) }

func (t *avroType) append(data []byte, value any) ([]byte, error) {
	if t.kind == avroUnion {
		return t.appendBranch(data, value)
	}
	var ok bool
	switch value := value.(type) {
	case map[string]any:
		switch t.kind {
		case avroRecord:
			return t.appendFields(data, value)
		case avroMap:
			return t.appendMembers(data, value)
		}
	case []any:
		if t.kind == avroArray {
			return t.appendItems(data, value)
		}
	case string:
		data, ok = t.appendText(data, value)
	case json.Number:
		data, ok = t.appendNumber(data, string(value))
	case bool:
		data, _ = binary.Append(data, binary.LittleEndian, value) // It has a fixed size.
		ok = t.kind == "boolean"
	default:
		ok = t.kind == "null"
	}
	if !ok {
		return nil, fmt.Errorf("%s is not of type %s", shown(value), t.name())
	}
	return data, nil
}

func shown(value any) string {
	text, _ := json.Marshal(value) // It came from JSON.
	return fmt.Sprintf("%.60s", text)
}

func (t *avroType) appendBranch(data []byte, value any) ([]byte, error) {
	name := "null"
	inner := value
	if wrapper, ok := value.(map[string]any); ok && len(wrapper) == 1 {
		for name, inner = range wrapper {
			break
		}
	} else if value != nil {
		return nil, fmt.Errorf(`a union's value is null or {"TYPE": VALUE}, not %s`, shown(value))
	}
	at := slices.IndexFunc(t.children, func(branch *avroType) bool { return branch.name() == name })
	if at < 0 {
		return nil, fmt.Errorf("the union has no type %q", name)
	}
	return t.children[at].append(binary.AppendVarint(data, int64(at)), inner)
}

func (t *avroType) appendFields(data []byte, record map[string]any) (_ []byte, err error) {
	for _, field := range t.fields {
		value, ok := record[field.name]
		if !ok {
			return nil, fmt.Errorf("the field %s is missing", field.name)
		}
		data, err = field.of.append(data, value)
		if err != nil {
			return nil, fmt.Errorf("%s: %.200s", field.name, err.Error()) // A record may hold itself, thousands deep.
		}
	}
	return data, nil
}

// Go's signed varint is Avro's zigzag encoding. A block starts with its count, and an empty one ends the list.
func startBlock(data []byte, count int) []byte {
	if count == 0 {
		return data
	}
	return binary.AppendVarint(data, int64(count))
}

func (t *avroType) appendItems(data []byte, items []any) (_ []byte, err error) {
	data = startBlock(data, len(items))
	for _, item := range items {
		data, err = t.children[0].append(data, item)
		if err != nil {
			return nil, err
		}
	}
	return append(data, 0), nil
}

func (t *avroType) appendMembers(data []byte, members map[string]any) (_ []byte, err error) {
	data = startBlock(data, len(members))
	for _, key := range slices.Sorted(maps.Keys(members)) {
		data, err = t.children[0].append(appendCounted(data, []byte(key)), members[key])
		if err != nil {
			return nil, err
		}
	}
	return append(data, 0), nil
}

func appendCounted(data, item []byte) []byte {
	return append(binary.AppendVarint(data, int64(len(item))), item...)
}

func (t *avroType) appendText(data []byte, text string) (_ []byte, ok bool) {
	switch t.kind {
	case "string":
		return appendCounted(data, []byte(text)), true
	case avroEnum:
		at := slices.Index(t.symbols, text)
		return binary.AppendVarint(data, int64(at)), at >= 0
	}
	var raw []byte // Bytes are written as a character each.
	for _, r := range text {
		if r > math.MaxUint8 {
			return nil, false
		}
		raw = append(raw, byte(r))
	}
	if t.kind == avroFixed {
		return append(data, raw...), string(t.details["size"]) == strconv.Itoa(len(raw))
	}
	return appendCounted(data, raw), t.kind == "bytes"
}

func (t *avroType) appendNumber(data []byte, text string) (_ []byte, ok bool) {
	switch t.kind {
	case "int", "long":
		number, err := strconv.ParseInt(text, 10, 64)
		return binary.AppendVarint(data, number), err == nil && (t.kind == "long" || number == int64(int32(number)))
	case "float":
		number, err := strconv.ParseFloat(text, 32)
		return binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(number))), err == nil
	default:
		number, err := strconv.ParseFloat(text, 64)
		return binary.LittleEndian.AppendUint64(data, math.Float64bits(number)), err == nil && t.kind == "double"
	}
}
