package admin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

func topicCommands() []command {
	return slices.Concat(
		topicListCommands(),
		topicLifeCommands(),
		partitionCommands(),
		topicAccessCommands(),
		topicStatsCommands(),
		subscriptionCommands(),
		cursorCommands(),
		messageCommands(),
		topicLogCommands(),
		shadowCommands(),
		olderTopicPolicyCommands(),
	)
}

func topicListCommands() []command {
	domain := cmdline.Enum("-td,--topic-domain",
		"Only the topics of this domain", "persistent", "non-persistent", "non_persistent")
	bundle := cmdline.String("-b,--bundle", "Only the topics in this bundle, such as 0x00000000_0x40000000")
	system := cmdline.Bool("-ist,--include-system-topic", "Include the topics that the broker keeps for itself")
	properties := cmdline.Map("-p,--property", "A property for the broker's plugin that lists topics, if it has one")
	list := func(suffix string) func(*call) error {
		return func(c *call) error {
			only := names.Domain(strings.ReplaceAll(domain.Value, "_", "-"))
			topics, err := topicsWith(c, c.namespace, only, suffix, properties.Value)
			if err != nil {
				return err
			}
			return printNames(c.out, topics)
		}
	}
	return []command{
		{
			Name:    "list",
			Short:   "List a namespace's topics, each partition on its own",
			On:      onNamespace(),
			Flags:   flags{domain, bundle, system, properties},
			Example: "pulsar-admin topics list public/default",
			Run:     list("?bundle={--bundle}&includeSystemTopic={-ist}"),
		},
		{
			Name:  "list-partitioned-topics",
			Short: "List a namespace's partitioned topics",
			On:    onNamespace(),
			Flags: flags{system},
			Run:   list("/partitioned?includeSystemTopic={-ist}"),
		},
	}
}

// The ends of the two requests that list a namespace's ordinary topics.
const (
	everyTopic            = "?includeSystemTopic=false"
	everyPartitionedTopic = "/partitioned" + everyTopic
)

// topicsIn asks one domain, or else both.
func topicsIn(c *call, ns names.Namespace, only names.Domain, suffix string) ([]string, error) {
	return topicsWith(c, ns, only, suffix, nil)
}

// topicsWith sends properties with the request for the persistent topics.
func topicsWith(
	c *call, ns names.Namespace, only names.Domain, suffix string, properties map[string]string,
) ([]string, error) {
	var all []string
	var refusal error
	for _, domain := range []names.Domain{names.Persistent, names.NonPersistent} {
		if cmp.Or(only, domain) != domain {
			continue
		}
		request := "GET " + rest.DomainPath(ns, domain) + suffix
		if domain == names.Persistent {
			request += propertiesQuery(properties)
		}
		topics, err := fetch[[]string](c, request)
		if err != nil && api.StatusOf(err) == 0 {
			return nil, err
		}
		refusal = cmp.Or(refusal, err) // Pulsar's tool sends both requests, whatever the first one's answer.
		all = append(all, topics...)
	}
	if refusal != nil {
		return nil, refusal
	}
	return api.Set(all), nil
}

func topicLifeCommands() []command {
	topic := onTopic()
	metadata := cmdline.Map("--metadata,-m", "A property of the topic")
	properties := cmdline.Map("--property,-p", "A property to add or replace")
	key := cmdline.String("--key,-k", "The key of the property")
	regex := cmdline.Bool(
		"-r,--regex",
		"Take the name as a regular expression, and delete each topic of its namespace that matches",
	)
	listed := cmdline.Bool("--from-file", "Take the name as that of a file, and delete the topic on each of its lines")
	return []command{
		{
			Name:    "create",
			Short:   "Create a topic that is not partitioned",
			On:      topic,
			Flags:   flags{metadata},
			Call:    "PUT ~",
			Body:    pairsOf(metadata),
			Example: "pulsar-admin topics create orders\npulsar-admin topics create persistent://acme/shop/orders -m owner=payments",
		},
		{
			Name: "delete", Short: "Delete a topic that is not partitioned, with its messages and schema",
			On: target{args: []string{"topic"}}, Flags: append(topicDeletionFlags(), regex, listed),
			Example: "pulsar-admin topics delete orders\npulsar-admin topics delete --regex 'acme/shop/tmp-.*'",
			Run:     func(c *call) error { return deleteTopics(c, regex.Value, listed.Value) },
		},
		{Name: "unload", Short: "Close a topic, so that its clients connect again", On: topic, Call: "PUT ~/unload"},
		{Name: "get-properties", Short: "Show a topic's properties", On: topic, Call: "GET ~/properties", Print: asMap},
		{
			Name:  "update-properties",
			Short: "Add or replace properties of a topic",
			On:    topic,
			Flags: flags{properties},
			Call:  "PUT ~/properties",
			Body:  pairsOf(properties),
		},
		{
			Name:  "remove-properties",
			Short: "Remove a property of a topic",
			On:    topic,
			Flags: flags{key},
			Call:  "DELETE ~/properties?key={--key}",
		},
	}
}

func parseTopics(list []string) (topics []names.Topic, err error) {
	topics = make([]names.Topic, len(list))
	for i, name := range list {
		topics[i], err = names.ParseTopic(name)
		if err != nil {
			return nil, err
		}
	}
	return topics, nil
}
