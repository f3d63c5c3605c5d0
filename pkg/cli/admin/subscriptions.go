package admin

import (
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// subscriptionPath is the path of the subscription that subscriptionFlag names.
const subscriptionPath = "~/subscription/{--subscription}"

func subscriptionFlag() *cmdline.Value[string] {
	return cmdline.String("-s,--subscription", "The subscription").Required()
}

func messageIDFlag(spellings, help string) *cmdline.Value[api.MessageID] {
	return cmdline.New(spellings, "id", help+": ledgerId:entryId, earliest or latest", api.ParseMessageID)
}

func subscriptionCommands() []command {
	topic := onTopic()
	stored := onPersistentTopic()
	subscription := subscriptionFlag()
	start := messageIDFlag("-m,--messageId", "Where it starts").Default("latest")
	replicated := cmdline.Bool("-r,--replicated", "Keep its position in step across clusters")
	properties := cmdline.Map("--property,-p", "A property of the subscription")
	clearAll := cmdline.Bool("--clear,-c", "Remove all of its properties")
	force := cmdline.Bool("-f,--force", "Disconnect its consumers first")
	enable := cmdline.Bool("--enable,-e", "Keep its position in step")
	disable := cmdline.Bool("--disable,-d", "Let each cluster keep its own")
	return []command{
		{
			Name:  "subscriptions",
			Short: "List a topic's subscriptions",
			On:    topic,
			Call:  "GET ~/subscriptions",
			Print: asSorted,
		},
		{
			Name:    "create-subscription",
			Short:   "Create a subscription",
			On:      topic,
			Flags:   flags{subscription, start, replicated, properties},
			Example: "pulsar-admin topics create-subscription orders -s billing --messageId earliest",
			Call:    "PUT " + subscriptionPath + "?replicated={--replicated}",
			Body: func(*call) (any, error) {
				position := api.PositionAt(start.Value)
				position.Properties = properties.Value
				return position, nil
			},
		},
		{
			Name:    "unsubscribe",
			Short:   "Delete a subscription",
			On:      topic,
			Flags:   flags{subscription, force},
			Example: "pulsar-admin topics unsubscribe orders -s billing",
			Run:     func(c *call) error { return moveSubscription(c, "DELETE "+subscriptionPath+"?force={--force}", nil) },
		},
		{
			Name:  "get-subscription-properties",
			Short: "Show a subscription's properties",
			On:    topic,
			Flags: flags{subscription},
			Call:  "GET " + subscriptionPath + "/properties",
			Print: parsed(
				func(out output.Printer, pairs output.Value) error { return out.LineFor(pairs, pairs.Compact()) },
			),
		},
		{
			Name: "update-subscription-properties", Short: "Replace all of a subscription's properties", On: topic,
			Flags: flags{subscription, properties, clearAll}, Call: "PUT " + subscriptionPath + "/properties",
			Body: func(*call) (any, error) {
				if properties.Given == clearAll.Value {
					return nil, either(properties, clearAll)
				}
				return pairsIn(properties), nil
			},
		},
		{
			Name:  "get-replicated-subscription-status",
			Short: "Show whether a subscription is kept in step across clusters",
			On:    stored,
			Flags: flags{subscription},
			Call:  "GET " + subscriptionPath + "/replicatedSubscriptionStatus",
			Print: asMap,
		},
		{
			Name:  "set-replicated-subscription-status",
			Short: "Set whether a subscription is kept in step across clusters",
			On:    stored,
			Flags: flags{
				subscription,
				enable,
				disable,
			},
			Call: "POST " + subscriptionPath + "/replicatedSubscriptionStatus",
			Body: func(*call) (any, error) {
				if enable.Value == disable.Value {
					return nil, either(enable, disable)
				}
				return enable.Value, nil
			},
		},
	}
}

// cursorCommands move a subscription through its topic, or measure what lies ahead of it.
func cursorCommands() []command {
	topic := onTopic()
	stored := onPersistentTopic()
	subscription := subscriptionFlag()
	count := cmdline.Int64("-n,--count", "The number of messages").Required()
	age := cmdline.Ago("-t,--expireTime", "Expire the messages that are older than this, such as 90s, 10m or 3d").
		Required()

	after := messageIDFlag("--messageId,-m", "Count from here").Default("-1:-1")
	return []command{
		{
			Name:    "skip",
			Short:   "Acknowledge the next messages of a subscription",
			On:      topic,
			Flags:   flags{subscription, count},
			Example: "pulsar-admin topics skip orders -s billing -n 10",
			Call:    "POST " + subscriptionPath + "/skip/{--count}",
		},
		{
			Name:    "clear-backlog",
			Short:   "Acknowledge all of a subscription's messages",
			On:      topic,
			Flags:   flags{subscription},
			Example: "pulsar-admin topics clear-backlog orders -s billing",
			Call:    "POST " + subscriptionPath + "/skip_all",
		},
		expireMessages(),
		{
			Name:  "expire-messages-all-subscriptions",
			Short: "Acknowledge old messages on every subscription",
			On:    topic,
			Flags: flags{age},
			Call:  "POST ~/all_subscription/expireMessages/{--expireTime}",
		},
		resetCursor(),
		command{
			Name:  "get-backlog-size",
			Short: "Show the bytes from a message to the end of the topic",
			On:    stored,
			Flags: flags{after},
			Call:  "PUT ~/backlogSize",
			Body:  func(*call) (any, error) { return api.PositionAt(after.Value), nil },
			Print: asJSON,
		}.withAllPartitions(sumOfSizes(after)),
		analyzeBacklogCommand(stored, subscription),
	}
}

func positionInPartition(c *call, id api.MessageID) api.Position {
	position := api.PositionAt(id)
	_, index := c.topic.CutPartition()
	position.PartitionIndex = int32(index)
	return position
}

func expireMessages() command {
	age := cmdline.Seconds("-t,--expireTime", "Expire the messages that are older than this, such as 90s, 10m or 3d")
	upTo := messageIDFlag("--position,-p", "Expire the messages up to this one")
	exclude := cmdline.Bool("-e,--exclude-reset-position", "Move the position on by one message")
	return command{
		Name:    "expire-messages",
		Short:   "Acknowledge a subscription's old messages",
		On:      onTopic(),
		Flags:   flags{subscriptionFlag(), age, upTo, exclude},
		Example: "pulsar-admin topics expire-messages orders -s billing --expireTime 2h",
		Run: func(c *call) error {
			if byAge := age.Given && age.Value >= 0; byAge == upTo.Given {
				return either(age, upTo)
			} else if byAge {
				return c.change("POST "+subscriptionPath+"/expireMessages/{--expireTime}", nil)
			}
			position := positionInPartition(c, upTo.Value)
			position.Excluded = exclude.Value
			return c.change("POST "+subscriptionPath+"/expireMessages", position)
		},
	}
}

// moveSubscription sends a request after which pulsar-client must not go on from inside a batch.
func moveSubscription(c *call, template string, body any) error {
	if err := c.change(template, body); err != nil {
		return err
	}
	name, _, _ := c.flagText("{--subscription}")
	return c.session.config.DropBookmarks(c.topic, name)
}

func resetCursor() command {
	since := cmdline.Rewind(
		"--time,-t",
		"Go to this time: how long ago, such as 90s, 1h30m or 3d, or a date such as 2025-01-31T12:00Z",
	)
	id := messageIDFlag("--messageId,-m", "Go to this message")
	exclude := cmdline.Bool("-e,--exclude-reset-position", "Start after that message")
	return command{
		Name:    "reset-cursor",
		Short:   "Move a subscription to a time or a message",
		On:      onPersistentTopic(),
		Flags:   flags{subscriptionFlag(), since, id, exclude},
		Example: "pulsar-admin topics reset-cursor orders -s billing --time 1h\npulsar-admin topics reset-cursor orders -s billing --messageId earliest",
		Run: func(c *call) error {
			switch {
			case id.Given && since.Given:
				c.warn("--time has no effect beside --messageId")
			case since.Given:
				return moveSubscription(
					c,
					fmt.Sprintf("POST %s/resetcursor/%d", subscriptionPath, since.Value.UnixMilli()),
					nil,
				)
			case !id.Given:
				return either(since, id)
			}
			position := api.PositionAt(id.Value)
			position.Excluded = exclude.Value
			return moveSubscription(c, "POST "+subscriptionPath+"/resetcursor", position)
		},
	}.withAllPartitions(func(c *call, plain command, partitions []*call) error {
		if !id.Given {
			return plain.run(c) // A broker moves every partition to a time.
		}
		return runOnEach(plain, partitions, id)
	})
}
