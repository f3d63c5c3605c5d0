package client

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/hamba/avro/v2"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// decoder returns the content of a message as auto_consume prints it.
type decoder func(key string, payload []byte) (string, error)

type schemaKey struct{ topic, version string }

type schemaCache map[schemaKey]decoder

// decode tries the latest schema on a message that names no version, and prints it as bytes if that does not fit.
func (f formatter) decode(l *link, message pulsar.Message) (string, error) {
	key := schemaKey{message.Topic(), string(message.SchemaVersion())}
	decode, ok := f.schemas[key]
	if !ok {
		schema, err := open(l, func() (*pb.Schema, error) { return l.fetchSchema(message.Topic(), message.SchemaVersion()) })
		if err != nil {
			return "", fmt.Errorf("get the schema of %s: %w", message.Topic(), err)
		}
		properties := map[string]string{}
		for _, pair := range schema.GetProperties() {
			properties[pair.GetKey()] = pair.GetValue()
		}
		if decode, err = f.decoder(schema.GetType().String(), schema.GetSchemaData(), properties); err != nil {
			return "", fmt.Errorf("read the schema of %s: %w", message.Topic(), err)
		}
		f.schemas[key] = decode
	}
	content, err := decode(message.Key(), message.Payload())
	if err != nil && key.version == "" {
		return f.undescribed(message.Payload()), nil
	} else if err != nil {
		return "", fmt.Errorf("the message %d:%d does not fit its schema: %w", message.ID().LedgerID(), message.ID().EntryID(), err)
	}
	return content, nil
}

// decoder takes a type's name as the protocol spells it, or as a key-value schema's properties do.
func (f formatter) decoder(kind string, definition []byte, properties map[string]string) (decoder, error) {
	switch strings.ReplaceAll(strings.ToUpper(kind), "_", "") {
	case "STRING":
		return func(_ string, data []byte) (string, error) {
			return f.plain(output.Text(validText(data)), "String"), nil
		}, nil
	case "BOOL", "BOOLEAN":
		return f.number(1, "Boolean", func(bits uint64) any { return bits != 0 }), nil
	case "INT8":
		return f.number(1, "Byte", func(bits uint64) any { return int8(bits) }), nil
	case "INT16":
		return f.number(2, "Short", func(bits uint64) any { return int16(bits) }), nil
	case "INT32":
		return f.number(4, "Integer", func(bits uint64) any { return int32(bits) }), nil
	case "INT64", "DATE", "TIME", "TIMESTAMP":
		return f.number(8, "Long", func(bits uint64) any { return int64(bits) }), nil
	case "FLOAT":
		return f.number(4, "Float", func(bits uint64) any { return javaFloat(math.Float32frombits(uint32(bits))) }), nil
	case "DOUBLE":
		return f.number(8, "Double", func(bits uint64) any { return api.Double(math.Float64frombits(bits)) }), nil
	case "AVRO":
		schema, err := parseAvro(string(definition))
		return f.records(func(data []byte) (output.Value, error) { return f.avro(schema, data) }), err
	case "JSON":
		return f.jsonDecoder(string(definition)), nil
	case "PROTOBUFNATIVE":
		return f.protobufDecoder(definition)
	case "KEYVALUE":
		return f.pairDecoder(definition, properties)
	default:
		return func(_ string, data []byte) (string, error) { return f.undescribed(data), nil }, nil
	}
}

func (f formatter) plain(value output.Value, class string) string {
	if f.asJSON {
		return value.Compact()
	}
	return "{value=" + value.Text + ", type=class java.lang." + class + "}"
}

func (f formatter) undescribed(data []byte) string {
	if f.asJSON {
		return ""
	}
	return f.plain(output.Text(f.bytes(data)), "String")
}

// literal is a boolean or a number. JSON has no NaN or infinity, so those are strings.
func literal(value any) output.Value {
	text := fmt.Sprint(value)
	if !json.Valid([]byte(text)) {
		return output.Text(text)
	}
	return output.Value{Kind: output.Literal, Text: text}
}

func (f formatter) number(size int, class string, convert func(bits uint64) any) decoder {
	return func(_ string, data []byte) (string, error) {
		if len(data) != size {
			return "", fmt.Errorf("it has %d bytes instead of %d", len(data), size)
		}
		return f.plain(literal(convert(binary.BigEndian.Uint64(append(make([]byte, 8-size, 8), data...)))), class), nil
	}
}

func (f formatter) records(parse func([]byte) (output.Value, error)) decoder {
	return func(_ string, data []byte) (string, error) {
		value, err := parse(data)
		if f.asJSON {
			return value.Compact(), err
		}
		return tidy(value).Java(), err
	}
}

