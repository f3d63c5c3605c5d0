package client

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// nullField stands for the length of a key or a value that is null.
const nullField = math.MaxUint32

type schemaFlags struct {
	value, key, layout, keyText, keyFile *cmdline.Value[string]
}

func newSchemaFlags() schemaFlags {
	return schemaFlags{
		value: cmdline.String("-vs,--value-schema", "bytes, string, json:DEFINITION or avro:DEFINITION. For Avro, --messages is in its JSON encoding").
			Default("bytes"),
		key:     cmdline.String("-ks,--key-schema", "The schema of the key in a key-value message, written as for --value-schema").Default("string"),
		layout:  cmdline.String("-kvet,--key-value-encoding-type", "Send key-value messages: inline (separated is refused)"),
		keyText: cmdline.String("-kvk,--key-value-key", "The key in a key-value message; else --key"),
		keyFile: cmdline.Path("-kvkf,--key-value-key-file", "A file that holds that key"),
	}
}

func (f schemaFlags) all() []cmdline.Flag {
	return []cmdline.Flag{f.value, f.key, f.layout, f.keyText, f.keyFile}
}

func (f schemaFlags) check() error {
	switch {
	case !f.layout.Given || f.layout.Value == "inline":
		return nil
	case f.layout.Value == "separated":
		return errors.New("--key-value-encoding-type separated is not supported: pulsar-client-go cannot mark a key as base64. Use inline")
	default:
		return fmt.Errorf("--key-value-encoding-type %s is not valid, only 'separated' or 'inline'", cmdline.Quote(f.layout.Value))
	}
}

// codec turns what the user gave into payloads.
type codec struct {
	// schema is nil for bytes, which register none.
	schema     pulsar.Schema
	messageKey string
	fromText   func(string) ([]byte, error)
	fromFile   func([]byte) ([]byte, error)
}

// declared is a schema that the library only announces: payloads reach it encoded. Its own types would rewrite the definition.
type declared struct {
	pulsar.Schema
	info *pulsar.SchemaInfo
}

func (d declared) GetSchemaInfo() *pulsar.SchemaInfo { return d.info }

func (f schemaFlags) codec(messageKey *cmdline.Value[string]) (codec, error) {
	value, err := parseCodec(f.value.Value)
	if err != nil {
		return codec{}, err
	}
	if !f.layout.Given {
		if f.keyText.Given || f.keyFile.Given || f.key.Given {
			return codec{}, errors.New("a key-value message's key or its schema needs --key-value-encoding-type")
		}
		value.messageKey = messageKey.Value
		return value, nil
	}
	key, err := parseCodec(f.key.Value)
	if err != nil {
		return codec{}, err
	}
	keyField, err := f.keyField(key, messageKey)
	if err != nil {
		return codec{}, fmt.Errorf("the key: %w", err)
	}
	pair := func(data []byte, err error) ([]byte, error) { return slices.Concat(keyField, sized(data)), err }
	both := codec{
		schema:   keyValueSchema(key.schema, value.schema),
		fromText: func(text string) ([]byte, error) { return pair(value.fromText(text)) },
		fromFile: func(data []byte) ([]byte, error) { return pair(value.fromFile(data)) },
	}
	if f.keyText.Given || f.keyFile.Given {
		both.messageKey = messageKey.Value
	}
	return both, nil
}

func (f schemaFlags) keyField(key codec, messageKey *cmdline.Value[string]) (data []byte, err error) {
	switch {
	case f.keyText.Given:
		data, err = key.fromText(f.keyText.Value)
	case f.keyFile.Given:
		if data, err = os.ReadFile(f.keyFile.Value); err == nil {
			data, err = key.fromFile(data)
		}
	case messageKey.Given:
		data, err = key.fromText(messageKey.Value)
	default:
		return binary.BigEndian.AppendUint32(nil, nullField), nil
	}
	return sized(data), err
}

func sized(data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)
}

func keyValueSchema(key, value pulsar.Schema) pulsar.Schema {
	info := &pulsar.SchemaInfo{Name: "KeyValue", Type: pulsar.KeyValue, Properties: map[string]string{"kv.encoding.type": "INLINE"}}
	typeNames := map[pulsar.SchemaType]string{pulsar.BYTES: "BYTES", pulsar.STRING: "STRING", pulsar.JSON: "JSON", pulsar.AVRO: "AVRO"}
	for i, schema := range []pulsar.Schema{key, value} {
		part := &pulsar.SchemaInfo{Name: "Bytes", Type: pulsar.BYTES}
		if schema != nil {
			part = schema.GetSchemaInfo()
		}
		prefix := []string{"key", "value"}[i] + ".schema."
		info.Properties[prefix+"name"], info.Properties[prefix+"type"], info.Properties[prefix+"properties"] = part.Name, typeNames[part.Type], "{}"
		info.Schema += string(sized([]byte(part.Schema)))
	}
	return declared{info: info}
}

func parseCodec(text string) (codec, error) {
	c := codec{
		fromText: func(text string) ([]byte, error) { return []byte(text), nil },
		fromFile: func(data []byte) ([]byte, error) { return data, nil },
	}
	kind, definition, hasDefinition := strings.Cut(text, ":")
	switch {
	case text == "bytes":
		return c, nil
	case text == "string":
		c.schema = declared{info: &pulsar.SchemaInfo{Name: "String", Type: pulsar.STRING}}
		return c, nil
	case !hasDefinition || kind != "json" && kind != "avro":
		return codec{}, fmt.Errorf("the schema %s is none of bytes, string, json:DEFINITION and avro:DEFINITION", cmdline.Quote(text))
	}
	schema, err := parseAvro(definition)
	if err != nil {
		return codec{}, err
	}
	if kind == "json" {
		c.schema = declared{info: &pulsar.SchemaInfo{Name: "client", Type: pulsar.JSON, Schema: definition}}
		c.fromFile = func(data []byte) ([]byte, error) { return data, json.Unmarshal(data, new(json.RawMessage)) }
		c.fromText = func(text string) ([]byte, error) { return c.fromFile([]byte(text)) }
		return c, nil
	}
	c.schema = declared{info: &pulsar.SchemaInfo{Name: "client", Type: pulsar.AVRO, Schema: definition}}
	if c.fromText, err = avroEncoder(definition); err != nil {
		return codec{}, err
	}
	c.fromFile = func(data []byte) ([]byte, error) {
		_, err := formatter{}.avro(schema, data)
		return data, err
	}
	return c, nil
}
