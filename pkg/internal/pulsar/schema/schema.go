// Package schema checks schemas, and decides which changes a topic's history of them allows. It stores nothing.
package schema

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// Type is a schema's type, under its name in the admin API.
type Type string

// The types that have rules of their own.
const (
	None           Type = "NONE"
	String         Type = "STRING"
	JSON           Type = "JSON"
	Protobuf       Type = "PROTOBUF"
	Avro           Type = "AVRO"
	KeyValue       Type = "KEY_VALUE"
	ProtobufNative Type = "PROTOBUF_NATIVE"
	AutoConsume    Type = "AUTO_CONSUME"
	Bytes          Type = "BYTES"
)

// wireTypes lists the types in the order of their numbers on the wire.
func wireTypes() []Type {
	return []Type{
		None,
		String,
		JSON,
		Protobuf,
		Avro,
		"BOOLEAN",
		"INT8",
		"INT16",
		"INT32",
		"INT64",
		"FLOAT",
		"DOUBLE",
		"DATE",
		"TIME",
		"TIMESTAMP",
		KeyValue,
		"INSTANT",
		"LOCAL_DATE",
		"LOCAL_TIME",
		"LOCAL_DATE_TIME",
		ProtobufNative,
		AutoConsume,
	}
}

// Schema is a definition as a client gave it.
type Schema struct {
	Type       Type              `json:"type"`
	Data       []byte            `json:"data,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
}

// FromWire returns nil for a command that has no schema.
func FromWire(s *pb.Schema) *Schema {
	if s == nil {
		return nil
	}
	schema := &Schema{Type: Type(s.GetType().String()), Data: s.GetSchemaData(), Properties: map[string]string{}}
	if types, number := wireTypes(), int(s.GetType()); number >= 0 && number < len(types) {
		schema.Type = types[number]
	}
	for _, pair := range s.GetProperties() {
		schema.Properties[pair.GetKey()] = pair.GetValue()
	}
	return schema
}

// Wire is the reverse of FromWire. A type without a number goes as None.
func (s Schema) Wire(name string) *pb.Schema {
	wire := &pb.Schema{
		Name:       &name,
		SchemaData: append([]byte{}, s.Data...),
		Type:       pb.Schema_Type(max(slices.Index(wireTypes(), s.Type), 0)).Enum(),
	}
	for key, value := range s.Properties {
		wire.Properties = append(wire.Properties, &pb.KeyValue{Key: &key, Value: &value})
	}
	return wire
}

// InvalidError is a definition that does not suit its type.
type InvalidError string

func (e InvalidError) Error() string { return string(e) }

// Validate returns an InvalidError.
func (s Schema) Validate() error {
	if err := s.validate(); err != nil {
		return InvalidError(fmt.Sprintf("Invalid schema definition data for %s schema: %v", s.Type, err))
	}
	return nil
}

func (s Schema) validate() error {
	switch s.Type {
	case None, Bytes:
		return nil
	case Avro, JSON, Protobuf:
		return s.validateAvro()
	case ProtobufNative:
		_, err := rootMessage(s.Data)
		return err
	case KeyValue:
		key, value, err := s.Parts()
		if err != nil {
			return err
		}
		return errors.Join(key.Validate(), value.Validate())
	case AutoConsume:
		return errors.New("it is a client-side schema type")
	}
	if !slices.Contains(wireTypes(), s.Type) {
		return errors.New("there is no such type")
	}
	// Python's client sends "null" for a string.
	if len(s.Data) > 0 && (s.Type != String || string(s.Data) != "null") {
		return fmt.Errorf("it must be empty, but has %d bytes", len(s.Data))
	}
	return nil
}

func (s Schema) validateAvro() error {
	parsed, err := checkAvro(s.Data)
	if _, isLegacy := jsonSchemaID(s.Data); err != nil && s.Type == JSON && isLegacy {
		return nil
	}
	if err == nil && s.Type == Avro && parsed.kind == avroUnion {
		return errors.New("a union is not supported at the top")
	}
	return err
}

// jsonSchemaID recognises the JSON Schema documents that clients before Pulsar 2.1 registered.
func jsonSchemaID(data []byte) (id string, ok bool) {
	var doc struct{ Type, ID string }
	err := json.Unmarshal(data, &doc)
	return doc.ID, err == nil && slices.Contains([]string{"object", "array", "any", "integer", "number"}, doc.Type)
}

// Parts returns the two schemas inside a key-value schema, whose data is each of them after its length.
func (s Schema) Parts() (key, value Schema, err error) {
	rest := s.Data
	cut := func(name string) Schema {
		part := Schema{Type: Bytes}
		if kind := s.Properties[name+".schema.type"]; kind != "" {
			part.Type = Type(kind)
		}
		if len(rest) < 4 {
			err = fmt.Errorf("it ends before its %s", name)
			return part
		}
		size := int(max(int32(binary.BigEndian.Uint32(rest)), 0)) // -1 is null.
		rest = rest[4:]
		if size > len(rest) || part.Type == KeyValue && size == 0 {
			err = fmt.Errorf("its %s is cut short", name)
			return part
		}
		part.Data = rest[:size]
		rest = rest[size:]
		// They matter only to a nested pair.
		_ = json.Unmarshal([]byte(s.Properties[name+".schema.properties"]), &part.Properties)
		return part
	}
	key, value = cut("key"), cut("value")
	return key, value, err
}

// keyValueText is a key-value schema in the admin API, where a part without a definition is "".
type keyValueText struct {
	Key   json.RawMessage `json:"key"`
	Value json.RawMessage `json:"value"`
}

// FromText reads a definition as the admin API has it.
func FromText(kind Type, text string, properties map[string]string) (Schema, error) {
	s := Schema{Type: kind, Data: []byte(text), Properties: properties}
	if kind != KeyValue {
		return s, nil
	}
	var parts keyValueText
	if err := json.Unmarshal(s.Data, &parts); err != nil || parts.Key == nil || parts.Value == nil {
		return s, InvalidError(
			`Invalid schema definition data for KEY_VALUE schema: expected {"key": ..., "value": ...}`,
		)
	}
	s.Data = nil
	for _, part := range []json.RawMessage{parts.Key, parts.Value} {
		part = compact(part)
		if string(part) == `""` {
			part = nil
		}
		s.Data = append(binary.BigEndian.AppendUint32(s.Data, uint32(len(part))), part...)
	}
	return s, nil
}

// Text is the reverse of FromText.
func (s Schema) Text() string {
	key, value, err := s.Parts()
	if s.Type != KeyValue || err != nil {
		return string(s.Data)
	}
	text := func(part Schema) []byte {
		if !json.Valid(part.Data) {
			return []byte(`""`)
		}
		return compact(part.Data)
	}
	return fmt.Sprintf(`{"key":%s,"value":%s}`, text(key), text(value))
}
