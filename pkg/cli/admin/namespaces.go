package admin

import (
	"net/url"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

func namespaceCommands() []command {
	force := cmdline.Bool("-f,--force", "Delete its topics too")
	mode := cmdline.Enum("-m,--mode", "Which domain; else the persistent one", "PERSISTENT", "NON_PERSISTENT", "ALL")
	system := cmdline.Bool("-ist,--include-system-topic", "List the broker's own topics too")
	clusters := cmdline.List("--clusters,-c", "The clusters").Required().Once()
	tenant := cmdline.String("--tenant,-p", "The tenant whose namespaces are searched")
	cluster := cmdline.String("--cluster,-c", "The cluster").Required()
	group := cmdline.String("--group,-g", "The anti-affinity group").Required()
	return slices.Concat([]command{
		{
			Name:  "list",
			Short: "List a tenant's namespaces",
			On:    named("tenant", "/admin/v2/namespaces"),
			Call:  "GET ~",
			Print: asSorted,
		},
		{
			Name:   "list-cluster",
			Short:  "List a tenant's three-part namespaces in a cluster",
			Hidden: true,
			On:     onTenantCluster(),
			Call:   "GET ~",
			Print:  asSorted,
		},
		createNamespaceCommand(),
		{
			Name:  "get-anti-affinity-namespaces",
			Short: "List the namespaces of an anti-affinity group",
			Flags: flags{tenant, cluster, group},
			Call:  "GET /admin/namespaces/{--cluster}/antiAffinity/{--group}?property={--tenant}",
			Print: asSorted,
		},
	}, slices.Concat(verbs{
		{Name: "delete", Short: "Delete a namespace", Flags: flags{force}, Call: "DELETE ~?force={--force}"},
		{
			Name:  "policies",
			Short: "Show all of a namespace's policies",
			Call:  "GET ~",
			Print: parsed(output.Printer.Policies),
		},
		command{
			Name: "topics", Short: "List a namespace's topics", Flags: flags{mode, system},
			Call: "GET ~/topics?mode={--mode}&includeSystemTopic={-ist}", Print: asSorted,
		}.withCall(topicsOrDestinations),
		command{
			Name:   "destinations",
			Short:  "The older name of topics",
			Hidden: true,
			Call:   "GET ~/topics",
			Print:  asSorted,
		}.withCall(topicsOrDestinations),
		{
			Name:  "get-clusters",
			Short: "List the clusters that hold a namespace's messages",
			Call:  "GET ~/replication",
			Print: asSorted,
		},
		command{
			Name: "set-clusters", Short: "Set the clusters that hold a namespace's messages", Flags: flags{clusters},
			Call: "POST ~/replication", Body: setOf(clusters),
		}.withPartitionCheck(),
		{
			Name:  "get-allowed-clusters",
			Short: "List the clusters that a namespace may use",
			Call:  "GET ~/allowedClusters",
			Print: asSorted,
		},
		{
			Name:  "set-allowed-clusters",
			Short: "Set the clusters that a namespace may use",
			Flags: flags{clusters},
			Call:  "POST ~/allowedClusters",
			Body:  setOf(clusters),
		},
	}, namespacePermissionVerbs(), namespacePropertyVerbs(), bundleVerbs(), namespacePolicyVerbs()).on(onNamespace()))
}

func onTenantCluster() target {
	return target{[]string{"tenant/cluster"}, func(c *call) error {
		parts := strings.Split(names.Unquote(c.args[0]), "/")
		if len(parts) != 2 || slices.Contains(parts, "") {
			return cmdline.Usagef("%s is not tenant/cluster", cmdline.Quote(c.args[0]))
		}
		c.path = "/admin/namespaces/" + url.PathEscape(parts[0]) + "/" + url.PathEscape(parts[1])
		return c.goneIn50("list-cluster")
	}}
}

// topicsOrDestinations uses the first API's word for the topics of a three-part namespace.
func topicsOrDestinations(c *call, template string) (string, error) {
	if c.namespace.IsV1() {
		template = strings.Replace(template, "~/topics", "~/destinations", 1)
	}
	return template, nil
}

func createNamespaceCommand() command {
	clusters := cmdline.List("--clusters,-c", "The clusters that hold its messages; else the broker's own")
	count := cmdline.Int32("--bundles,-b", "How many bundles its topics are spread over; 0 leaves that to the broker").
		Default("0")
	return command{
		Name: "create", Short: "Create a namespace", On: onNamespace(), Flags: flags{clusters, count},
		Probe:   "GET ~",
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

func namespacePermissionVerbs() verbs {
	role := cmdline.String("--role", "The role").Required()
	actions := cmdline.EnumList("--actions", "What it may do", api.Actions()...).Required()
	subscription := cmdline.String("-s,--subscription", "The subscription").Required()
	roles := cmdline.List("-rs,--roles", "The roles").Required()
	revoked := cmdline.String("-r,--role", "The role").Required()
	return verbs{
		{
			Name:  "permissions",
			Short: "Show what each role may do in a namespace",
			Call:  "GET ~/permissions",
			Print: asMap,
		},
		{
			Name:    "grant-permission",
			Short:   "Set what a role may do in a namespace",
			Flags:   flags{role, actions},
			Call:    "POST ~/permissions/{--role}",
			Example: "pulsar-admin namespaces grant-permission acme/orders --role billing --actions produce,consume",
			Body:    func(*call) (any, error) { return api.ActionSet(actions.Value), nil },
		},
		{
			Name:  "revoke-permission",
			Short: "Take a role's permissions in a namespace away",
			Flags: flags{role},
			Call:  "DELETE ~/permissions/{--role}",
		},
		{
			Name:  "subscription-permission",
			Short: "Show which roles may use each subscription",
			Call:  "GET ~/permissions/subscription",
			Print: asMap,
		},
		{
			Name:  "grant-subscription-permission",
			Short: "Set which roles may use a subscription",
			Flags: flags{subscription, roles},
			Call:  "POST ~/permissions/subscription/{--subscription}",
			Body:  setOf(roles),
		},
		{
			Name:  "revoke-subscription-permission",
			Short: "Take a subscription away from a role",
			Flags: flags{subscription, revoked},
			Call:  "DELETE ~/permissions/{--subscription}/{--role}",
		},
	}
}

func namespacePropertyVerbs() verbs {
	key := cmdline.String("--key,-k", "The property's name").Required()
	value := cmdline.String("--value,-v", "Its value").Required()
	properties := cmdline.Map("--properties,-p", "A property").Required()
	asProperty := func(out output.Printer, body []byte) error {
		if len(body) == 0 {
			return asJSON(out, body)
		}
		return asText(out, body)
	}
	return verbs{
		{Name: "get-properties", Short: "Show a namespace's properties", Call: "GET ~/properties", Print: asJSON},
		{
			Name:  "set-properties",
			Short: "Add or change properties",
			Flags: flags{properties},
			Call:  "PUT ~/properties",
			Body:  valueOf(properties),
		},
		{Name: "clear-properties", Short: "Remove all of a namespace's properties", Call: "DELETE ~/properties"},
		{
			Name:  "get-property",
			Short: "Show one property",
			Flags: flags{key},
			Call:  "GET ~/property/{--key}",
			Print: asProperty,
		},
		{
			Name:  "set-property",
			Short: "Add or change one property",
			Flags: flags{key, value},
			Call:  "PUT ~/property/{--key}/{--value}",
		},
		{
			Name:  "remove-property",
			Short: "Remove one property, and show what it was",
			Flags: flags{key},
			Call:  "DELETE ~/property/{--key}",
			Print: asProperty,
		},
	}
}
