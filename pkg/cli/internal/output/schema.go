package output

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
)

const keyValue = "KEY_VALUE"

// Schema is a version of a topic's schema as the broker gives it, and the topic's local name.
type Schema struct {
	Name               string `json:"-"`
	Version, Timestamp int64
	Type, Data         string
	Properties         Value
}

// Schema prints a schema with its definition opened out.
func (p Printer) Schema(s Schema) error { return p.LineFor(s.exactInfo(), s.info().Gson("  ")) }

// SchemaWithVersion prints a schema inside an object that gives its version.
func (p Printer) SchemaWithVersion(s Schema) error {
	versioned := Value{Kind: Object}.With("version", Number(s.Version))
	return p.LineFor(versioned.With("schemaInfo", s.exactInfo()), versioned.With("schemaInfo", s.info()).Gson("  "))
}

// exactInfo keeps the definition's nulls, such as a field's default, which Pulsar's form leaves out.
func (s Schema) exactInfo() Value {
	info := s.info()
	definition := info.Field("schema")
	if s.Type == keyValue {
		definition = Value{
			Kind: Object,
		}.With("key", s.half("key").exactInfo()).
			With("value", s.half("value").exactInfo())
	}
	return info.With("schema", definition.KeepingNulls())
}

// SchemaInList prints one of all the versions, which Pulsar's tool shows with the stored bytes beside the definition.
func (p Printer) SchemaInList(s Schema) error {
	stored := []byte(s.Data)
	if s.Type == keyValue {
		stored = nil
		for _, half := range []Schema{s.half("key"), s.half("value")} {
			stored = append(binary.BigEndian.AppendUint32(stored, uint32(len(half.Data))), half.Data...)
		}
	}
	return p.JSON(s.info().With("schema", Text(base64.StdEncoding.EncodeToString(stored))).
		With("properties", s.properties()).With("schemaDefinition", Text(s.definition())))
}

func (s Schema) info() Value {
	definition := Text(s.definition())
	if object, err := Parse([]byte(definition.Text)); err == nil && object.Kind == Object &&
		s.Type != "PROTOBUF_NATIVE" {
		definition = object
	}
	return Value{Kind: Object}.With("name", Text(s.Name)).With("schema", definition).With("type", Text(s.Type)).
		With("timestamp", Number(s.Timestamp)).With("properties", s.properties().Sorted())
}

func (s Schema) properties() Value { return Value{Kind: Object, Items: s.Properties.Items} }

func (s Schema) definition() string {
	switch s.Type {
	case "AVRO", "JSON", "PROTOBUF", "PROTOBUF_NATIVE":
		return s.Data
	case keyValue:
		return Value{Kind: Object}.With("key", s.half("key").info()).With("value", s.half("value").info()).Gson("")
	default:
		return base64.StdEncoding.EncodeToString([]byte(s.Data))
	}
}

// half is the key's or the value's schema. Its definition is in the pair's, and all else is in the pair's properties.
func (s Schema) half(side string) Schema {
	property := func(name string) string { return s.Properties.Field(side + ".schema." + name).Text }
	half := Schema{Name: property("name"), Type: cmp.Or(property("type"), "BYTES")}
	half.Properties, _ = Parse([]byte(property("properties"))) // Malformed ones are shown as none.
	if pair, err := Parse([]byte(s.Data)); err == nil && pair.Field(side).Kind != Null &&
		pair.Field(side).Compact() != `""` {
		half.Data = pair.Field(side).Compact()
	}
	return half
}
