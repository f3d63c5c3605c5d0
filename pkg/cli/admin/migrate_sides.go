package admin

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/migrate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// sideFlags name the source or the target of a migration. One that they do not name is the command's own broker.
type sideFlags struct {
	broker, embedded, serviceURL       *cmdline.Value[string]
	authPlugin, authParams, trustCerts *cmdline.Value[string]
	allowInsecure, verifyHostname      *cmdline.Value[bool]
	// isSource says that this side is only read.
	isSource bool
}

func newSideFlags(prefix, side string) sideFlags {
	return sideFlags{
		isSource: side == "source",
		broker:   cmdline.String(prefix, "The "+side+": a context's name, or a web address").Shown("broker"),
		embedded: connect.DirFlag(
			prefix+"-embedded",
			"The "+side+" runs inside this command, on this directory or else the daemon's",
		),
		serviceURL: cmdline.String(
			prefix+"-url",
			"Its pulsar:// address; else its context's, else the one that a lookup gives",
		),
		authPlugin:    cmdline.String(prefix+"-auth-plugin", "Its --auth-plugin"),
		authParams:    cmdline.String(prefix+"-auth-params", "Its --auth-params"),
		trustCerts:    cmdline.Path(prefix+"-tls-trust-cert-path", "Its --tls-trust-cert-path"),
		allowInsecure: cmdline.OptionalBool(prefix+"-tls-allow-insecure", "Its --tls-allow-insecure"),
		verifyHostname: cmdline.OptionalBool(prefix+"-tls-enable-hostname-verification",
			"Its --tls-enable-hostname-verification"),
	}
}

func (f sideFlags) all() flags {
	return flags{
		f.broker,
		f.embedded,
		f.serviceURL,
		f.authPlugin,
		f.authParams,
		f.trustCerts,
		f.allowInsecure,
		f.verifyHostname,
	}
}

func (f sideFlags) isNamed() bool { return f.broker.Given || f.embedded.Given }

func (f sideFlags) security() connect.SecurityFlags {
	return connect.SecurityFlags{
		AuthPlugin: f.authPlugin.Value, AuthParams: f.authParams.Value, TrustCertsFile: f.trustCerts.Value,
		AllowInsecure: f.allowInsecure.Pointer(), VerifyHostname: f.verifyHostname.Pointer(),
	}
}

// open gives the root's address and credentials only to the side that is the command's own broker.
func (f sideFlags) open(ctx context.Context, s *session) (migrate.Broker, error) {
	if !f.isNamed() {
		return f.openAt(ctx, s, s.config, s.flags.url.Value, f.security().Or(s.flags.security()))
	}
	config, err := s.config.Other(s.Env, f.broker, f.embedded)
	if err != nil {
		return migrate.Broker{}, err
	}
	return f.openAt(ctx, s, config, "", f.security())
}

func (f sideFlags) openAt(
	ctx context.Context, s *session, config *connect.Config, adminURL string, security connect.SecurityFlags,
) (broker migrate.Broker, err error) {
	if f.isSource {
		config = config.ForLooking()
	}
	client, err := s.open(ctx, config, adminURL, security)
	if err != nil {
		return broker, err
	}
	broker.Admin = client.Client
	if lease := client.Lease; lease != nil {
		broker.Binary = peer.Config{
			URL:        lease.ServiceURL,
			AuthMethod: auth.MethodToken,
			AuthData:   func(context.Context) (string, error) { return lease.Token, nil },
		}
		broker.Address, err = filepath.Abs(config.EmbeddedDir)
		return broker, err
	}
	broker.Address = strings.Join(slices.Sorted(slices.Values(client.Addresses())), ",")
	serviceURL := f.serviceURL.Value
	if own := config.Get("brokerServiceUrl"); serviceURL == "" && adminURL == "" && strings.HasPrefix(own, "pulsar") {
		serviceURL = own // With --admin-url, it would be another broker's.
	}
	var daemon connect.Address
	if client.IsDaemon {
		// The address marks the copies, so it must be the same as when the user gives the usual URL.
		broker.Address = strings.Replace(broker.Address, "127.0.0.1", "localhost", 1)
		daemon, err = config.DaemonServiceAddress()
		if err != nil {
			return broker, err
		}
		serviceURL = cmp.Or(f.serviceURL.Value, daemon.URL)
	}
	credentials, err := config.Credentials(security)
	credentials.PinnedCertFile = daemon.CertificateFile
	broker.Binary = peer.Config{URL: serviceURL, AuthMethod: credentials.Method, AuthData: credentials.Data}
	if err == nil && !strings.HasPrefix(serviceURL, "pulsar://") &&
		(serviceURL != "" || client.UsesTLS() || credentials.UnsupportedTLS == nil) {
		broker.Binary.TLS, err = credentials.TLSConfig()
	}
	return broker, err
}
