package admin

func clusterCommands() []command {
	cluster := named("cluster", "/admin/v2/clusters")
	return []command{
		{Name: "list", Short: "List the clusters", Call: "GET /admin/v2/clusters", Print: asSorted},
		{Name: "get", Short: "Show how to reach a cluster", On: cluster, Call: "GET ~", Print: asJSON},
	}
}
