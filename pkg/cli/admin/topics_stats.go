package admin

import (
	"bytes"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

func topicStatsCommands() []command {
	topic := onTopic()
	metadata := cmdline.Bool("-m,--metadata", "Add each ledger's metadata")
	return slices.Concat(rateCommands(topic, "true"), []command{
		topCommand(),
		lagCommand(),
		{
			Name: "stats-internal", Short: "Show a topic's ledgers and cursors", On: topic, Flags: flags{metadata},
			Call: "GET ~/internalStats?metadata={--metadata}", Print: asDocument(output.InternalStats),
		},
		{
			Name: "partitioned-stats-internal", Short: "Show the ledgers and cursors of each partition", On: topic,
			Call: "GET ~/partitioned-internalStats", Print: asDocument(output.InternalStats),
		},
		{
			Name:  "info-internal",
			Short: "Show the stored metadata of a topic's log",
			On:    topic,
			Call:  "GET ~/internal-info",
			Print: func(out output.Printer, body []byte) error {
				if len(bytes.TrimSpace(body)) == 0 {
					return out.Line("Did not find any internal metadata info")
				}
				return asGson(out, body)
			},
		},
	})
}

// rateCommands takes the default of -sbs, which differs between the groups.
func rateCommands(topic target, withBacklogSize string) []command {
	const query = "getPreciseBacklog={-gpb}&subscriptionBacklogSize={-sbs}&getEarliestTimeInBacklog={-etb}&excludePublishers=false&excludeConsumers=false"
	perPartition := cmdline.Bool("--per-partition", "Add each partition's own statistics")
	detail := flags{
		cmdline.Bool("-gpb,--get-precise-backlog", "Count the backlog exactly"),
		cmdline.Bool("-sbs,--get-subscription-backlog-size", "Whether to measure each subscription's backlog in bytes; alone, it reverses the default").
			Default(withBacklogSize),
		cmdline.Bool("-etb,--get-earliest-time-in-backlog",
			"Add the publish time of the oldest message in the backlog"),
	}
	return []command{
		command{
			Name: "stats", Short: "Show a topic's rates, backlogs, producers and consumers", On: topic, Flags: detail,
			Example: "pulsar-admin topics stats orders | jq .subscriptions.billing.msgBacklog",
			Call:    "GET ~/stats?" + query, Print: asDocument(output.Stats),
		}.withAllPartitions(func(c *call, plain command, partitions []*call) error {
			if !partitions[0].isOneOfSeveral {
				return plain.run(c)
			}
			return c.show("GET ~/partitioned-stats?perPartition=true&"+query, asDocument(output.Stats))
		}),
		{
			Name:  "partitioned-stats",
			Short: "Show the statistics of all partitions together",
			On:    topic,
			Flags: append(flags{perPartition}, detail...),
			Call:  "GET ~/partitioned-stats?perPartition={--per-partition}&" + query,
			Print: parsed(func(out output.Printer, stats output.Value) error {
				if !perPartition.Value {
					stats = stats.With("partitions", output.Value{Kind: output.Object})
				}
				return out.Versioned(output.Stats, stats)
			}),
		},
	}
}
