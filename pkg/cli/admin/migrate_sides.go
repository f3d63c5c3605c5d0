package admin

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/internal/migrate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/peer"
)

// sideFlags name the source or the target of a migration. One that they do not name is the command's own broker.
type sideFlags struct {
	broker, embedded, serviceURL       *cmdline.Value[string]
	authPlugin, authParams, trustCerts *cmdline.Value[string]
	allowInsecure, verifyHostname      *cmdline.Value[bool]
}

func newSideFlags(prefix, side string) sideFlags {
	f := sideFlags{
		broker:         cmdline.String(prefix, "The "+side+": a context's name, or a web address"),
		embedded:       connect.OtherEmbeddedFlag(prefix+"-embedded", "The "+side+" runs inside this command, on this directory or else the daemon's"),
		serviceURL:     cmdline.String(prefix+"-url", "Its pulsar:// address; else its context's, else the one that a lookup gives"),
		authPlugin:     cmdline.String(prefix+"-auth-plugin", "Its --auth-plugin"),
		authParams:     cmdline.String(prefix+"-auth-params", "Its --auth-params"),
		trustCerts:     cmdline.String(prefix+"-tls-trust-cert-path", "Its --tls-trust-cert-path"),
		allowInsecure:  cmdline.OptionalBool(prefix+"-tls-allow-insecure", "Its --tls-allow-insecure"),
		verifyHostname: cmdline.OptionalBool(prefix+"-tls-enable-hostname-verification", "Its --tls-enable-hostname-verification"),
	}
	f.broker.Kind = "broker"
	return f
}

func (f sideFlags) all() flags {
	return flags{f.broker, f.embedded, f.serviceURL, f.authPlugin, f.authParams, f.trustCerts, f.allowInsecure, f.verifyHostname}
}

func (f sideFlags) isNamed() bool { return f.broker.Given || f.embedded.Given }

// open returns the broker, and what closes it. That is not nil, even with an error.
func (f sideFlags) open(ctx context.Context, s *session) (broker migrate.Broker, done func() error, err error) {
	done = func() error { return nil }
	config, adminURL, root := s.config, s.flags.url.Value, s.flags
	security := connect.SecurityFlags{
		AuthPlugin: f.authPlugin.Value, AuthParams: f.authParams.Value, TrustCertsFile: f.trustCerts.Value,
		AllowInsecure: f.allowInsecure.Pointer(), VerifyHostname: f.verifyHostname.Pointer(),
	}
	if !f.isNamed() {
		security = connect.SecurityFlags{
			AuthPlugin: cmp.Or(security.AuthPlugin, root.authPlugin.Value), AuthParams: cmp.Or(security.AuthParams, root.authParams.Value),
			TrustCertsFile: cmp.Or(security.TrustCertsFile, root.trustCerts.Value),
			AllowInsecure:  cmp.Or(security.AllowInsecure, root.allowInsecure.Pointer()), VerifyHostname: cmp.Or(security.VerifyHostname, root.verifyHostname.Pointer()),
		}
	} else if config, err = s.config.Other(s.Env, f.broker, f.embedded); err != nil {
		return broker, done, err
	} else {
		adminURL = ""
	}
	client, lease, err := config.Admin(ctx, adminURL, security)
	if err != nil {
		return broker, done, err
	}
	client.HTTP.Timeout = time.Duration(root.timeout.Value) * time.Second
	done = func() error {
		if client.HTTP.CloseIdleConnections(); lease == nil {
			return nil
		}
		return lease.Close()
	}
	if broker.Admin = client; lease != nil {
		broker.Binary = peer.Config{URL: lease.ServiceURL, AuthMethod: auth.MethodToken, AuthData: func(context.Context) (string, error) { return lease.Token, nil }}
		broker.Address, err = filepath.Abs(config.EmbeddedDir)
		return broker, done, err
	}
	broker.Address = strings.Join(slices.Sorted(slices.Values(client.Addresses())), ",")
	serviceURL := f.serviceURL.Value
	if own := config.Get("brokerServiceUrl"); serviceURL == "" && adminURL == "" && strings.HasPrefix(own, "pulsar") {
		serviceURL = own // With --admin-url, it would be another broker's.
	}
	credentials, err := config.Credentials(security)
	broker.Binary = peer.Config{URL: serviceURL, AuthMethod: string(credentials.Method), AuthData: credentials.Data}
	if err == nil && !strings.HasPrefix(serviceURL, "pulsar://") && (serviceURL != "" || client.UsesTLS() || credentials.UnsupportedTLS == nil) {
		broker.Binary.TLS, err = credentials.TLSConfig()
	}
	return broker, done, err
}
