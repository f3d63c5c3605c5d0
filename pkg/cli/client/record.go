package client

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/codec"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

var errNoValue = errors.New("it needs one of value and valueBase64")

// record is a line of JSON as --input json reads it. formatter.appendRecord writes it.
// What is not UTF-8 goes in the field's twin, in base64.
type record struct {
	// These describe where a message was, and are ignored.
	Topic, ID, Producer, ReplicatedFrom          string
	BatchIndex, PublishTime, RedeliveryCount     json.RawMessage
	SequenceID, SchemaVersion, BrokerTime, Index json.RawMessage

	EventTime json.RawMessage `json:"eventTime"`
	DeliverAt json.RawMessage `json:"deliverAt"`
	Key       *string         `json:"key"`
	// KeyBase64 is a key of bytes, which is sent marked as base64. KeyIsRaw sends the bytes themselves, as only Go
	// clients do.
	KeyBase64         []byte            `json:"keyBase64"`
	KeyIsRaw          bool              `json:"keyIsRaw"`
	KeyIsNull         bool              `json:"keyIsNull"`
	OrderingKey       *string           `json:"orderingKey"`
	OrderingKeyBase64 []byte            `json:"orderingKeyBase64"`
	Properties        map[string]string `json:"properties"`
	PropertiesBase64  map[string][]byte `json:"propertiesBase64"`
	ReplicateTo       []string          `json:"replicateTo"`
	Encryption        *sealing          `json:"encryption"`
	// ValueIsNull marks cipher text that stands for a null value.
	ValueIsNull bool            `json:"valueIsNull"`
	Value       json.RawMessage `json:"value"`
	ValueBase64 []byte          `json:"valueBase64"`
	// Decoded is the value as its schema has it. Only --value-schema auto uses it.
	Decoded json.RawMessage `json:"decoded"`
}

// sealing is what a reader needs to open a value that is cipher text.
type sealing struct {
	Keys             []sealingKey `json:"keys"`
	Algorithm        string       `json:"algorithm,omitempty"`
	Param            []byte       `json:"param"`
	Compression      string       `json:"compression"`
	UncompressedSize uint32       `json:"uncompressedSize"`
	BatchSize        int32        `json:"batchSize,omitempty"`
	Chunk            sealingChunk `json:"chunk,omitzero"`
}

