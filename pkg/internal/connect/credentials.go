package connect

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
)

// AuthMethod is a way to prove who a client is, by the name that it has in Pulsar's protocols.
type AuthMethod string

// The methods. The empty one is none.
const (
	AuthToken AuthMethod = "token"
	AuthBasic AuthMethod = "basic"
	AuthTLS   AuthMethod = "tls"
)

// SecurityFlags are what a command line says about credentials. Whatever is empty or nil comes from client.conf.
type SecurityFlags struct {
	AuthPlugin, AuthParams, TrustCertsFile string
	AllowInsecure, VerifyHostname          *bool
}

// Credentials say who a client is, and which brokers it trusts.
type Credentials struct {
	Method AuthMethod
	// Token goes with AuthToken, and User and Password with AuthBasic.
	Token, User, Password string
	// CertFile and KeyFile go with AuthTLS. They may be set without it, for a broker that wants a certificate from every client.
	CertFile, KeyFile string

	// TrustCertsFile takes the place of the system's authorities.
	TrustCertsFile                string
	AllowInsecure, VerifyHostname bool

	// unsupportedTLS matters only once TLS is used.
	unsupportedTLS error
}

// Credentials reads Pulsar's settings for authentication and TLS. Its errors never quote a secret.
func (c *Config) Credentials(flags SecurityFlags) (Credentials, error) {
	isOn := func(flag *bool, key string) bool { return *cmp.Or(flag, new(strings.EqualFold(c.Get(key), "true"))) }
	credentials := Credentials{
		CertFile: c.Get("tlsCertificateFilePath"), KeyFile: c.Get("tlsKeyFilePath"),
		TrustCertsFile: cmp.Or(flags.TrustCertsFile, c.Get("tlsTrustCertsFilePath")),
		AllowInsecure:  isOn(flags.AllowInsecure, "tlsAllowInsecureConnection"),
		VerifyHostname: isOn(flags.VerifyHostname, "tlsEnableHostnameVerification"),
	}
	if isOn(nil, "useKeyStoreTls") {
		credentials.unsupportedTLS = errors.New("useKeyStoreTls=true asks for Java key stores, which cannot be read here: " +
			"export them to PEM files, and set tlsTrustCertsFilePath, tlsCertificateFilePath and tlsKeyFilePath")
	} else if factory := c.Get("sslFactoryPlugin"); factory != "" && !strings.HasSuffix(factory, ".DefaultPulsarSslFactory") {
		credentials.unsupportedTLS = fmt.Errorf("sslFactoryPlugin names the Java class %q, which cannot be loaded here", factory)
	}
	err := credentials.authenticate(cmp.Or(flags.AuthPlugin, c.Get("authPlugin")), cmp.Or(flags.AuthParams, c.Get("authParams")))
	return credentials, err
}

func (c *Credentials) authenticate(plugin, params string) (err error) {
	const builtIn = "org.apache.pulsar.client.impl.auth."
	switch plugin {
	case "", builtIn + "AuthenticationDisabled":
	case builtIn + "AuthenticationToken", string(AuthToken):
		c.Method = AuthToken
		c.Token, err = readToken(params)
	case builtIn + "AuthenticationBasic", string(AuthBasic):
		pairs := parseParams(params)
		if c.Method, c.User, c.Password = AuthBasic, pairs["userId"], pairs["password"]; c.User == "" {
			err = errors.New(`basic authentication needs the parameters {"userId":"...","password":"..."}`)
		}
	case builtIn + "AuthenticationTls", string(AuthTLS):
		pairs := parseParams(params)
		if c.Method, c.CertFile, c.KeyFile = AuthTLS, pairs["tlsCertFile"], pairs["tlsKeyFile"]; c.CertFile == "" || c.KeyFile == "" {
			err = errors.New("TLS authentication needs the parameters tlsCertFile:PATH,tlsKeyFile:PATH")
		}
	default:
		err = fmt.Errorf("the authentication plugin %q is Java code, which cannot be loaded here: "+
			"use %sAuthenticationToken, AuthenticationBasic or AuthenticationTls", plugin, builtIn)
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
		pairs[key] = value
	}
	return pairs
}

// readToken takes token:TEXT, file:///PATH, {"token":"TEXT"} or the token itself.
func readToken(params string) (string, error) {
	token := strings.TrimPrefix(params, "token:")
	switch {
	case strings.HasPrefix(params, "file:"):
		address, err := url.Parse(params)
		if err != nil {
			return "", fmt.Errorf("read the token: %w", err)
		}
		text, err := os.ReadFile(cmp.Or(address.Opaque, address.Host+address.Path))
		if err != nil {
			return "", fmt.Errorf("read the token: %w", err)
		}
		token = string(text)
	case strings.HasPrefix(params, "{"):
		token = parseParams(params)["token"]
	}
	if token = strings.TrimSpace(token); token == "" || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' }) {
		return "", errors.New("token authentication needs one token: give the parameters token:TEXT or file:///PATH")
	}
	return token, nil
}

// Authorization is the value of HTTP's header of that name, if the method has one.
func (c Credentials) Authorization() string {
	switch c.Method {
	case AuthToken:
		return "Bearer " + c.Token
	case AuthBasic:
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(c.User+":"+c.Password))
	default:
		return ""
	}
}

// TLSConfig reads the PEM files. As in Pulsar's tools, a broker's certificate must come from a trusted authority
// unless AllowInsecure is set, and must name the host only if VerifyHostname is.
func (c Credentials) TLSConfig() (*tls.Config, error) {
	if c.unsupportedTLS != nil {
		return nil, c.unsupportedTLS
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.TrustCertsFile != "" {
		pem, err := os.ReadFile(c.TrustCertsFile)
		if err != nil {
			return nil, fmt.Errorf("read the trusted certificates: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("read the trusted certificates: %s holds no PEM certificate", c.TrustCertsFile)
		}
	}
	if c.CertFile != "" || c.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("read the client's certificate and key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	// Go checks the chain and the name together, or neither.
	config.InsecureSkipVerify = c.AllowInsecure || !c.VerifyHostname
	if !c.AllowInsecure && !c.VerifyHostname {
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, config.RootCAs) }
	}
	return config, nil
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	if len(chain) == 0 {
		return errors.New("the broker showed no certificate")
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	_, err := chain[0].Verify(options)
	return err
}
