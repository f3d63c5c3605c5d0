package admin

import (
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// topicAccessCommands say who may use a topic, and which broker serves it.
func topicAccessCommands() []command {
	topic := onTopic()
	role := cmdline.String("-r,--role", "The role").Required()
	byBroker := cmdline.Bool("-s,--sort-by-broker", "Print a line for each broker, with its partitions")
	return []command{
		{
			Name:  "permissions",
			Short: "Show what each role may do on a topic",
			On:    topic,
			Call:  "GET ~/permissions",
			Print: asMap,
		},
		topicGrant(role, cmdline.EnumList("-a,--actions", "What it may do", api.Actions()...)),
		{
			Name:  "revoke-permission",
			Short: "Take back what a role was granted on a topic",
			On:    topic,
			Flags: flags{role},
			Call:  "DELETE ~/permissions/{--role}",
		},
		{
			Name: "lookup", Short: "Show the address of the broker that serves a topic", On: topic,
			Run: func(c *call) error {
				address, err := brokerOf(c, c.topic)
				if err != nil {
					return err
				}
				return c.out.Result(output.Text(address))
			},
		},
		{
			Name:  "partitioned-lookup",
			Short: "Show the broker that serves each partition",
			On:    topic,
			Flags: flags{byBroker},
			Run:   func(c *call) error { return lookUpPartitions(c, byBroker.Value) },
		},
		{
			Name: "bundle-range", Short: "Show the bundle that a topic belongs to", On: topic,
			Run: func(c *call) error { return c.show("GET "+rest.LookupPath(c.topic)+"/bundle", asText) },
		},
	}
}

func topicGrant(role cmdline.Flag, actions *cmdline.Value[[]api.Action]) command {
	return command{
		Name:    "grant-permission",
		Short:   "Let a role act on a topic",
		On:      onTopic(),
		Flags:   flags{role, actions.Required()},
		Example: "pulsar-admin topics grant-permission orders --role billing --actions produce,consume",
		Call:    "POST ~/permissions/{--role}",
		Body:    func(*call) (any, error) { return api.ActionSet(actions.Value), nil },
	}
}

// brokerOf gives the TLS address to one who asks over TLS.
func brokerOf(c *call, topic names.Topic) (string, error) {
	found, err := fetch[struct{ BrokerURL, BrokerURLTLS string }](c, "GET "+rest.LookupPath(topic))
	if err == nil && found.BrokerURLTLS != "" && c.session.client.UsesTLS() {
		return found.BrokerURLTLS, nil
	}
	return found.BrokerURL, err
}

func lookUpPartitions(c *call, byBroker bool) error {
	metadata, err := fetch[api.PartitionedMetadata](c, "GET ~/partitions")
	if err != nil {
		return err
	}
	if metadata.Partitions <= 0 {
		return fmt.Errorf("the topic %s is not a partitioned topic", c.topic)
	}
	brokers := output.Value{Kind: output.Object}
	served := output.Value{Kind: output.Object}
	for index := range int(metadata.Partitions) {
		partition := c.topic.Partition(index)
		address, err := brokerOf(c, partition)
		if err != nil {
			return err
		}
		brokers.Items = append(brokers.Items, output.Value{Kind: output.String, Key: partition.String(), Text: address})
		served = served.With(
			address,
			output.ArrayOf(append(served.Field(address).Items, output.Text(partition.String()))...),
		)
	}
	if byBroker {
		return c.out.Map(served, output.Value.Java)
	}
	return c.out.Entries(brokers, output.Value.Java)
}
