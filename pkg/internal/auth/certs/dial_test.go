package certs_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/certs"
)

// handshake shows a self-signed certificate on loopback, to a client that expects the host.
func handshake(t *testing.T, template x509.Certificate, host string, isTrusted bool) error {
	t.Helper()
	_, key, _ := ed25519.GenerateKey(rand.Reader)
	template.NotAfter = time.Now().Add(time.Hour)
	der := authtest.Must(x509.CreateCertificate(rand.Reader, &template, &template, key.Public(), key))
	shown := tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	listener := authtest.Must(net.Listen("tcp", "127.0.0.1:0"))
	served := make(chan error)
	go func() {
		conn := tls.Server(authtest.Must(listener.Accept()), &tls.Config{Certificates: []tls.Certificate{shown}})
		_ = conn.Handshake() // The client's error is the one that counts.
		_ = conn.Close()
		served <- listener.Close()
	}()
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: host}
	if isTrusted {
		config.RootCAs.AddCert(authtest.Must(x509.ParseCertificate(der)))
	}
	conn, err := certs.Dialer{Config: config}.DialContext(t.Context(), "tcp", listener.Addr().String())
	authtest.Must(0, <-served)
	if err == nil {
		_ = conn.Close() // The server has gone.
	}
	return err
}

func TestTheCommonNameCountsOnlyWithoutAlternativeNames(t *testing.T) {
	named := func(name string, others ...string) x509.Certificate {
		return x509.Certificate{Subject: pkix.Name{CommonName: name}, DNSNames: others}
	}
	constrained := named("broker")
	constrained.PermittedDNSDomains = []string{"example.invalid"}
	for name, c := range map[string]struct {
		certificate       x509.Certificate
		host              string
		trusted, accepted bool
	}{
		"the host":                {named("broker"), "broker", true, true},
		"the address dialled":     {named("127.0.0.1"), "", true, true},
		"a wildcard":              {named("*.example.invalid"), "a.example.invalid", true, true},
		"an alternative name":     {named("other", "broker"), "broker", true, true},
		"another host":            {named("other"), "broker", true, false},
		"another address":         {named("broker"), "", true, false},
		"beside alternative ones": {named("broker", "other"), "broker", true, false},
		"under constraints":       {constrained, "broker", true, false},
		"not trusted":             {named("broker"), "broker", false, false},
	} {
		if err := handshake(t, c.certificate, c.host, c.trusted); (err == nil) != c.accepted {
			t.Errorf("%s: %v", name, err)
		}
	}
}
