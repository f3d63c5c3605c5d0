package login

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/certs"
)

// TLSConfig reads the PEM files. A broker's certificate must come from a trusted authority and name the host,
// unless the credentials say otherwise.
func (c Credentials) TLSConfig() (*tls.Config, error) {
	if c.UnsupportedTLS != nil {
		return nil, c.UnsupportedTLS
	}
	roots, err := certs.Pool(c.TrustCertsFile)
	if err != nil {
		return nil, err
	}
	list := func(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }
	config, err := certs.Restricted(list(c.Protocols), list(c.Ciphers))
	if err != nil {
		return nil, fmt.Errorf("the settings for TLS protocols and ciphers: %w", err)
	}
	if config.RootCAs = roots; c.CertFile != "" || c.KeyFile != "" {
		pair, err := certs.KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("read the client's certificate and key: %w", err)
		}
		// Go would hold back one from an authority that the broker does not ask for, and the client would pass for anonymous.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	// Go checks the chain and the name together, or neither.
	config.InsecureSkipVerify = c.AllowInsecure || c.SkipHostname
	if !c.AllowInsecure && c.SkipHostname {
		checkCipher := config.VerifyConnection
		config.VerifyConnection = func(state tls.ConnectionState) error {
			err := certs.Verify(state.PeerCertificates, roots, x509.ExtKeyUsageServerAuth)
			if err == nil && checkCipher != nil {
				err = checkCipher(state)
			}
			return err
		}
	}
	return config, nil
}

// ExplainHostname adds to the refusal of a certificate for another host how to turn that check off.
// It returns any other error as it is.
func ExplainHostname(err error, setting string) error {
	if _, ok := errors.AsType[x509.HostnameError](err); !ok {
		return err
	}
	return fmt.Errorf("%w: use a name that the certificate has, or skip this check with %s", err, setting)
}
