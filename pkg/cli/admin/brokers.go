package admin

import (
	"fmt"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/output"
)

func brokerCommands() []command {
	const brokers, settings = "/admin/v2/brokers", "/admin/v2/brokers/configuration"
	cluster := named("cluster", brokers)
	broker := cmdline.String("-u,--url", "The broker, as 'brokers list' shows it").Required()
	key := cmdline.String("-c,--config", "The setting's name").Required()
	value := cmdline.String("-v,--value", "Its value").Required()
	topicVersion := cmdline.Enum("-tv,--topic-version", "The form of the name of the topic that is probed", "V1", "V2")
	rate := cmdline.Int32("--max-concurrent-unload-per-sec,-m", "The most bundles to hand over in a second; 0 is no limit").Default("0")
	force := cmdline.Bool("--forced-terminate-topic,-f", "Close topics without waiting for their clients")
	return []command{
		{Name: "list", Short: "List a cluster's running brokers", On: cluster, Call: "GET ~", Print: asSorted, Example: "pulsar-admin brokers list standalone"},
		{Name: "leader-broker", Short: "Show the broker that balances the load", Call: "GET " + brokers + "/leaderBroker", Print: asJSON},
		{
			Name: "namespaces", Short: "List the bundles that a broker serves", On: cluster, Flags: flags{broker}, Call: "GET ~/{--url}/ownedNamespaces",
			Example: "pulsar-admin brokers namespaces standalone --url localhost:8080",
			Print: asMapOf(func(status output.Value) string {
				return fmt.Sprintf("[broker_assignment=%s is_controlled=%s is_active=%s]",
					status.Field("broker_assignment").Java(), status.Field("is_controlled").Java(), status.Field("is_active").Java())
			}),
		},
		{
			Name: "healthcheck", Short: "Check that the broker can take messages", Flags: flags{topicVersion},
			Call: "GET " + brokers + "/health?topicVersion={--topic-version}", Print: asMessage("ok"),
		},
		{Name: "version", Short: "Show the broker's version", Call: "GET " + brokers + "/version", Print: asVerbatim},
		{Name: "get-runtime-config", Short: "Show every setting that is in force", Call: "GET " + settings + "/runtime", Print: asMap},
		{Name: "get-internal-config", Short: "Show where the metadata is kept", Call: "GET " + brokers + "/internal-configuration", Print: asJSON},
		{Name: "list-dynamic-config", Short: "List the settings that can change without a restart", Call: "GET " + settings, Print: asSorted},
		{Name: "get-all-dynamic-config", Short: "Show the settings that were changed without a restart", Call: "GET " + settings + "/values", Print: asMap},
		{
			Name: "update-dynamic-config", Short: "Change a setting on every broker, without a restart", Flags: flags{key, value},
			Example: "pulsar-admin brokers update-dynamic-config --config allowAutoTopicCreation --value false",
			Call:    "POST " + settings + "/{--config}/{--value}",
		},
		{Name: "delete-dynamic-config", Short: "Give a setting its configured value again", Flags: flags{key}, Call: "DELETE " + settings + "/{--config}"},
		{Name: "backlog-quota-check", Short: "Enforce the backlog quotas now", Call: "GET " + brokers + "/backlog-quota-check", Print: asMessage("ok")},
		{
			Name: "shutdown", Short: "Hand the broker's topics over, and stop it", Flags: flags{rate, force},
			Call:  "POST " + brokers + "/shutdown?maxConcurrentUnloadPerSec={-m}&forcedTerminateTopic={-f}",
			Print: asMessage("Successfully shutdown broker gracefully"),
		},
	}
}

