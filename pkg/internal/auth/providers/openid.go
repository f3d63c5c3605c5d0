package providers

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/golang-jwt/jwt/v5"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/certs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/tokens"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// loadOpenID asks no issuer yet, so that the broker starts while one is down.
func loadOpenID(s settings.Security) (auth.Provider, error) {
	if len(s.OpenIDIssuers) == 0 || len(s.OpenIDAudiences) == 0 {
		return auth.Provider{}, errors.New(
			"AuthenticationProviderOpenID needs the settings openIDAllowedTokenIssuers and openIDAllowedAudiences",
		)
	}
	roots, err := certs.Pool(s.OpenIDTrustFile)
	if err != nil {
		return auth.Provider{}, fmt.Errorf("setting openIDTokenIssuerTrustCertsFilePath: %w", err)
	}
	connect := time.Duration(s.OpenIDConnectMillis) * time.Millisecond
	read := time.Duration(s.OpenIDReadMillis) * time.Millisecond
	transport := &http.Transport{
		DialContext:       (&net.Dialer{Timeout: connect}).DialContext,
		TLSClientConfig:   &tls.Config{RootCAs: roots},
		DisableKeepAlives: true,
	}
	client := &http.Client{Transport: transport, Timeout: connect + read}
	if s.OpenIDRequireHTTPS {
		client.Transport = httpsOnly{transport}
	}
	issuers := map[string]*issuer{}
	for _, url := range s.OpenIDIssuers {
		if s.OpenIDRequireHTTPS && !strings.HasPrefix(strings.ToLower(url), "https://") {
			return auth.Provider{}, fmt.Errorf(
				"setting openIDAllowedTokenIssuers: %s is not https, as openIDRequireIssuersUseHttps demands",
				url,
			)
		}
		issuers[url] = &issuer{url: url, settings: &s, client: client}
	}
	return auth.Provider{
		Method: auth.MethodToken,
		Verify: func(ctx context.Context, given auth.Credentials) (auth.Identity, error) {
			token := strings.TrimSpace(given.Data)
			claims := jwt.MapClaims{}
			if _, _, err := jwt.NewParser().ParseUnverified(token, claims); err != nil {
				return auth.Identity{}, err
			}
			from, ok := issuers[tokens.Claims(claims).First("iss")]
			if !ok {
				return auth.Identity{}, errors.New("the token's issuer is not among openIDAllowedTokenIssuers")
			}
			return from.verify(ctx, token)
		},
	}, nil
}

// verify waits for the issuer only if no key that is at hand has signed the token.
func (i *issuer) verify(ctx context.Context, token string) (auth.Identity, error) {
	verifier := oidc.NewVerifier(i.url, i, &oidc.Config{
		// Both are checked below, with several audiences and with leeway.
		SkipClientIDCheck:    true,
		SkipExpiryCheck:      true,
		SupportedSigningAlgs: []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.ES256, oidc.ES384, oidc.ES512},
	})
	verified, err := verifier.Verify(ctx, token)
	if err != nil {
		return auth.Identity{}, err
	}
	var claims jwt.MapClaims
	if err := verified.Claims(&claims); err != nil {
		return auth.Identity{}, err
	}
	leeway := seconds(i.settings.OpenIDLeewaySeconds)
	validator := jwt.NewValidator(jwt.WithLeeway(leeway), jwt.WithExpirationRequired(), jwt.WithIssuedAt(),
		jwt.WithAudience(i.settings.OpenIDAudiences...))
	role := tokens.Claims(claims).First(i.settings.OpenIDRoleClaim)
	return auth.Identity{Role: role, Expires: verified.Expiry.Add(leeway)}, validator.Validate(claims)
}

// httpsOnly also covers the addresses that an issuer's answers and redirects name.
type httpsOnly struct{ next http.RoundTripper }

func (t httpsOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme != "https" {
		return nil, errors.New("it is not https, as openIDRequireIssuersUseHttps demands")
	}
	return t.next.RoundTrip(r)
}
