package daemon

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/apache"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// This file has the commands of bin/pulsar that write a new cluster's metadata. Each may be run again.

const (
	initializeCluster      = "initialize-cluster-metadata"
	initializeNamespace    = "initialize-namespace"
	initializeCoordinators = "initialize-transaction-coordinator-metadata"

	// initialBundles is how many a namespace gets from these commands.
	initialBundles = 16
)

// initializeApache hands one of these commands to an Apache Pulsar installation, if there is one.
func (d *daemon) initializeApache(ctx context.Context) (isHandled bool, err error) {
	commands := []string{initializeCluster, initializeNamespace, initializeCoordinators}
	if len(d.Args) == 0 || !slices.Contains(commands, d.Args[0]) {
		return false, nil
	}
	h, err := home.Find(d.env)
	if err != nil {
		return true, err
	}
	installation, err := apache.Find(ctx, h, d.env)
	if installation == nil || err != nil {
		return err != nil, err
	}
	script := exec.CommandContext(ctx, installation.Script, d.Args...)
	script.Env = slices.Concat(installation.Env, []string{"PULSAR_HOME=" + installation.Home})
	script.Stdout = d.Stdout
	script.Stderr = d.Stderr
	err = script.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return true, exitCode(max(exit.ExitCode(), 1))
	}
	return true, err
}

const onEitherBroker = "\n\nIt works on this home's bundled broker, whether that runs or not. " +
	"The flags about metadata stores then have no effect.\n" +
	"Where an Apache Pulsar installation is the home or is on PATH, its bin/pulsar runs instead."

func clusterFlag() *cmdline.Value[string] {
	return cmdline.String("-c,--cluster", "The cluster's name").Required()
}

func coordinatorsFlag() *cmdline.Value[int32] {
	return cmdline.Int32("--initial-num-transaction-coordinators", "The least number of transaction coordinators").
		Default("16").Check(func(count int32) error {
		if count <= 0 {
			return errors.New("it must be more than 0")
		}
		return nil
	})
}

func storeFlags(more ...cmdline.Flag) []cmdline.Flag {
	return append(more,
		cmdline.String("-cmscp,--configuration-metadata-store-config-path",
			"A file of settings for the configuration store"),
		cmdline.Int32("--zookeeper-session-timeout-ms", "The time limit of a ZooKeeper session").Default("30000"),
	)
}

func configurationStoreFlag() *cmdline.Value[string] {
	return cmdline.String("-cs,--configuration-store", "The configuration store's address")
}

func (d *daemon) initializeCommands() []*cmdline.Command {
	return []*cmdline.Command{
		d.initializeClusterCommand(),
		d.initializeNamespaceCommand(),
		d.initializeCoordinatorsCommand(),
	}
}

func (d *daemon) initializeClusterCommand() *cmdline.Command {
	const short = "Create a cluster, public/default, pulsar/system and the transaction coordinators"
	var (
		name         = clusterFlag()
		coordinators = coordinatorsFlag()
		bundles      = cmdline.Int32("-bn,--default-namespace-bundle-number", "Those of public/default").Default("16")
		web          = cmdline.String("-uw,--web-service-url", "The cluster's http:// URL").Required()
		webTLS       = cmdline.String("-tw,--web-service-url-tls", "Its https:// URL")
		service      = cmdline.String("-ub,--broker-service-url", "Its pulsar:// URL")
		serviceTLS   = cmdline.String("-tb,--broker-service-url-tls", "Its pulsar+ssl:// URL")
		usesTLS      = cmdline.OptionalBool("-te,--tls-enable", "Other clusters reach it with TLS")
		plugin       = cmdline.String("--auth-plugin", "How other clusters log in to it")
		parameters   = cmdline.String("--auth-parameters", "That plugin's parameters")
		proxy        = cmdline.String("-pu,--proxy-url", "The proxy in front of it")
		protocol     = cmdline.Enum("-pp,--proxy-protocol", "How that proxy routes", "SNI")
	)
	return &cmdline.Command{
		Name: initializeCluster, Short: short, Long: short + "." + onEitherBroker,
		Example: "pulsar-daemon " + initializeCluster + " -c standalone -uw http://localhost:8080",
		Flags: storeFlags(
			name, web, webTLS, service, serviceTLS, usesTLS, plugin, parameters, proxy, protocol, bundles, coordinators,
			cmdline.String("-md,--metadata-store", "The metadata store's address"),
			cmdline.String("-cms,--configuration-metadata-store", "The configuration store's address"),
			cmdline.String("-mscp,--metadata-store-config-path", "A file of settings for the metadata store"),
			cmdline.Int32("--initial-num-stream-storage-containers",
				"The containers of BookKeeper's table service").Default("16"),
			cmdline.String("--existing-bk-metadata-service-uri", "The metadata of a BookKeeper that exists"),
			cmdline.String("--bookkeeper-metadata-service-uri", "The former name of that flag").Hidden(),
			cmdline.String("-zk,--zookeeper", "The former name of --metadata-store").Hidden(),
			cmdline.String("-gzk,--global-zookeeper", "A former name of --configuration-metadata-store").Hidden(),
			configurationStoreFlag().Hidden(),
		),
		Run: func(ctx context.Context, _ []string) error {
			cluster := api.NewCluster()
			cluster.ServiceURL = web.Pointer()
			cluster.ServiceURLTLS = webTLS.Pointer()
			cluster.BrokerServiceURL = service.Pointer()
			cluster.BrokerServiceURLTLS = serviceTLS.Pointer()
			cluster.BrokerClientTLSEnabled = usesTLS.Value
			cluster.AuthenticationPlugin = plugin.Pointer()
			cluster.AuthenticationParameters = parameters.Pointer()
			cluster.ProxyServiceURL = proxy.Pointer()
			cluster.ProxyProtocol = protocol.Pointer()
			success := fmt.Sprintf("Cluster metadata for '%s' setup correctly", name.Value)
			return d.initialize(ctx, name.Value, success, func(m metadata) error {
				if err := m.create(ctx, m.clusterPath(), cluster); err != nil {
					return err
				}
				usual := names.Namespace{Tenant: "public", Name: "default"}
				if err := m.addNamespace(ctx, usual, bundles.Value); err != nil {
					return err
				}
				return m.addCoordinators(ctx, coordinators.Value)
			})
		},
	}
}

