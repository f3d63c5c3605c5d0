// Package authtest has what tests of a secured broker share: its settings, tokens and certificates.
package authtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

const (
	// Secret is the tokenSecretKey of Settings, and of the scenarios that are compared with Apache Pulsar.
	Secret = "only-for-the-scenarios-of-pulsarkit"
	// Provider starts the class name of each of Pulsar's providers.
	Provider = "org.apache.pulsar.broker.authentication.AuthenticationProvider"
)

// Must returns the value, and panics on the error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Settings are those of a broker that takes tokens, and has the super user root; and then the others,
// each as key=value.
func Settings(others ...string) map[string]string {
	values := map[string]string{
		"authenticationEnabled": "true", "authorizationEnabled": "true", "superUserRoles": "root",
		"authenticationProviders": Provider + "Token", "tokenSecretKey": "data:," + Secret,
	}
	for _, setting := range others {
		key, value, _ := strings.Cut(setting, "=")
		values[key] = value
	}
	return values
}

// Token proves the role to a broker with Settings. It has the further claims too.
func Token(role string, further ...jwt.MapClaims) string {
	claims := jwt.MapClaims{"sub": role}
	for _, more := range further {
		maps.Copy(claims, more)
	}
	return Must(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(Secret)))
}

// Bearer is the header with the role's token. The empty role has none.
func Bearer(role string) http.Header {
	if role == "" {
		return nil
	}
	return http.Header{"Authorization": {"Bearer " + Token(role)}}
}

// Request is one call of the REST API.
type Request struct {
	Method, URL, Body string
	Header            http.Header
	TLS               *tls.Config
}

// Do returns the status, and the reason or else the body. The status is 0 if no answer came.
func (r Request) Do() (status int, text string) {
	request := Must(http.NewRequest(r.Method, r.URL, strings.NewReader(r.Body)))
	if r.Body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(request.Header, r.Header)
	if host := r.Header.Get("Host"); host != "" {
		request.Host = host
	}
	client := http.Client{Timeout: time.Minute}
	if r.TLS != nil {
		client.Transport = &http.Transport{DisableKeepAlives: true, TLSClientConfig: r.TLS}
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	body := Must(io.ReadAll(response.Body))
	refusal := api.Error{Reason: string(body)}
	_, _ = response.Body.Close(), json.Unmarshal(body, &refusal) // A body without a reason stays as it is.
	return response.StatusCode, refusal.Reason
}

// Certificate is in PEM files, too.
type Certificate struct {
	tls.Certificate
	File, KeyFile string
}

// Issue makes a certificate for that common name, and for localhost. Without an issuer, it is an authority's.
func Issue(tb testing.TB, name string, issuer *Certificate, life time.Duration) *Certificate {
	tb.Helper()
	return issue(tb, name, issuer, life, "localhost", net.IPv4(127, 0, 0, 1))
}

// IssueElsewhere makes a certificate that is its own authority, for a host that is not this machine.
func IssueElsewhere(tb testing.TB) *Certificate {
	tb.Helper()
	return issue(tb, "elsewhere", nil, time.Hour, "elsewhere.invalid")
}

func issue(
	tb testing.TB, name string, issuer *Certificate, life time.Duration, host string, ips ...net.IP,
) *Certificate {
	tb.Helper()
	key := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{
			CommonName: name,
		},
		NotBefore:             time.Now().Add(-24 * time.Hour),
		NotAfter:              time.Now().Add(life),
		DNSNames:              []string{host},
		IPAddresses:           ips,
		IsCA:                  issuer == nil,
		BasicConstraintsValid: true,
	}
	parent := template
	signer := any(key)
	if issuer != nil {
		parent = issuer.Leaf
		signer = issuer.PrivateKey
	}
	c := &Certificate{
		File: writePEM(
			tb,
			"CERTIFICATE",
			Must(x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)),
		),
		KeyFile: writePEM(tb, "PRIVATE KEY", Must(x509.MarshalPKCS8PrivateKey(key))),
	}
	c.Certificate = Must(tls.LoadX509KeyPair(c.File, c.KeyFile))
	return c
}

func writePEM(tb testing.TB, kind string, der []byte) string {
	tb.Helper()
	return File(tb, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
}

// File returns the path of a new file with that text.
func File(tb testing.TB, text string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "file")
	Must(0, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Client trusts this authority, and shows the other certificate, if there is one,
// whichever authorities the server asks for.
func (c *Certificate) Client(own *Certificate) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "localhost"}
	config.RootCAs.AddCert(c.Leaf)
	if own != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own.Certificate, nil }
	}
	return config
}
