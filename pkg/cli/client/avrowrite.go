package client

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/hamba/avro/v2"

	"github.com/pulsarkit/pulsarkit/pkg/internal/output"
)

// parseAvro keeps the names of one schema from another's: versions of a record share theirs.
func parseAvro(definition string) (avro.Schema, error) {
	schema, err := avro.ParseWithCache(definition, "", new(avro.SchemaCache))
	if err != nil {
		return nil, fmt.Errorf("the schema's definition is not valid: %w", err)
	}
	return schema, nil
}

// avroFromJSON turns Avro's JSON encoding into its binary one, which the Avro library has no call for.
func avroFromJSON(schema avro.Schema, text string) ([]byte, error) {
	value, err := output.Parse([]byte(text))
	if err != nil {
		return nil, errors.New("it is not JSON; if it has commas, give another --separator")
	}
	return appendAvro(nil, schema, value)
}

func appendAvro(data []byte, schema avro.Schema, value output.Value) (_ []byte, err error) {
	switch schema := schema.(type) {
	case *avro.RefSchema:
		return appendAvro(data, schema.Schema(), value)
	case *avro.UnionSchema:
		return appendUnion(data, schema, value)
	case *avro.RecordSchema:
		if value.Kind == output.Object {
			return appendRecord(data, schema, value)
		}
	case *avro.ArraySchema:
		if value.Kind == output.Array {
			return appendBlock(data, schema.Items(), value)
		}
	case *avro.MapSchema:
		if value.Kind == output.Object {
			return appendBlock(data, schema.Values(), value)
		}
	case *avro.EnumSchema:
		if at := slices.Index(schema.Symbols(), value.Text); at >= 0 && value.Kind == output.String {
			return binary.AppendVarint(data, int64(at)), nil
		}
	case *avro.FixedSchema:
		if raw, ok := latin1(value); ok && len(raw) == schema.Size() {
			return append(data, raw...), nil
		}
	default:
		if data, ok := appendPrimitive(data, schema.Type(), value); ok {
			return data, nil
		}
	}
	return nil, fmt.Errorf("%s is not of type %s", value.Java(), branchName(schema))
}

func appendRecord(data []byte, schema *avro.RecordSchema, value output.Value) (_ []byte, err error) {
	for _, field := range schema.Fields() {
		at := slices.IndexFunc(value.Items, func(member output.Value) bool { return member.Key == field.Name() })
		if at < 0 {
			return nil, fmt.Errorf("the field %s is missing", field.Name())
		}
		if data, err = appendAvro(data, field.Type(), value.Items[at]); err != nil {
			return nil, fmt.Errorf("%s: %w", field.Name(), err)
		}
	}
	return data, nil
}

func appendBlock(data []byte, items avro.Schema, value output.Value) (_ []byte, err error) {
	if len(value.Items) > 0 {
		data = binary.AppendVarint(data, int64(len(value.Items)))
	}
	for _, item := range value.Items {
		if value.Kind == output.Object {
			data = appendCounted(data, []byte(item.Key))
		}
		if data, err = appendAvro(data, items, item); err != nil {
			return nil, err
		}
	}
	return append(data, 0), nil
}

func appendUnion(data []byte, union *avro.UnionSchema, value output.Value) ([]byte, error) {
	name, inner := string(avro.Null), value
	if value.Kind == output.Object && len(value.Items) == 1 {
		name, inner = value.Items[0].Key, value.Items[0]
	} else if value.Kind != output.Null {
		return nil, fmt.Errorf(`a union's value is null or {"TYPE": VALUE}, not %s`, value.Java())
	}
	at := slices.IndexFunc(union.Types(), func(branch avro.Schema) bool { return branchName(branch) == name })
	if at < 0 {
		return nil, fmt.Errorf("the union has no type %q", name)
	}
	return appendAvro(binary.AppendVarint(data, int64(at)), union.Types()[at], inner)
}

func branchName(schema avro.Schema) string {
	switch schema := schema.(type) {
	case *avro.RefSchema:
		return schema.Schema().FullName()
	case avro.NamedSchema:
		return schema.FullName()
	default:
		return string(schema.Type())
	}
}

func appendPrimitive(data []byte, kind avro.Type, value output.Value) (_ []byte, ok bool) {
	isLiteral := value.Kind == output.Literal
	switch kind {
	case avro.Null:
		return data, value.Kind == output.Null
	case avro.Boolean:
		at := slices.Index([]string{"false", "true"}, value.Text)
		return append(data, byte(at)), isLiteral && at >= 0
	case avro.Int, avro.Long:
		number, err := strconv.ParseInt(value.Text, 10, 64)
		return binary.AppendVarint(data, number), isLiteral && err == nil && (kind == avro.Long || number == int64(int32(number)))
	case avro.Float:
		number, err := strconv.ParseFloat(value.Text, 32)
		return binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(number))), isLiteral && err == nil
	case avro.Double:
		number, err := strconv.ParseFloat(value.Text, 64)
		return binary.LittleEndian.AppendUint64(data, math.Float64bits(number)), isLiteral && err == nil
	case avro.String:
		return appendCounted(data, []byte(value.Text)), value.Kind == output.String
	default:
		raw, ok := latin1(value)
		return appendCounted(data, raw), ok
	}
}

// appendCounted relies on Go's signed varint being Avro's zigzag encoding.
func appendCounted(data, item []byte) []byte {
	return append(binary.AppendVarint(data, int64(len(item))), item...)
}

// latin1 reads bytes, which the JSON encoding writes as a character each.
func latin1(value output.Value) (raw []byte, ok bool) {
	for _, r := range value.Text {
		if r > math.MaxUint8 {
			return nil, false
		}
		raw = append(raw, byte(r))
	}
	return raw, value.Kind == output.String
}
