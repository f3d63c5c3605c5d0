package admin

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

const scalablePath = "/admin/v2/scalable"

// onScalableTopic takes the name of an ordinary topic too, as migrate needs.
func onScalableTopic() target {
	return target{[]string{"scalable-topic"}, func(c *call) error {
		return c.resolveScalable(strings.TrimPrefix(names.Unquote(c.args[0]), "topic://"))
	}}
}

func (c *call) resolveScalable(name string) error {
	topic, err := parsePersistentTopic(name)
	if err != nil {
		return err
	}
	tenant, namespace, _ := strings.Cut(topic.Namespace.String(), "/")
	c.path = scalablePath + escapedPath(tenant, namespace, topic.Local)
	return nil
}

func onSegment() target {
	return target{[]string{"segment"}, func(c *call) error {
		parts := regexp.MustCompile(`^segment://(.+)/[[:xdigit:]]+-[[:xdigit:]]+-(\d+)$`).FindStringSubmatch(c.args[0])
		if parts == nil {
			return cmdline.Usagef("%s is not segment://tenant/namespace/topic/START-END-ID", cmdline.Quote(c.args[0]))
		}
		err := c.resolveScalable(parts[1])
		c.path += "/segments/" + parts[2]
		return err
	}}
}

// saying prints a message about the command's target once the request has succeeded.
func (row command) saying(message func(target string) string) command {
	plain := row
	row.Run = func(c *call) error {
		plain.Print = asMessage(message(c.args[0]))
		return plain.run(c)
	}
	return row
}

func scalableTopicCommands() []command {
	properties := cmdline.MapList("-p,--property", "Properties of the topic")
	segments := cmdline.Int32("-s,--segments", "How many segments it starts with").Default("1")
	forceMigration := cmdline.Bool("-f,--force", "Go ahead while clients of the older API are connected")
	forceDeletion := cmdline.Bool("-f,--force", "Delete it even while it is in use")
	return slices.Concat([]command{
		scalableList(),
		{
			Name:  "segment-stats",
			Short: "Show a segment's statistics",
			On:    onSegment(),
			Call:  "GET ~/stats",
			Print: asJSON,
		},
	}, slices.Concat(verbs{
		command{
			Name: "create", Short: "Create a scalable topic", Flags: flags{segments, properties},
			Example: "pulsar-admin scalable-topics create public/default/orders --segments 4",
			Call:    "PUT ~?numInitialSegments={--segments}",
			Body: func(*call) (any, error) {
				if len(properties.Value) == 0 {
					return nil, nil
				}
				return trimmed(properties.Value), nil
			},
		}.saying(func(topic string) string {
			return fmt.Sprintf("Created scalable topic %s with %d segment(s)", topic, segments.Value)
		}),
		command{
			Name: "migrate", Short: "Turn an ordinary topic into a scalable one", Flags: flags{forceMigration},
			Call: "POST ~/migrate?force={--force}",
		}.saying(func(topic string) string { return "Migrated topic " + topic + " to a scalable topic" }),
		command{
			Name:  "delete",
			Short: "Delete a scalable topic",
			Flags: flags{forceDeletion},
			Call:  "DELETE ~?force={--force}",
		}.saying(func(topic string) string { return "Deleted scalable topic " + topic }),
		{Name: "get-metadata", Short: "Show a topic's segments", Call: "GET ~", Print: parsed(printLayout)},
		{Name: "stats", Short: "Show a topic's statistics", Call: "GET ~/stats", Print: asJSON},
	}, segmentVerbs(), scalableSubscriptionVerbs(), scalablePermissionVerbs()).on(onScalableTopic()))
}

// printLayout leaves out the fields that Pulsar's tool drops. --output has them all.
func printLayout(out output.Printer, layout output.Value) error {
	without := func(object output.Value, keys ...string) output.Value {
		for _, key := range keys {
			object = object.With(key, output.Value{})
		}
		return object
	}
	if out.Format != "" || layout.Kind != output.Object {
		return out.JSON(layout)
	}
	segments := layout.Field("segments").Each(func(segment output.Value) output.Value {
		return without(segment, "createdAtMs", "sealedAtMs", "root", "leaf")
	})
	return out.JSON(without(layout, "deleted").With("segments", segments))
}

