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
	return slices.Concat([]command{
		{Name: "list", Short: "List a tenant's namespaces", On: named("tenant", "/admin/v2/namespaces"), Call: "GET ~", Print: asSorted},
		{Name: "create", Short: "Create a namespace", On: ns, Call: "PUT ~"},
		{Name: "delete", Short: "Delete a namespace", On: ns, Flags: flags{force}, Call: "DELETE ~?force={--force}"},
		{Name: "policies", Short: "Show all of a namespace's policies", On: ns, Call: "GET ~", Print: parsed(output.Printer.Policies)},
		{Name: "get-clusters", Short: "List a namespace's clusters", On: ns, Call: "GET ~/replication", Print: asSorted},
		{
			Name: "set-clusters", Short: "Set a namespace's clusters", On: ns, Flags: flags{clusters}, Call: "POST ~/replication",
			Body: func(*call) (any, error) { return api.Set(clusters.Value), nil },
		},
	}, namespacePolicyCommands())
}
