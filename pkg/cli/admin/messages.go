package admin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/wire"
)

// messageCommands read a topic's messages, or find their ids, and move no subscription.
func messageCommands() []command {
	stored := onPersistentTopic()
	end := cmdline.Enum("-i,--initialPosition", "The end to count from", "earliest", "latest").Default("latest")
	nth := cmdline.Int64("-m,--messagePosition", "Which entry from that end").Default("1")
	when := cmdline.New("-d,--datetime", "instant", "A time with its zone, such as 2024-03-01T12:30:00Z", parseInstant).Required()
	index := cmdline.Int64("--index,-i", "The message's number in the topic, from 0").Required()
	return []command{
		peekMessages(),
		{
			Name: "examine-messages", Short: "Show a message by its distance from an end of the topic", On: stored, Flags: flags{end, nth},
			Example: "pulsar-admin topics examine-messages orders --initialPosition earliest --messagePosition 3",
			Run: func(c *call) error {
				return showFirstMessage(c, "GET ~/examinemessage?initialPosition={-i}&messagePosition={-m}", output.Printer.Message)
			},
		},
		messageByID(func(out output.Printer, message output.Message) error {
			message.ShowRedeliveries = true
			return out.Message(message)
		}),
		{
			Name: "get-message-id", Short: "Show the id of the first message at or after a time", On: stored, Flags: flags{when},
			Call: "GET ~/messageid/{--datetime}",
			Print: parsed(func(out output.Printer, id output.Value) error {
				if id.Kind == output.Null {
					return out.LineFor(id, fmt.Sprint("Cannot find any messages based on timestamp ", when.Value))
				}
				return out.MessageID(id)
			}),
		},
		{
			Name: "get-message-id-by-index", Short: "Show the id of a message by its index, if the broker numbers messages", On: onTopic(), Flags: flags{index},
			Run: func(c *call) error {
				id, err := fetch[storedID](c, "GET ~/getMessageIdByIndex?index={--index}")
				if err != nil {
					return err
				}
				return id.show(c.out, id.String())
			},
		},
		{Name: "last-message-id", Short: "Show the id of a topic's last message", On: stored, Call: "GET ~/lastMessageId", Print: parsed(output.Printer.MessageID)},
	}
}

// parseInstant returns milliseconds since 1970.
func parseInstant(text string) (int64, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z07"} {
		if instant, err := time.Parse(layout, text); err == nil {
			return instant.UnixMilli(), nil
		}
	}
	return 0, fmt.Errorf("%s is not a time such as 2024-03-01T12:30:00Z", cmdline.Quote(text))
}

func messageByID(show func(output.Printer, output.Message) error) command {
	return command{
		Name: "get-message-by-id", Short: "Show a message by its id", On: onPersistentTopic(),
		Flags: flags{cmdline.Int64("-l,--ledgerId", "The first part of the id").Required(), cmdline.Int64("-e,--entryId", "The second part").Required()},
		Run:   func(c *call) error { return showFirstMessage(c, "GET ~/ledger/{-l}/entry/{-e}", show) },
	}
}

func showFirstMessage(c *call, template string, show func(output.Printer, output.Message) error) error {
	response, err := c.send(template, nil)
	if err != nil {
		return err
	}
	messages, err := messagesIn(response)
	if err != nil {
		return err
	}
	messages[0].Marker = nil
	return show(c.out, c.steady(messages[0]))
}

func peekMessages() command {
	count := cmdline.Int32("-n,--count", "The number of messages").Default("1").Check(positive[int32]("The count"))
	markers := cmdline.Bool("-ssm,--show-server-marker", "Show the entries that the broker wrote for itself too")
	isolation := cmdline.Enum("-til,--transaction-isolation-level", "Whether the messages of open and aborted transactions are left out",
		"READ_COMMITTED", "READ_UNCOMMITTED").Default("READ_COMMITTED")
	isShown := func(header http.Header) bool {
		isCommitted := header.Get(txnAborted) != "true" && header.Get(txnUncommitted) != "true" && header.Get(txnConsumable) != "false"
		return (markers.Value || header.Get(markerType) == "") && (isCommitted || isolation.Value == "READ_UNCOMMITTED")
	}
	return command{
		Name: "peek-messages", Short: "Show a subscription's next messages, and leave them unacknowledged", On: onPersistentTopic(),
		Flags: flags{subscriptionFlag(), count, markers, isolation}, Example: "pulsar-admin topics peek-messages orders -s billing -n 5",
		Run: func(c *call) error {
			return c.out.Series(func(out output.Printer) error { return peek(c, out, int(count.Value), isShown) })
		},
	}
}

func peek(c *call, out output.Printer, count int, isShown func(http.Header) bool) error {
	for position, shown := 1, 0; shown < count; position++ {
		response, err := c.send(fmt.Sprintf("GET %s/position/%d", subscriptionPath, position), nil)
		// A missing topic has the same status as the end of the backlog.
		if api.StatusOf(err) == http.StatusNotFound && (position > 1 || strings.HasPrefix(err.Error(), "Message")) {
			return nil
		} else if err != nil {
			return err
		}
		if !isShown(response.Header) {
			continue
		}
		messages, err := messagesIn(response)
		if err != nil {
			return err
		}
		for _, message := range messages[:min(len(messages), count-shown)] {
			message.Follows, shown = shown > 0, shown+1
			if err := out.Message(c.steady(message)); err != nil {
				return err
			}
		}
	}
	return nil
}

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
