package login

import (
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

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/certs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
)

const (
	issuerPatience  = 30 * time.Second
	maxIssuerAnswer = 1 << 20
	// renewalPatience is how long an issuer is waited for while the old token is good, and renewalPause
	// how long it is then left alone. The wait is well within the time that a connection may take.
	renewalPatience = 3 * time.Second
	renewalPause    = 30 * time.Second
)

// renewable is a token that comes from elsewhere, and is fetched again when most of its life is over.
// While the issuer fails, the old one serves for the rest of its life.
type renewable struct {
	fetch func(context.Context) (token string, life time.Duration, err error)

	mu        sync.Mutex
	token     string
	renewAt   time.Time
	expiresAt time.Time
}

func (r *renewable) get(ctx context.Context) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if now.Before(r.renewAt) {
		return r.token, nil
	}
	if r.expiresAt.Sub(now) <= renewalPatience {
		err := r.renew(ctx)
		return r.token, err
	}
	ctx, cancel := context.WithTimeout(ctx, renewalPatience)
	defer cancel()
	if r.renew(ctx) != nil {
		r.renewAt = time.Now().Add(min(renewalPause, time.Until(r.expiresAt)))
	}
	return r.token, nil
}

func (r *renewable) renew(ctx context.Context) error {
	token, life, err := r.fetch(ctx)
	if err != nil {
		return err
	}
	now := time.Now()
	r.token = token
	r.renewAt = now.Add(life / 4 * 3)
	r.expiresAt = now.Add(life)
	return nil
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

// ask is a GET, or a POST of the form. Only a GET without headers follows a redirect, since it takes no secret along.
func (i issuer) ask(ctx context.Context, address string, header http.Header, form url.Values, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, issuerPatience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header = header
	if form != nil {
		request.Method = http.MethodPost
		header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	client := http.Client{Transport: i.transport, CheckRedirect: stayPut}
	if len(header) == 0 {
		client.CheckRedirect = keepTLS
	}
	header.Set("Accept", "application/json")
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if err != nil {
		//nolint:errorlint // It must not pass for the broker's silence.
		return fmt.Errorf("%s does not answer: %v", request.URL.Redacted(), err)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxIssuerAnswer))
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		var refusal struct{ Error string } // A code, where the other fields might repeat what was sent.
		_ = json.Unmarshal(body, &refusal)
		return errors.New(
			strings.TrimSuffix(
				fmt.Sprintf("%s answered %s: %.64q", request.URL.Redacted(), response.Status, refusal.Error),
				`: ""`,
			),
		)
	}
	if json.Unmarshal(body, answer) != nil {
		return fmt.Errorf("%s did not answer with the JSON that was expected", request.URL.Redacted())
	}
	return nil
}

func stayPut(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// keepTLS follows a few redirects, but none from HTTPS to HTTP, where anyone could name the endpoint that
// gets the secret.
func keepTLS(next *http.Request, earlier []*http.Request) error {
	const most = 5
	dropsTLS := earlier[len(earlier)-1].URL.Scheme == "https" && next.URL.Scheme != "https"
	if dropsTLS || len(earlier) > most {
		return http.ErrUseLastResponse
	}
	return nil
}
