// Package certs turns Pulsar's settings for TLS into a server's configuration, and checks chains of certificates.
package certs

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// Pool reads a PEM file of authorities. Without a file it is nil, which stands for the system's.
func Pool(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	text, err := source.ReadTextFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the trusted certificates: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("read the trusted certificates: %s holds no PEM certificate", path)
	}
	return pool, nil
}

// KeyPair reads the PEM files of a certificate and its key.
func KeyPair(certFile, keyFile string) (tls.Certificate, error) {
	chain, chainErr := source.ReadTextFile(certFile)
	key, keyErr := source.ReadTextFile(keyFile)
	if err := cmp.Or(chainErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	if bytes.Contains(key, []byte("ENCRYPTED")) {
		return tls.Certificate{}, fmt.Errorf("%s is locked with a password: unlock it with openssl pkey", keyFile)
	}
	return tls.X509KeyPair(chain, key)
}

// Leaf reads the first certificate of a PEM file, which is the owner's own.
func Leaf(path string) (*x509.Certificate, error) {
	text, err := source.ReadTextFile(path)
	if err != nil {
		return nil, err
	}
	for {
		block, rest := pem.Decode(text)
		if block == nil {
			return nil, fmt.Errorf("%s holds no PEM certificate", path)
		}
		if block.Type == "CERTIFICATE" {
			return x509.ParseCertificate(block.Bytes)
		}
		text = rest
	}
}

// Verify checks that a peer's chain leads to one of the roots. It does not look at names.
func Verify(chain []*x509.Certificate, roots *x509.CertPool, usage x509.ExtKeyUsage) error {
	_, err := chainsOf(chain, roots, usage)
	return err
}

func chainsOf(chain []*x509.Certificate, roots *x509.CertPool, usage x509.ExtKeyUsage) ([][]*x509.Certificate, error) {
	if len(chain) == 0 {
		return nil, errors.New("no certificate was shown")
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	return chain[0].Verify(options)
}

// Files is the broker's certificate and the authorities of its clients.
// It reads them again once they may have been renewed.
type Files struct {
	settings settings.Security
	logger   *slog.Logger

	mu      sync.Mutex
	current loaded
	readAt  time.Time
}

type loaded struct {
	own     tls.Certificate
	trusted *x509.CertPool
}

// Open reads the files that the settings name.
func Open(s settings.Security, logger *slog.Logger) (*Files, error) {
	f := &Files{settings: s, logger: logger}
	return f, f.read()
}

func (f *Files) read() error {
	f.readAt = time.Now()
	own, err := KeyPair(f.settings.CertificateFile, f.settings.KeyFile)
	if err != nil {
		return fmt.Errorf("settings tlsCertificateFilePath and tlsKeyFilePath: %w", err)
	}
	trusted, err := Pool(f.settings.TrustFile)
	if err != nil {
		return fmt.Errorf("setting tlsTrustCertsFilePath: %w", err)
	}
	f.current = loaded{own, trusted}
	return nil
}

func (f *Files) get() loaded {
	f.mu.Lock()
	defer f.mu.Unlock()
	if every := time.Duration(f.settings.CertRefreshSeconds) * time.Second; every > 0 && time.Since(f.readAt) >= every {
		if err := f.read(); err != nil {
			f.logger.Warn("the certificates that were read before stay in use", "error", err)
		}
	}
	return f.current
}

// VerifyClient never asks the system's authorities, which would sell any name to anyone.
func (f *Files) VerifyClient(chain []*x509.Certificate) error {
	trusted := f.get().trusted
	if trusted == nil {
		return errors.New("tlsTrustCertsFilePath names no authority")
	}
	return Verify(chain, trusted, x509.ExtKeyUsageClientAuth)
}

// ServerConfig takes the protocols and the cipher suites by their standard names. An empty list allows Go's defaults.
func (f *Files) ServerConfig(protocols, ciphers []string) (*tls.Config, error) {
	config, err := Restricted(protocols, ciphers)
	if err != nil {
		return nil, err
	}
	switch s := f.settings; {
	case s.RequireClientCert:
		config.ClientAuth = tls.RequireAndVerifyClientCert
	case s.AllowInsecure:
		config.ClientAuth = tls.RequestClientCert
	case s.TrustFile != "":
		config.ClientAuth = tls.VerifyClientCertIfGiven
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		current := f.get()
		own := config.Clone()
		own.Certificates = []tls.Certificate{current.own}
		own.ClientCAs = current.trusted
		return own, nil
	}}, nil
}

// Restricted allows only those protocols and cipher suites.
// It leaves out what Go does not have or holds to be unsafe, and fails if nothing is left.
func Restricted(protocols, ciphers []string) (*tls.Config, error) {
	config := new(tls.Config)
	var versions []uint16
	for _, suite := range tls.CipherSuites() {
		if slices.Contains(ciphers, suite.Name) {
			config.CipherSuites = append(config.CipherSuites, suite.ID)
			versions = append(versions, suite.SupportedVersions...)
		}
	}
	var allowed []uint16
	for name, version := range map[string]uint16{"TLSv1.2": tls.VersionTLS12, "TLSv1.3": tls.VersionTLS13} {
		if (len(protocols) == 0 || slices.Contains(protocols, name)) &&
			(len(ciphers) == 0 || slices.Contains(versions, version)) {
			allowed = append(allowed, version)
		}
	}
	if len(allowed) == 0 {
		return nil, errors.New("they allow no cipher suite that pulsarkit has for TLSv1.2 or TLSv1.3")
	}
	config.MinVersion = slices.Min(allowed)
	config.MaxVersion = slices.Max(allowed)
	if len(ciphers) > 0 {
		// Go does not let TLS 1.3's suites be chosen, so one that is not listed can only be refused.
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if !slices.Contains(config.CipherSuites, state.CipherSuite) {
				return fmt.Errorf("the settings do not allow %s", tls.CipherSuiteName(state.CipherSuite))
			}
			return nil
		}
	}
	return config, nil
}
