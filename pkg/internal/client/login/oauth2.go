package login

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
)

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
		return nil, errors.New(
			`OAuth2 authentication needs the parameters {"issuerUrl":"URL","privateKey":"file:///PATH"}, ` +
				"and in that file JSON with a client_id and a client_secret",
		)
	}
	form := url.Values{"grant_type": {flow}, "client_id": {key.ID}, "client_secret": {key.Secret}}
	for _, name := range []string{"audience", "scope"} {
		if params[name] != "" {
			form.Set(name, params[name])
		}
	}
	discovery, err := metadataURL(base, params["wellKnownMetadataPath"])
	if err != nil {
		return nil, err
	}
	service, err := newIssuer(params["trustCertsFilePath"], params["tlsCertFile"], params["tlsKeyFile"])
	return &renewable{fetch: func(ctx context.Context) (string, time.Duration, error) {
		token, life, err := service.exchange(ctx, discovery, form)
		if err != nil {
			err = fmt.Errorf("get an OAuth2 token: %w", err)
		}
		return token, life, err
	}}, err
}

// metadataURL puts OpenID's path after the issuer's. A path that is given goes before it, as RFC 8414 says.
func metadataURL(issuerURL, wellKnown string) (string, error) {
	if wellKnown == "" {
		return issuerURL + "/.well-known/openid-configuration", nil
	}
	if !strings.HasPrefix(wellKnown, "/.well-known/") {
		return "", fmt.Errorf("OAuth2's parameter wellKnownMetadataPath must start with /.well-known/, but is %q",
			wellKnown)
	}
	address, err := url.Parse(issuerURL)
	if err != nil {
		return "", errors.New("OAuth2's parameter issuerUrl is not a URL")
	}
	path := address.EscapedPath()
	return strings.TrimSuffix(issuerURL, path) + strings.TrimRight(wellKnown, "/") + path, nil
}

func (i issuer) exchange(ctx context.Context, discovery string, form url.Values) (string, time.Duration, error) {
	var metadata struct {
		Endpoint string `json:"token_endpoint"`
	}
	if err := i.ask(ctx, discovery, http.Header{}, nil, &metadata); err != nil {
		return "", 0, err
	}
	if !strings.HasPrefix(metadata.Endpoint, "https://") &&
		(strings.HasPrefix(discovery, "https:") || metadata.Endpoint == "") {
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
