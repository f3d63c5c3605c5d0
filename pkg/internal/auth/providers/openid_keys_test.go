package providers

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

const memoryIssuerURL = "https://issuer.invalid"

// memoryIssuer has one key, and hangs while it has none. It needs no socket, so the fake clock runs.
type memoryIssuer struct {
	mu  sync.Mutex
	key *ecdsa.PrivateKey
}

func (m *memoryIssuer) use(key *ecdsa.PrivateKey) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.key = key
}

func (m *memoryIssuer) RoundTrip(r *http.Request) (*http.Response, error) {
	m.mu.Lock()
	key := m.key
	m.mu.Unlock()
	if key == nil {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	body, err := json.Marshal(map[string]any{
		"issuer":   memoryIssuerURL,
		"jwks_uri": memoryIssuerURL + "/keys",
		"keys":     []any{map[string]string{"kty": "unknown"}, jose.JSONWebKey{Key: key.Public()}},
	})
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, err
}

func TestAnIssuerThatHangsHoldsUpNoLoginWhoseKeyIsCached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const timeout = 20 * time.Second
		s := settings.Default().Security
		s.OpenIDAudiences = []string{"pulsar"}
		server := new(memoryIssuer)
		i := &issuer{url: memoryIssuerURL, settings: &s, client: &http.Client{Transport: server, Timeout: timeout}}
		logIn := func(when string, key *ecdsa.PrivateKey, wantAccepted bool, wantWait time.Duration) {
			t.Helper()
			start := time.Now()
			claims := jwt.MapClaims{"iss": i.url, "aud": "pulsar", "sub": "ann", "exp": start.Add(time.Hour).Unix()}
			token := authtest.Must(jwt.NewWithClaims(jwt.SigningMethodES256, claims).SignedString(key))
			_, err := i.verify(t.Context(), token)
			if (err == nil) != wantAccepted || time.Since(start) != wantWait {
				t.Errorf("%s: %v after %v; want accepted=%v after %v",
					when, err, time.Since(start), wantAccepted, wantWait)
			}
			synctest.Wait()
		}
		first := authtest.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
		second := authtest.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))

		server.use(first)
		logIn("at first", first, true, 0)
		server.use(nil)
		time.Sleep(19 * time.Hour)
		logIn("when a refresh is due", first, true, 0)
		logIn("while that hangs", first, true, 0)
		logIn("with an unknown key", second, false, timeout)
		logIn("after it has failed", first, true, 0)
		time.Sleep(6 * time.Hour)
		logIn("when the keys have expired", first, false, timeout)

		server.use(first)
		time.Sleep(retryPause)
		logIn("when the issuer is back", first, true, 0)
		server.use(second)
		time.Sleep(19 * time.Hour)
		logIn("when the next refresh is due", first, true, 0)
		logIn("with the key that it withdrew", first, false, 0)
		logIn("with the key that it brought", second, true, 0)
	})
}
