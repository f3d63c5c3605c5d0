package admin

import (
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

func tenantCommands() []command {
	tenant := named("tenant", "/admin/v2/tenants")
	roles := cmdline.List("--admin-roles,-r", "The roles that administer the tenant")
	clusters := cmdline.List("--allowed-clusters,-c", "The clusters that the tenant may use")
	force := cmdline.Bool("-f,--force", "Delete its namespaces and topics too")
	return []command{
		{Name: "list", Short: "List the tenants", Call: "GET /admin/v2/tenants", Print: asSorted},
		{Name: "get", Short: "Show a tenant's roles and clusters", On: tenant, Call: "GET ~", Print: asJSON},
		{
			Name:    "create",
			Short:   "Create a tenant, by default on every cluster",
			On:      tenant,
			Flags:   flags{roles, clusters},
			Call:    "PUT ~",
			Probe:   "GET ~",
			Example: "pulsar-admin tenants create acme --admin-roles ops --allowed-clusters standalone",
			Body: func(c *call) (body any, err error) {
				allowed := clusters.Value
				if !clusters.Given {
					allowed, err = fetch[[]string](c, "GET /admin/v2/clusters")
				}
				return api.Tenant{AdminRoles: api.Set(roles.Value), AllowedClusters: api.Set(allowed)}, err
			},
		},
		{
			Name:  "update",
			Short: "Change a tenant's roles or clusters",
			On:    tenant,
			Flags: flags{roles, clusters},
			Call:  "POST ~",
			Body: func(c *call) (body any, err error) {
				var t api.Tenant
				if !roles.Given || !clusters.Given {
					t, err = fetch[api.Tenant](c, "GET ~")
				}
				return api.Tenant{
					AdminRoles:      givenOr(roles, t.AdminRoles),
					AllowedClusters: givenOr(clusters, t.AllowedClusters),
				}, err
			},
		},
		{Name: "delete", Short: "Delete a tenant", On: tenant, Flags: flags{force}, Call: "DELETE ~?force={--force}"},
	}
}

func givenOr(flag *cmdline.Value[[]string], current []string) []string {
	if flag.Given {
		current = flag.Value
	}
	return api.Set(slices.Clone(current))
}
