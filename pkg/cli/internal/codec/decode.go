// Package codec turns payloads into text by their schemas, and text into payloads: Avro, JSON, native Protobuf,
// key-value pairs and the primitive types.
//
// Invariant: the JSON that a Decoder writes is what an Encoder of the same schema reads, and gives the same value
// again. In that plain JSON a union's value stands bare, bytes are in base64, and a decimal is a number.
//
// Nothing here does I/O. A Decoder or an Encoder is for one goroutine.
package codec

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
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

// Form says how a Decoder writes.
type Form struct {
	// IsJSON writes plain JSON, and nothing for a payload that no schema describes. Otherwise it writes as Pulsar's
	// tool does.
	IsJSON bool
	// Bytes writes bytes in that second form. If it is nil they are taken as text.
	Bytes func([]byte) string
	// Protobuf may be nil. A native Protobuf schema then describes nothing.
	Protobuf Protobuf
}

// Protobuf parses the definition of a PROTOBUF_NATIVE schema.
type Protobuf func(definition []byte) (ProtobufType, error)

// ProtobufType reads and writes the messages of one such schema, in Protobuf's JSON mapping.
type ProtobufType interface {
	Decode(payload []byte) (output.Value, error)
	Encode(text []byte) ([]byte, error)
}

// Decoder returns the content of a message. The key is that of the message, in base64 if it is half of a pair.
// A nil payload is a null value, which only a pair with such a key can have.
type Decoder func(key, payload []byte) (string, error)

// Decoder takes nil for no schema.
func (f Form) Decoder(s *schema.Schema) (Decoder, error) {
	if s == nil {
		s = &schema.Schema{Type: schema.Bytes}
	}
	switch s.Type {
	case schema.String:
		return func(_, data []byte) (string, error) { return f.plain(output.Text(ValidText(data)), "String"), nil }, nil
	case schema.Avro:
		tree, err := schema.ParseAvro(s.Data)
		return f.records(func(data []byte) (output.Value, error) { return f.avro(tree, data) }), err
	case schema.JSON:
		return f.jsonDecoder(s.Data), nil
	case schema.ProtobufNative:
		if f.Protobuf != nil {
			root, err := f.Protobuf(s.Data)
			return f.records(func(data []byte) (output.Value, error) { return root.Decode(data) }), err
		}
	case schema.KeyValue:
		return f.pairDecoder(s)
	}
	p, ok := primitiveOf(s.Type)
	if !ok {
		return func(_, data []byte) (string, error) { return f.Undescribed(data), nil }, nil
	}
	return func(_, data []byte) (string, error) {
		if len(data) != p.size {
			return "", fmt.Errorf("it has %d bytes instead of %d", len(data), p.size)
		}
		return f.plain(p.value(data), p.class), nil
	}, nil
}

// primitive is a type whose values have one size.
type primitive struct {
	size  int
	class string
	value func(data []byte) output.Value
}

func primitiveOf(kind schema.Type) (p primitive, ok bool) {
	long := func(data []byte) int64 { return int64(binary.BigEndian.Uint64(data)) }
	integer := func(data []byte) output.Value {
		number := int64(int8(data[0]))
		for _, b := range data[1:] {
			number = number<<8 | int64(b)
		}
		return output.Number(number)
	}
	moment := func(days, nanos int64, layout string) output.Value {
		return output.Text(time.Unix(days*secondsPerDay, nanos).UTC().Format(layout))
	}
	p, ok = map[schema.Type]primitive{
		"BOOLEAN":   {1, "Boolean", func(data []byte) output.Value { return output.Bool(data[0] != 0) }},
		"INT8":      {1, "Byte", integer},
		"INT16":     {2, "Short", integer},
		"INT32":     {4, "Integer", integer},
		"INT64":     {8, "Long", integer},
		"DATE":      {8, "Long", integer},
		"TIME":      {8, "Long", integer},
		"TIMESTAMP": {8, "Long", integer},
		"FLOAT":     {4, "Float", func(data []byte) output.Value { return float(binary.BigEndian.Uint32(data)) }},
		"DOUBLE":    {8, "Double", func(data []byte) output.Value { return double(binary.BigEndian.Uint64(data)) }},
		"INSTANT": {12, "Instant", func(data []byte) output.Value {
			nanos := int64(binary.BigEndian.Uint32(data[8:]))
			return output.Text(time.Unix(long(data), nanos).UTC().Format(time.RFC3339Nano))
		}},
		"LOCAL_DATE": {8, "LocalDate", func(data []byte) output.Value { return moment(long(data), 0, time.DateOnly) }},
		"LOCAL_TIME": {8, "LocalTime", func(data []byte) output.Value {
			return moment(0, long(data), "15:04:05.999999999")
		}},
		"LOCAL_DATE_TIME": {16, "LocalDateTime", func(data []byte) output.Value {
			return moment(long(data), long(data[8:]), "2006-01-02T15:04:05.999999999")
		}},
	}[kind]
	return p, ok
}

