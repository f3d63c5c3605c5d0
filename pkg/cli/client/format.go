package client

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/codec"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// formatter writes a message as Pulsar's tool does, or for other programs.
type formatter struct {
	hasTimes, asHex, isStable, showsMetadata bool
	// decoders is nil unless messages are decoded by their schemas.
	decoders *decoders
}

func (f *formatter) appendMessage(l *link, text []byte, m *messaging.Message) ([]byte, error) {
	content, err := f.content(l, m)
	if err != nil {
		return text, err
	}
	text = append(text, "----- got message -----\n"...)
	if f.hasTimes {
		text = fmt.Appendf(text, "publishTime:[%d], eventTime:[%d], ", f.publishTime(m), m.EventTime)
	}
	key := m.Key
	if key == nil {
		key = []byte("null")
	}
	text = fmt.Appendf(text, "key:[%s], properties:%s, content:%s", key, pairs(m.Properties), content)
	if f.showsMetadata {
		text = f.appendMetadata(text, m)
	}
	return append(text, '\n'), nil
}

func (f *formatter) content(l *link, m *messaging.Message) (string, error) {
	if f.decoders != nil {
		if content, err := f.decoders.decode(l, m); content != "" || err != nil {
			return content, err
		}
	}
	if m.ValueIsNull {
		return "null", nil
	}
	return f.bytes(m.Payload), nil
}

func (f *formatter) bytes(data []byte) string {
	if f.asHex {
		return hexDump(data)
	}
	return codec.ValidText(data)
}

func hexDump(data []byte) string {
	const width = 16
	var dump strings.Builder
	for offset := 0; offset < len(data); offset += width {
		row := data[offset:min(offset+width, len(data))]
		fmt.Fprintf(&dump, "%08X %-*s", offset, 3*width, fmt.Sprintf("% X", row))
		for _, b := range row {
			if b < ' ' || b > '~' {
				b = '.'
			}
			dump.WriteByte(b)
		}
		dump.WriteByte('\n')
	}
	return dump.String()
}

func pairs(list []wire.Property) string {
	properties := propertyMap(list)
	var items []string
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		items = append(items, name+"="+properties[name])
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (f *formatter) appendMetadata(text []byte, m *messaging.Message) []byte {
	moment := func(millis int64) string {
		at := time.UnixMilli(millis)
		if f.isStable {
			at = at.UTC()
		}
		return at.Format("2006-01-02T15:04:05.999Z07:00")
	}
	if m.Sealed != nil {
		text = appendEncryption(text, m.Sealed)
	}
	if m.Broker != nil && m.Broker.BrokerTimestamp != nil {
		text = fmt.Appendf(text, ", publish-time:%s", moment(f.publishTime(m)))
	}
	text = fmt.Appendf(
		text,
		", event-time:%s, message-id:%s, producer-name:%s, sequence-id:%d, replicated-from:%s, redelivery-count:%d",
		moment(m.EventTime),
		javaID(m),
		f.producer(m),
		m.SequenceID,
		cmp.Or(string(m.ReplicatedFrom), "null"),
		m.Redeliveries,
	)
	text = fmt.Appendf(text,
		", ordering-key:%s, schema-version:%s", codec.ValidText(m.OrderingKey), codec.ValidText(m.SchemaVersion))
	if m.Broker != nil && m.Broker.Index != nil {
		text = fmt.Appendf(text, ", index:%d", brokerIndex(m))
	}
	return text
}

// brokerIndex is a message's own. The broker stores that of an entry's last.
func brokerIndex(m *messaging.Message) int64 {
	index := int64(m.Broker.GetIndex())
	if m.BatchSize > 0 {
		index -= int64(m.BatchSize - 1 - m.ID.Index)
	}
	return index
}

func appendEncryption(text []byte, sealed *wire.Packing) []byte {
	encode := base64.StdEncoding.EncodeToString
	encryption := sealed.Encryption
	text = append(text, ", encryption-keys:, "...)
	for _, key := range encryption.Keys {
		text = fmt.Appendf(text,
			"name:%s, key-value:%s, metadata:%s, ", key.Name, encode(key.Value), pairs(key.Metadata))
	}
	return fmt.Appendf(
		text,
		", param:%s, algorithm:%s, compression-type:%s, uncompressed-size%d, batch-size%d",
		encode(encryption.Param),
		cmp.Or(encryption.Algorithm, "null"),
		sealed.Compression,
		sealed.UncompressedSize,
		max(sealed.BatchSize, 1),
	)
}

// javaID is ledger:entry:partition, with :index in a batch. A chunked message has its first chunk's id in front.
func javaID(m *messaging.Message) string {
	text := fmt.Sprintf("%s:%d", m.ID.MessageID, m.Source.Partition)
	switch {
	case m.FirstChunk != nil:
		return fmt.Sprintf("%s:%d;%s", m.FirstChunk, m.Source.Partition, text)
	case m.ID.Index >= 0:
		return fmt.Sprintf("%s:%d", text, m.ID.Index)
	}
	return text
}
