package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"slices"
	"time"
)

// Dialer connects with TLS, and checks the server's name as Java does: a certificate without alternative names
// is for the host in its common name. Go's own check takes no such certificate.
type Dialer struct {
	// Config may be nil.
	Config *tls.Config
	// Timeout covers the handshake too. With 0 there is none.
	Timeout time.Duration
}

// DialContext suits http.Transport.DialTLSContext.
func (d Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	config := new(tls.Config)
	if d.Config != nil {
		config = d.Config.Clone()
	}
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(address) // The dialer refuses a malformed address.
	}
	if !config.InsecureSkipVerify {
		checkRest := config.VerifyConnection
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if err := verifyServer(state.PeerCertificates, config.RootCAs, config.ServerName); err != nil {
				return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
			}
			if checkRest == nil {
				return nil
			}
			return checkRest(state)
		}
	}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: d.Timeout}, Config: config}
	return dialer.DialContext(ctx, network, address)
}

func verifyServer(shown []*x509.Certificate, roots *x509.CertPool, host string) error {
	chains, err := chainsOf(shown, roots, x509.ExtKeyUsageServerAuth)
	if err != nil {
		return err
	}
	leaf := *shown[0]
	// Go holds only alternative names to an authority's constraints, so a common name would slip past them.
	isUnconstrained := func(chain []*x509.Certificate) bool { return !slices.ContainsFunc(chain, constrainsNames) }
	if len(leaf.DNSNames)+len(leaf.IPAddresses) == 0 && slices.ContainsFunc(chains, isUnconstrained) {
		if address := net.ParseIP(leaf.Subject.CommonName); address != nil {
			leaf.IPAddresses = []net.IP{address}
		} else {
			leaf.DNSNames = []string{leaf.Subject.CommonName}
		}
	}
	return leaf.VerifyHostname(host)
}

func constrainsNames(c *x509.Certificate) bool {
	return len(c.PermittedDNSDomains)+len(c.ExcludedDNSDomains)+len(c.PermittedIPRanges)+len(c.ExcludedIPRanges) > 0
}
