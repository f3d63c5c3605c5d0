package admin

import (
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/output"
)

func namespaceCommands() []command {
	ns := onNamespace()
	force := cmdline.Bool("-f,--force", "Delete its topics too")
	clusters := cmdline.List("--clusters,-c", "The clusters that hold the namespace's messages").Required().Once()
	getQuotas, setQuota, removeQuota := backlogQuotaCommands("backlog-quotas", true)
	getQuotas.On, setQuota.On, removeQuota.On = ns, ns, ns
	return slices.Concat([]command{
		getQuotas, setQuota, removeQuota,
		{Name: "list", Short: "List a tenant's namespaces", On: named("tenant", "/admin/v2/namespaces"), Call: "GET ~", Print: asSorted},
		createNamespaceCommand(),
		{Name: "delete", Short: "Delete a namespace", On: ns, Flags: flags{force}, Call: "DELETE ~?force={--force}"},
		{Name: "policies", Short: "Show all of a namespace's policies", On: ns, Call: "GET ~", Print: parsed(output.Printer.Policies)},
		{Name: "get-clusters", Short: "List a namespace's clusters", On: ns, Call: "GET ~/replication", Print: asSorted},
		{
			Name: "set-clusters", Short: "Set a namespace's clusters", On: ns, Flags: flags{clusters}, Call: "POST ~/replication",
			Body: func(*call) (any, error) { return api.Set(clusters.Value), nil },
		},
	}, namespacePolicyCommands())
}

func createNamespaceCommand() command {
	clusters := cmdline.List("--clusters,-c", "The clusters that hold its messages; else the broker's own")
	count := cmdline.Int32("--bundles,-b", "How many bundles its topics are spread over; 0 leaves that to the broker").Default("0")
	return command{
		Name: "create", Short: "Create a namespace", On: onNamespace(), Flags: flags{clusters, count},
		Example: "pulsar-admin namespaces create acme/orders --bundles 16",
		Run: func(c *call) error {
			if count.Value < 0 {
				return cmdline.Usagef("Invalid number of bundles: %d is below 0", count.Value)
			}
			bundles := api.Bundles{NumBundles: count.Value}
			if c.namespace.IsV1() {
				return createV1Namespace(c, bundles, clusters.Value)
			}
			return c.change("PUT ~", struct {
				Clusters []string    `json:"replication_clusters,omitempty"`
				Bundles  api.Bundles `json:"bundles,omitzero"`
			}{api.Set(clusters.Value), bundles})
		},
	}
}

func createV1Namespace(c *call, bundles api.Bundles, clusters []string) error {
	var body any
	if bundles.NumBundles > 0 {
		body = bundles
	}
	if err := c.change("PUT ~", body); err != nil || len(clusters) == 0 {
		return err
	}
	return c.change("POST ~/replication", api.Set(clusters))
}
