// Package login is how a client, be it a command or a replicating broker, proves who it is and decides whom to trust.
//
// No error quotes a secret, and no request to an issuer of tokens follows a redirect.
// Once UsePlugin has returned, many goroutines may use the Credentials.
// Their copies share one token, whose lock is held while it is fetched.
package login

import (
	"cmp"
	"context"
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
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
)

// Credentials say who a client is, and which brokers it trusts.
type Credentials struct {
	// Method has its name in Pulsar's protocols, such as auth.MethodToken. The empty one is none.
	Method string
	// data is a token that never changes, or user:password. A token that may change is renewable.
	data      string
	renewable *renewable
	// roleHeader carries an Athenz token.
	roleHeader string
	// CertFile and KeyFile go with auth.MethodTLS.
	// They may be set without it, for a broker that wants a certificate from every client.
	CertFile, KeyFile string

	// TrustCertsFile takes the place of the system's authorities.
	TrustCertsFile string
	// PinnedCertFile has the certificate that the broker is known to show. It needs no authority and no host name.
	PinnedCertFile string
	// AllowInsecure accepts any certificate. SkipHostname accepts a trusted one that was made for another host.
	AllowInsecure, SkipHostname bool
	// Protocols and Ciphers are lists with commas. They narrow what TLS may use, unless they are empty.
	Protocols, Ciphers string

	// UnsupportedTLS matters only once TLS is used.
	UnsupportedTLS error
}

// UsePlugin takes the name of one of Pulsar's authentication plugins, and its parameters.
// Its errors never quote a secret.
func (c *Credentials) UsePlugin(plugin, params string) (err error) {
	const builtIn = "org.apache.pulsar.client.impl.auth."
	if err := CheckPaths(params); err != nil && plugin != "" {
		return err
	}
	switch plugin {
	case "", builtIn + "AuthenticationDisabled":
	case builtIn + "AuthenticationToken", auth.MethodToken:
		c.Method = auth.MethodToken
		err = c.useToken(params)
	case builtIn + "AuthenticationBasic", auth.MethodBasic:
		pairs := parseParams(params)
		c.Method = auth.MethodBasic
		c.data = pairs["userId"] + ":" + pairs["password"]
		if pairs["userId"] == "" {
			err = errors.New(`basic authentication needs the parameters {"userId":"...","password":"..."}`)
		}
	case builtIn + "AuthenticationTls", auth.MethodTLS:
		pairs := parseParams(params)
		c.Method = auth.MethodTLS
		c.CertFile = pairs["tlsCertFile"]
		c.KeyFile = pairs["tlsKeyFile"]
		if c.CertFile == "" || c.KeyFile == "" {
			err = errors.New("TLS authentication needs the parameters tlsCertFile:PATH,tlsKeyFile:PATH")
		}
	case builtIn + "oauth2.AuthenticationOAuth2", "oauth2":
		c.Method = auth.MethodToken
		c.renewable, err = oauth2Token(parseParams(params))
	case builtIn + "AuthenticationAthenz", auth.MethodAthenz:
		pairs := parseParams(params)
		c.Method = auth.MethodAthenz
		c.roleHeader = cmp.Or(pairs["roleHeader"], auth.AthenzHeader)
		c.renewable, err = athenzToken(pairs)
	case builtIn + "AuthenticationSasl", auth.MethodSASL:
		err = errors.New("the commands cannot log in with Kerberos: use a token, or Pulsar's Java tools")
	default:
		if !regexp.MustCompile(`^[\w.$-]+$`).MatchString(plugin) ||
			strings.HasPrefix(plugin, "eyJ") { // The latter starts each JSON Web Token.
			return errors.New(
				"the authentication plugin is not a name: a token or other parameters go in --auth-params or authParams",
			)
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
	c.data = strings.TrimPrefix(params, "token:")
	switch {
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
	data = c.data
	if c.Method != auth.MethodToken && c.Method != auth.MethodAthenz {
		return data, nil
	}
	if c.renewable != nil {
		data, err = c.renewable.get(ctx)
		if err != nil {
			return "", err
		}
	}
	data = strings.TrimSpace(data)
	if data == "" || strings.ContainsFunc(data, unicode.IsControl) {
		return "", errors.New(
			"the credentials hold no token, or more than one: a token's parameters are token:TEXT or file:///PATH",
		)
	}
	return data, nil
}

// Authenticate adds the method's headers to a request.
func (c Credentials) Authenticate(request *http.Request) error {
	data, err := c.Data(request.Context())
	if err != nil || c.Method == "" {
		return err
	}
	request.Header.Set(auth.MethodHeader, c.Method)
	switch c.Method {
	case auth.MethodToken:
		request.Header.Set("Authorization", "Bearer "+data)
	case auth.MethodBasic:
		request.Header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(data)))
	case auth.MethodAthenz:
		request.Header.Set(c.roleHeader, data)
	}
	return nil
}
