package connect

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/login"
)

// HostnameSetting is what turns off the commands' check of a broker's host name.
const HostnameSetting = "tlsEnableHostnameVerification=false in client.conf, " +
	"or --tls-enable-hostname-verification=false for pulsar-admin or a context"

// SecurityFlags are what a command line says about credentials. Whatever is empty or nil comes from client.conf.
type SecurityFlags struct {
	AuthPlugin, AuthParams, TrustCertsFile string
	AllowInsecure, VerifyHostname          *bool
}

// Or fills in from other flags what these leave open.
func (f SecurityFlags) Or(other SecurityFlags) SecurityFlags {
	return SecurityFlags{
		AuthPlugin:     cmp.Or(f.AuthPlugin, other.AuthPlugin),
		AuthParams:     cmp.Or(f.AuthParams, other.AuthParams),
		TrustCertsFile: cmp.Or(f.TrustCertsFile, other.TrustCertsFile),
		AllowInsecure:  cmp.Or(f.AllowInsecure, other.AllowInsecure),
		VerifyHostname: cmp.Or(f.VerifyHostname, other.VerifyHostname),
	}
}

// Credentials reads Pulsar's settings for authentication and TLS. Its errors never quote a secret.
func (c *Config) Credentials(flags SecurityFlags) (login.Credentials, error) {
	isOn := func(flag *bool, key string) bool { return *cmp.Or(flag, new(strings.EqualFold(c.Get(key), "true"))) }
	verifiesHostname := !strings.EqualFold(c.Get("tlsEnableHostnameVerification"), "false")
	credentials := login.Credentials{
		CertFile: c.Get("tlsCertificateFilePath"), KeyFile: c.Get("tlsKeyFilePath"),
		TrustCertsFile: cmp.Or(flags.TrustCertsFile, c.Get("tlsTrustCertsFilePath")),
		AllowInsecure:  isOn(flags.AllowInsecure, "tlsAllowInsecureConnection"),
		SkipHostname:   !*cmp.Or(flags.VerifyHostname, &verifiesHostname),
		Protocols:      c.Get("tlsProtocols"), Ciphers: c.Get("tlsCiphers"),
	}
	if isOn(nil, "useKeyStoreTls") {
		credentials.UnsupportedTLS = errors.New(
			"useKeyStoreTls=true asks for Java key stores, which cannot be read here: " +
				"export them to PEM files, and set tlsTrustCertsFilePath, tlsCertificateFilePath and tlsKeyFilePath",
		)
	} else if factory := c.Get("sslFactoryPlugin"); factory != "" && !strings.HasSuffix(factory, ".DefaultPulsarSslFactory") {
		credentials.UnsupportedTLS = fmt.Errorf("sslFactoryPlugin names the Java class %q, which cannot be loaded here",
			factory)
	}
	plugin := cmp.Or(flags.AuthPlugin, c.Get("authPlugin"))
	if plugin == "" && flags.AuthParams != "" {
		// There is nowhere else to say it.
		_, _ = fmt.Fprintln(c.Stderr, "Warning: --auth-params has no effect without --auth-plugin")
	}
	err := credentials.UsePlugin(plugin, cmp.Or(flags.AuthParams, c.Get("authParams")))
	return credentials, err
}
