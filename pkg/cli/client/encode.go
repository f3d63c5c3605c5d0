package client

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/codec"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/codec/native"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/userpath"
)

type schemaFlags struct {
	value, key, layout, keyText, keyFile *cmdline.Value[string]
}

func newSchemaFlags() schemaFlags {
	return schemaFlags{
		value: cmdline.String(
			"-vs,--value-schema",
			"bytes, string, json:DEFINITION, avro:DEFINITION, or auto for the topic's own. A definition may be @FILE",
		).Default("bytes"),
		key: cmdline.String("-ks,--key-schema",
			"The schema of the key in a key-value message, written as for --value-schema").
			Default("string"),
		layout: cmdline.String(
			"-kvet,--key-value-encoding-type",
			"Send key-value messages: inline, or separated for the key as the message's",
		),
		keyText: cmdline.String("-kvk,--key-value-key", "The key in a key-value message; else --key"),
		keyFile: cmdline.Path("-kvkf,--key-value-key-file", "A file that holds that key"),
	}
}

func (f schemaFlags) all() []cmdline.Flag {
	return []cmdline.Flag{f.value, f.key, f.layout, f.keyText, f.keyFile}
}

func (f schemaFlags) isAuto() bool { return f.value.Value == "auto" }

func (f schemaFlags) check() error {
	switch {
	case !f.layout.Given:
		return nil
	case f.isAuto():
		return cmdline.Usagef(
			`--value-schema auto does not go with --key-value-encoding-type: it takes {"key": ..., "value": ...}`,
		)
	case f.layout.Value == "inline" || f.layout.Value == "separated":
		return nil
	}
	return fmt.Errorf("--key-value-encoding-type %s is not valid, only 'separated' or 'inline'",
		cmdline.Quote(f.layout.Value))
}

// encoder turns what the user gave into the values of messages.
type encoder struct {
	*codec.Encoder
	// announced is the schema that the messages name. It is nil for bytes.
	announced *schema.Schema
	isAuto    bool
	// isPair makes each value the second half of a pair, whose first is pairKey, or null if that is nil.
	isPair  bool
	pairKey []byte
	// takesKey says that --key has become the pair's key, and so is not the message's.
	takesKey bool
}

// encoder is for all but auto.
func (f schemaFlags) encoder(messageKey *cmdline.Value[string], dialect codec.Dialect) (*encoder, error) {
	value, err := parseEncoder(f.value.Value, dialect)
	if err != nil {
		return nil, err
	}
	e := &encoder{Encoder: value, announced: value.Schema}
	hasOwnKey := f.keyText.Given || f.keyFile.Given
	if !f.layout.Given {
		return e, f.refusePairFlags()
	}
	key, err := parseEncoder(f.key.Value, codec.AvroFirst)
	if err != nil {
		return nil, err
	}
	e.pairKey, err = f.encodeKey(key, messageKey)
	if err != nil {
		return nil, fmt.Errorf("the key: %w", err)
	}
	e.isPair = true
	e.takesKey = !hasOwnKey
	e.announced = pairSchema(key.Schema, value.Schema, f.layout.Value)
	return e, nil
}

func (f schemaFlags) refusePairFlags() error {
	if f.keyText.Given || f.keyFile.Given || f.key.Given {
		return errors.New("a key-value message's key or its schema needs --key-value-encoding-type")
	}
	return nil
}

// autoEncoder asks for the topic's latest schema.
func autoEncoder(l *link, topic names.Topic) (*encoder, error) {
	registered, err := l.Schema(l.usable, topic, nil)
	if err != nil {
		return nil, l.orMoved(err)
	}
	if registered == nil {
		return nil, fmt.Errorf(
			"%s has no schema for --value-schema auto: upload one with 'pulsar-admin schemas upload', or name one",
			topic,
		)
	}
	value, err := codec.NewEncoder(registered, codec.PlainOnly, native.Parse)
	return &encoder{Encoder: value, announced: registered, isAuto: true}, err
}

