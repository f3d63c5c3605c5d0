package admin

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
)

func topicCommands() []command {
	topic := onTopic()
	metadata := cmdline.Map("--metadata,-m", "A property of the topic")
	subscription := cmdline.String("-s,--subscription", "The subscription").Required()
	start := cmdline.New("-m,--messageId", "id", "Where it starts: ledgerId:entryId, earliest or latest", api.ParseMessageID).Default("latest")
	replicated := cmdline.Bool("-r,--replicated", "Keep its position in step across clusters")
	properties := cmdline.Map("--property,-p", "A property of the subscription")
	precise := cmdline.Bool("-gpb,--get-precise-backlog", "Count the backlog exactly")
	backlogSize := cmdline.Bool("-sbs,--get-subscription-backlog-size", "Leave out each subscription's backlog size").Default("true")
	earliest := cmdline.Bool("-etb,--get-earliest-time-in-backlog", "Add the publish time of the oldest message in the backlog")
	return []command{
		{Name: "list", Short: "List a namespace's topics", On: onNamespace(), Run: listTopics},
		{Name: "create", Short: "Create a topic that is not partitioned", On: topic, Flags: flags{metadata}, Call: "PUT ~", Body: valueOf(metadata)},
		{Name: "subscriptions", Short: "List a topic's subscriptions", On: topic, Call: "GET ~/subscriptions", Print: asSorted},
		{Name: "permissions", Short: "Show what each role may do on a topic", On: topic, Call: "GET ~/permissions", Print: asMap},
		{
			Name: "create-subscription", Short: "Create a subscription", On: topic, Flags: flags{subscription, start, replicated, properties},
			Call: "PUT ~/subscription/{--subscription}?replicated={--replicated}",
			Body: func(*call) (any, error) {
				position := api.PositionAt(start.Value)
				position.Properties = properties.Value
				return position, nil
			},
		},
		{
			Name: "stats", Short: "Show a topic's rates, backlogs, producers and consumers", On: topic, Flags: flags{precise, backlogSize, earliest},
			Call: "GET ~/stats?getPreciseBacklog={-gpb}&subscriptionBacklogSize={-sbs}&getEarliestTimeInBacklog={-etb}" +
				"&excludePublishers=false&excludeConsumers=false",
			Print: asJSON,
		},
	}
}

func listTopics(c *call) error {
	var all []string
	for _, domain := range []names.Domain{names.Persistent, names.NonPersistent} {
		topics, err := fetch[[]string](c, "GET "+adminRoot(c.namespace)+"/"+string(domain)+"/"+c.namespace.String()+"?includeSystemTopic=false")
		if err != nil {
			return err
		}
		all = append(all, topics...)
	}
	return printNames(c.out, all)
}
