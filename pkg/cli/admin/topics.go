package admin

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/rest"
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
	domain := cmdline.Enum("-td,--topic-domain", "Only the topics of this domain", "persistent", "non-persistent", "non_persistent")
	bundle := cmdline.String("-b,--bundle", "Only the topics in this bundle, such as 0x00000000_0x40000000")
	system := cmdline.Bool("-ist,--include-system-topic", "Include the topics that the broker keeps for itself")
	list := func(suffix string) func(*call) error {
		return func(c *call) error {
			topics, err := topicsIn(c, c.namespace, names.Domain(strings.ReplaceAll(domain.Value, "_", "-")), suffix)
			if err != nil {
				return err
			}
			return printNames(c.out, topics)
		}
	}
	return []command{
		{
			Name: "list", Short: "List a namespace's topics, each partition on its own", On: onNamespace(), Flags: flags{domain, bundle, system},
			Example: "pulsar-admin topics list public/default", Run: list("?bundle={--bundle}&includeSystemTopic={-ist}"),
		},
		{
			Name: "list-partitioned-topics", Short: "List a namespace's partitioned topics", On: onNamespace(), Flags: flags{system},
			Run: list("/partitioned?includeSystemTopic={-ist}"),
		},
	}
}

// The ends of the two requests that list a namespace's ordinary topics.
const (
	everyTopic            = "?includeSystemTopic=false"
	everyPartitionedTopic = "/partitioned" + everyTopic
)

// topicsIn asks one domain, or else both.
func topicsIn(c *call, ns names.Namespace, only names.Domain, suffix string) (all []string, err error) {
	for _, domain := range []names.Domain{names.Persistent, names.NonPersistent} {
		if cmp.Or(only, domain) != domain {
			continue
		}
		topics, err := fetch[[]string](c, "GET "+rest.DomainPath(ns, domain)+suffix)
		if err != nil {
			return nil, err
		}
		all = append(all, topics...)
	}
	return api.Set(all), nil
}

func topicLifeCommands() []command {
	topic := onTopic()
	metadata := cmdline.Map("--metadata,-m", "A property of the topic")
	properties := cmdline.Map("--property,-p", "A property to add or replace")
	key := cmdline.String("--key,-k", "The key of the property")
	regex := cmdline.Bool("-r,--regex", "Take the name as a regular expression, and delete each topic of its namespace that matches")
	listed := cmdline.Bool("--from-file", "Take the name as that of a file, and delete the topic on each of its lines")
	return []command{
		{
			Name: "create", Short: "Create a topic that is not partitioned", On: topic, Flags: flags{metadata}, Call: "PUT ~", Body: pairsOf(metadata),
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
			Name: "update-properties", Short: "Add or replace properties of a topic", On: topic, Flags: flags{properties},
			Call: "PUT ~/properties", Body: pairsOf(properties),
		},
		{Name: "remove-properties", Short: "Remove a property of a topic", On: topic, Flags: flags{key}, Call: "DELETE ~/properties?key={--key}"},
	}
}

func topicDeletionFlags() flags {
	return flags{
		cmdline.Bool("-f,--force", "Disconnect its producers and consumers first"),
		cmdline.Bool("-d,--deleteSchema", "The schema is deleted with or without this").Hidden(),
	}
}

func deleteTopics(c *call, byPattern, inFile bool) error {
	const deletion = "?force={--force}&deleteSchema=true"
	find := matchingTopics
	switch {
	case byPattern && inFile:
		return cmdline.Usagef("--regex and --from-file are two ways to name the topics: give one of them")
	case inFile:
		find = topicsInFile
	default:
		if err := onTopic().resolve(c); err != nil {
			return err
		}
		if !byPattern {
			return c.change("DELETE ~"+deletion, nil)
		}
	}
	topics, err := find(c)
	if err != nil {
		return err
	}
	var refusals []string
	for _, topic := range topics {
		if err := c.unlessMissing(c.change("DELETE "+rest.TopicPath(topic)+deletion, nil)); api.StatusOf(err) != 0 {
			refusals = append(refusals, fmt.Sprintf("Failed to delete topic: %s. %v", topic, err))
		} else if err != nil {
			return err
		}
	}
	if len(refusals) > 0 {
		return fmt.Errorf("%s\n%d of %d topics were not deleted", strings.Join(refusals, "\n"), len(refusals), len(topics))
	}
	return nil
}

func matchingTopics(c *call) ([]names.Topic, error) {
	pattern, err := regexp.Compile(c.topic.String())
	if err != nil {
		return nil, cmdline.Usagef("Invalid pattern: %v", err)
	}
	all, err := topicsIn(c, c.namespace, "", everyTopic)
	if err != nil {
		return nil, err
	}
	pattern.Longest()
	return parseTopics(slices.DeleteFunc(all, func(name string) bool { return pattern.FindString(name) != name }))
}