func (f Form) plain(value output.Value, class string) string {
	if f.IsJSON {
		return value.Compact()
	}
	if class == "Instant" || strings.HasPrefix(class, "Local") {
		return "{value=" + value.Text + ", type=class java.time." + class + "}"
	}
	return "{value=" + value.Text + ", type=class java.lang." + class + "}"
}

// Undescribed is the content of a payload that has no schema.
func (f Form) Undescribed(data []byte) string {
	if f.IsJSON {
		return ""
	}
	return f.plain(output.Text(f.bytes(data)), "String")
}

func (f Form) bytes(data []byte) string {
	switch {
	case f.IsJSON:
		return base64.StdEncoding.EncodeToString(data)
	case f.Bytes != nil:
		return f.Bytes(data)
	}
	return ValidText(data)
}

// ValidText has U+FFFD in the place of each run of bytes that could have begun a character, as Java's decoder does.
func ValidText(data []byte) string {
	if !utf8.Valid(data) {
		data, _ = unicode.UTF8.NewDecoder().Bytes(data) // It replaces, and so cannot fail.
	}
	return string(data)
}

// double is a string for NaN and the infinities, which JSON has no numbers for.
func double(bits uint64) output.Value {
	number := math.Float64frombits(bits)
	text := api.Double(number).String()
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return output.Text(text)
	}
	return output.Value{Kind: output.Literal, Text: text}
}

// float has the fewest digits that tell a float from its neighbours, which are fewer than a double needs.
func float(bits uint32) output.Value {
	shortest := strconv.FormatFloat(float64(math.Float32frombits(bits)), 'g', -1, 32)
	number, _ := strconv.ParseFloat(shortest, 64) // FormatFloat wrote it.
	return double(math.Float64bits(number))
}

func (f Form) records(parse func([]byte) (output.Value, error)) Decoder {
	return func(_, data []byte) (string, error) {
		value, err := parse(data)
		if f.IsJSON {
			return value.Compact(), err
		}
		return tidy(value).Java(), err
	}
}

// tidy sorts the members of each object, and spells null and fractions as Pulsar's tool does.
func tidy(value output.Value) output.Value {
	switch value.Kind {
	case output.Null:
		value.Kind = output.String
		value.Text = "NULL"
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

// jsonDecoder shows, in the form of Pulsar's tool, the fields that the schema has.
// Early clients wrote definitions that are not Avro's; then it shows them all.
func (f Form) jsonDecoder(definition []byte) Decoder {
	var fields []string
	if tree, err := schema.ParseAvro(definition); err == nil && !f.IsJSON {
		for _, field := range tree.Fields {
			fields = append(fields, field.Name)
		}
	}
	return f.records(func(data []byte) (output.Value, error) {
		value, err := parseJSON(data)
		if len(fields) > 0 && value.Kind == output.Object {
			value = value.Pick(fields...)
		}
		return value, err
	})
}

// ErrNotJSON is a value that is not even JSON.
var ErrNotJSON = errors.New("it is not JSON")

func parseJSON(text []byte) (output.Value, error) {
	if !json.Valid(text) {
		return output.Value{}, ErrNotJSON
	}
	return output.Parse(text)
}
