// Package rest is a thin client of Pulsar's admin API.
//
// Invariants:
//   - Bodies are handed on as they came, so that no field is lost.
//   - A change that may have been carried out is never sent again. Its error says that the outcome is unknown.
//   - Credentials follow a redirect to another broker, but not to another kind of server, nor from TLS to plain text.
//   - No error has an address's password.
//
// Whoever makes a Client owns its http.Client, and closes that one's connections.
package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/version"
)

// Client sends requests to one broker or cluster. Once its fields are set, many goroutines may use it.
type Client struct {
	// BaseURL may have a path, as it does behind a proxy.
	BaseURL string
	// Fallbacks are other brokers of the cluster. A request goes on to the next when no connection to one can be made.
	Fallbacks []string
	// Authorization is the header's value, if there is one.
	Authorization string
	// Authenticate adds the headers of any other credentials, unless it is nil.
	Authenticate func(*http.Request) error
	HTTP         *http.Client

	// current is the index in Addresses of the broker that is tried first: the last that could be reached.
	current atomic.Int32
}

// Addresses returns BaseURL and the Fallbacks.
func (c *Client) Addresses() []string { return append([]string{c.BaseURL}, c.Fallbacks...) }

// SetAddress takes a URL that may name several brokers, as in http://a:8080,b:8080/path.
func (c *Client) SetAddress(address string) error {
	var all []string
	for _, one := range SplitHosts(address) {
		u, err := url.Parse(one)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
			return fmt.Errorf("the admin URL %q is not of the form http://host:port", WithoutPassword(address))
		}
		all = append(all, strings.TrimRight(u.String(), "/"))
	}
	c.BaseURL = all[0]
	c.Fallbacks = all[1:]
	return nil
}

// WithoutPassword makes an address fit for a message, be it malformed or a list of hosts.
func WithoutPassword(address string) string {
	start := 0
	if at := strings.Index(address, "://"); at >= 0 {
		start = at + len("://")
	}
	end := strings.LastIndex(address, "@")
	if colon := start + strings.Index(address[start:], ":"); colon >= start && colon < end {
		return address[:colon] + ":xxxxx" + address[end:]
	}
	return address
}

// UsesTLS reports whether the broker's address is an https one.
func (c *Client) UsesTLS() bool { return strings.HasPrefix(c.BaseURL, "https:") }

// Request is one call.
type Request struct {
	Method string
	// Path is encoded already, and may have a query.
	Path string
	// Body is sent as JSON, unless it is nil, a Raw or a Form.
	Body any
}

// Response is an answer that was a success.
type Response struct {
	Header http.Header
	Body   []byte
}

// UnreachableError is a request that never left, because no connection could be made.
type UnreachableError struct {
	URL   string
	Cause error
}

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("no broker answers at %s (%v)", e.URL, e.Cause)
}

func (e *UnreachableError) Unwrap() error { return e.Cause }

// Do returns an *api.Error if the broker refuses.
func (c *Client) Do(ctx context.Context, request Request) (response Response, err error) {
	addresses := c.Addresses()
	first := int(c.current.Load())
	for i := range addresses {
		at := (first + i) % len(addresses)
		response, err = c.do(ctx, addresses[at], request)
		if _, isUnsent := errors.AsType[*UnreachableError](err); !isUnsent {
			c.current.Store(int32(at))
			break
		}
	}
	return response, err
}

func (c *Client) do(ctx context.Context, address string, request Request) (Response, error) {
	var isConnected atomic.Bool
	prepared, err := c.prepare(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { isConnected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { isConnected.Store(true) },
	}), address, request)
	if err != nil {
		return Response{}, err
	}
	client := *c.HTTP
	client.CheckRedirect = followRedirect
	response, err := client.Do(prepared)
	if err != nil {
		return Response{}, explain(address, request.Method, isConnected.Load(), err)
	}
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return Response{}, explain(address, request.Method, true, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return Response{}, refusal(response, body)
	}
	return Response{response.Header, body}, nil
}

func (c *Client) prepare(ctx context.Context, address string, request Request) (*http.Request, error) {
	raw, err := encode(request.Body)
	if err != nil {
		return nil, err
	}
	prepared, err := http.NewRequestWithContext(ctx,
		request.Method, strings.TrimRight(address, "/")+request.Path, bytes.NewReader(raw.Data))
	if err != nil {
		return nil, fmt.Errorf("build the request: %w", err)
	}
	prepared.Header.Set("Accept", "application/json")
	prepared.Header.Set("User-Agent", "pulsarkit/"+version.Pulsarkit())
	if request.Method != http.MethodGet {
		prepared.Header.Set("Content-Type", cmp.Or(raw.ContentType, "application/json"))
	}
	if c.Authorization != "" {
		prepared.Header.Set("Authorization", c.Authorization)
	}
	if c.Authenticate != nil {
		err = c.Authenticate(prepared)
	}
	return prepared, err
}

// explain says of a request without an answer whether it can have been carried out.
func explain(address, method string, isConnected bool, err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		// After a redirect it was another broker that failed.
		if last, parseErr := url.Parse(failed.URL); parseErr == nil &&
			!strings.HasPrefix(WithoutPassword(failed.URL), strings.TrimRight(WithoutPassword(address), "/")) {
			address = last.Scheme + "://" + last.Host
		}
		err = failed.Err
	}
	address = WithoutPassword(address)
	if redirect, ok := errors.AsType[redirectError](err); ok {
		return redirect
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return &UnreachableError{address, op.Err}
	}
	if distrust := Distrust(address, err); distrust != nil {
		return distrust
	}
	if !isConnected {
		return fmt.Errorf("cannot connect to %s: %w", address, err)
	}
	if method != http.MethodGet {
		return fmt.Errorf("no answer from %s, so it is unknown whether the change was made: %w", address, err)
	}
	return fmt.Errorf("no answer from %s: %w", address, err)
}

// refusal finds the reason in the body, or else in the status line, where Pulsar puts some.
func refusal(response *http.Response, body []byte) error {
	refused := &api.Error{Status: response.StatusCode}
	if json.Unmarshal(body, refused) != nil || refused.Reason == "" {
		refused.Reason = "HTTP " + response.Status
	}
	return refused
}
