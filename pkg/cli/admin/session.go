package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

type rootFlags struct {
	url, embedded, context                          *cmdline.Value[string]
	timeout                                         *cmdline.Value[int32]
	authPlugin, authParams, trustCerts, tlsProvider *cmdline.Value[string]
	format                                          *cmdline.Value[output.Format]
	stable, allowInsecure, verifyHostname           *cmdline.Value[bool]
}

func (f rootFlags) all() []cmdline.Flag {
	return flags{
		f.url,
		f.context,
		f.embedded,
		f.format,
		f.stable,
		f.timeout,
		f.authPlugin,
		f.authParams,
		f.trustCerts,
		f.allowInsecure,
		f.verifyHostname,
		f.tlsProvider,
	}
}

func (f rootFlags) security() connect.SecurityFlags {
	return connect.SecurityFlags{
		AuthPlugin: f.authPlugin.Value, AuthParams: f.authParams.Value, TrustCertsFile: f.trustCerts.Value,
		AllowInsecure: f.allowInsecure.Pointer(), VerifyHostname: f.verifyHostname.Pointer(),
	}
}

// session is one run's way to its broker. It connects on the first request,
// so that a mistake in a name opens no broker.
type session struct {
	cli.Process
	flags rootFlags

	isStable        bool
	hasShownMessage bool
	// hostnameSetting is named when a certificate is refused for its host name.
	hostnameSetting string

	config *connect.Config
	// client is that of the command's own broker. opened has it, and those of a migration's two sides.
	client *connect.AdminClient
	opened []*connect.AdminClient
}

func newSession(process cli.Process) *session {
	return &session{Process: process, hostnameSetting: connect.HostnameSetting, flags: rootFlags{
		url: cmdline.String("--admin-url",
			"The broker's web address; else webServiceUrl in client.conf, "+
				"else the daemon's, else http://localhost:8080"),
		embedded: connect.EmbeddedFlag(),
		context:  connect.ContextFlag(),
		format: cmdline.Enum(
			"--output",
			"Print each result as one document of this format, instead of as Pulsar does",
			output.JSON,
			output.YAML,
			output.Table,
		),
		stable: cmdline.StableFlag(),
		timeout: cmdline.Int32("--request-timeout", "Seconds to wait for an answer").Default("300").
			Check(positive[int32]("The timeout")).Check(cmdline.NotTimestamp),

		authPlugin: connect.AuthPluginFlag(),
		authParams: connect.AuthParamsFlag(),

		trustCerts: cmdline.Path(
			"--tls-trust-cert-path",
			"A PEM file of the authorities to trust; else tlsTrustCertsFilePath, else the system's",
		),
		allowInsecure: cmdline.OptionalBool("--tls-allow-insecure",
			"Accept any certificate from the broker; else tlsAllowInsecureConnection"),
		verifyHostname: cmdline.OptionalBool("--tls-enable-hostname-verification",
			"Require that the certificate names the host; else tlsEnableHostnameVerification, else true"),
		tlsProvider: cmdline.String("--tls-provider", "A Java TLS provider, which has no effect here"),
	}}
}

func (s *session) configure() (err error) {
	s.isStable, err = cmdline.IsStable(s.flags.stable, home.Env(s.Env).Get("PULSAR_STABLE"))
	if err != nil {
		return err
	} else if s.isStable {
		s.Stderr = output.StableWriter{Out: s.Stderr}
	}
	s.config, err = connect.Load(s.Env, s.Stderr, s.flags.embedded, s.flags.url, s.flags.context)
	return err
}

func (s *session) connectToComplete(ctx context.Context) (*rest.Client, error) {
	if err := s.configure(); err != nil {
		return nil, err
	}
	if err := s.config.CheckPresent(); err != nil {
		return nil, err
	}
	return s.connect(ctx)
}

// connect returns the client of the command's own broker.
func (s *session) connect(ctx context.Context) (*rest.Client, error) {
	if s.client != nil {
		return s.client.Client, nil
	}
	client, err := s.open(ctx, s.config.ForLooking(), s.flags.url.Value, s.flags.security())
	if err != nil {
		return nil, err
	}
	if client.Lease != nil && s.flags.authPlugin.Given {
		s.warn("--auth-plugin has no effect on an embedded broker, where every command is a super user")
	}
	if provider := cmp.Or(s.flags.tlsProvider.Value, s.config.Get("webserviceTlsProvider")); provider != "" &&
		client.UsesTLS() {
		s.warn("the TLS provider %q is Java's, so Go's own is used", provider)
	}
	s.client = client
	return client.Client, nil
}

// open returns a client that the session closes.
func (s *session) open(
	ctx context.Context, config *connect.Config, url string, security connect.SecurityFlags,
) (*connect.AdminClient, error) {
	client, err := config.Admin(ctx, url, security)
	if err != nil {
		return nil, err
	}
	client.HTTP.Timeout = time.Duration(s.flags.timeout.Value) * time.Second
	s.opened = append(s.opened, client)
	return client, nil
}

func (s *session) warn(format string, args ...any) {
	_, _ = fmt.Fprintf(s.Stderr, "Warning: "+format+"\n", args...) // There is nowhere else to say it.
}

// letHolderLeave is for the pauses of a command that polls: the holder of an embedded broker waits for its guests.
func (s *session) letHolderLeave() error {
	if s.client == nil || s.client.Lease == nil || !s.client.Lease.IsGuest() {
		return nil
	}
	return s.close()
}

// forgetUnreachable makes a command that polls look for its broker again: the daemon may come up on other ports.
func (s *session) forgetUnreachable(failure error) error {
	if _, ok := errors.AsType[*rest.UnreachableError](failure); !ok || s.client == nil || s.client.Lease != nil {
		return nil
	}
	if address, err := s.config.AdminAddress(s.flags.url.Value); err == nil && !address.IsDaemon {
		return nil
	}
	return s.close()
}

// close goes backwards, because a later client may be the guest of an earlier one's broker.
func (s *session) close() (err error) {
	for _, client := range slices.Backward(s.opened) {
		err = errors.Join(err, client.Close())
	}
	s.client = nil
	s.opened = nil
	return err
}
