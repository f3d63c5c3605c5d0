package admin

import "github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"

func workerCommands() []command {
	const worker, stats = "/admin/v2/worker", "/admin/v2/worker-stats"
	return []command{
		{Name: "get-cluster", Short: "List the workers", Call: "GET " + worker + "/cluster", Print: asLines},
		{
			Name:  "get-cluster-leader",
			Short: "Show the worker that assigns the instances",
			Call:  "GET " + worker + "/cluster/leader",
			Print: asJSON,
		},
		{
			Name:  "get-function-assignments",
			Short: "Show the instances that each worker runs",
			Call:  "GET " + worker + "/assignments",
			Print: asMap,
		},
		{
			Name:  "rebalance",
			Short: "Spread the instances evenly over the workers",
			Call:  "PUT " + worker + "/rebalance",
			Print: asResult("Rebalance command sent successfully"),
		},
		{
			Name:  "function-stats",
			Short: "Show the counters of each instance on a worker",
			Call:  "GET " + stats + "/functionsmetrics",
			Print: parsed(
				func(out output.Printer, list output.Value) error { return out.List(list.KeepingNulls().Items) },
			),
		},
		{
			Name:  "monitoring-metrics",
			Short: "Show a worker's own metrics",
			Call:  "GET " + stats + "/metrics",
			Print: asJSON,
		},
	}
}
