package admin

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"unicode/utf8"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/codec"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// Headers of an answer that is an entry. All but the first are shown as properties, in this spelling.
const (
	markerType     = "X-Pulsar-marker-type"
	txnAborted     = "X-Pulsar-txn-aborted"
	txnUncommitted = "X-Pulsar-txn-uncommitted"
	txnConsumable  = "X-Pulsar-txn-consumable"
	batchBytes     = "X-Pulsar-batch-size"
	batchCount     = "X-Pulsar-num-batch-message"
)

// messagesIn returns the messages of an entry, of which there is at least one. An encrypted batch stays whole.
func messagesIn(response rest.Response) ([]output.Message, error) {
	entry, err := entryIn(response)
	if err != nil {
		return nil, fmt.Errorf("the broker's answer is not a message: %w", err)
	}
	count, _ := strconv.Atoi(response.Header.Get(batchCount)) // Only a batch has it.
	if count <= 0 || response.Header.Get("X-Pulsar-Is-Encrypted") == "true" {
		return []output.Message{entry}, nil
	}
	batch, err := wire.SplitBatch(entry.Payload, count)
	if err != nil {
		return nil, fmt.Errorf("read the batch %s: %w", entry.ID, err)
	}
	messages := make([]output.Message, len(batch))
	for i, single := range batch {
		message := entry
		message.BatchIndex = &i
		message.Payload = single.Payload
		message.Properties = maps.Clone(entry.Properties)
		message.EventTime = cmp.Or(int64(single.Metadata.GetEventTime()), entry.EventTime)
		message.Key = nil
		if key := single.Metadata.PartitionKey; key != nil {
			message.Key = append([]byte{}, *key...)
		}
		message.KeyIsBase64 = single.Metadata.GetPartitionKeyB64Encoded()
		message.OrderingKey = single.Metadata.OrderingKey
		message.IsNull = single.Metadata.GetNullValue()
		for _, pair := range single.Metadata.GetProperties() {
			message.Properties[pair.GetKey()] = pair.GetValue()
		}
		messages[i] = message
	}
	return messages, nil
}

func entryIn(response rest.Response) (output.Message, error) {
	var problems []error
	number := func(name string, parse func(string) (int64, error)) *int64 {
		if response.Header.Get(name) == "" {
			return nil
		}
		value, err := parse(response.Header.Get(name))
		problems = append(problems, err)
		return &value
	}
	decimal := func(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) }
	instant := func(name string) int64 { return *cmp.Or(number(name, parseInstant), new(int64)) }
	entry := output.Message{
		ID:          response.Header.Get("X-Pulsar-Message-ID"),
		Payload:     response.Body,
		Properties:  map[string]string{},
		PublishTime: instant("X-Pulsar-publish-time"),
		EventTime:   instant("X-Pulsar-event-time"),
		DeliverAt:   number("X-Pulsar-deliver-at-time", parseInstant),
		BrokerTime:  number("X-Pulsar-Broker-Entry-METADATA-timestamp", parseInstant),
		Index:       number("X-Pulsar-Broker-Entry-METADATA-index", decimal),
		Marker:      number(markerType, decimal),
	}
	if entry.DeliverAt != nil && *entry.DeliverAt == 0 {
		entry.DeliverAt = nil
	}
	if keys := response.Header.Values("X-Pulsar-partition-key"); len(keys) > 0 {
		entry.Key = append([]byte{}, headerText(keys[0])...)
	}
	entry.KeyIsBase64 = response.Header.Get("X-Pulsar-partition-key-b64-encoded") == "true"
	entry.OrderingKey = headerBytes(response, "X-Pulsar-Base64-ordering-key")
	entry.IsNull = response.Header.Get("X-Pulsar-null-value") == "true"
	if entry.ID == "" {
		return entry, errors.New("it has no id")
	}
	if pairs := response.Header.Get("X-Pulsar-PROPERTY"); pairs != "" && pairs != "null" {
		problems = append(problems, json.Unmarshal([]byte(headerText(pairs)), &entry.Properties))
	}
	for _, name := range []string{txnAborted, txnUncommitted, txnConsumable, batchBytes, batchCount} {
		if value := response.Header.Get(name); value != "" && (value != "false" || name == txnConsumable) {
			entry.Properties[name] = value
		}
	}
	return entry, cmp.Or(problems...)
}

// headerBytes returns nil for a header that is missing, or is not base64.
func headerBytes(response rest.Response, name string) []byte {
	data, err := base64.StdEncoding.DecodeString(response.Header.Get(name))
	if err != nil || len(response.Header.Values(name)) == 0 {
		return nil
	}
	return data
}

// decodeMessages decodes the messages of an entry by the schema version that it names. It leaves those of any other
// entry.
func decodeMessages(
	c *call, response rest.Response, messages []output.Message, decoders map[string]codec.Decoder,
) error {
	version := headerBytes(response, "X-Pulsar-Base64-schema-version")
	isOpaque := response.Header.Get("X-Pulsar-Is-Encrypted") == "true" ||
		response.Header.Get("X-Pulsar-PROPERTY-TOTAL-CHUNKS") != ""
	if len(version) != 8 || isOpaque {
		return nil
	}
	decode := decoders[string(version)]
	if decode == nil {
		path := fmt.Sprintf("GET %s/schema/%d", rest.SchemaPath(c.topic), binary.BigEndian.Uint64(version))
		stored, err := fetch[struct {
			Type       schema.Type
			Data       string
			Properties map[string]string
		}](c, path)
		if err != nil {
			return err
		}
		parsed, err := schema.FromText(stored.Type, stored.Data, stored.Properties)
		if err == nil {
			decode, err = codec.Form{IsJSON: true}.Decoder(&parsed)
		}
		if err != nil {
			return fmt.Errorf("read the schema of %s: %w", c.topic, err)
		}
		decoders[string(version)] = decode
	}
	for i := range messages {
		if m := &messages[i]; !m.IsNull {
			if decoded, err := decode(m.Key, m.Payload); err == nil { // One that does not fit is shown as its bytes.
				m.Decoded = decoded
			}
		}
	}
	return nil
}

// headerText reads as Latin-1, in which Apache's broker writes headers, whatever is not UTF-8.
func headerText(value string) string {
	if utf8.ValidString(value) {
		return value
	}
	letters := make([]rune, len(value))
	for i := range letters {
		letters[i] = rune(value[i])
	}
	return string(letters)
}