// brokerStatsCommands end their output without a newline, as Pulsar's do.
func brokerStatsCommands() []command {
	const stats = "/admin/v2/broker-stats"
	indent := cmdline.Bool("-i,--indent", "Indent the JSON")
	format := func(document output.Value) string { return document.Gson(spacesIf(indent.Value, 4)) }
	whole := parsed(func(out output.Printer, document output.Value) error { return out.Either(document, format(document)) })
	return []command{
		{
			Name: "monitoring-metrics", Short: "Show the broker's metrics, as JSON objects in a row", Flags: flags{indent}, Call: "GET " + stats + "/metrics",
			Print: parsed(func(out output.Printer, groups output.Value) error {
				var text strings.Builder
				for _, group := range groups.Items {
					if text.WriteString(format(group)); indent.Value {
						text.WriteString("\n\n")
					}
				}
				return out.Either(groups, text.String())
			}),
		},
		{
			Name: "topics", Aliases: []string{"destinations"}, Short: "Show the statistics of every loaded topic", Flags: flags{indent},
			Example: "pulsar-admin broker-stats topics --indent", Call: "GET " + stats + "/topics", Print: whole,
		},
		{Name: "mbeans", Short: "Show the management beans of the broker's JVM", Flags: flags{indent}, Call: "GET " + stats + "/mbeans", Print: whole},
		{
			Name: "allocator-stats", Short: "Show a buffer pool: default or ml-cache", On: named("allocator", stats+"/allocator-stats"), Call: "GET ~",
			Print: parsed(func(out output.Printer, pool output.Value) error { return out.Either(pool, pool.Pretty()) }),
		},
		{Name: "load-report", Short: "Show what the broker tells the load balancer", Call: "GET " + stats + "/load-report", Print: asJSON},
	}
}

func spacesIf(isWanted bool, count int) string {
	if !isWanted {
		return ""
	}
	return strings.Repeat(" ", count)
}

func proxyStatsCommands() []command {
	indent := cmdline.Bool("-i,--indent", "Indent the JSON")
	show := parsed(func(out output.Printer, stats output.Value) error {
		return out.LineFor(stats, stats.Gson(spacesIf(indent.Value, 2)))
	})
	return []command{
		{Name: "connections", Short: "Show the rates of each connection through a proxy", Flags: flags{indent}, Call: "GET /proxy-stats/connections", Print: show},
		{Name: "topics", Short: "Show the rates of each topic through a proxy", Flags: flags{indent}, Call: "GET /proxy-stats/topics", Print: show},
	}
}

func bookieCommands() []command {
	const racks = "/admin/v2/bookies/racks-info"
	bookie := cmdline.String("-b,--bookie", "The bookie, as host:port").Required()
	group := cmdline.String("-g,--group", "The group of bookies that it is in").Default("default")
	hostname := cmdline.String("-hn,--hostname", "Its host's name")
	rack := cmdline.String("-r,--rack", "Its rack, such as /eu/rack-a").Required().Check(func(name string) error {
		if name == "" || strings.TrimSpace(name) == "/" {
			return fmt.Errorf("%s names no rack", cmdline.Quote(name))
		}
		return nil
	})
	return []command{
		{Name: "list-bookies", Short: "List the bookies", Call: "GET /admin/v2/bookies/all", Print: asJSON},
		{Name: "racks-placement", Short: "Show the rack of every bookie", Call: "GET " + racks, Print: asJSON},
		{Name: "get-bookie-rack", Short: "Show a bookie's rack", Flags: flags{bookie}, Call: "GET " + racks + "/{--bookie}", Print: asJSON},
		{
			Name: "set-bookie-rack", Short: "Put a bookie in a rack", Flags: flags{bookie, rack, group, hostname},
			Example: "pulsar-admin bookies set-bookie-rack --bookie bookie-1:3181 --rack /eu/rack-a",
			Call:    "POST " + racks + "/{--bookie}?group={--group}",
			Body: func(*call) (any, error) {
				return struct {
					Rack     string  `json:"rack"`
					Hostname *string `json:"hostname,omitzero"`
				}{rack.Value, hostname.Pointer()}, nil
			},
		},
		{Name: "delete-bookie-rack", Short: "Forget a bookie's rack", Flags: flags{bookie}, Call: "DELETE " + racks + "/{--bookie}"},
	}
}

func documentCommands() []command {
	return []command{{
		Name: "generate", Short: "Print the help of some groups, or of all, as Markdown", On: target{args: []string{"group..."}},
		Example: "pulsar-admin documents generate tenants namespaces > reference.md",
		Run: func(c *call) error {
			var page strings.Builder
			if err := cmdline.WriteMarkdown(&page, c.session.root(), c.args); err != nil {
				return err
			}
			return c.out.Either(output.Text(page.String()), page.String())
		},
	}}
}