type sealingKey struct {
	Name     string            `json:"name"`
	Value    []byte            `json:"value"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

type sealingChunk struct {
	UUID      string `json:"uuid"`
	Index     int32  `json:"index"`
	Count     int32  `json:"count"`
	TotalSize int32  `json:"totalSize"`
}

func sealingOf(p *wire.Packing) sealing {
	s := sealing{
		Algorithm:        p.Encryption.Algorithm,
		Param:            p.Encryption.Param,
		Compression:      p.Compression.String(),
		UncompressedSize: p.UncompressedSize,
		BatchSize:        p.BatchSize,
	}
	if p.Chunk.Count > 1 {
		s.Chunk = sealingChunk{p.Chunk.UUID, p.Chunk.Index, p.Chunk.Count, p.Chunk.TotalSize}
	}
	for _, key := range p.Encryption.Keys {
		s.Keys = append(s.Keys, sealingKey{key.Name, key.Value, propertyMap(key.Metadata)})
	}
	return s
}

func (s *sealing) packing() (*wire.Packing, error) {
	compression, isKnown := pb.CompressionType_value[s.Compression]
	if !isKnown || len(s.Keys) == 0 || s.BatchSize < 0 || s.BatchSize > wire.MaxBatchMessages {
		return nil, errors.New("its encryption is not as --output json prints it")
	}
	encryption := &wire.Encryption{Algorithm: s.Algorithm, Param: s.Param}
	for _, key := range s.Keys {
		encryption.Keys = append(
			encryption.Keys,
			wire.EncryptedKey{Name: key.Name, Value: key.Value, Metadata: propertyList(key.Metadata)},
		)
	}
	return &wire.Packing{
		BatchSize:        s.BatchSize,
		Compression:      pb.CompressionType(compression),
		UncompressedSize: s.UncompressedSize,
		Encryption:       encryption,
		Chunk: wire.Chunk{
			UUID:      s.Chunk.UUID,
			Index:     s.Chunk.Index,
			Count:     s.Chunk.Count,
			TotalSize: s.Chunk.TotalSize,
		},
	}, nil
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
		return r, fmt.Errorf(`%s: the payload goes in "value"; to send the line itself, use --stdin alone`,
			strings.TrimPrefix(err.Error(), "json: "))
	case err != nil:
		return r, fmt.Errorf("it is not JSON: %w", err)
	case len(bytes.TrimSpace(line[decoder.InputOffset():])) > 0:
		return r, errors.New("there is more after its JSON object")
	case hasLoneSurrogate(line):
		return r, errors.New(
			"it has an escape for half a character, which UTF-8 cannot hold: put such bytes in valueBase64",
		)
	case r.Value != nil && r.ValueBase64 != nil, r.Value == nil && r.ValueBase64 == nil && r.Decoded == nil:
		return r, errNoValue
	case r.Key != nil && r.KeyBase64 != nil, r.OrderingKey != nil && r.OrderingKeyBase64 != nil:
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
			text = text[len(`\ud800`):]
			if utf16.DecodeRune(first, unit()) == utf8.RuneError {
				return true
			}
		}
		text = text[2:]
	}
	return false
}

// fill lays the record over what the flags gave.
func (r record) fill(m *messaging.Message, e *encoder) error {
	r.fillKeys(m)
	if len(r.ReplicateTo) > 0 {
		m.ReplicateTo = r.ReplicateTo
	}
	if err := r.fillProperties(m); err != nil {
		return err
	}
	if err := fillTime(&m.EventTime, r.EventTime); err != nil {
		return fmt.Errorf("eventTime: %w", err)
	}
	if err := fillTime(&m.DeliverAt, r.DeliverAt); err != nil {
		return fmt.Errorf("deliverAt: %w", err)
	}
	if r.Encryption != nil {
		return r.fillSealed(m, e)
	}
	value, err := r.value(e)
	if errors.Is(err, errNoValue) {
		return err
	} else if err != nil {
		return unfit(err)
	}
	e.setValue(m, value)
	return nil
}

func (r record) fillKeys(m *messaging.Message) {
	m.KeyIsNull = r.KeyIsNull
	switch {
	case r.Key != nil:
		m.Key = append([]byte{}, *r.Key...)
	case r.KeyBase64 != nil && r.KeyIsRaw:
		m.Key = r.KeyBase64
	case r.KeyBase64 != nil:
		m.Key = base64.StdEncoding.AppendEncode([]byte{}, r.KeyBase64)
		m.KeyIsBase64 = true
	}
	if r.OrderingKey != nil {
		m.OrderingKey = append([]byte{}, *r.OrderingKey...)
	} else if r.OrderingKeyBase64 != nil {
		m.OrderingKey = r.OrderingKeyBase64
	}
}

func (r record) fillProperties(m *messaging.Message) error {
	if len(r.Properties)+len(r.PropertiesBase64) == 0 {
		return nil
	}
	properties := map[string]string{}
	maps.Copy(properties, propertyMap(m.Properties))
	maps.Copy(properties, r.Properties)
	for encoded, value := range r.PropertiesBase64 {
		name, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return fmt.Errorf("a name in propertiesBase64 has %w", err)
		}
		properties[string(name)] = string(value)
	}
	m.Properties = propertyList(properties)
	return nil
}

// fillTime takes any positive number as it is, since some producers count an event time in a finer unit than
// milliseconds.
func fillTime(millis *int64, given json.RawMessage) error {
	text := strings.TrimSuffix(string(given), ".0")
	if text == "" || text == "null" {
		return nil
	}
	if number, err := strconv.ParseInt(text, 10, 64); err == nil && number >= 0 {
		*millis = number
		return nil
	}
	at, err := cmdline.ParseTime(strings.Trim(text, `"`))
	*millis = at.UnixMilli()
	return err
}

func (r record) fillSealed(m *messaging.Message, e *encoder) (err error) {
	m.Sealed, err = r.Encryption.packing()
	if err == nil && r.ValueBase64 == nil {
		err = errors.New("cipher text goes in valueBase64")
	}
	e.setValue(m, codec.Encoded{Payload: r.ValueBase64, IsNull: r.ValueIsNull})
	return err
}

// value takes a string for the payload's bytes, and other JSON for what a raw line would have.
// With auto it prefers what was decoded, since the payload may be of another version of the schema.
func (r record) value(e *encoder) (codec.Encoded, error) {
	var text string
	switch {
	case r.Decoded != nil && e.isAuto:
		return e.FromJSON(r.Decoded)
	case r.ValueBase64 != nil:
		return e.fromPayload(r.ValueBase64)
	case r.Value == nil:
		return codec.Encoded{}, errNoValue
	case string(r.Value) == "null":
		return codec.Encoded{IsNull: true}, nil
	case json.Unmarshal(r.Value, &text) == nil:
		return e.fromPayload([]byte(text))
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, r.Value); err != nil {
		return codec.Encoded{}, err
	}
	return e.fromText(compact.Bytes())
}
