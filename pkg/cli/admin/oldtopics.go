package admin

import (
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// borrow takes rows of `topics` by name, for one of the two groups that it replaced.
func borrow(from []command, on target, verbs ...string) []command {
	rows := make([]command, len(verbs))
	for i, verb := range verbs {
		rows[i] = from[slices.IndexFunc(from, func(row command) bool { return row.Name == verb })]
		rows[i].On, rows[i].Example = on, ""
	}
	return rows
}

func persistentCommands() []command {
	topics := topicCommands()
	stored := onPersistentTopic()
	skipAll := borrow(topics, stored, "clear-backlog")[0]
	skipAll.Name = "skip-all"
	grant := topicGrant(
		cmdline.String("--role", "The role").Required(),
		cmdline.RepeatedEnum("--actions", "One thing that it may do", api.Actions()...),
	)
	grant.Example = ""
	return slices.Concat(
		borrow(topics, onNamespace(), "list", "list-partitioned-topics"),
		borrow(topics, onTopic(), "permissions", "revoke-permission", "lookup", "bundle-range", "truncate"),
		borrow(topics, stored, "unload", "subscriptions", "unsubscribe", "create-subscription", "stats-internal",
			"partitioned-stats-internal", "skip", "expire-messages", "expire-messages-all-subscriptions",
			"create-partitioned-topic", "update-partitioned-topic", "get-partitioned-topic-metadata",
			"delete-partitioned-topic", "peek-messages", "last-message-id", "reset-cursor", "terminate", "compact",
			"compaction-status"),
		rateCommands(stored, "false"),
		[]command{
			skipAll,
			grant,
			{
				Name:  "delete",
				Short: "Delete a topic that is not partitioned",
				On:    stored,
				Flags: topicDeletionFlags(),
				Call:  "DELETE ~?force={--force}&deleteSchema=true",
			},
			{
				Name:  "info-internal",
				Short: "Show the stored metadata of a topic's log, as one JSON string",
				On:    stored,
				Call:  "GET ~/internal-info",
				Print: func(out output.Printer, body []byte) error {
					document, _ := output.Parse(body) // Pulsar's form takes any text.
					return out.LineFor(document, output.Text(string(body)).Gson(""))
				},
			},
			messageByID(func(out output.Printer, message output.Message) error {
				return out.LineFor(message.Value(), output.HexDump(message.Payload))
			}),
		},
	)
}

func nonPersistentCommands() []command {
	topics := topicCommands()
	fleeting := onTopicIn(names.NonPersistent)
	count := partitionsFlag()
	bundle := cmdline.String("-b,--bundle", "The bundle, such as 0x00000000_0x40000000").Required()
	ns := onNamespace()
	ns.resolve = func(c *call) error {
		err := onNamespace().resolve(c)
		c.path = rest.DomainPath(c.namespace, names.NonPersistent)
		return err
	}
	return slices.Concat(
		borrow(topics, onTopic(), "lookup"),
		borrow(topics, fleeting, "get-partitioned-topic-metadata"),
		[]command{
			{Name: "list", Short: "List a namespace's non-persistent topics", On: ns, Call: "GET ~", Print: asSorted},
			{
				Name:  "list-in-bundle",
				Short: "List a bundle's non-persistent topics",
				On:    ns,
				Flags: flags{bundle},
				Call:  "GET ~/{--bundle}",
				Print: asSorted,
			},
			{
				Name:  "create-partitioned-topic",
				Short: "Create a partitioned topic",
				On:    fleeting,
				Flags: flags{count},
				Call:  "PUT ~/partitions",
				Body:  valueOf(count),
			},
			{
				Name:  "stats",
				Short: "Show a topic's rates, producers and consumers",
				On:    fleeting,
				Call:  "GET ~/stats",
				Print: asJSON,
			},
			{
				Name:  "stats-internal",
				Short: "Show a topic's counters and cursors",
				On:    fleeting,
				Call:  "GET ~/internalStats",
				Print: asJSON,
			},
		},
	)
}
