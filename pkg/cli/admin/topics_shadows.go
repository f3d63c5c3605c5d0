package admin

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

func shadowCommands() []command {
	const sourceKey = "PULSAR.SHADOW_SOURCE"
	topic := onPersistentTopic()
	shadows := cmdline.List("--topics,-t", "The full names of the shadow topics").Required().Once()
	source := cmdline.New("--source,-s", "topic", "The topic whose messages it shares", parsePersistentTopic).Required()
	properties := cmdline.MapList("--properties,-p", "Properties of the shadow topic")
	return []command{
		{
			Name:  "get-shadow-topics",
			Short: "List the topics that share a topic's messages",
			On:    topic,
			Call:  "GET ~/shadowTopics",
			Print: asLines,
		},
		{
			Name:  "set-shadow-topics",
			Short: "Set the topics that share a topic's messages",
			On:    topic,
			Flags: flags{shadows},
			Call:  "PUT ~/shadowTopics",
			Body:  valueOf(shadows),
		},
		{
			Name:  "remove-shadow-topics",
			Short: "Stop sharing a topic's messages",
			On:    topic,
			Call:  "DELETE ~/shadowTopics",
		},
		{
			Name:  "get-shadow-source",
			Short: "Show whose messages a shadow topic shares",
			On:    topic,
			Call:  "GET ~/properties",
			Print: asField(sourceKey),
		},
		{
			Name:  "create-shadow-topic",
			Short: "Create a read-only topic that shares another's messages",
			On:    topic,
			Flags: flags{source, properties},
			Run: func(c *call) error {
				metadata, err := fetch[api.PartitionedMetadata](c, "GET "+rest.TopicPath(source.Value)+"/partitions")
				if err != nil {
					return err
				}
				all := pairsIn(properties)
				all[sourceKey] = source.Value.String()
				if metadata.Partitions == 0 {
					return c.change("PUT ~", all)
				}
				return createPartitioned(c, metadata.Partitions, all)
			},
		},
	}
}
