package admin

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/login"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/runner"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// localBrokerFlags say how the instances of localrun reach their broker.
// What they leave open is found as for any command.
type localBrokerFlags struct {
	url, webURL, authPlugin, authParams, trustCerts *cmdline.Value[string]
	useTLS, allowInsecure, verifyHostname           *cmdline.Value[bool]
}

func newLocalBrokerFlags() localBrokerFlags {
	return localBrokerFlags{
		url: cmdline.String("--broker-service-url", "The broker; else brokerServiceUrl in client.conf, else the daemon").
			Formerly("--brokerServiceUrl"),
		webURL:     cmdline.String("--web-service-url", "The broker's web address, for a Go instance"),
		authPlugin: cmdline.String("--client-auth-plugin", "As --auth-plugin").Formerly("--clientAuthPlugin"),
		authParams: cmdline.String("--client-auth-params", "As --auth-params").Formerly("--clientAuthParams"),
		trustCerts: cmdline.Path("--tls-trust-cert-path", "A PEM file of the authorities to trust").
			Formerly("--tls_trust_cert_path"),
		useTLS: cmdline.OptionalBool("--use-tls", "Use TLS even with a pulsar:// URL").Formerly("--use_tls"),
		allowInsecure: cmdline.OptionalBool("--tls-allow-insecure", "Accept any certificate from the broker").
			Formerly("--tls_allow_insecure"),
		verifyHostname: cmdline.OptionalBool("--hostname-verification-enabled", "Require that it names the host").
			Formerly("--hostname_verification_enabled"),
	}
}

func (f localBrokerFlags) all() flags {
	return flags{f.url, f.webURL, f.authPlugin, f.authParams, f.trustCerts, f.useTLS, f.allowInsecure, f.verifyHostname}
}

// localBroker is a broker that has answered.
type localBroker struct {
	runner.Broker
	home string
	// lease is nil unless the broker is that of a data directory.
	lease *connect.Lease
}

func (b localBroker) close() error {
	if b.lease == nil {
		return nil
	}
	return b.lease.Close()
}

// awaitLeaving returns when the context ends, or the process that holds an embedded broker leaves.
func (b localBroker) awaitLeaving(ctx context.Context) {
	lease := cmp.Or(b.lease, &connect.Lease{})
	select {
	case <-ctx.Done():
	case <-lease.Dismissed:
	case <-lease.Orphaned:
	}
}

func (f localBrokerFlags) open(ctx context.Context, s *session) (localBroker, error) {
	if s.flags.url.Given && !f.url.Given {
		return localBroker{}, cmdline.Usagef("localrun does not use --admin-url: give --broker-service-url")
	}
	config, err := connect.Load(s.Env, s.Stderr, s.flags.embedded, f.url, s.flags.context)
	if err != nil {
		return localBroker{}, err
	}
	broker := localBroker{home: config.Home.Dir}
	broker.Cluster = "local"
	if config.EmbeddedDir == "" {
		return broker, f.reach(ctx, s, config, &broker.Broker)
	}
	broker.lease, err = config.Embed(ctx)
	if err != nil {
		return broker, err
	}
	broker.ServiceURL = broker.lease.ServiceURL
	broker.WebURL = broker.lease.AdminURL
	broker.AuthPlugin = runner.TokenPlugin
	broker.AuthParams = "token:" + broker.lease.Token
	return broker, nil
}

// reach connects once, because an instance would take half a minute to give up on a broker, and not say why.
func (f localBrokerFlags) reach(ctx context.Context, s *session, config *connect.Config, broker *runner.Broker) error {
	address, err := f.address(config)
	if err != nil {
		return err
	}
	security := connect.SecurityFlags{
		AuthPlugin:     f.authPlugin.Value,
		AuthParams:     f.authParams.Value,
		TrustCertsFile: f.trustCerts.Value,
		AllowInsecure:  f.allowInsecure.Pointer(),
		VerifyHostname: f.verifyHostname.Pointer(),
	}.Or(s.flags.security())
	credentials, err := config.Credentials(security)
	if err != nil {
		return err
	}
	if err := probe(ctx, address.URL, credentials); err != nil {
		return err
	}
	broker.ServiceURL = address.URL
	broker.WebURL = cmp.Or(f.webURL.Value, s.flags.url.Value, config.Get("webServiceUrl"))
	broker.AuthPlugin = pluginClass(cmp.Or(security.AuthPlugin, config.Get("authPlugin")))
	broker.UseTLS = strings.HasPrefix(address.URL, "pulsar+ssl:")
	broker.TrustCertsFile = credentials.TrustCertsFile
	broker.AllowInsecure = credentials.AllowInsecure
	broker.VerifyHostname = !credentials.SkipHostname
	broker.AuthParams = login.WithAbsolutePaths(cmp.Or(security.AuthParams, config.Get("authParams")))
	if broker.AuthPlugin == runner.TokenPlugin && !strings.HasPrefix(broker.AuthParams, "file://") {
		// The three client libraries do not all read the other ways to write a token.
		token, err := credentials.Data(ctx)
		broker.AuthParams = "token:" + token
		return err
	}
	return nil
}

func (f localBrokerFlags) address(config *connect.Config) (address connect.Address, err error) {
	address.URL = cmp.Or(f.url.Value, config.Get("brokerServiceUrl"))
	switch {
	case address.URL != "":
	case config.Context != nil:
		return address, fmt.Errorf("the context %s has no address for clients: give --broker-service-url",
			config.Context.Name)
	default:
		address, err = config.DaemonServiceAddress()
	}
	if hosts, isPlain := strings.CutPrefix(address.URL, "pulsar://"); isPlain && f.useTLS.Value {
		address.URL = "pulsar+ssl://" + hosts
	}
	return address, err
}

func probe(ctx context.Context, url string, credentials login.Credentials) (err error) {
	config := peer.Config{URL: url, AuthMethod: credentials.Method, AuthData: credentials.Data}
	if strings.HasPrefix(url, "pulsar+ssl:") {
		config.TLS, err = credentials.TLSConfig()
		if err != nil {
			return err
		}
	}
	client, err := peer.New(config)
	if err != nil {
		return err
	}
	defer client.Close()
	return client.Connect(ctx)
}

// pluginClass turns the commands' short name for a way to authenticate into the one that instances know.
func pluginClass(plugin string) string {
	const builtIn = "org.apache.pulsar.client.impl.auth."
	classes := map[string]string{
		"token":                            runner.TokenPlugin,
		"basic":                            builtIn + "AuthenticationBasic",
		"tls":                              builtIn + "AuthenticationTls",
		"oauth2":                           builtIn + "oauth2.AuthenticationOAuth2",
		"athenz":                           builtIn + "AuthenticationAthenz",
		builtIn + "AuthenticationDisabled": "",
	}
	if class, isKnown := classes[plugin]; isKnown {
		return class
	}
	return plugin
}
