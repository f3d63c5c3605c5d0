package schema

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Encoder turns a value that is written as text into a payload.
type Encoder func(text string) ([]byte, error)

// Encoder fails for a type whose values have no form as text.
// Numbers and times are laid out as Pulsar's Java client reads them.
func (s Schema) Encoder() (Encoder, error) {
	switch s.Type {
	case String, Bytes, None:
		return func(text string) ([]byte, error) { return []byte(text), nil }, nil
	case "BOOLEAN":
		return encodeBoolean, nil
	case "INT8":
		return integerEncoder(1), nil
	case "INT16":
		return integerEncoder(2), nil
	case "INT32":
		return integerEncoder(4), nil
	case "INT64", "TIME", "TIMESTAMP", "DATE":
		return integerEncoder(8), nil
	case "FLOAT":
		return floatEncoder[float32](32), nil
	case "DOUBLE":
		return floatEncoder[float64](64), nil
	case "INSTANT", "LOCAL_DATE", "LOCAL_TIME", "LOCAL_DATE_TIME":
		return s.Type.encodeTime, nil
	case JSON:
		return encodeJSON, nil
	case Avro:
		parsed, err := parseAvro(s.Data)
		return parsed.encode, err
	}
	return nil, fmt.Errorf("a value of type %s cannot be given as text", s.Type)
}

func encodeBoolean(text string) ([]byte, error) {
	if isTrue := strings.EqualFold(text, "true"); isTrue || strings.EqualFold(text, "false") {
		return binary.Append(nil, binary.BigEndian, isTrue)
	}
	return nil, errors.New("it is neither true nor false")
}

func integerEncoder(size int) Encoder {
	return func(text string) ([]byte, error) {
		number, err := strconv.ParseInt(text, 10, 8*size)
		if err != nil {
			return nil, fmt.Errorf("it is not a whole number of %d bits", 8*size)
		}
		return binary.BigEndian.AppendUint64(nil, uint64(number))[8-size:], nil
	}
}

func floatEncoder[F float32 | float64](bits int) Encoder {
	return func(text string) ([]byte, error) {
		number, err := strconv.ParseFloat(strings.TrimSpace(text), bits)
		if err != nil {
			return nil, fmt.Errorf("it is not a number of %d bits", bits)
		}
		return binary.Append(nil, binary.BigEndian, F(number))
	}
}

func (t Type) encodeTime(text string) ([]byte, error) {
	layout := map[Type]string{"INSTANT": time.RFC3339, "LOCAL_DATE": time.DateOnly, "LOCAL_TIME": time.TimeOnly, "LOCAL_DATE_TIME": "2006-01-02T15:04:05"}[t]
	at, err := time.Parse(layout, text)
	if err != nil {
		at, err = time.Parse(strings.Replace(layout, ":05", "", 1), text)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not written as ISO 8601 writes a %s", t)
	}
	const day = 24 * time.Hour
	midnight := at.Truncate(day)
	days := midnight.Unix() / int64(day.Seconds())
	nanos := int64(at.Sub(midnight))
	switch t {
	case "INSTANT":
		return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, uint64(at.Unix())),
			uint32(at.Nanosecond())), nil
	case "LOCAL_DATE":
		return binary.Append(nil, binary.BigEndian, days)
	case "LOCAL_TIME":
		return binary.Append(nil, binary.BigEndian, nanos)
	}
	return binary.Append(nil, binary.BigEndian, []int64{days, nanos})
}

func encodeJSON(text string) ([]byte, error) {
	var out bytes.Buffer
	if err := json.Compact(&out, []byte(text)); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	return out.Bytes(), nil
}

// Pair is the schema of messages whose key is encoded too, and is kept apart from the value.
// It is the reverse of Parts.
func Pair(keyName string, key Schema, valueName string, value Schema) Schema {
	pair := Schema{Type: KeyValue, Properties: map[string]string{"kv.encoding.type": "SEPARATED"}}
	add := func(role, name string, part Schema) {
		properties := []byte("{}")
		if len(part.Properties) > 0 {
			properties, _ = json.Marshal(part.Properties) // They are strings.
		}
		pair.Properties[role+".schema.name"], pair.Properties[role+".schema.type"] = name, string(part.Type)
		pair.Properties[role+".schema.properties"] = string(properties)
		pair.Data = append(binary.BigEndian.AppendUint32(pair.Data, uint32(len(part.Data))), part.Data...)
	}
	add("key", keyName, key)
	add("value", valueName, value)
	return pair
}
