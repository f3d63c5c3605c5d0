package admin

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/codec"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// messageCommands read a topic's messages, or find their ids, and move no subscription.
func messageCommands() []command {
	stored := onPersistentTopic()
	end := cmdline.Enum("-i,--initialPosition", "The end to count from", "earliest", "latest").Default("latest")
	nth := cmdline.Int64("-m,--messagePosition", "Which entry from that end").Default("1")
	when := cmdline.New("-d,--datetime", "instant", "A time with its zone, such as 2024-03-01T12:30:00Z", parseInstant).
		Required()
	index := cmdline.Int64("--index,-i", "The message's number in the topic, from 0").Required()
	return []command{
		peekMessages().withAllPartitions(messagesOfEach),
		command{
			Name:    "examine-messages",
			Short:   "Show a message by its distance from an end of the topic",
			On:      stored,
			Flags:   flags{end, nth},
			Example: "pulsar-admin topics examine-messages orders --initialPosition earliest --messagePosition 3",
			Run: func(c *call) error {
				return showFirstMessage(c,
					"GET ~/examinemessage?initialPosition={-i}&messagePosition={-m}", output.Printer.Message)
			},
		}.withAllPartitions(messagesOfEach),
		messageByID(func(out output.Printer, message output.Message) error {
			message.ShowRedeliveries = true
			return out.Message(message)
		}),
		command{
			Name:  "get-message-id",
			Short: "Show the id of the first message at or after a time",
			On:    stored,
			Flags: flags{when},
			Call:  "GET ~/messageid/{--datetime}",
			Print: parsed(func(out output.Printer, id output.Value) error {
				if id.Kind == output.Null {
					return out.LineFor(id, fmt.Sprint("Cannot find any messages based on timestamp ", when.Value))
				}
				return out.MessageID(id)
			}),
		}.withAllPartitions(idOfEach),
		{
			Name:  "get-message-id-by-index",
			Short: "Show the id of a message by its index, if the broker numbers messages",
			On:    onTopic(),
			Flags: flags{index},
			Run: func(c *call) error {
				id, err := fetch[storedID](c, "GET ~/getMessageIdByIndex?index={--index}")
				if err != nil {
					return err
				}
				return id.show(c.out, id.String())
			},
		},
		command{
			Name: "last-message-id", Short: "Show the id of a topic's last message", On: stored,
			Call: "GET ~/lastMessageId", Print: parsed(output.Printer.MessageID),
		}.withAllPartitions(idOfEach),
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
		Name:  "get-message-by-id",
		Short: "Show a message by its id",
		On:    onPersistentTopic(),
		Flags: flags{
			cmdline.Int64("-l,--ledgerId", "The first part of the id").Required(),
			cmdline.Int64("-e,--entryId", "The second part").Required(),
		},
		Run: func(c *call) error { return showFirstMessage(c, "GET ~/ledger/{-l}/entry/{-e}", show) },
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
	return show(c.out, c.shownMessage(messages[0]))
}

func peekMessages() command {
	count := cmdline.Int32("-n,--count", "The number of messages").Default("1").Check(positive[int32]("The count"))
	markers := cmdline.Bool("-ssm,--show-server-marker", "Show the entries that the broker wrote for itself too")
	isolation := cmdline.Enum("-til,--transaction-isolation-level", "Whether the messages of open and aborted transactions are left out",
		"READ_COMMITTED", "READ_UNCOMMITTED").
		Default("READ_COMMITTED")
	schemaType := cmdline.Enum("-st,--schema-type", "With auto_consume, show each payload as JSON, decoded by its schema",
		"bytes", "auto_consume").
		Default("bytes")
	isShown := func(header http.Header) bool {
		isCommitted := header.Get(txnAborted) != "true" && header.Get(txnUncommitted) != "true" &&
			header.Get(txnConsumable) != "false"
		return (markers.Value || header.Get(markerType) == "") && (isCommitted || isolation.Value == "READ_UNCOMMITTED")
	}
	return command{
		Name:  "peek-messages",
		Short: "Show a subscription's next messages, and leave them unacknowledged",
		On:    onPersistentTopic(),
		Flags: flags{
			subscriptionFlag(),
			count,
			markers,
			isolation,
			schemaType,
		},
		Example: "pulsar-admin topics peek-messages orders -s billing -n 5",
		Run: func(c *call) error {
			decodes := schemaType.Value == "auto_consume"
			return c.out.Series(
				func(out output.Printer) error { return peek(c, out, int(count.Value), isShown, decodes) },
			)
		},
	}
}

func peek(c *call, out output.Printer, count int, isShown func(http.Header) bool, decodes bool) error {
	decoders := map[string]codec.Decoder{}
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
		if err == nil && decodes {
			err = decodeMessages(c, response, messages, decoders)
		}
		if err != nil {
			return err
		}
		for _, message := range messages[:min(len(messages), count-shown)] {
			shown++
			if err := out.Message(c.shownMessage(message)); err != nil {
				return err
			}
		}
	}
	return nil
}
