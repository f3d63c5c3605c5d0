package admin

import (
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

func brokerCommands() []command {
	const brokers, settings = "/admin/v2/brokers", "/admin/v2/brokers/configuration"
	cluster := named("cluster", brokers)
	broker := cmdline.String("-u,--url", "The broker, as 'brokers list' shows it").Required()
	key := cmdline.String("-c,--config", "The setting's name").Required()
	value := cmdline.String("-v,--value", "Its value").Required()
	topicVersion := cmdline.Enum("-tv,--topic-version", "The form of the name of the topic that is probed", "V1", "V2")
	rate := cmdline.Int32("--max-concurrent-unload-per-sec,-m", "The most bundles to hand over in a second; 0 is no limit").
		Default("0")
	force := cmdline.Bool("--forced-terminate-topic,-f", "Close topics without waiting for their clients")
	return []command{
		{
			Name:    "list",
			Short:   "List a cluster's running brokers",
			On:      cluster,
			Call:    "GET ~",
			Print:   asSorted,
			Example: "pulsar-admin brokers list standalone",
		},
		{
			Name:  "leader-broker",
			Short: "Show the broker that balances the load",
			Call:  "GET " + brokers + "/leaderBroker",
			Print: asJSON,
		},
		{
			Name:    "namespaces",
			Short:   "List the bundles that a broker serves",
			On:      cluster,
			Flags:   flags{broker},
			Call:    "GET ~/{--url}/ownedNamespaces",
			Example: "pulsar-admin brokers namespaces standalone --url localhost:8080",
			Print: asMapOf(func(status output.Value) string {
				return fmt.Sprintf(
					"[broker_assignment=%s is_controlled=%s is_active=%s]",
					status.Field("broker_assignment").
						Java(),
					status.Field("is_controlled").Java(),
					status.Field("is_active").Java(),
				)
			}),
		},
		{
			Name: "healthcheck", Short: "Check that the broker can take messages", Flags: flags{topicVersion},
			Call: "GET " + brokers + "/health?topicVersion={--topic-version}", Print: asMessage("ok"),
			Body: func(c *call) (any, error) {
				if topicVersion.Given {
					return nil, c.goneIn50("--topic-version")
				}
				return nil, nil
			},
		},
		{Name: "version", Short: "Show the broker's version", Call: "GET " + brokers + "/version", Print: asVerbatim},
		{
			Name:  "get-runtime-config",
			Short: "Show every setting that is in force",
			Call:  "GET " + settings + "/runtime",
			Print: asMap,
		},
		{
			Name:  "get-internal-config",
			Short: "Show where the metadata is kept",
			Call:  "GET " + brokers + "/internal-configuration",
			Print: asJSON,
		},
		{
			Name:  "list-dynamic-config",
			Short: "List the settings that can change without a restart",
			Call:  "GET " + settings,
			Print: asSorted,
		},
		{
			Name:  "get-all-dynamic-config",
			Short: "Show the settings that were changed without a restart",
			Call:  "GET " + settings + "/values",
			Print: asMap,
		},
		{
			Name:    "update-dynamic-config",
			Short:   "Change a setting on every broker, without a restart",
			Flags:   flags{key, value},
			Example: "pulsar-admin brokers update-dynamic-config --config allowAutoTopicCreation --value false",
			Call:    "POST " + settings + "/{--config}/{--value}",
		},
		{
			Name:  "delete-dynamic-config",
			Short: "Give a setting its configured value again",
			Flags: flags{key},
			Call:  "DELETE " + settings + "/{--config}",
		},
		{
			Name:  "backlog-quota-check",
			Short: "Enforce the backlog quotas now",
			Call:  "GET " + brokers + "/backlog-quota-check",
			Print: asMessage("ok"),
		},
		{
			Name: "shutdown", Short: "Hand the broker's topics over, and stop it", Flags: flags{rate, force},
			Call:  "POST " + brokers + "/shutdown?maxConcurrentUnloadPerSec={-m}&forcedTerminateTopic={-f}",
			Print: asMessage("Successfully shutdown broker gracefully"),
		},
	}
}
