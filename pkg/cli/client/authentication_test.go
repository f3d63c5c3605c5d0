package client_test

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/client"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
)

// listener calls heard once the words have been written.
type listener struct {
	words string
	heard func()
}

func (l listener) Write(text []byte) (int, error) {
	if strings.Contains(string(text), l.words) {
		l.heard()
	}
	return len(text), nil
}

func TestARefusalIsToldBeforeTheLibraryGivesUp(t *testing.T) {
	t.Parallel()
	b := authtest.Must(
		broker.Start(t.Context(), broker.Config{Settings: authtest.Settings("authenticationRefreshCheckSeconds=1")}),
	)
	defer func() { authtest.Must(0, b.Close()) }()
	expect := func(words, token string, args ...string) {
		ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second) // The library's own limit is 30.
		defer cancel()
		client.Run(ctx, cli.Process{
			Args: append(args, "-s", "s", "--url", b.ServiceURL(), "--auth-plugin", "token", "--auth-params", token),
			Env:  []string{"PULSAR_HOME=" + t.TempDir()}, Stdout: io.Discard, Stderr: listener{words, cancel},
		})
		if ctx.Err() != context.Canceled {
			t.Errorf("%q did not say %q in time", args, words)
		}
	}
	expect("not authorized to GetTopicsOfNamespace",
		authtest.Token("stranger"), "consume", "public/default/.*", "--regex")
	expect("Trying again, because the broker",
		authtest.Token("root", jwt.MapClaims{"exp": time.Now().Unix() + 3}), "consume", "t")
}

func TestALookupOverHTTPSKeepsTheTokenFromPlainHTTP(t *testing.T) {
	plain := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the token was sent without TLS")
		}
	}))
	defer plain.Close()
	own := authtest.Issue(t, "broker", nil, time.Hour)
	secure := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, plain.URL+r.URL.Path, http.StatusTemporaryRedirect)
	}))
	secure.TLS = &tls.Config{Certificates: []tls.Certificate{own.Certificate}}
	secure.StartTLS()
	defer secure.Close()

	var stderr strings.Builder
	code := client.Run(t.Context(), cli.Process{
		Args: []string{
			"produce", "t", "-m", "a", "--url", secure.URL, "--tlsTrustCertsFilePath", own.File,
			"--auth-plugin", "token", "--auth-params", "token:secret",
		},
		Env:    []string{"PULSAR_HOME=" + t.TempDir()},
		Stderr: &stderr,
	})
	if code == 0 || !strings.Contains(stderr.String(), "would send the credentials without TLS") {
		t.Errorf("it exited %d, and said %q", code, stderr.String())
	}
}
