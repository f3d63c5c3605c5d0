package login

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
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
	config.RootCAs = roots
	if c.CertFile != "" || c.KeyFile != "" {
		pair, err := certs.KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("read the client's certificate and key: %w", err)
		}
		// Go would hold back one from an authority that the broker does not ask for,
		// and the client would pass for anonymous.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	switch {
	case c.AllowInsecure:
		config.InsecureSkipVerify = true
	case c.PinnedCertFile != "":
		pinned, err := certs.Leaf(c.PinnedCertFile)
		if err != nil {
			return nil, fmt.Errorf("read the broker's certificate: %w", err)
		}
		verifyWith(config, func(chain []*x509.Certificate) error { return verifyPinned(chain, pinned, roots) })
	case c.SkipHostname:
		verifyWith(config, func(chain []*x509.Certificate) error {
			return certs.Verify(chain, roots, x509.ExtKeyUsageServerAuth)
		})
	}
	return config, nil
}

// verifyWith replaces Go's check of the broker's certificate, which covers the chain and the name together, or neither.
func verifyWith(config *tls.Config, verify func([]*x509.Certificate) error) {
	checkCipher := config.VerifyConnection
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		err := verify(state.PeerCertificates)
		if err == nil && checkCipher != nil {
			err = checkCipher(state)
		}
		return err
	}
}

// verifyPinned also accepts a trusted certificate for the same names, because the file and the broker
// take up a renewal at different times.
func verifyPinned(chain []*x509.Certificate, pinned *x509.Certificate, roots *x509.CertPool) error {
	shown := chain[0] // The handshake fails sooner without one.
	if shown.Equal(pinned) {
		return nil
	}
	if !bytes.Equal(shown.RawSubject, pinned.RawSubject) || !slices.Equal(shown.DNSNames, pinned.DNSNames) {
		return errors.New("the certificate is not the one in the daemon's tlsCertificateFilePath")
	}
	return certs.Verify(chain, roots, x509.ExtKeyUsageServerAuth)
}

// ExplainHostname adds to the refusal of a certificate for another host how to turn that check off.
// It returns any other error as it is.
func ExplainHostname(err error, setting string) error {
	if _, ok := errors.AsType[x509.HostnameError](err); !ok {
		return err
	}
	return fmt.Errorf("%w: use a name that the certificate has, or skip this check with %s", err, setting)
}
