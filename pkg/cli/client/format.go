package client

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/pulsar-client-go/pulsar"
	"golang.org/x/text/encoding/unicode"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// formatter writes a message as Pulsar's tool does.
type formatter struct {
	hasTimes, asHex, isStable bool
	// asJSON makes the decoders write JSON, and nothing for a payload that no schema describes.
	asJSON bool
	// schemas is nil unless messages are decoded by their schemas.
	schemas schemaCache
}

func (f formatter) message(l *link, message pulsar.Message) ([]byte, error) {
	content, err := f.content(l, message)
	if err != nil {
		return nil, err
	}
	text := []byte("----- got message -----\n")
	if f.hasTimes {
		text = fmt.Appendf(text, "publishTime:[%d], eventTime:[%d], ", f.publishTime(message).UnixMilli(), message.EventTime().UnixMilli())
	}
	return fmt.Appendf(text, "key:[%s], properties:%s, content:%s", cmp.Or(message.Key(), "null"), pairs(message.Properties()), content), nil
}

func (f formatter) content(l *link, message pulsar.Message) (string, error) {
	switch {
	case message.IsNullValue():
		return "null", nil
	case f.schemas == nil || message.GetEncryptionContext() != nil:
		return f.bytes(message.Payload()), nil
	default:
		return f.decode(l, message)
	}
}

func (f formatter) bytes(data []byte) string {
	if f.asJSON {
		return base64.StdEncoding.EncodeToString(data)
	}
	if f.asHex {
		return hexDump(data)
	}
	return validText(data)
}

// validText has U+FFFD in the place of each run of bytes that could have begun a character, as Java's decoder does.
func validText(data []byte) string {
	if !utf8.Valid(data) {
		data, _ = unicode.UTF8.NewDecoder().Bytes(data) // It replaces, and so cannot fail.
	}
	return string(data)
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

func pairs(properties map[string]string) string {
	var items []string
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		items = append(items, key+"="+properties[key])
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// appendMetadata takes from the entry what the library's message lacks.
func (f formatter) appendMetadata(text []byte, message pulsar.Message, entry entryFacts) []byte {
	const timeLayout = "2006-01-02T15:04:05.999Z07:00"
	eventTime := message.EventTime()
	if f.isStable {
		eventTime = eventTime.UTC()
	}
	if sealed := message.GetEncryptionContext(); sealed != nil && len(sealed.Keys) > 0 {
		text = appendEncryption(text, sealed)
	}
	if message.BrokerPublishTime() != nil {
		text = fmt.Appendf(text, ", publish-time:%s", f.publishTime(message).Format(timeLayout))
	}
	text = fmt.Appendf(text, ", event-time:%s, message-id:%s, producer-name:%s, sequence-id:%d, replicated-from:%s, redelivery-count:%d",
		eventTime.Format(timeLayout), messageID(message, entry), f.producer(message),
		entry.sequenceID(message.ID().BatchIdx()), cmp.Or(message.GetReplicatedFrom(), "null"), message.RedeliveryCount())
	text = fmt.Appendf(text, ", ordering-key:%s, schema-version:%s", validText([]byte(message.OrderingKey())), validText(message.SchemaVersion()))
	if index := message.Index(); index != nil {
		text = fmt.Appendf(text, ", index:%d", *index)
	}
	return text
}

func appendEncryption(text []byte, sealed *pulsar.EncryptionContext) []byte {
	text = append(text, ", encryption-keys:, "...)
	for _, name := range slices.Sorted(maps.Keys(sealed.Keys)) {
		key := sealed.Keys[name]
		text = fmt.Appendf(text, "name:%s, key-value:%s, metadata:%s, ", name, base64.StdEncoding.EncodeToString(key.KeyValue), pairs(key.Metadata))
	}
	return fmt.Appendf(text, ", param:%s, algorithm:%s, compression-type:%s, uncompressed-size%d, batch-size%d",
		base64.StdEncoding.EncodeToString(sealed.Param), cmp.Or(sealed.Algorithm, "null"), pb.CompressionType(sealed.CompressionType),
		sealed.UncompressedSize, sealed.BatchSize)
}

// messageID is ledger:entry:partition, with :index in a batch. A chunked message has its first chunk's id in front.
// The library's own text has 0 for no partition and for no batch.
func messageID(message pulsar.Message, entry entryFacts) string {
	id, partition := message.ID(), partitionOf(message.Topic())
	text := fmt.Sprintf("%d:%d:%d", id.LedgerID(), id.EntryID(), partition)
	if first, _, isChunked := strings.Cut(id.String(), ";"); isChunked {
		return fmt.Sprintf("%s:%d;%s", first[:strings.LastIndex(first, ":")], partition, text)
	}
	if entry.isBatch && message.GetEncryptionContext() == nil {
		return fmt.Sprintf("%s:%d", text, id.BatchIdx())
	}
	return text
}
