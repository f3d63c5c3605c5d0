package client

import (
	"encoding/base64"
	"encoding/binary"
	"strconv"
	"unicode/utf8"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// object writes the members of a JSON object, which is several times as fast as encoding/json is for a struct.
type object struct {
	text    []byte
	hasSome bool
	err     error
}

func (o *object) name(name string) {
	if o.hasSome {
		o.text = append(o.text, ',')
	}
	o.hasSome = true
	o.text = append(append(append(o.text, '"'), name...), '"', ':')
}

func (o *object) number(name string, number int64) {
	o.name(name)
	o.text = strconv.AppendInt(o.text, number, 10)
}

func (o *object) numberUnlessZero(name string, number int64) {
	if number != 0 {
		o.number(name, number)
	}
}

func (o *object) literal(name, text string) {
	o.name(name)
	o.text = append(o.text, text...)
}

func (o *object) string(name string, text []byte) {
	o.name(name)
	o.text = appendQuoted(o.text, text)
}

func (o *object) base64(name string, data []byte) {
	o.name(name)
	o.text = append(base64.StdEncoding.AppendEncode(append(o.text, '"'), data), '"')
}

// textOrBytes puts what is not UTF-8 in the member's twin.
func (o *object) textOrBytes(name string, data []byte) {
	if utf8.Valid(data) {
		o.string(name, data)
	} else {
		o.base64(name+"Base64", data)
	}
}

func (o *object) value(name string, value any) {
	text, err := marshal(value)
	if err != nil {
		o.err = err
	}
	o.name(name)
	o.text = append(o.text, text...)
}

// appendQuoted writes a string as encoding/json does when it is told to leave <, > and & as they are.
func appendQuoted(out, text []byte) []byte {
	const digits = "0123456789abcdef"
	out = append(out, '"')
	start := 0
	for at := 0; at < len(text); {
		r := rune(text[at])
		size := 1
		if r >= ' ' && r < utf8.RuneSelf && r != '"' && r != '\\' {
			at++
			continue
		}
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRune(text[at:])
		}
		at += size
		if size > 1 && r != '\u2028' && r != '\u2029' {
			continue
		}
		out = append(out, text[start:at-size]...)
		start = at
		switch r {
		case '"', '\\':
			out = append(out, '\\', byte(r))
		case '\b', '\t', '\n', '\f', '\r':
			out = append(out, '\\', "btn.fr"[r-'\b'])
		default:
			out = append(out, '\\', 'u', digits[r>>12], digits[r>>8&15], digits[r>>4&15], digits[r&15])
		}
	}
	return append(append(out, text[start:]...), '"')
}

// appendRecord writes what a record reads.
func (f *formatter) appendRecord(text []byte, m *messaging.Message, decoded string) ([]byte, error) {
	o := object{text: append(text, '{')}
	id := shownID(m)
	o.string("topic", []byte(m.Source.Name))
	o.name("id")
	o.text = append(appendID(append(o.text, '"'), id), '"')
	if id.Index >= 0 {
		o.number("batchIndex", int64(id.Index))
	}
	o.string("producer", f.producer(m))
	o.number("publishTime", f.publishTime(m))
	o.numberUnlessZero("redeliveryCount", int64(m.Redeliveries))
	if f.showsMetadata {
		f.addMetadata(&o, m)
	}
	o.numberUnlessZero("eventTime", m.EventTime)
	o.numberUnlessZero("deliverAt", m.DeliverAt)
	o.keys(m)
	o.properties(m.Properties)
	if len(m.ReplicateTo) > 0 {
		o.value("replicateTo", m.ReplicateTo)
	}
	switch {
	case m.Sealed != nil:
		o.value("encryption", sealingOf(m.Sealed))
		if m.ValueIsNull {
			o.literal("valueIsNull", "true")
		}
		o.base64("valueBase64", m.Payload)
	case m.ValueIsNull:
		o.literal("value", "null")
	default:
		o.textOrBytes("value", m.Payload)
	}
	if decoded != "" {
		o.literal("decoded", decoded)
	}
	return append(o.text, '}'), o.err
}

func (f *formatter) addMetadata(o *object, m *messaging.Message) {
	o.number("sequenceId", m.SequenceID)
	if len(m.SchemaVersion) == 8 {
		o.number("schemaVersion", int64(binary.BigEndian.Uint64(m.SchemaVersion)))
	}
	if m.ReplicatedFrom != nil {
		o.string("replicatedFrom", m.ReplicatedFrom)
	}
	if !f.isStable {
		o.numberUnlessZero("brokerTime", int64(m.Broker.GetBrokerTimestamp()))
	}
	if m.Broker != nil && m.Broker.Index != nil {
		o.number("index", brokerIndex(m))
	}
}

func (o *object) keys(m *messaging.Message) {
	switch decoded, isBytes := keyBytes(m); {
	case m.Key == nil:
	case isBytes:
		o.base64("keyBase64", decoded)
	case utf8.Valid(m.Key):
		o.string("key", m.Key)
	default:
		o.base64("keyBase64", m.Key)
		o.literal("keyIsRaw", "true")
	}
	if m.KeyIsNull {
		o.literal("keyIsNull", "true")
	}
	if m.OrderingKey != nil {
		o.textOrBytes("orderingKey", m.OrderingKey)
	}
}

// keyBytes returns what a key that is marked as base64 stands for.
func keyBytes(m *messaging.Message) (decoded []byte, ok bool) {
	if !m.KeyIsBase64 {
		return nil, false
	}
	decoded, err := base64.StdEncoding.AppendDecode(nil, m.Key)
	return decoded, err == nil
}

func (o *object) properties(list []wire.Property) {
	if len(list) == 0 {
		return
	}
	texts := propertyMap(list)
	others := map[string][]byte{}
	for name, value := range texts {
		if !utf8.ValidString(name) || !utf8.ValidString(value) {
			delete(texts, name)
			others[base64.StdEncoding.EncodeToString([]byte(name))] = []byte(value)
		}
	}
	if len(texts) > 0 {
		o.value("properties", texts)
	}
	if len(others) > 0 {
		o.value("propertiesBase64", others)
	}
}
