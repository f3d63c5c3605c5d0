package providers

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/golang-jwt/jwt/v5"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/certs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/tokens"
	"github.com/pulsarkit/pulsarkit/pkg/internal/settings"
)

const (
	maxIssuerAnswer = 1 << 20
	// retryPause is how long an issuer that did not answer is left alone.
	retryPause = time.Second
)

// loadOpenID asks no issuer yet, so that the broker starts while one is down.
func loadOpenID(s settings.Security) (auth.Provider, error) {
	if len(s.OpenIDIssuers) == 0 || len(s.OpenIDAudiences) == 0 {
		return auth.Provider{}, errors.New("AuthenticationProviderOpenID needs the settings openIDAllowedTokenIssuers and openIDAllowedAudiences")
	}
	roots, err := certs.Pool(s.OpenIDTrustFile)
	if err != nil {
		return auth.Provider{}, fmt.Errorf("setting openIDTokenIssuerTrustCertsFilePath: %w", err)
	}
	connect, read := time.Duration(s.OpenIDConnectMillis)*time.Millisecond, time.Duration(s.OpenIDReadMillis)*time.Millisecond
	transport := &http.Transport{
		DialContext: (&net.Dialer{Timeout: connect}).DialContext, TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true,
	}
	issuers := map[string]*issuer{}
	for _, url := range s.OpenIDIssuers {
		if s.OpenIDRequireHTTPS && !strings.HasPrefix(strings.ToLower(url), "https://") {
			return auth.Provider{}, fmt.Errorf("setting openIDAllowedTokenIssuers: %s is not https, as openIDRequireIssuersUseHttps demands", url)
		}
		sparing := &sparingTransport{next: transport, settings: &s, answers: map[string]answer{}}
		issuers[url] = &issuer{url: url, settings: &s, client: &http.Client{Transport: sparing, Timeout: connect + read}}
	}
	return auth.Provider{Method: auth.MethodToken, Verify: func(ctx context.Context, given auth.Credentials) (auth.Identity, error) {
		token, claims := strings.TrimSpace(given.Data), jwt.MapClaims{}
		if _, _, err := jwt.NewParser().ParseUnverified(token, claims); err != nil {
			return auth.Identity{}, err
		}
		from, ok := issuers[tokens.Claims(claims).First("iss")]
		if !ok {
			return auth.Identity{}, errors.New("the token's issuer is not among openIDAllowedTokenIssuers")
		}
		return from.verify(ctx, token)
	}}, nil
}

type issuer struct {
	url      string
	settings *settings.Security
	client   *http.Client

	mu           sync.Mutex
	verifier     *oidc.IDTokenVerifier
	discoveredAt time.Time
}

func (i *issuer) verify(ctx context.Context, token string) (auth.Identity, error) {
	verifier, err := i.discover(ctx)
	if err != nil {
		return auth.Identity{}, err
	}
	verified, err := verifier.Verify(ctx, token)
	if err != nil {
		return auth.Identity{}, err
	}
	var claims jwt.MapClaims
	if err := verified.Claims(&claims); err != nil {
		return auth.Identity{}, err
	}
	leeway := seconds(i.settings.OpenIDLeewaySeconds)
	err = jwt.NewValidator(jwt.WithLeeway(leeway), jwt.WithExpirationRequired(), jwt.WithIssuedAt(), jwt.WithAudience(i.settings.OpenIDAudiences...)).Validate(claims)
	return auth.Identity{Role: tokens.Claims(claims).First(i.settings.OpenIDRoleClaim), Expires: verified.Expiry.Add(leeway)}, err
}

// discover starts afresh from time to time, so that a key that the issuer has withdrawn stops counting.
func (i *issuer) discover(ctx context.Context) (*oidc.IDTokenVerifier, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	age, expiry := time.Since(i.discoveredAt), seconds(i.settings.OpenIDExpirySeconds)
	if age < min(seconds(i.settings.OpenIDRefreshSeconds), expiry) {
		return i.verifier, nil
	}
	// One client that gives up must not make the issuer seem down to the others.
	provider, err := oidc.NewProvider(oidc.ClientContext(context.WithoutCancel(ctx), i.client), i.url)
	switch {
	case err == nil:
		i.discoveredAt, i.verifier = time.Now(), provider.Verifier(&oidc.Config{
			SkipClientIDCheck: true, SkipExpiryCheck: true, // verify checks both, with several audiences and with leeway.
			SupportedSigningAlgs: []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.ES256, oidc.ES384, oidc.ES512},
		})
	case age >= expiry:
		return nil, fmt.Errorf("ask the issuer %s: %w", i.url, err)
	}
	return i.verifier, nil
}

// sparingTransport repeats recent answers. Without it, each token with an unknown key id would be a request to the issuer.
type sparingTransport struct {
	next     http.RoundTripper
	settings *settings.Security

	mu      sync.Mutex
	answers map[string]answer
}

type answer struct {
	response http.Response
	body     []byte
	err      error
	until    time.Time
}

func (t *sparingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if t.settings.OpenIDRequireHTTPS && r.URL.Scheme != "https" {
		return nil, errors.New("it is not https, as openIDRequireIssuersUseHttps demands")
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.answers[r.URL.String()]
	if !time.Now().Before(a.until) {
		a = t.ask(r)
		t.answers[r.URL.String()] = a
	}
	if a.err != nil {
		return nil, a.err
	}
	a.response.Body = io.NopCloser(bytes.NewReader(a.body))
	return &a.response, nil
}

func (t *sparingTransport) ask(r *http.Request) (a answer) {
	response, err := t.next.RoundTrip(r)
	a.err = err
	if err == nil {
		a.response = *response
		a.body, err = io.ReadAll(io.LimitReader(response.Body, maxIssuerAnswer))
		a.err = errors.Join(err, response.Body.Close())
	}
	lasts := retryPause
	if a.err == nil && a.response.StatusCode == http.StatusOK {
		lasts = seconds(min(t.settings.OpenIDMissSeconds, t.settings.OpenIDRefreshSeconds, t.settings.OpenIDExpirySeconds))
	}
	a.until = time.Now().Add(lasts)
	return a
}
