// Package login is how a client, be it a command or a replicating broker, proves who it is and decides whom to trust.
package login

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/certs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
)

// AuthMethod is a way to prove who a client is, by the name that it has in Pulsar's protocols.
type AuthMethod string

// The methods. The empty one is none.
const (
	AuthToken  AuthMethod = auth.MethodToken
	AuthBasic  AuthMethod = auth.MethodBasic
	AuthTLS    AuthMethod = auth.MethodTLS
	AuthAthenz AuthMethod = auth.MethodAthenz
)

// Credentials say who a client is, and which brokers it trusts.
type Credentials struct {
	Method AuthMethod
	// data is a token that never changes, or user:password. A token that may change is renewable.
	data      string
	renewable *renewable
	// roleHeader carries an Athenz token.
	roleHeader string
	// CertFile and KeyFile go with AuthTLS. They may be set without it, for a broker that wants a certificate from every client.
	CertFile, KeyFile string

	// TrustCertsFile takes the place of the system's authorities.
	TrustCertsFile                string
	AllowInsecure, VerifyHostname bool
	// Protocols and Ciphers are lists with commas. They narrow what TLS may use, unless they are empty.
	Protocols, Ciphers string

	// UnsupportedTLS matters only once TLS is used.
	UnsupportedTLS error
}

// UsePlugin takes the name of one of Pulsar's authentication plugins, and its parameters. Its errors never quote a secret.
func (c *Credentials) UsePlugin(plugin, params string) (err error) {
	const builtIn = "org.apache.pulsar.client.impl.auth."
	switch plugin {
	case "", builtIn + "AuthenticationDisabled":
	case builtIn + "AuthenticationToken", string(AuthToken):
		c.Method = AuthToken
		err = c.useToken(params)
	case builtIn + "AuthenticationBasic", string(AuthBasic):
		pairs := parseParams(params)
		if c.Method, c.data = AuthBasic, pairs["userId"]+":"+pairs["password"]; pairs["userId"] == "" {
			err = errors.New(`basic authentication needs the parameters {"userId":"...","password":"..."}`)
		}
	case builtIn + "AuthenticationTls", string(AuthTLS):
		pairs := parseParams(params)
		if c.Method, c.CertFile, c.KeyFile = AuthTLS, pairs["tlsCertFile"], pairs["tlsKeyFile"]; c.CertFile == "" || c.KeyFile == "" {
			err = errors.New("TLS authentication needs the parameters tlsCertFile:PATH,tlsKeyFile:PATH")
		}
	case builtIn + "oauth2.AuthenticationOAuth2", "oauth2":
		c.Method = AuthToken
		c.renewable, err = oauth2Token(parseParams(params))
	case builtIn + "AuthenticationAthenz", string(AuthAthenz):
		pairs := parseParams(params)
		c.Method, c.roleHeader = AuthAthenz, cmp.Or(pairs["roleHeader"], auth.AthenzHeader)
		c.renewable, err = athenzToken(pairs)
	case builtIn + "AuthenticationSasl", auth.MethodSASL:
		err = errors.New("the commands cannot use Kerberos, because pulsar-client-go cannot negotiate: use a token, or Pulsar's Java tools")
	default:
		if !regexp.MustCompile(`^[\w.$-]+$`).MatchString(plugin) || strings.HasPrefix(plugin, "eyJ") { // The latter starts each JSON Web Token.
			return errors.New("the authentication plugin is not a name: a token or other parameters go in --auth-params or authParams")
		}
		err = fmt.Errorf("the authentication plugin %q is Java code, which cannot be loaded here: "+
			"use token, basic, tls, oauth2 or athenz, or Pulsar's class name for one of them", plugin)
	}
	return err
}

// parseParams reads a JSON object, or else key:value,key:value.
func parseParams(params string) map[string]string {
	pairs := map[string]string{}
	var object map[string]json.RawMessage
	if json.Unmarshal([]byte(params), &object) == nil {
		for key, raw := range object {
			text := string(raw)
			_ = json.Unmarshal(raw, &text) // A number stays as it was written.
			pairs[key] = text
		}
		return pairs
	}
	for pair := range strings.SplitSeq(params, ",") {
		key, value, _ := strings.Cut(pair, ":")
		pairs[strings.TrimSpace(key)] = value
	}
	return pairs
}

// useToken takes token:TEXT, file:///PATH, {"token":"TEXT"} or the token itself. A file is read again for each use.
func (c *Credentials) useToken(params string) (err error) {
	switch c.data = strings.TrimPrefix(params, "token:"); {
	case strings.HasPrefix(params, "file:"):
		c.data, c.renewable = "", &renewable{fetch: func(context.Context) (string, time.Duration, error) {
			text, err := source.ReadText(params)
			if err != nil {
				err = fmt.Errorf("read the token: %w", err)
			}
			return string(text), 0, err
		}}
	case strings.HasPrefix(params, "{"):
		c.data = parseParams(params)["token"]
	default:
		if info, err := os.Stat(params); err == nil && !info.IsDir() {
			return fmt.Errorf("a token's file is given as a URL: file:%s", params)
		}
	}
	_, err = c.Data(context.Background())
	return err
}

// Data is what the binary protocol carries. It may ask an issuer for a new token.
func (c Credentials) Data(ctx context.Context) (data string, err error) {
	if data = c.data; c.Method != AuthToken && c.Method != AuthAthenz {
		return data, nil
	}
	if c.renewable != nil {
		if data, err = c.renewable.get(ctx); err != nil {
			return "", err
		}
	}
	if data = strings.TrimSpace(data); data == "" || strings.ContainsFunc(data, unicode.IsControl) {
		return "", errors.New("the credentials hold no token, or more than one: a token's parameters are token:TEXT or file:///PATH")
	}
	return data, nil
}

// Authenticate adds the method's headers to a request.
func (c Credentials) Authenticate(request *http.Request) error {
	data, err := c.Data(request.Context())
	if err != nil || c.Method == "" {
		return err
	}
	switch request.Header.Set(auth.MethodHeader, string(c.Method)); c.Method {
	case AuthToken:
		request.Header.Set("Authorization", "Bearer "+data)
	case AuthBasic:
		request.Header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(data)))
	case AuthAthenz:
		request.Header.Set(c.roleHeader, data)
	}
	return nil
}

// TLSConfig reads the PEM files. As in Pulsar's tools, a broker's certificate must come from a trusted authority
// unless AllowInsecure is set, and must name the host only if VerifyHostname is.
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
	config.InsecureSkipVerify = c.AllowInsecure || !c.VerifyHostname
	if !c.AllowInsecure && !c.VerifyHostname {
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