func (f schemaFlags) encodeKey(key *codec.Encoder, messageKey *cmdline.Value[string]) ([]byte, error) {
	text := messageKey
	if f.keyText.Given {
		text = f.keyText
	} else if f.keyFile.Given {
		data, err := os.ReadFile(f.keyFile.Value)
		if err != nil {
			return nil, err
		}
		return data, key.Check(data)
	}
	if !text.Given {
		return nil, nil
	}
	encoded, err := key.FromText([]byte(text.Value))
	return append([]byte{}, encoded.Payload...), err
}

func pairSchema(key, value *schema.Schema, layout string) *schema.Schema {
	half := func(s *schema.Schema) (name string, _ schema.Schema) {
		switch {
		case s == nil:
			return "Bytes", schema.Schema{Type: schema.Bytes}
		case s.Type == schema.String:
			return "String", *s
		}
		return "client", *s
	}
	keyName, keyHalf := half(key)
	valueName, valueHalf := half(value)
	pair := schema.Pair(keyName, keyHalf, valueName, valueHalf)
	pair.Properties["kv.encoding.type"] = strings.ToUpper(layout)
	return &pair
}

func parseEncoder(text string, dialect codec.Dialect) (*codec.Encoder, error) {
	kind, definition, hasDefinition := strings.Cut(text, ":")
	switch {
	case text == "bytes":
		return codec.NewEncoder(nil, dialect, native.Parse)
	case text == "string":
		return codec.NewEncoder(&schema.Schema{Type: schema.String}, dialect, native.Parse)
	case !hasDefinition || kind != "json" && kind != "avro":
		return nil, fmt.Errorf("the schema %s is none of bytes, string, auto, json:DEFINITION and avro:DEFINITION",
			cmdline.Quote(text))
	}
	s := &schema.Schema{Type: schema.Type(strings.ToUpper(kind)), Data: []byte(definition)}
	if path, isFile := strings.CutPrefix(definition, "@"); isFile {
		data, err := readText(path)
		if err != nil {
			return nil, fmt.Errorf("read the schema: %w", err)
		}
		s.Data = bytes.TrimSpace(data)
	}
	return codec.NewEncoder(s, dialect, native.Parse)
}

func readText(path string) ([]byte, error) {
	if err := userpath.Check(path); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return asText(data)
}

// asText drops a byte-order mark, and turns UTF-16 into UTF-8.
func asText(data []byte) ([]byte, error) { return io.ReadAll(conffile.Decoding(bytes.NewReader(data))) }

func (e *encoder) fromText(text []byte) (codec.Encoded, error) {
	return e.paired(e.FromText(text))
}

// fromPayload takes bytes that are encoded already. With auto, what is no such payload may be the value as text.
func (e *encoder) fromPayload(data []byte) (codec.Encoded, error) {
	err := e.Check(data)
	if err == nil || !e.isAuto {
		return e.paired(codec.Encoded{Payload: data}, err)
	}
	text, err := asText(data)
	if err != nil {
		return codec.Encoded{}, err
	}
	return e.FromText(bytes.TrimSpace(text))
}

func (e *encoder) paired(value codec.Encoded, err error) (codec.Encoded, error) {
	if err != nil || !e.isPair {
		return value, err
	}
	return codec.Pair(e.pairKey, append([]byte{}, value.Payload...), codec.IsSeparated(e.announced)), nil
}

// setValue leaves a message's own key in place unless the value has one.
func (e *encoder) setValue(m *messaging.Message, value codec.Encoded) {
	m.Payload = value.Payload
	m.ValueIsNull = value.IsNull
	m.Schema = e.announced
	switch {
	case !value.HasKey:
	case value.Key != nil:
		m.Key = base64.StdEncoding.AppendEncode([]byte{}, value.Key)
		m.KeyIsBase64 = true
	case m.Key == nil:
		m.KeyIsNull = true
	}
}
