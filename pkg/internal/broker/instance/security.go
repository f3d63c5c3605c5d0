package instance

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/certs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// LoadProviders returns the ways to authenticate. The certificates are nil if the broker has no port for TLS.
type LoadProviders func(settings.Security, *certs.Files) ([]auth.Provider, error)

// access is how clients get in: the ports to open, and the providers that ask who comes.
type access struct {
	service, web protocol
	providers    []auth.Provider
	// certificateFile is an absolute path, or empty without TLS.
	certificateFile string
}

// Check reads the keys and certificates that Start would, and fails where that would.
func Check(options Options) error {
	_, err := prepareAccess(options)
	return err
}

// prepareAccess reads no file for a private broker, which has no port but its guests'.
func prepareAccess(options Options) (a access, err error) {
	s := options.Settings
	a.service = protocol{key: "brokerServicePort", scheme: "pulsar://", tlsScheme: "pulsar+ssl://"}
	a.web = protocol{key: "webServicePort", scheme: "http://", tlsScheme: "https://"}
	if options.Private {
		return a, nil
	}
	a.service.tlsPort = s.ServicePortTLS
	if !s.ServiceTLSOnly {
		a.service.port = &s.ServicePort
	}
	a.web.tlsPort = s.WebPortTLS
	if !s.WebTLSOnly {
		a.web.port = &s.WebPort
	}
	if err := cmp.Or(a.service.checkServed(), a.web.checkServed()); err != nil {
		return a, err
	}
	var files *certs.Files
	if s.ServicePortTLS != nil || s.WebPortTLS != nil {
		files, err = certs.Open(s.Security, options.Logger)
		if err != nil {
			return a, err
		}
		a.certificateFile, err = filepath.Abs(s.CertificateFile)
		if err != nil {
			return a, fmt.Errorf("setting tlsCertificateFilePath: %w", err)
		}
		a.service.tls, err = files.ServerConfig(s.Protocols, s.Ciphers)
		if err != nil {
			return a, fmt.Errorf("settings tlsProtocols and tlsCiphers: %w", err)
		}
		a.web.tls, err = files.ServerConfig(s.WebProtocols, s.WebCiphers)
		if err != nil {
			return a, fmt.Errorf("settings webServiceTlsProtocols and webServiceTlsCiphers: %w", err)
		}
	}
	if !s.Authentication {
		return a, nil
	}
	a.providers, err = options.Providers(s.Security, files)
	if err == nil && len(a.providers) == 0 && s.AnonymousRole == "" {
		err = errors.New("setting authenticationEnabled: it needs authenticationProviders")
	}
	return a, err
}

// warnOfExposure names what is open to more people than the user may think.
func warnOfExposure(s *settings.Broker, logger *slog.Logger) {
	switch {
	case !s.Authentication && !isLoopback(s.BindAddress):
		logger.Warn("the broker listens beyond loopback without authentication: whoever reaches it may do anything",
			"bindAddress", s.BindAddress)
	case s.Authentication && !s.Authorization:
		logger.Warn("authorizationEnabled is false: every role that is let in may do anything")
	}
	if !s.Authentication && len(s.Providers) > 0 {
		logger.Warn(
			"authenticationProviders has no effect without authenticationEnabled=true: nobody is asked for credentials",
		)
	}
	if s.RequireClientCert && !s.Authentication && (!s.ServiceTLSOnly || !s.WebTLSOnly) {
		logger.Warn(
			"tlsRequireTrustedClientCertOnConnect does not guard the plain ports: close them with an empty brokerServicePort and webServicePort",
		)
	}
	for _, file := range []struct{ key, path string }{
		{"tlsKeyFilePath", s.KeyFile}, {"tokenSecretKey", s.TokenSecretKey}, {"basicAuthConf", s.Passwords},
		{"brokerClientKeyFilePath", s.ClientKeyFile}, {"brokerClientAuthenticationParameters", s.ClientParameters},
	} {
		if source.IsExposed(file.path) {
			logger.Warn("every user of this machine can read a secret: take that right away with chmod",
				"setting", file.key, "file", source.Path(file.path))
		}
	}
}