func topicsInFile(c *call) ([]names.Topic, error) {
	text, err := source.ReadTextFile(c.args[0])
	if err != nil {
		return nil, fmt.Errorf("read the list of topics: %w", err)
	}
	var lines []string
	for line := range strings.SplitSeq(string(text), "\n") {
		if strings.TrimSpace(line) != "" {
			lines = append(lines, names.Unquote(line))
		}
	}
	return parseTopics(lines)
}

func parseTopics(list []string) (topics []names.Topic, err error) {
	topics = make([]names.Topic, len(list))
	for i, name := range list {
		if topics[i], err = names.ParseTopic(name); err != nil {
			return nil, err
		}
	}
	return topics, nil
}

func partitionCommands() []command {
	topic := onTopic()
	count := partitionsFlag()
	metadata := cmdline.Map("--metadata,-m", "A property of the topic")
	localOnly := cmdline.Bool("-ulo,--update-local-only", "Leave the topic as it is on the other clusters")
	force := cmdline.Bool("-f,--force", "Go on even if some of the new partitions exist")
	return []command{
		{
			Name: "create-partitioned-topic", Short: "Create a partitioned topic", On: topic, Flags: flags{count, metadata},
			Example: "pulsar-admin topics create-partitioned-topic orders --partitions 4",
			Run:     func(c *call) error { return createPartitioned(c, count.Value, metadata.Value) },
		},
		{
			Name: "update-partitioned-topic", Short: "Give a topic more partitions", On: topic, Flags: flags{count, localOnly, force},
			Call: "POST ~/partitions?updateLocalTopicOnly={-ulo}&force={--force}", Body: valueOf(count),
			Example: "pulsar-admin topics update-partitioned-topic orders --partitions 8",
		},
		{Name: "create-missed-partitions", Short: "Create the partitions that a topic should have and lacks", On: topic, Call: "POST ~/createMissedPartitions"},
		{Name: "get-partitioned-topic-metadata", Short: "Show a topic's number of partitions", On: topic, Call: "GET ~/partitions", Print: asJSON},
		{
			Name: "delete-partitioned-topic", Short: "Delete a partitioned topic, with its messages and schema", On: topic, Flags: topicDeletionFlags(),
			Call: "DELETE ~/partitions?force={--force}&deleteSchema=true",
		},
	}
}

func partitionsFlag() *cmdline.Value[int32] {
	return cmdline.Int32("-p,--partitions", "The number of partitions").Required().Check(positive[int32]("Number of partitions"))
}

func createPartitioned(c *call, count int32, properties map[string]string) error {
	const creation = "PUT ~/partitions?createLocalTopicOnly=false"
	if len(properties) == 0 {
		return c.change(creation, count)
	}
	data, err := api.Marshal(api.PartitionedMetadata{Partitions: count, Properties: properties})
	if err != nil {
		return err
	}
	return c.change(creation, rest.Raw{ContentType: api.PartitionedMetadataType, Data: data})
}

func shadowCommands() []command {
	const sourceKey = "PULSAR.SHADOW_SOURCE"
	topic := onPersistentTopic()
	shadows := cmdline.List("--topics,-t", "The full names of the shadow topics").Required().Once()
	source := cmdline.New("--source,-s", "topic", "The topic whose messages it shares", parsePersistentTopic).Required()
	properties := cmdline.MapList("--properties,-p", "Properties of the shadow topic")
	return []command{
		{Name: "get-shadow-topics", Short: "List the topics that share a topic's messages", On: topic, Call: "GET ~/shadowTopics", Print: asLines},
		{
			Name: "set-shadow-topics", Short: "Set the topics that share a topic's messages", On: topic, Flags: flags{shadows},
			Call: "PUT ~/shadowTopics", Body: valueOf(shadows),
		},
		{Name: "remove-shadow-topics", Short: "Stop sharing a topic's messages", On: topic, Call: "DELETE ~/shadowTopics"},
		{Name: "get-shadow-source", Short: "Show whose messages a shadow topic shares", On: topic, Call: "GET ~/properties", Print: asField(sourceKey)},
		{
			Name: "create-shadow-topic", Short: "Create a read-only topic that shares another's messages", On: topic, Flags: flags{source, properties},
			Run: func(c *call) error {
				metadata, err := fetch[api.PartitionedMetadata](c, "GET "+rest.TopicPath(source.Value)+"/partitions")
				if err != nil {
					return err
				}
				all := pairsIn(properties)
				if all[sourceKey] = source.Value.String(); metadata.Partitions == 0 {
					return c.change("PUT ~", all)
				}
				return createPartitioned(c, metadata.Partitions, all)
			},
		},
	}
}
