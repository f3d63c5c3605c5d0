package admin

import (
	"net/url"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

func onCluster() target { return named("cluster", "/admin/v2/clusters") }

func clusterCommands() []command {
	cluster := onCluster()
	current := cmdline.Bool("-c,--current", "Mark the broker's own cluster with (*)")
	all := cmdline.Bool(
		"-a,--all",
		"First delete every tenant, namespace and topic that the broker knows, whichever cluster it is on",
	)
	peers := cmdline.List("--peer-clusters", "The clusters that serve the lookups which this one cannot").
		Required().
		Once()
	settings, document := clusterSettings()
	return slices.Concat([]command{
		{
			Name:  "list",
			Short: "List the clusters",
			Flags: flags{current},
			Run:   func(c *call) error { return listClusters(c, current.Value) },
		},
		{
			Name:  "get",
			Short: "Show how to reach a cluster",
			On:    cluster,
			Call:  "GET ~",
			Print: asDocument(output.Cluster),
		},
		{
			Name:    "create",
			Short:   "Register a cluster",
			On:      cluster,
			Flags:   settings,
			Call:    "PUT ~",
			Body:    document,
			Probe:   "GET ~",
			Example: "pulsar-admin clusters create east --url http://east.example:8080 --broker-url pulsar://east.example:6650",
		},
		{
			Name:  "update",
			Short: "Replace all of a cluster's settings",
			On:    cluster,
			Flags: settings,
			Call:  "POST ~",
			Body:  document,
		},
		{
			Name: "delete", Short: "Delete a cluster", On: cluster, Flags: flags{all},
			Run: func(c *call) error {
				if all.Value {
					if err := deleteEveryTenant(c); err != nil {
						return err
					}
				}
				return c.change("DELETE ~", nil)
			},
		},
		{Name: "get-peer-clusters", Short: "Show a cluster's peers", On: cluster, Call: "GET ~/peers", Print: asJSON},
		{
			Name:  "update-peer-clusters",
			Short: "Set a cluster's peers",
			On:    cluster,
			Flags: flags{peers},
			Call:  "POST ~/peers",
			Body: func(*call) (any, error) {
				if distinct := distinctNames(peers.Value); distinct != nil {
					return distinct, nil
				}
				return nil, nil
			},
		},
		{
			Name:  "get-cluster-migration",
			Short: "Show where a cluster's clients are being moved",
			On:    cluster,
			Call:  "GET ~/migrate",
			Print: asJSON,
		},
		clusterMigration(),
	}, failureDomainCommands())
}

// distinctNames keeps the order, and drops blanks and repeats.
func distinctNames(list []string) (distinct []string) {
	for _, name := range list {
		if strings.TrimSpace(name) != "" && !slices.Contains(distinct, name) {
			distinct = append(distinct, name)
		}
	}
	return distinct
}

func listClusters(c *call, markCurrent bool) error {
	clusters, err := fetch[[]string](c, "GET /admin/v2/clusters")
	if err != nil {
		return err
	}
	if markCurrent {
		settings, err := fetch[map[string]string](c, "GET /admin/v2/brokers/configuration/runtime")
		if err != nil {
			return err
		}
		if at := slices.Index(clusters, settings["clusterName"]); at >= 0 {
			clusters[at] += "(*)"
		}
	}
	return printNames(c.out, clusters)
}

func clusterSettings() (flags, func(*call) (any, error)) {
	cluster := api.NewCluster()
	text := func(field **string, name, help string) override {
		return ontoOptional(field, cmdline.String(name, help))
	}
	var factory tlsFactory
	settings := overrides{
		fromFile(
			&cluster,
			cmdline.Path(
				"--cluster-config-file",
				"YAML with the fields that 'clusters get' shows; the other flags override it",
			),
		),
		text(&cluster.ServiceURL, "--url", "Its web address"),
		text(&cluster.ServiceURLTLS, "--url-secure", "Its web address with TLS"),
		text(&cluster.BrokerServiceURL, "--broker-url", "Its pulsar:// address"),
		text(&cluster.BrokerServiceURLTLS, "--broker-url-secure", "Its pulsar+ssl:// address"),
		text(&cluster.ProxyServiceURL, "--proxy-url", "The address of a proxy in front of it"),
		ontoOptional(&cluster.ProxyProtocol, cmdline.Enum("--proxy-protocol", "How that proxy routes", "SNI")),
		text(&cluster.ListenerName, "--listener-name", "The advertised listener that other clusters use"),
		text(&cluster.AuthenticationPlugin, "--auth-plugin", "The plugin with which other clusters authenticate to it"),
		text(&cluster.AuthenticationParameters, "--auth-parameters", "That plugin's parameters"),
		onto(&cluster.BrokerClientTLSEnabled, cmdline.Bool("--tls-enable", "Reach it with TLS")),
		onto(&cluster.TLSAllowInsecureConnection,
			cmdline.Bool("--tls-allow-insecure", "Accept any certificate from it")),
		text(&cluster.BrokerClientTrustCertsFilePath,
			"--tls-trust-certs-filepath", "The PEM file, on the brokers, of the authorities to trust"),
		text(&cluster.BrokerClientCertificateFilePath,
			"--tls-certs-filepath", "The PEM file of the certificate to show it"),
		text(&cluster.BrokerClientKeyFilePath, "--tls-key-filepath", "The PEM file of that certificate's key"),
		onto(
			&cluster.BrokerClientTLSEnabledWithKeyStore,
			cmdline.Bool("--tls-enable-keystore", "Use Java key stores instead of PEM files"),
		),
		text(&cluster.BrokerClientTLSTrustStore, "--tls-trust-store", "The trust store's file"),
		onto(&cluster.BrokerClientTLSTrustStoreType, cmdline.String("--tls-trust-store-type", "JKS or PKCS12")),
		text(&cluster.BrokerClientTLSTrustStorePassword, "--tls-trust-store-pwd", "The trust store's password"),
		text(&cluster.BrokerClientTLSKeyStore, "--tls-key-store", "The key store's file"),
		onto(&cluster.BrokerClientTLSKeyStoreType, cmdline.String("--tls-key-store-type", "JKS or PKCS12")),
		text(&cluster.BrokerClientTLSKeyStorePassword, "--tls-key-store-pwd", "The key store's password"),
		onto(&cluster.BrokerClientSSLFactoryPlugin,
			cmdline.String("--tls-factory-plugin", "The Java class that sets up TLS")),
		text(&cluster.BrokerClientSSLFactoryPluginParams, "--tls-factory-plugin-params", "That class's parameters"),
		text(&factory.Class, "--tls-factory-class-name", "Pulsar 5.0's form of --tls-factory-plugin"),
		text(&factory.Config, "--tls-factory-config", "That class's settings"),
	}
	return settings.flags(), func(c *call) (any, error) {
		if err := settings.apply(c); err != nil {
			return nil, err
		}
		trustStore := []*string{
			&cluster.BrokerClientTLSTrustStoreType,
			cluster.BrokerClientTLSTrustStore,
			cluster.BrokerClientTLSTrustStorePassword,
		}
		if cluster.BrokerClientTLSEnabled && cluster.BrokerClientTLSEnabledWithKeyStore &&
			slices.ContainsFunc(trustStore, isBlank) {
			return nil, cmdline.Usagef(
				"--tls-enable-keystore needs --tls-trust-store-type, --tls-trust-store and --tls-trust-store-pwd",
			)
		}
		if factory == (tlsFactory{}) && !c.out.Compat.Is50() {
			return cluster, nil
		}
		isDefaultPlugin := cluster.BrokerClientSSLFactoryPlugin == api.NewCluster().BrokerClientSSLFactoryPlugin
		if !isDefaultPlugin || cluster.BrokerClientSSLFactoryPluginParams != nil {
			return nil, cmdline.Usagef("Pulsar 5.0 takes --tls-factory-class-name in the place of --tls-factory-plugin")
		}
		return cluster50{Cluster: cluster, tlsFactory: factory}, nil
	}
}

type tlsFactory struct {
	Class  *string `json:"brokerClientTlsFactoryClassName,omitzero"`
	Config *string `json:"brokerClientTlsFactoryConfig,omitzero"`
}

// cluster50 is a cluster as Pulsar 5.0 takes it.
type cluster50 struct {
	api.Cluster
	tlsFactory
	// NoPlugin stays empty, and so hides the cluster's field of that name.
	NoPlugin string `json:"brokerClientSslFactoryPlugin,omitzero"`
}

func isBlank(text *string) bool { return text == nil || strings.TrimSpace(*text) == "" }

func deleteEveryTenant(c *call) error {
	tenants, err := fetch[[]string](c, "GET /admin/v2/tenants")
	if err != nil {
		return err
	}
	for _, tenant := range tenants {
		namespaces, err := fetch[[]string](c, "GET /admin/v2/namespaces/"+url.PathEscape(tenant))
		if err != nil {
			return err
		}
		for _, namespace := range namespaces {
			if err := deleteWithTopics(c, namespace); err != nil {
				return err
			}
		}
		if err := c.change("DELETE /admin/v2/tenants/"+url.PathEscape(tenant)+"?force=false", nil); err != nil {
			return err
		}
	}
	return nil
}

func deleteWithTopics(c *call, namespace string) error {
	ns, err := names.ParseNamespace(namespace)
	if err != nil {
		return err
	}
	for _, kind := range []struct{ list, suffix string }{{everyPartitionedTopic, "/partitions"}, {everyTopic, ""}} {
		list, err := topicsIn(c, ns, "", kind.list)
		if err != nil {
			return err
		}
		topics, err := parseTopics(list)
		if err != nil {
			return err
		}
		for _, topic := range topics {
			err := c.change(
				"DELETE "+rest.TopicPath(topic)+kind.suffix+"?force=true&deleteSchema=true", nil,
			)
			if err != nil {
				return err
			}
		}
	}
	return c.change("DELETE "+rest.NamespacePath(ns)+"?force=true", nil)
}

func clusterMigration() command {
	var to struct {
		ServiceURL          *string `json:"serviceUrl,omitzero"`
		ServiceURLTLS       *string `json:"serviceUrlTls,omitzero"`
		BrokerServiceURL    *string `json:"brokerServiceUrl,omitzero"`
		BrokerServiceURLTLS *string `json:"brokerServiceUrlTls,omitzero"`
		Empty               bool    `json:"empty"` // Pulsar's tool sends it, and no broker reads it.
	}
	addresses := overrides{
		ontoOptional(&to.ServiceURL, cmdline.String("--service-url", "The new cluster's web address")),
		ontoOptional(&to.ServiceURLTLS, cmdline.String("--service-url-secure", "Its web address with TLS")),
		ontoOptional(&to.BrokerServiceURL, cmdline.String("--broker-url", "Its pulsar:// address")),
		ontoOptional(&to.BrokerServiceURLTLS, cmdline.String("--broker-url-secure", "Its pulsar+ssl:// address")),
	}
	return command{
		Name:  "update-cluster-migration",
		Short: "Move a cluster's clients to another cluster",
		On:    onCluster(),
		Flags: append(addresses.flags(), cmdline.Bool("--migrated", "Start to move them")),
		Call:  "POST ~/migrate?migrated={--migrated}",
		Body: func(c *call) (any, error) {
			return &to, addresses.apply(c)
		},
	}
}

func failureDomainCommands() []command {
	const domain = "~/failureDomains/{--domain-name}"
	cluster := onCluster()
	name := cmdline.String("--domain-name", "The failure domain").Required()
	brokers := cmdline.List("--broker-list", "The brokers that fail together, each as host:port").Once()
	members := func(*call) (any, error) {
		return struct {
			Brokers []string `json:"brokers,omitzero"`
		}{distinctNames(brokers.Value)}, nil
	}
	return []command{
		{
			Name:  "list-failure-domains",
			Short: "List a cluster's failure domains",
			On:    cluster,
			Call:  "GET ~/failureDomains",
			Print: asMapOf(
				func(domain output.Value) string { return domain.Pick("brokers").JavaObject("FailureDomainImpl") },
			),
		},
		{
			Name:  "get-failure-domain",
			Short: "Show the brokers of a failure domain",
			On:    cluster,
			Flags: flags{name},
			Call:  "GET " + domain,
			Print: asJSON,
		},
		{
			Name:  "create-failure-domain",
			Short: "Group brokers that fail together",
			On:    cluster,
			Flags: flags{name, brokers},
			Call:  "POST " + domain,
			Body:  members,
			Probe: "GET " + domain,
		},
		{
			Name:  "update-failure-domain",
			Short: "Set the brokers of a failure domain",
			On:    cluster,
			Flags: flags{name, brokers},
			Call:  "POST " + domain,
			Body:  members,
		},
		{
			Name:  "delete-failure-domain",
			Short: "Delete a failure domain",
			On:    cluster,
			Flags: flags{name},
			Call:  "DELETE " + domain,
		},
	}
}
