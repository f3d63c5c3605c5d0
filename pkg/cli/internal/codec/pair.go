package codec

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

// nullField stands for the length of a key or a value that is null.
const nullField = math.MaxUint32

var errNoPair = errors.New("it is not a key and a value")

// IsSeparated reports whether a schema is that of pairs whose key is the message's.
func IsSeparated(s *schema.Schema) bool {
	return s != nil && s.Type == schema.KeyValue && s.Properties["kv.encoding.type"] == "SEPARATED"
}

// Pair lays out a key and a value, of which a nil one is null.
func Pair(key, value []byte, isSeparated bool) Encoded {
	if isSeparated {
		return Encoded{Payload: value, IsNull: value == nil, Key: key, HasKey: true}
	}
	return Encoded{Payload: appendSized(appendSized(nil, key), value)}
}

func appendSized(data, field []byte) []byte {
	if field == nil {
		return binary.BigEndian.AppendUint32(data, nullField)
	}
	return append(binary.BigEndian.AppendUint32(data, uint32(len(field))), field...)
}

// cutPair reads a key and a value, each after its length. One that is null stays nil.
func cutPair(data []byte) (fields [2][]byte, err error) {
	for i := range fields {
		if len(data) < 4 {
			return fields, errNoPair
		}
		size := binary.BigEndian.Uint32(data)
		data = data[4:]
		if size == nullField {
			continue
		}
		if uint64(size) > uint64(len(data)) {
			return fields, errNoPair
		}
		fields[i] = data[:size]
		data = data[size:]
	}
	return fields, nil
}

func halves(s *schema.Schema) ([2]*schema.Schema, error) {
	key, value, err := s.Parts()
	return [2]*schema.Schema{&key, &value}, err
}

func (f Form) pairDecoder(s *schema.Schema) (Decoder, error) {
	parts, err := halves(s)
	if err != nil {
		return nil, err
	}
	var decoders [2]Decoder
	for i, part := range parts {
		decoders[i], err = f.Decoder(part)
		if err != nil {
			return nil, err
		}
	}
	return func(key, payload []byte) (string, error) {
		fields, err := fieldsOf(key, payload, IsSeparated(s))
		if err != nil {
			return "", err
		}
		var texts [2]string
		for i, field := range fields {
			texts[i], err = f.half(decoders[i], field)
			if err != nil {
				return "", err
			}
		}
		if f.IsJSON {
			return `{"key":` + texts[0] + `,"value":` + texts[1] + "}", nil
		}
		return "{key=" + texts[0] + ", value=" + texts[1] + "}", nil
	}, nil
}

func fieldsOf(key, payload []byte, isSeparated bool) (fields [2][]byte, err error) {
	if !isSeparated {
		return cutPair(payload)
	}
	fields[1] = payload
	if key != nil {
		fields[0], err = base64.StdEncoding.AppendDecode([]byte{}, key)
	}
	return fields, err
}

func (f Form) half(decode Decoder, field []byte) (string, error) {
	switch {
	case field == nil && f.IsJSON:
		return "null", nil
	case field == nil:
		return "{value=NULL}", nil
	}
	text, err := decode(nil, field)
	if text == "" { // Only JSON has no text for bytes.
		text = `"` + f.bytes(field) + `"`
	}
	return text, err
}

func pairEncoder(s *schema.Schema, protobuf Protobuf) (*Encoder, error) {
	parts, err := halves(s)
	if err != nil {
		return nil, err
	}
	var encoders [2]*Encoder
	for i, part := range parts {
		encoders[i], err = NewEncoder(part, PlainOnly, protobuf)
		if err != nil {
			return nil, err
		}
	}
	e := &Encoder{Schema: s}
	e.fromText = func(text []byte) (Encoded, error) {
		pair, err := parseJSON(text)
		if err != nil || pair.Kind != output.Object || len(pair.Items) != 2 {
			return Encoded{}, errors.New(`it is not {"key": ..., "value": ...}`)
		}
		var fields [2][]byte
		for _, member := range pair.Items {
			at, ok := map[string]int{"key": 0, "value": 1}[member.Key]
			if !ok {
				return Encoded{}, fmt.Errorf("a pair has a key and a value, and no %q", member.Key)
			}
			if member.Kind == output.Null {
				continue
			}
			half, err := encoders[at].fromValue(member)
			if err != nil {
				return Encoded{}, fmt.Errorf("%s: %w", member.Key, err)
			}
			fields[at] = append([]byte{}, half.Payload...)
		}
		return Pair(fields[0], fields[1], IsSeparated(s)), nil
	}
	e.check = func(payload []byte) error {
		fields, err := fieldsOf(nil, payload, IsSeparated(s))
		for i, field := range fields {
			if err == nil && field != nil {
				err = encoders[i].Check(field)
			}
		}
		return err
	}
	return e, nil
}