// tidy sorts the members of each object, and spells null and fractions as Pulsar's tool does.
func tidy(value output.Value) output.Value {
	switch value.Kind {
	case output.Null:
		value.Kind, value.Text = output.String, "NULL"
	case output.Literal:
		if fraction, err := strconv.ParseFloat(value.Text, 64); err == nil && strings.ContainsAny(value.Text, ".eE") {
			value.Text = api.Double(fraction).String()
		}
	case output.Object:
		slices.SortStableFunc(value.Items, func(a, b output.Value) int { return cmp.Compare(a.Key, b.Key) })
	}
	for i, item := range value.Items {
		value.Items[i] = tidy(item)
	}
	return value
}

// jsonDecoder shows the fields that the schema has. Early clients wrote definitions that are not Avro's; then it shows them all.
func (f formatter) jsonDecoder(definition string) decoder {
	var fields []string
	schema, _ := parseAvro(definition)
	if record, ok := schema.(*avro.RecordSchema); ok {
		for _, field := range record.Fields() {
			fields = append(fields, field.Name())
		}
	}
	return f.records(func(data []byte) (output.Value, error) {
		value, err := output.Parse(data)
		if err != nil {
			return value, errors.New("it is not JSON")
		}
		if len(fields) > 0 && value.Kind == output.Object {
			value = value.Pick(fields...)
		}
		return value, nil
	})
}

func (f formatter) protobufDecoder(definition []byte) (decoder, error) {
	var native struct {
		FileDescriptorSet   []byte
		RootMessageTypeName protoreflect.FullName
	}
	var set descriptorpb.FileDescriptorSet
	if err := json.Unmarshal(definition, &native); err != nil {
		return nil, err
	}
	if err := proto.Unmarshal(native.FileDescriptorSet, &set); err != nil {
		return nil, err
	}
	files, err := protodesc.NewFiles(&set)
	if err != nil {
		return nil, err
	}
	found, _ := files.FindDescriptorByName(native.RootMessageTypeName) // What is missing is no message either.
	root, ok := found.(protoreflect.MessageDescriptor)
	if !ok {
		return nil, fmt.Errorf("it has no message %q", native.RootMessageTypeName)
	}
	return f.records(func(data []byte) (output.Value, error) {
		message := dynamicpb.NewMessage(root)
		if err := proto.Unmarshal(data, message); err != nil {
			return output.Value{}, err
		}
		text, err := protojson.MarshalOptions{UseProtoNames: true, EmitUnpopulated: true}.Marshal(message)
		if err != nil {
			return output.Value{}, err
		}
		return output.Parse(text)
	}), nil
}

func (f formatter) pairDecoder(definition []byte, properties map[string]string) (decoder, error) {
	definitions, err := cutPair(definition)
	if err != nil {
		return nil, err
	}
	var parts [2]decoder
	for i, name := range []string{"key", "value"} {
		if parts[i], err = f.decoder(properties[name+".schema.type"], definitions[i], nil); err != nil {
			return nil, err
		}
	}
	return func(key string, payload []byte) (_ string, err error) {
		fields, texts := [2][]byte{nil, payload}, [2]string{"{value=NULL}", "{value=NULL}"}
		if f.asJSON {
			texts = [2]string{"null", "null"}
		}
		if properties["kv.encoding.type"] != "SEPARATED" {
			fields, err = cutPair(payload)
		} else if key != "" {
			fields[0], err = base64.StdEncoding.DecodeString(key)
		}
		for i, field := range fields {
			if err == nil && field != nil {
				texts[i], err = parts[i]("", field)
				texts[i] = cmp.Or(texts[i], `"`+f.bytes(field)+`"`) // Only JSON has no text for bytes.
			}
		}
		if f.asJSON {
			return `{"key":` + texts[0] + `,"value":` + texts[1] + "}", err
		}
		return "{key=" + texts[0] + ", value=" + texts[1] + "}", err
	}, nil
}

// cutPair reads a key and a value, each after its length. One that is null stays nil.
func cutPair(data []byte) (fields [2][]byte, err error) {
	for i := range fields {
		if len(data) < 4 {
			return fields, errors.New("it is not a key and a value")
		}
		size := binary.BigEndian.Uint32(data)
		if data = data[4:]; size == nullField {
			continue
		}
		if uint64(size) > uint64(len(data)) {
			return fields, errors.New("it is not a key and a value")
		}
		fields[i], data = data[:size], data[size:]
	}
	return fields, nil
}
