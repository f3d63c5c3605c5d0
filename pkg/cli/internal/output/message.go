package output

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Message is a stored message, as pulsar-admin shows it. Times are milliseconds since 1970.
type Message struct {
	// Topic is empty unless the messages are from several partitions.
	Topic string
	// ID is that of the entry, as ledger:entry.
	ID string
	// BatchIndex is nil unless the entry is a batch.
	BatchIndex *int

	PublishTime, EventTime int64
	DeliverAt              *int64
	// Only some brokers add a time and an index to an entry, and only the broker's own entries are markers.
	BrokerTime, Index, Marker *int64

	// Key and OrderingKey are nil if there is none. Pulsar's form shows neither.
	Key, OrderingKey []byte
	// KeyIsBase64 marks a key that stands for bytes, and IsNull a null value.
	KeyIsBase64, IsNull bool
	// Decoded is the payload by its schema, as JSON, if that was asked for.
	Decoded string

	Properties map[string]string
	Payload    []byte

	// Follows is set on all but the first of several.
	Follows          bool
	ShowRedeliveries bool
}

// Message prints a message's id, times and properties, and a dump of its payload.
func (p Printer) Message(m Message) error {
	var b strings.Builder
	if m.Follows {
		b.WriteString(strings.Repeat("-", 73) + "\n\n")
	}
	if m.Topic != "" {
		fmt.Fprintf(&b, "Topic: %s\n", m.Topic)
	}
	if m.BatchIndex != nil {
		fmt.Fprintf(&b, "Batch Message ID: %s:%d\n", m.ID, *m.BatchIndex)
	} else {
		fmt.Fprintf(&b, "Message ID: %s\n", m.ID)
	}
	fmt.Fprintf(&b, "Publish time: %d\nEvent time: %d\n", m.PublishTime, m.EventTime)
	if m.ShowRedeliveries {
		b.WriteString("Redelivery count: 0\n") // Only a subscription has a count, and this read belongs to none.
	}
	if m.DeliverAt != nil {
		fmt.Fprintf(&b, "Deliver at time: %d\n", *m.DeliverAt)
	}
	if m.Marker != nil {
		fmt.Fprintf(&b, "Marker Type: %s\n", markerName(*m.Marker))
	}
	if m.BrokerTime != nil {
		fmt.Fprintf(&b, "Broker entry metadata timestamp: %d\n", *m.BrokerTime)
	}
	if m.Index != nil {
		fmt.Fprintf(&b, "Broker entry metadata index: %d\n", *m.Index)
	}
	if len(m.Properties) > 0 {
		b.WriteString("Properties:\n")
	}
	_ = Printer{Out: &b, Compat: p.Compat}.Map(ObjectOf(m.Properties), Value.Java) // A builder takes everything.
	if m.Decoded != "" {
		return p.LineFor(m.Value(), b.String()+m.Decoded)
	}
	return p.LineFor(m.Value(), b.String()+HexDump(m.Payload))
}

// Value has the payload as text if it is UTF-8, and else under another key in base 64.
func (m Message) Value() Value {
	v := Value{Kind: Object}
	if m.Topic != "" {
		v = v.With("topic", Text(m.Topic))
	}
	v = v.With("messageId", Text(m.ID))
	if m.BatchIndex != nil {
		v = v.With("messageId", Text(fmt.Sprintf("%s:%d", m.ID, *m.BatchIndex)))
	}
	v = v.With("publishTime", Number(m.PublishTime)).With("eventTime", Number(m.EventTime))
	optional := func(key string, number *int64) {
		if number != nil {
			v = v.With(key, Number(*number))
		}
	}
	optional("deliverAtTime", m.DeliverAt)
	optional("markerType", m.Marker)
	optional("brokerPublishTime", m.BrokerTime)
	optional("index", m.Index)
	if m.KeyIsBase64 && m.Key != nil {
		v = v.With("keyBase64", Text(string(m.Key)))
	} else if m.Key != nil {
		v = withBytes(v, "key", m.Key)
	}
	if m.OrderingKey != nil {
		v = withBytes(v, "orderingKey", m.OrderingKey)
	}
	v = withBytes(v.With("properties", ObjectOf(m.Properties)), "payload", m.Payload)
	if m.IsNull {
		v = v.With("isNull", Bool(true))
	}
	if decoded, err := Parse([]byte(m.Decoded)); err == nil && m.Decoded != "" {
		v = v.With("decoded", decoded.KeepingNulls())
	}
	return v
}

func withBytes(v Value, key string, data []byte) Value {
	if utf8.Valid(data) {
		return v.With(key, Text(string(data)))
	}
	return v.With(key+"Base64", Text(base64.StdEncoding.EncodeToString(data)))
}

func markerName(marker int64) string {
	return cmp.Or(map[int64]string{
		0: "UNKNOWN_MARKER", 10: "REPLICATED_SUBSCRIPTION_SNAPSHOT_REQUEST", 11: "REPLICATED_SUBSCRIPTION_SNAPSHOT_RESPONSE",
		12: "REPLICATED_SUBSCRIPTION_SNAPSHOT", 13: "REPLICATED_SUBSCRIPTION_UPDATE", 20: "TXN_COMMITTING", 21: "TXN_COMMIT", 22: "TXN_ABORT",
	}[marker], fmt.Sprint(marker))
}

// HexDump is a framed table of 16 bytes a row, without a final newline. No bytes give no table.
func HexDump(data []byte) string {
	if len(data) == 0 {
		return ""
	}
	const rule = "+--------+-------------------------------------------------+----------------+"
	var b strings.Builder
	b.WriteString("         +-------------------------------------------------+\n")
	b.WriteString("         |  0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f |\n" + rule + "\n")
	for offset := 0; offset < len(data); offset += 16 {
		row := data[offset:min(offset+16, len(data))]
		letters := make([]byte, len(row))
		for i, c := range row {
			letters[i] = c
			if c < ' ' || c > '~' {
				letters[i] = '.'
			}
		}
		fmt.Fprintf(&b, "|%08x| % -48x|%-16s|\n", offset, row, letters)
	}
	return b.String() + rule
}

// MessageID prints an id.
func (p Printer) MessageID(id Value) error { return p.JSON(id.AsMessageID()) }

// AsMessageID gives an id the fields that Pulsar's tool gives it, whichever of them the broker sent.
func (v Value) AsMessageID() Value {
	id := v.Pick("ledgerId", "entryId", "partitionIndex", "batchIndex", "batchSize")
	index := id.Field("batchIndex")
	if index.Kind == Null || index.Text == "-1" {
		return id.With("batchIndex", Number(-1)).With("batchSize", Number(0))
	}
	return id.With("outstandingAcksInSameBatch", Number(0)).With("originalBatchSize", id.Field("batchSize"))
}
