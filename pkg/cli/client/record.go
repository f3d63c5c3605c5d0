package client

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/apache/pulsar-client-go/pulsar"
)

// record is a message as a line of JSON: what --output json writes, and --input json reads.
// What is not UTF-8 goes in the field's twin, in base64.
type record struct {
	// These describe where a message was, and produce ignores them.
	Topic           string `json:"topic"`
	ID              string `json:"id"`
	BatchIndex      *int32 `json:"batchIndex,omitempty"`
	Producer        string `json:"producer"`
	PublishTime     int64  `json:"publishTime"`
	RedeliveryCount uint32 `json:"redeliveryCount,omitempty"`

	EventTime         json.RawMessage   `json:"eventTime,omitempty"`
	Key               string            `json:"key,omitempty"`
	KeyBase64         []byte            `json:"keyBase64,omitempty"`
	OrderingKey       string            `json:"orderingKey,omitempty"`
	OrderingKeyBase64 []byte            `json:"orderingKeyBase64,omitempty"`
	Properties        map[string]string `json:"properties,omitempty"`
	PropertiesBase64  map[string][]byte `json:"propertiesBase64,omitempty"`
	Value             json.RawMessage   `json:"value,omitempty"`
	ValueBase64       []byte            `json:"valueBase64,omitempty"`

	// Decoded is the value as its schema has it. produce ignores it too.
	Decoded json.RawMessage `json:"decoded,omitempty"`
}

func recordOf(m view) record {
	r := record{
		Topic: m.Topic, ID: m.ID, Producer: m.Producer, PublishTime: m.PublishTime, RedeliveryCount: m.RedeliveryCount,
		Properties: m.Properties, Decoded: m.decoded,
	}
	if m.BatchIndex >= 0 {
		r.BatchIndex = &m.BatchIndex
	}
	if m.EventTime != 0 {
		r.EventTime = fmt.Append(nil, m.EventTime)
	}
	r.Key, r.KeyBase64 = textOrBytes(m.Key)
	r.OrderingKey, r.OrderingKeyBase64 = textOrBytes(m.OrderingKey)
	for key, value := range m.Properties {
		if utf8.ValidString(key) && utf8.ValidString(value) {
			continue
		}
		if r.PropertiesBase64 == nil {
			r.Properties, r.PropertiesBase64 = maps.Clone(m.Properties), map[string][]byte{}
		}
		delete(r.Properties, key)
		r.PropertiesBase64[base64.StdEncoding.EncodeToString([]byte(key))] = []byte(value)
	}
	switch text, data := textOrBytes(m.payload); {
	case m.IsNull:
		r.Value = json.RawMessage("null")
	case data != nil:
		r.ValueBase64 = data
	default:
		r.Value = quoteJSON(text)
	}
	return r
}

func textOrBytes(data string) (string, []byte) {
	if utf8.ValidString(data) {
		return data, nil
	}
	return "", []byte(data)
}

// marshal leaves <, > and & as they are.
func marshal(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}

func quoteJSON(text string) []byte {
	quoted, _ := marshal(text) // Any string can be written.
	return quoted
}

func parseRecord(line []byte) (r record, err error) {
	if !utf8.Valid(line) {
		return r, errors.New("it is not UTF-8: put other bytes in valueBase64")
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&r)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field == "" {
		return r, errors.New(`it is not a JSON object, such as {"value":"text"}`)
	} else if ok {
		return r, fmt.Errorf("%s cannot be a JSON %s", wrong.Field, wrong.Value)
	}
	if _, ok := errors.AsType[base64.CorruptInputError](err); ok {
		return r, fmt.Errorf("a field that ends in Base64 has %w", err)
	}
	switch {
	case err != nil && strings.HasPrefix(err.Error(), "json: unknown field"):
		return r, fmt.Errorf(`%s: the payload goes in "value"; to send the line itself, use --stdin alone`, strings.TrimPrefix(err.Error(), "json: "))
	case err != nil:
		return r, fmt.Errorf("it is not JSON: %w", err)
	case len(bytes.TrimSpace(line[decoder.InputOffset():])) > 0:
		return r, errors.New("there is more after its JSON object")
	case hasLoneSurrogate(line):
		return r, errors.New("it has an escape for half a character, which UTF-8 cannot hold: put such bytes in valueBase64")
	case (r.Value == nil) == (r.ValueBase64 == nil):
		return r, errors.New("it needs one of value and valueBase64")
	case r.Key != "" && r.KeyBase64 != nil, r.OrderingKey != "" && r.OrderingKeyBase64 != nil:
		return r, errors.New("it has a key both as text and in base64")
	}
	return r, nil
}

// hasLoneSurrogate takes valid JSON. The decoder would put U+FFFD in the place of one, in silence.
func hasLoneSurrogate(text []byte) bool {
	unit := func() rune {
		digits, ok := bytes.CutPrefix(text, []byte(`\u`))
		if !ok {
			return 0
		}
		number, _ := strconv.ParseUint(string(digits[:4]), 16, 16) // The decoder has checked them.
		return rune(number)
	}
	for at := bytes.IndexByte(text, '\\'); at >= 0; at = bytes.IndexByte(text, '\\') {
		text = text[at:]
		if first := unit(); utf16.IsSurrogate(first) {
			if text = text[len(`\ud800`):]; utf16.DecodeRune(first, unit()) == utf8.RuneError {
				return true
			}
		}
		text = text[2:]
	}
	return false
}

// fill lays the record over what the flags gave.
func (r record) fill(message *pulsar.ProducerMessage, c codec) (err error) {
	message.Key = cmp.Or(r.Key, string(r.KeyBase64), message.Key)
	message.OrderingKey = cmp.Or(r.OrderingKey, string(r.OrderingKeyBase64), message.OrderingKey)
	if len(r.Properties)+len(r.PropertiesBase64) > 0 {
		message.Properties = maps.Clone(message.Properties)
		maps.Copy(message.Properties, r.Properties)
	}
	for encoded, value := range r.PropertiesBase64 {
		key, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return fmt.Errorf("a name in propertiesBase64 has %w", err)
		}
		message.Properties[string(key)] = string(value)
	}
	if text := string(r.EventTime); text != "" && text != "null" {
		if message.EventTime, err = parseTime(strings.Trim(strings.TrimSuffix(text, ".0"), `"`)); err != nil {
			return fmt.Errorf("eventTime: %w", err)
		}
	}
	if string(r.Value) == "null" {
		return nil
	}
	payload, err := r.payload(c)
	return setPayload(message, payload, err)
}

// payload takes a string for the payload's bytes, and other JSON for what --messages would have.
func (r record) payload(c codec) ([]byte, error) {
	if r.Value == nil {
		return c.fromFile(r.ValueBase64)
	}
	if text := ""; json.Unmarshal(r.Value, &text) == nil {
		return c.fromFile([]byte(text))
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, r.Value); err != nil {
		return nil, err
	}
	return c.fromText(compact.String())
}
