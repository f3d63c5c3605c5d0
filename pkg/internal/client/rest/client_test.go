package rest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

func clientOf(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &Client{BaseURL: server.URL, Authorization: "Bearer secret", HTTP: server.Client()}
}

func redirectTo(address string, status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, address+r.URL.RequestURI(), status) }
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = fmt.Fprintln(w,
		r.Method, r.URL.RequestURI(), r.Header.Get("Authorization"), r.Header.Get("Content-Type"), string(body))
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func TestRedirectToAnotherHostKeepsCredentialsAndBody(t *testing.T) {
	owner := strings.Replace(clientOf(t, echo).BaseURL, "127.0.0.1", "localhost", 1)
	client := clientOf(t, redirectTo(owner, http.StatusTemporaryRedirect))
	response, err := client.Do(t.Context(), Request{http.MethodPut, "/a%2Fb?x=1", map[string]string{"k": "<v>"}})
	if got, want := string(
		response.Body,
	), "PUT /a%2Fb?x=1 Bearer secret application/json {\"k\":\"<v>\"}\n"; got != want ||
		err != nil {
		t.Errorf("the owner got %q (%v), want %q", got, err, want)
	}
}

func TestRedirectsThatAreNotFollowed(t *testing.T) {
	owner := clientOf(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }).BaseURL
	change := Request{Method: http.MethodPost, Path: "/t"}

	_, err := clientOf(t, redirectTo(owner, http.StatusMovedPermanently)).Do(t.Context(), change)
	wantError(t, err, "would turn the POST into a GET")

	_, err = clientOf(t, redirectTo("", http.StatusTemporaryRedirect)).Do(t.Context(), change)
	wantError(t, err, "redirected 20 times")

	look := Request{Method: http.MethodGet, Path: "/admin/v2/tenants"}
	_, err = clientOf(t, redirectTo(owner, http.StatusFound)).Do(t.Context(), look)
	wantError(t, err, "the credentials are not sent there")

	_, err = clientOf(t, redirectTo(owner+"/login?next=", http.StatusTemporaryRedirect)).Do(t.Context(), look)
	wantError(t, err, "the credentials are not sent there")

	secure := httptest.NewTLSServer(redirectTo(owner, http.StatusTemporaryRedirect))
	defer secure.Close()
	_, err = (&Client{BaseURL: secure.URL, Authorization: "Bearer secret", HTTP: secure.Client()}).Do(t.Context(),
		change)
	wantError(t, err, "would send the credentials without TLS")
}

func TestRefusalHasAReason(t *testing.T) {
	for body, want := range map[string]string{`{"reason":"Tenant already exist"}`: "Tenant already exist", "<html>": "HTTP 409 Conflict"} {
		client := clientOf(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, http.StatusConflict) })
		if _, err := client.Do(
			t.Context(), Request{Method: http.MethodGet, Path: "/"},
		); api.StatusOf(err) != http.StatusConflict ||
			err.Error() != want {
			t.Errorf("got %v, want the refusal %q", err, want)
		}
	}
}

func TestUnansweredChangeIsReportedAndNotRepeated(t *testing.T) {
	var requests atomic.Int32
	client := clientOf(t, func(http.ResponseWriter, *http.Request) {
		requests.Add(1)
		panic(http.ErrAbortHandler)
	})
	_, err := client.Do(t.Context(), Request{Method: http.MethodPost, Path: "/"})
	wantError(t, err, "unknown whether the change was made")
	if requests.Load() != 1 {
		t.Errorf("it was sent %d times", requests.Load())
	}
}

func TestClosedServerIsUnreachable(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(echo))
	server.Close()
	_, err := (&Client{BaseURL: server.URL, HTTP: server.Client()}).Do(t.Context(),
		Request{Method: http.MethodPost, Path: "/"})
	if unreachable, ok := errors.AsType[*UnreachableError](err); !ok || unreachable.URL != server.URL {
		t.Errorf("got %v", err)
	}
}

func TestNextBrokerIsTriedIfOneIsDown(t *testing.T) {
	client := clientOf(t, echo)
	down := httptest.NewServer(http.HandlerFunc(echo))
	down.Close()
	err := client.SetAddress(
		down.URL + "," + strings.TrimPrefix(client.BaseURL, "http://") + "/proxy/",
	)
	if err != nil {
		t.Fatal(err)
	}
	response, err := client.Do(t.Context(), Request{Method: http.MethodPost, Path: "/t"})
	if !strings.HasPrefix(string(response.Body), "POST /proxy/t ") {
		t.Errorf("got %q and %v", response.Body, err)
	}
	for _, address := range []string{"localhost:8080", "pulsar://localhost:6650", "http://", "http://localhost:8080,", "http://localhost:port"} {
		wantError(t, client.SetAddress(address), "is not of the form")
	}
}

func TestFormNamesTheTypeOfEachPart(t *testing.T) {
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		form, err := r.MultipartReader()
		for err == nil {
			part, end := form.NextPart()
			if err = end; err == nil {
				data, _ := io.ReadAll(part)
				_, _ = fmt.Fprintf(w,
					"%s|%s|%s|%s\n", part.FormName(), part.FileName(), part.Header.Get("Content-Type"), data)
			}
		}
	})
	path := filepath.Join(t.TempDir(), "f.jar")
	upload := Request{http.MethodPost, "/", Form{{"data", File(path)}, {"url", "é"}, {"config", []int{1}}}}
	if _, err := client.Do(t.Context(), upload); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	if err := os.WriteFile(path, []byte("code"), 0o600); err != nil {
		t.Fatal(err)
	}
	response, err := client.Do(t.Context(), upload)
	if want := "data|f.jar|application/octet-stream|code\nurl||text/plain; charset=UTF-8|é\nconfig||application/json|[1]\n"; string(
		response.Body,
	) != want {
		t.Errorf("got %q (%v), want %q", response.Body, err, want)
	}
}

func TestOnlyPulsarsOwnTopicsAreLeftOut(t *testing.T) {
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/admin/v2/persistent/public/default" {
			return
		}
		_, _ = io.WriteString(
			w,
			`["__change_events-partition-0", "__transaction_buffer_snapshot", "t-s__transaction_pending_ack",
			"shop__transaction_events", "__transaction_log_1"]`,
		)
	})
	topics, err := client.Topics(t.Context(), names.Namespace{Tenant: "public", Name: "default"})
	if len(topics) != 2 || topics[0].Local != "__transaction_log_1" || topics[1].Local != "shop__transaction_events" {
		t.Errorf("got %v and %v", topics, err)
	}
}

func TestBrokerThatWasDownIsTriedAgain(t *testing.T) {
	var up string
	live := clientOf(t, echo)
	transport := &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if address != up {
				return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
			}
			return new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(live.BaseURL, "http://"))
		},
	}
	client := &Client{BaseURL: "http://a", Fallbacks: []string{"http://b"}, HTTP: &http.Client{Transport: transport}}
	for _, up = range []string{"b:80", "a:80", "", "a:80"} {
		if _, err := client.Do(t.Context(), Request{Method: http.MethodPost, Path: "/"}); (err == nil) != (up != "") {
			t.Errorf("while %q was up: %v", up, err)
		}
	}
}
