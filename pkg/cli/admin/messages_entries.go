package admin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"unicode/utf8"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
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
		message.BatchIndex, message.Payload, message.Properties = &i, single.Payload, maps.Clone(entry.Properties)
		message.EventTime = cmp.Or(int64(single.Metadata.GetEventTime()), entry.EventTime)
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
		ID: response.Header.Get("X-Pulsar-Message-ID"), Payload: response.Body, Properties: map[string]string{},
		PublishTime: instant("X-Pulsar-publish-time"), EventTime: instant("X-Pulsar-event-time"), DeliverAt: number("X-Pulsar-deliver-at-time", parseInstant),
		BrokerTime: number("X-Pulsar-Broker-Entry-METADATA-timestamp", parseInstant), Index: number("X-Pulsar-Broker-Entry-METADATA-index", decimal),
		Marker: number(markerType, decimal),
	}
	if entry.DeliverAt != nil && *entry.DeliverAt == 0 {
		entry.DeliverAt = nil
	}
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
