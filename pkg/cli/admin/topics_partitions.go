package admin

import (
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

func partitionCommands() []command {
	topic := onTopic()
	count := partitionsFlag()
	metadata := cmdline.Map("--metadata,-m", "A property of the topic")
	localOnly := cmdline.Bool("-ulo,--update-local-only", "Leave the topic as it is on the other clusters")
	force := cmdline.Bool("-f,--force", "Go on even if some of the new partitions exist")
	return []command{
		{
			Name:    "create-partitioned-topic",
			Short:   "Create a partitioned topic",
			On:      topic,
			Flags:   flags{count, metadata},
			Example: "pulsar-admin topics create-partitioned-topic orders --partitions 4",
			Run:     func(c *call) error { return createPartitioned(c, count.Value, metadata.Value) },
		},
		{
			Name:    "update-partitioned-topic",
			Short:   "Give a topic more partitions",
			On:      topic,
			Flags:   flags{count, localOnly, force},
			Call:    "POST ~/partitions?updateLocalTopicOnly={-ulo}&force={--force}",
			Body:    valueOf(count),
			Example: "pulsar-admin topics update-partitioned-topic orders --partitions 8",
		},
		{
			Name:  "create-missed-partitions",
			Short: "Create the partitions that a topic should have and lacks",
			On:    topic,
			Call:  "POST ~/createMissedPartitions",
		},
		{
			Name: "get-partitioned-topic-metadata", Short: "Show a topic's number of partitions", On: topic,
			Call: "GET ~/partitions", Print: asDocument(output.PartitionCount),
		},
		{
			Name:  "delete-partitioned-topic",
			Short: "Delete a partitioned topic, with its messages and schema",
			On:    topic,
			Flags: topicDeletionFlags(),
			Call:  "DELETE ~/partitions?force={--force}&deleteSchema=true",
		},
	}
}

func partitionsFlag() *cmdline.Value[int32] {
	return cmdline.Int32("-p,--partitions", "The number of partitions").
		Required().
		Check(positive[int32]("Number of partitions"))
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
