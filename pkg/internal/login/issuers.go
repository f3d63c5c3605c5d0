package login

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/athenz"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/certs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
)

const (
	issuerPatience  = 30 * time.Second
	maxIssuerAnswer = 1 << 20
)

// renewable is a token that comes from elsewhere, and is fetched again when most of its life is over.
type renewable struct {
	fetch func(context.Context) (token string, life time.Duration, err error)

	mu      sync.Mutex
	token   string
	renewAt time.Time
}

func (r *renewable) get(ctx context.Context) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.renewAt) {
		return r.token, nil
	}
	token, life, err := r.fetch(ctx)
	if err != nil {
		return "", err
	}
	r.token, r.renewAt = token, time.Now().Add(life/4*3)
	return token, nil
}

// issuer is a service that hands out tokens.
type issuer struct {
	transport *http.Transport
}

func newIssuer(trustFile, certFile, keyFile string) (issuer, error) {
	roots, err := certs.Pool(source.Path(trustFile))
	config := &tls.Config{RootCAs: roots}
	if err == nil && certFile != "" {
		config.Certificates = make([]tls.Certificate, 1)
		config.Certificates[0], err = certs.KeyPair(source.Path(certFile), source.Path(keyFile))
	}
	return issuer{&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}, err
}

// ask is a GET, or a POST of the form. It follows no redirect, which would take the secrets elsewhere.
func (i issuer) ask(ctx context.Context, address string, header http.Header, form url.Values, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, issuerPatience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	if request.Header = header; form != nil {
		request.Method = http.MethodPost
		header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	header.Set("Accept", "application/json")
	response, err := i.transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("%s does not answer: %v", request.URL.Redacted(), err) //nolint:errorlint // It must not pass for the broker's silence.
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxIssuerAnswer))
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		var refusal struct{ Error string } // A code, where the other fields might repeat what was sent.
		_ = json.Unmarshal(body, &refusal)
		return errors.New(strings.TrimSuffix(fmt.Sprintf("%s answered %s: %.64q", request.URL.Redacted(), response.Status, refusal.Error), `: ""`))
	}
	if json.Unmarshal(body, answer) != nil {
		return fmt.Errorf("%s did not answer with the JSON that was expected", request.URL.Redacted())
	}
	return nil
}

// oauth2Token follows OAuth 2.0's flow for client credentials.
func oauth2Token(params map[string]string) (*renewable, error) {
	const flow, method = "client_credentials", "client_secret_post"
	if cmp.Or(params["type"], flow) != flow || cmp.Or(params["tokenEndpointAuthMethod"], method) != method {
		return nil, errors.New("OAuth2 authentication has only the type " + flow + ", with " + method)
	}
	var key struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
		Issuer string `json:"issuer_url"`
	}
	data, err := source.ReadText(params["privateKey"])
	if err != nil {
		return nil, fmt.Errorf("OAuth2's parameter privateKey: %w", err)
	}
	_ = json.Unmarshal(data, &key) // That error could quote the secret.
	base := strings.TrimRight(cmp.Or(params["issuerUrl"], key.Issuer), "/")
	if key.ID == "" || key.Secret == "" || base == "" {
		return nil, errors.New(`OAuth2 authentication needs the parameters {"issuerUrl":"URL","privateKey":"file:///PATH"}, ` +
			"and in that file JSON with a client_id and a client_secret")
	}
	form := url.Values{"grant_type": {flow}, "client_id": {key.ID}, "client_secret": {key.Secret}}
	for _, name := range []string{"audience", "scope"} {
		if params[name] != "" {
			form.Set(name, params[name])
		}
	}
	service, err := newIssuer(params["trustCertsFilePath"], params["tlsCertFile"], params["tlsKeyFile"])
	return &renewable{fetch: func(ctx context.Context) (string, time.Duration, error) {
		token, life, err := service.exchange(ctx, base+cmp.Or(params["wellKnownMetadataPath"], "/.well-known/openid-configuration"), form)
		if err != nil {
			err = fmt.Errorf("get an OAuth2 token: %w", err)
		}
		return token, life, err
	}}, err
}

func (i issuer) exchange(ctx context.Context, metadataURL string, form url.Values) (string, time.Duration, error) {
	var metadata struct {
		Endpoint string `json:"token_endpoint"`
	}
	if err := i.ask(ctx, metadataURL, http.Header{}, nil, &metadata); err != nil {
		return "", 0, err
	}
	if !strings.HasPrefix(metadata.Endpoint, "https://") && (strings.HasPrefix(metadataURL, "https:") || metadata.Endpoint == "") {
		return "", 0, errors.New("the issuer names no token_endpoint, or one without the TLS that it has itself")
	}
	var answer struct {
		Token   string      `json:"access_token"`
		Seconds json.Number `json:"expires_in"`
	}
	err := i.ask(ctx, metadata.Endpoint, http.Header{}, form, &answer)
	seconds, _ := answer.Seconds.Int64() // Without one, the token is fetched for each use.
	return answer.Token, time.Duration(min(seconds, 1<<30)) * time.Second, err
}

// athenzToken gets a role token from Athenz's token service, for a service that has a certificate or else a registered key.
func athenzToken(params map[string]string) (*renewable, error) {
	keyFile, hasCertificate := cmp.Or(params["privateKey"], params["privateKeyPath"]), params["x509CertChain"] != ""
	if params["ztsUrl"] == "" || params["providerDomain"] == "" || keyFile == "" ||
		!hasCertificate && (params["tenantDomain"] == "" || params["tenantService"] == "") {
		return nil, errors.New("Athenz authentication needs the parameters ztsUrl, providerDomain and privateKey, " + //nolint:staticcheck // It is a name.
			"and either x509CertChain or both tenantDomain and tenantService")
	}
	service, err := newIssuer(params["caCert"], params["x509CertChain"], keyFile)
	if err != nil {
		return nil, err
	}
	if params["ztsProxyUrl"] != "" {
		service.transport.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(params["ztsProxyUrl"]) }
	}
	base := strings.TrimSuffix(strings.TrimRight(params["ztsUrl"], "/"), "/zts/v1")
	address := base + "/zts/v1/domain/" + url.PathEscape(params["providerDomain"]) + "/token?minExpiryTime=7200&maxExpiryTime=86400"
	return &renewable{fetch: func(ctx context.Context) (string, time.Duration, error) {
		header := http.Header{}
		if !hasCertificate {
			key, err := source.ReadText(keyFile)
			var proof string
			if err == nil {
				proof, err = athenz.ServiceToken(params["tenantDomain"], params["tenantService"], cmp.Or(params["keyId"], "0"), key)
			}
			if err != nil {
				return "", 0, fmt.Errorf("the parameter privateKey: %w", err)
			}
			header.Set(cmp.Or(params["principalHeader"], "Athenz-Principal-Auth"), proof)
		}
		var answer struct {
			Token      string
			ExpiryTime int64
		}
		if err := service.ask(ctx, address, header, nil, &answer); err != nil {
			return "", 0, fmt.Errorf("get an Athenz role token: %w", err)
		}
		return answer.Token, time.Until(time.Unix(answer.ExpiryTime, 0)), nil
	}}, nil
}