func (d *daemon) initializeNamespaceCommand() *cmdline.Command {
	const short = "Create namespaces, and their tenants"
	cluster := clusterFlag()
	return &cmdline.Command{
		Name: initializeNamespace, Short: short, Long: short + "." + onEitherBroker,
		Example: "pulsar-daemon " + initializeNamespace + " -c standalone -cs zk:2181 acme/orders acme/billing",
		Args:    []string{"tenant/namespace", "more..."},
		Flags:   storeFlags(cluster, configurationStoreFlag().Required()),
		Run: func(ctx context.Context, args []string) error {
			var list []names.Namespace
			for _, arg := range args {
				ns, err := names.ParseNamespace(arg)
				if err != nil {
					d.say("Invalid namespace name.")
					return err
				}
				list = append(list, ns)
			}
			return d.initialize(ctx, cluster.Value, "Initial namespace setup success", func(m metadata) error {
				for _, ns := range list {
					if err := m.addNamespace(ctx, ns, initialBundles); err != nil {
						return err
					}
				}
				return nil
			})
		},
	}
}

func (d *daemon) initializeCoordinatorsCommand() *cmdline.Command {
	const short = "Create pulsar/system and the transaction coordinators"
	cluster := clusterFlag()
	count := coordinatorsFlag()
	return &cmdline.Command{
		Name: initializeCoordinators, Short: short, Long: short + "." + onEitherBroker,
		Example: "pulsar-daemon " + initializeCoordinators + " -c standalone -cs zk:2181",
		Flags:   storeFlags(cluster, configurationStoreFlag().Required(), count),
		Run: func(ctx context.Context, _ []string) error {
			const success = "Transaction coordinator metadata setup success"
			return d.initialize(ctx, cluster.Value, success, func(m metadata) error {
				return m.addCoordinators(ctx, count.Value)
			})
		},
	}
}

// initialize opens the home's broker, or joins the one that runs, and so needs no credentials.
func (d *daemon) initialize(ctx context.Context, cluster, success string, write func(metadata) error) error {
	if !names.Valid(cluster) {
		return cmdline.Usagef("Invalid cluster name: %s", cmdline.Quote(cluster))
	}
	h, err := home.Find(d.env)
	if err != nil {
		return err
	}
	config := connect.Config{Home: h, EmbeddedDir: h.DataDir(), Stderr: d.Stderr}
	lease, err := config.Embed(ctx)
	if err != nil {
		return err
	}
	m := metadata{admin: lease.Admin(), cluster: cluster}
	running, err := rest.Get[map[string]string](ctx, m.admin, "/admin/v2/brokers/configuration/runtime")
	m.own = running["clusterName"]
	if err == nil {
		err = write(m)
	}
	if err := errors.Join(err, lease.Close()); err != nil {
		return err
	}
	if m.own != cluster {
		// There is nowhere else to say it.
		_, _ = fmt.Fprintf(d.Stderr,
			"Warning: the bundled broker's clusterName is %s, so its namespaces are in that cluster, "+
				"and not in %s\n", m.own, cluster)
	}
	d.say("%s", success)
	return nil
}
