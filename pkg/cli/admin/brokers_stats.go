package admin

import (
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// brokerStatsCommands end their output without a newline, as Pulsar's do.
func brokerStatsCommands() []command {
	const stats = "/admin/v2/broker-stats"
	indent := cmdline.Bool("-i,--indent", "Indent the JSON")
	format := func(document output.Value) string { return document.Gson(spacesIf(indent.Value, 4)) }
	whole := parsed(
		func(out output.Printer, document output.Value) error { return out.Either(document, format(document)) },
	)
	return []command{
		{
			Name:  "monitoring-metrics",
			Short: "Show the broker's metrics, as JSON objects in a row",
			Flags: flags{indent},
			Call:  "GET " + stats + "/metrics",
			Print: parsed(func(out output.Printer, groups output.Value) error {
				var text strings.Builder
				for _, group := range groups.Items {
					text.WriteString(format(group))
					if indent.Value {
						text.WriteString("\n\n")
					}
				}
				return out.Either(groups, text.String())
			}),
		},
		{
			Name:    "topics",
			Aliases: []string{"destinations"},
			Short:   "Show the statistics of every loaded topic",
			Flags:   flags{indent},
			Example: "pulsar-admin broker-stats topics --indent",
			Call:    "GET " + stats + "/topics",
			Print:   whole,
		},
		{
			Name:  "mbeans",
			Short: "Show the management beans of the broker's JVM",
			Flags: flags{indent},
			Call:  "GET " + stats + "/mbeans",
			Print: whole,
		},
		{
			Name:  "allocator-stats",
			Short: "Show a buffer pool: default or ml-cache",
			On:    named("allocator", stats+"/allocator-stats"),
			Call:  "GET ~",
			Print: parsed(func(out output.Printer, pool output.Value) error { return out.Either(pool, pool.Pretty()) }),
		},
		{
			Name:  "load-report",
			Short: "Show what the broker tells the load balancer",
			Call:  "GET " + stats + "/load-report",
			Print: asJSON,
		},
	}
}

func proxyStatsCommands() []command {
	indent := cmdline.Bool("-i,--indent", "Indent the JSON")
	show := parsed(func(out output.Printer, stats output.Value) error {
		return out.LineFor(stats, stats.Gson(spacesIf(indent.Value, 2)))
	})
	return []command{
		{
			Name:  "connections",
			Short: "Show the rates of each connection through a proxy",
			Flags: flags{indent},
			Call:  "GET /proxy-stats/connections",
			Print: show,
		},
		{
			Name:  "topics",
			Short: "Show the rates of each topic through a proxy",
			Flags: flags{indent},
			Call:  "GET /proxy-stats/topics",
			Print: show,
		},
	}
}

func spacesIf(isWanted bool, count int) string {
	if !isWanted {
		return ""
	}
	return strings.Repeat(" ", count)
}
