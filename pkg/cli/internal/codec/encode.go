package codec

import (
	"encoding/base64"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

// Dialect says which JSON an Encoder takes for Avro. Avro's own encoding, which Pulsar's tool takes, names the branch
// of each union, and has a character for each byte. A string of bytes can be valid in both, so the order matters.
type Dialect int

// The dialects.
const (
	PlainOnly Dialect = iota
	PlainFirst
	AvroFirst
)

// Encoded is a message's value.
type Encoded struct {
	Payload []byte
	IsNull  bool
	// HasKey says that Key, which is nil for null, is the first half of a pair, and goes in the message's key.
	HasKey bool
	Key    []byte
}

// Encoder makes payloads that fit a schema. Its errors name the field that does not.
type Encoder struct {
	// Schema is nil for bytes.
	Schema *schema.Schema

	// takesJSON is false where the text is the value itself, without quotes.
	takesJSON bool
	fromText  func([]byte) (Encoded, error)
	check     func([]byte) error
}

// NewEncoder takes nil for no schema. Beyond PlainOnly, a value of a JSON schema need only be JSON, as for Pulsar's
// tool.
func NewEncoder(s *schema.Schema, dialect Dialect, protobuf Protobuf) (*Encoder, error) {
	e := &Encoder{Schema: s}
	if s == nil {
		return e, nil
	}
	var err error
	switch s.Type {
	case schema.Bytes, schema.None, schema.String:
	case schema.KeyValue:
		e, err = pairEncoder(s, protobuf)
		if e != nil {
			e.takesJSON = true
		}
	case schema.Avro:
		err = e.useAvro(dialect)
	case schema.JSON:
		err = e.useJSON(dialect)
	case schema.ProtobufNative:
		err = e.useProtobuf(protobuf)
	default:
		e.usePrimitive()
	}
	if err != nil {
		return nil, fmt.Errorf("the schema's definition is not valid: %w", err)
	}
	return e, nil
}

func (e *Encoder) encodeWith(encode func(text []byte) ([]byte, error)) {
	e.fromText = func(text []byte) (Encoded, error) {
		payload, err := encode(text)
		return Encoded{Payload: payload}, err
	}
}

func (e *Encoder) useAvro(dialect Dialect) error {
	tree, err := schema.ParseAvro(e.Schema.Data)
	if err != nil {
		return err
	}
	strict, err := e.Schema.Encoder()
	if err != nil {
		return err
	}
	e.takesJSON = true
	e.encodeWith(func(text []byte) ([]byte, error) {
		if dialect == AvroFirst {
			if payload, err := strict(string(text)); err == nil {
				return payload, nil
			}
		}
		payload, err := encodeAvro(tree, text, false)
		// Avro's own encoding passes over a field that the record lacks, and would hide a misspelt one.
		if err != nil && dialect == PlainFirst && !errors.Is(err, errUnknownField) {
			if payload, err := strict(string(text)); err == nil {
				return payload, nil
			}
		}
		return payload, err
	})
	e.check = func(payload []byte) error { return checkAvro(tree, payload) }
	return nil
}

func (e *Encoder) useJSON(dialect Dialect) error {
	tree, err := schema.ParseAvro(e.Schema.Data)
	if err != nil && dialect != PlainOnly {
		return err
	}
	e.takesJSON = true
	e.check = func(payload []byte) error {
		if tree == nil || dialect != PlainOnly { // Early clients wrote definitions that are not Avro's.
			_, err := parseJSON(payload)
			return err
		}
		_, err := encodeAvro(tree, payload, true)
		return err
	}
	e.encodeWith(func(text []byte) ([]byte, error) { return text, e.check(text) })
	return nil
}

func (e *Encoder) useProtobuf(parse Protobuf) error {
	root, err := parse(e.Schema.Data)
	e.takesJSON = true
	e.encodeWith(func(text []byte) ([]byte, error) { return root.Encode(text) })
	e.check = func(payload []byte) error {
		_, err := root.Decode(payload)
		return err
	}
	return err
}

// usePrimitive leaves a type that has no form as text, such as PROTOBUF, able to take payloads.
func (e *Encoder) usePrimitive() {
	encode, lack := e.Schema.Encoder()
	e.encodeWith(func(text []byte) ([]byte, error) {
		if lack != nil {
			return nil, lack
		}
		return encode(string(text))
	})
	if p, ok := primitiveOf(e.Schema.Type); ok {
		e.check = func(payload []byte) error {
			if len(payload) != p.size {
				return fmt.Errorf("it has %d bytes instead of %d", len(payload), p.size)
			}
			return nil
		}
	}
}

// FromText takes a value as --output raw prints it: a string, a number or bytes as they are, and all else as JSON.
// The payload may be the text itself.
func (e *Encoder) FromText(text []byte) (Encoded, error) {
	if e.fromText == nil {
		return Encoded{Payload: text}, nil
	}
	if e.takesJSON && !utf8.Valid(text) {
		return Encoded{}, errors.New("it is not UTF-8")
	}
	return e.fromText(text)
}

// FromJSON takes a value as a Decoder writes it.
func (e *Encoder) FromJSON(text []byte) (Encoded, error) {
	value, err := parseJSON(text)
	if err != nil {
		return Encoded{}, err
	}
	return e.fromValue(value)
}

func (e *Encoder) fromValue(value output.Value) (Encoded, error) {
	isBytes := e.Schema == nil || e.Schema.Type == schema.Bytes || e.Schema.Type == schema.None
	switch {
	case e.takesJSON:
		return e.fromText([]byte(value.Compact()))
	case isBytes:
		payload, err := base64.StdEncoding.DecodeString(value.Text)
		if err != nil || value.Kind != output.String {
			return Encoded{}, fmt.Errorf("%s is not bytes in base64", shown(value))
		}
		return Encoded{Payload: payload}, nil
	case value.Kind == output.String, value.Kind == output.Literal && e.Schema.Type != schema.String:
		return e.FromText([]byte(value.Text))
	}
	return Encoded{}, fmt.Errorf("%s is not of type %s", shown(value), e.Schema.Type)
}

// Check takes a payload that is encoded already.
func (e *Encoder) Check(payload []byte) error {
	if e.check == nil {
		return nil
	}
	return e.check(payload)
}

func shown(value output.Value) string { return fmt.Sprintf("%.60s", value.Compact()) }
