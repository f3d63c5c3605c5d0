package admin

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/rest"
)

const connectTimeout = 10 * time.Second

type rootFlags struct {
	url, embedded, context                          *cmdline.Value[string]
	timeout                                         *cmdline.Value[int32]
	authPlugin, authParams, trustCerts, tlsProvider *cmdline.Value[string]
	format                                          *cmdline.Value[output.Format]
	stable, allowInsecure, verifyHostname           *cmdline.Value[bool]
}

func (f rootFlags) all() []cmdline.Flag {
	return flags{f.url, f.context, f.embedded, f.format, f.stable, f.timeout, f.authPlugin, f.authParams, f.trustCerts, f.allowInsecure, f.verifyHostname, f.tlsProvider}
}

// session is one run's way to its broker. It connects on the first request, so that a mistake in a name opens no broker.
type session struct {
	cli.Process
	flags rootFlags

	isStable bool

	config *connect.Config
	client *rest.Client
	lease  *connect.Lease
}

func newSession(process cli.Process) *session {
	return &session{Process: process, flags: rootFlags{
		url:      cmdline.String("--admin-url", "The broker's web address; else webServiceUrl in client.conf, else http://localhost:8080"),
		embedded: connect.EmbeddedFlag(),
		context:  connect.ContextFlag(),
		format:   cmdline.Enum("--output", "Print each result as one document of this format, instead of as Pulsar does", output.JSON, output.YAML, output.Table),
		stable:   cmdline.StableFlag(),
		timeout:  cmdline.Int32("--request-timeout", "Seconds to wait for an answer").Default("300").Check(positive[int32]("The timeout")),

		authPlugin: cmdline.String("--auth-plugin", "token, basic, tls, oauth2 or athenz, or Pulsar's class name for one of them; else authPlugin in client.conf"),
		authParams: cmdline.String("--auth-params", "Its parameters, such as token:TEXT, file:///PATH or tlsCertFile:PATH,tlsKeyFile:PATH; else authParams"),

		trustCerts:     cmdline.String("--tls-trust-cert-path", "A PEM file of the authorities to trust; else tlsTrustCertsFilePath, else the system's"),
		allowInsecure:  cmdline.OptionalBool("--tls-allow-insecure", "Accept any certificate from the broker; else tlsAllowInsecureConnection"),
		verifyHostname: cmdline.OptionalBool("--tls-enable-hostname-verification", "Require that the certificate names the host; else tlsEnableHostnameVerification"),
		tlsProvider:    cmdline.String("--tls-provider", "A Java TLS provider, which has no effect here"),
	}}
}

func (s *session) configure() (err error) {
	if s.isStable, err = cmdline.IsStable(s.flags.stable, home.Env(s.Env).Get("PULSAR_STABLE")); err != nil {
		return err
	}
	s.config, err = connect.Load(s.Env, s.Stderr, s.flags.embedded, s.flags.url, s.flags.context)
	return err
}

// connectToComplete opens no data directory that is not there.
func (s *session) connectToComplete(ctx context.Context) (*rest.Client, error) {
	if err := s.configure(); err != nil {
		return nil, err
	}
	if dir := s.config.EmbeddedDir; dir != "" {
		if _, err := os.Stat(dir); err != nil {
			return nil, err
		}
	}
	return s.connect(ctx)
}

func (s *session) connect(ctx context.Context) (*rest.Client, error) {
	if s.client != nil {
		return s.client, nil
	}
	transport := &http.Transport{DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSHandshakeTimeout: connectTimeout, MaxIdleConnsPerHost: rest.Parallelism}
	client := &rest.Client{HTTP: &http.Client{Timeout: time.Duration(s.flags.timeout.Value) * time.Second, Transport: transport}}
	var err error
	if s.config.EmbeddedDir != "" {
		err = s.embed(ctx, client)
	} else {
		transport.TLSClientConfig, err = s.address(client)
	}
	if err != nil {
		return nil, err
	}
	s.client = client
	return client, nil
}

func (s *session) embed(ctx context.Context, client *rest.Client) (err error) {
	if s.flags.authPlugin.Given {
		s.warn("--auth-plugin has no effect on an embedded broker, where every command is a super user")
	}
	if s.lease, err = s.config.Embed(ctx); err != nil {
		return err
	}
	client.BaseURL, client.Authorization = s.lease.AdminURL, "Bearer "+s.lease.Token
	return nil
}

// address gives the client its broker's URL and its credentials, and returns the settings for TLS if that URL needs them.
func (s *session) address(client *rest.Client) (*tls.Config, error) {
	if named := s.config.Context; named != nil && named.WebServiceURL == "" && !s.flags.url.Given {
		return nil, fmt.Errorf("the context %s has no web address: add one with 'pulsar-admin contexts set %[1]s --admin-url URL'", named.Name)
	}
	if err := client.SetAddress(cmp.Or(s.flags.url.Value, s.config.Get("webServiceUrl", "serviceUrl"), "http://localhost:8080")); err != nil {
		return nil, err
	}
	credentials, err := s.config.Credentials(connect.SecurityFlags{
		AuthPlugin: s.flags.authPlugin.Value, AuthParams: s.flags.authParams.Value, TrustCertsFile: s.flags.trustCerts.Value,
		AllowInsecure: s.flags.allowInsecure.Pointer(), VerifyHostname: s.flags.verifyHostname.Pointer(),
	})
	if err != nil {
		return nil, err
	}
	client.Authenticate = credentials.Authenticate
	if !client.UsesTLS() {
		return nil, nil
	}
	if provider := cmp.Or(s.flags.tlsProvider.Value, s.config.Get("webserviceTlsProvider")); provider != "" {
		s.warn("the TLS provider %q is Java's, so Go's own is used", provider)
	}
	return credentials.TLSConfig()
}

func (s *session) warn(format string, args ...any) {
	_, _ = fmt.Fprintf(s.Stderr, "Warning: "+format+"\n", args...) // There is nowhere else to say it.
}

// letHolderLeave is for the pauses of a command that polls: the holder of an embedded broker waits for its guests.
func (s *session) letHolderLeave() error {
	if s.lease == nil || !s.lease.IsGuest() {
		return nil
	}
	err := s.close()
	s.client, s.lease = nil, nil
	return err
}

func (s *session) close() error {
	if s.client != nil {
		s.client.HTTP.CloseIdleConnections()
	}
	if s.lease == nil {
		return nil
	}
	return s.lease.Close()
}