// trimmed drops the spaces around each pair of a list such as "a=1, b=2".
func trimmed(pairs map[string]string) map[string]string {
	result := map[string]string{}
	for key, value := range pairs {
		result[strings.TrimLeft(key, " ")] = strings.TrimRight(value, " ")
	}
	return result
}

func scalableList() command {
	filter := cmdline.MapList("-p,--property", "Only the topics that have all of these properties")
	return command{
		Name: "list", Short: "List a namespace's scalable topics", On: onNamespace(), Flags: flags{filter},
		Run: func(c *call) error {
			query := url.Values{}
			wanted := trimmed(filter.Value)
			for _, key := range slices.Sorted(maps.Keys(wanted)) {
				query.Add("property", key+"="+wanted[key])
			}
			path := scalablePath + escapedPath(strings.Split(c.namespace.String(), "/")...)
			return c.show("GET "+path+"?"+query.Encode(), asSorted)
		},
	}
}

func segmentVerbs() verbs {
	id := cmdline.Int64("-s,--segment-id", "The segment").Required()
	first := cmdline.Int64("--segment-id-1", "One segment").Required()
	second := cmdline.Int64("--segment-id-2", "The segment next to it").Required()
	return verbs{
		command{
			Name: "split-segment", Short: "Seal a segment, and give each half of its keys a new one", Flags: flags{id},
			Call: "POST ~/split/{--segment-id}",
		}.saying(func(topic string) string { return fmt.Sprintf("Split segment %d of topic %s", id.Value, topic) }),
		command{
			Name:  "merge-segments",
			Short: "Seal two segments, and give their keys to a new one",
			Flags: flags{first, second},
			Call:  "POST ~/merge/{--segment-id-1}/{--segment-id-2}",
		}.saying(func(topic string) string {
			return fmt.Sprintf("Merged segments %d and %d of topic %s", first.Value, second.Value, topic)
		}),
	}
}

func scalableSubscriptionVerbs() verbs {
	subscription := cmdline.String("-s,--subscription", "The subscription").Required()
	ago := cmdline.Ago("-t,--time", "How long ago, such as 10m or 3h").Required()
	const path = "POST ~/subscriptions/{--subscription}"
	return verbs{
		{
			Name: "seek", Short: "Move a subscription to a time, on every segment", Flags: flags{subscription, ago},
			Run: func(c *call) error {
				millis := ago.Value * 1000
				moment := time.Now().UnixMilli() - millis
				if err := c.change(fmt.Sprintf("%s/seek?timestamp=%d", path, moment), nil); err != nil {
					return err
				}
				done := fmt.Sprintf("Reset subscription %s on topic %s", subscription.Value, c.args[0])
				return c.out.LineFor(output.Text(done),
					fmt.Sprintf("%s to timestamp %d (%dms ago)", done, moment, millis))
			},
		},
		command{
			Name: "clear-backlog", Short: "Skip all of a subscription's messages", Flags: flags{subscription},
			Call: path + "/skip-all",
		}.saying(func(topic string) string {
			return "Cleared backlog of subscription " + subscription.Value + " on topic " + topic
		}),
	}
}

func scalablePermissionVerbs() verbs {
	role := cmdline.String("-r,--role", "The role").Required()
	actions := cmdline.EnumList("-a,--actions", "What it may do", api.Actions()...).Required()
	return verbs{
		{Name: "permissions", Short: "Show what each role may do on a topic", Call: "GET ~/permissions", Print: asMap},
		command{
			Name: "grant-permission", Short: "Let a role act on a topic", Flags: flags{role, actions},
			Call: "POST ~/permissions/{--role}",
			Body: func(*call) (any, error) { return api.ActionSet(actions.Value), nil },
		}.saying(func(topic string) string {
			return fmt.Sprintf("Granted %s to role %s on topic %s",
				output.Texts(actions.Value).Java(), role.Value, topic)
		}),
		command{
			Name: "revoke-permission", Short: "Take back what a role was granted on a topic", Flags: flags{role},
			Call: "DELETE ~/permissions/{--role}",
		}.saying(func(topic string) string {
			return "Revoked the permissions of role " + role.Value + " on topic " + topic
		}),
	}
}
