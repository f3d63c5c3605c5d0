package providers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

const (
	maxIssuerAnswer = 1 << 20
	// retryPause is how long an issuer that did not answer is left alone.
	retryPause = time.Second
)

// issuer keeps the signing keys of an OpenID provider.
//
// Keys that are due for a refresh stay in use until they expire, while one goroutine fetches the new ones.
// The client's timeout ends that goroutine. mu is a leaf lock, and is never held while the issuer is asked.
type issuer struct {
	url      string
	settings *settings.Security
	client   *http.Client

	mu        sync.Mutex
	keys      []jose.JSONWebKey
	fetchedAt time.Time
	// last is the fetch that runs, or else the one that ran last.
	last *keyFetch
}

// keyFetch is one request for the keys. Its other fields are set before done is closed.
type keyFetch struct {
	done    chan struct{}
	keys    []jose.JSONWebKey
	err     error
	endedAt time.Time
}

// VerifySignature implements oidc.KeySet.
func (i *issuer) VerifySignature(ctx context.Context, token string) ([]byte, error) {
	signed, err := jose.ParseSignedCompact(token,
		[]jose.SignatureAlgorithm{jose.RS256, jose.RS384, jose.RS512, jose.ES256, jose.ES384, jose.ES512})
	if err != nil {
		return nil, err
	}
	if payload, err := verifyWith(i.cachedKeys(ctx), signed); err == nil {
		return payload, nil
	}
	fetch := i.recentFetch(ctx)
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-fetch.done:
	}
	if fetch.err != nil {
		return nil, fmt.Errorf("ask the issuer %s: %w", i.url, fetch.err)
	}
	return verifyWith(fetch.keys, signed)
}

func verifyWith(keys []jose.JSONWebKey, signed *jose.JSONWebSignature) ([]byte, error) {
	id := signed.Signatures[0].Header.KeyID // The compact form has exactly one.
	for _, key := range keys {
		if id != "" && id != key.KeyID {
			continue
		}
		if payload, err := signed.Verify(key); err == nil {
			return payload, nil
		}
	}
	return nil, errors.New("none of the issuer's keys has signed the token")
}

// cachedKeys returns at once, and starts a refresh if one is due, so that a key that is withdrawn stops counting.
func (i *issuer) cachedKeys(ctx context.Context) []jose.JSONWebKey {
	i.mu.Lock()
	defer i.mu.Unlock()
	age := time.Since(i.fetchedAt)
	if age >= seconds(i.settings.OpenIDExpirySeconds) {
		return nil
	}
	if age >= seconds(i.settings.OpenIDRefreshSeconds) {
		i.fetchUnlessRecent(ctx)
	}
	return i.keys
}

func (i *issuer) recentFetch(ctx context.Context) *keyFetch {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.fetchUnlessRecent(ctx)
	return i.last
}

// fetchUnlessRecent keeps each token with an unknown key from being a request to the issuer. The caller holds mu.
func (i *issuer) fetchUnlessRecent(ctx context.Context) {
	if last := i.last; last != nil {
		s := i.settings
		pause := seconds(min(s.OpenIDMissSeconds, s.OpenIDRefreshSeconds, s.OpenIDExpirySeconds))
		if last.err != nil {
			pause = retryPause
		}
		if last.endedAt.IsZero() || time.Since(last.endedAt) < pause {
			return
		}
	}
	i.last = &keyFetch{done: make(chan struct{})}
	// One client that gives up must not make the issuer seem down to the others.
	go i.run(context.WithoutCancel(ctx), i.last)
}

func (i *issuer) run(ctx context.Context, fetch *keyFetch) {
	defer close(fetch.done)
	keys, err := i.fetchKeys(ctx)
	i.mu.Lock()
	defer i.mu.Unlock()
	fetch.keys = keys
	fetch.err = err
	fetch.endedAt = time.Now()
	if err == nil {
		i.keys = keys
		i.fetchedAt = fetch.endedAt
	}
}

func (i *issuer) fetchKeys(ctx context.Context) ([]jose.JSONWebKey, error) {
	var metadata struct {
		Issuer  string `json:"issuer"`
		KeysURL string `json:"jwks_uri"`
	}
	if err := i.get(ctx, strings.TrimSuffix(i.url, "/")+"/.well-known/openid-configuration", &metadata); err != nil {
		return nil, err
	}
	if metadata.Issuer != i.url {
		return nil, fmt.Errorf("it calls itself %q", metadata.Issuer)
	}
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := i.get(ctx, metadata.KeysURL, &set); err != nil {
		return nil, err
	}
	if set.Keys == nil {
		return nil, fmt.Errorf("%s has no list of keys", metadata.KeysURL)
	}
	var keys []jose.JSONWebKey
	for _, text := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil { // A key of an unknown kind must not spoil the others.
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func (i *issuer) get(ctx context.Context, url string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := i.client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }() // It was only read.
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", url, response.Status)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxIssuerAnswer)).Decode(answer); err != nil {
		return fmt.Errorf("read %s: %w", url, err)
	}
	return nil
}
