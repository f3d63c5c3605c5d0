// Package rest is a thin client of Pulsar's admin API. It hands bodies on as they came, so that no field is lost.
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
	"net/url"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/version"
)

// Client sends requests to one broker. It never repeats one.
type Client struct {
	// BaseURL may have a path, as it does behind a proxy.
	BaseURL string
	// Authorization is the header's value, if there is one.
	Authorization string
	HTTP          *http.Client
}

// Request is one call.
type Request struct {
	Method string
	// Path is encoded already, and may have a query.
	Path string
	// Body is sent as JSON, unless it is nil or a Raw.
	Body any
}

// Raw is a body that is sent as it is.
type Raw struct {
	ContentType string
	Data        []byte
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
func (c *Client) Do(ctx context.Context, request Request) (Response, error) {
	prepared, err := c.prepare(ctx, request)
	if err != nil {
		return Response{}, err
	}
	response, err := c.HTTP.Do(prepared)
	if err != nil {
		return Response{}, c.explain(request.Method, err)
	}
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return Response{}, c.explain(request.Method, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return Response{}, refusal(response, body)
	}
	return Response{response.Header, body}, nil
}

func (c *Client) prepare(ctx context.Context, request Request) (*http.Request, error) {
	raw, isRaw := request.Body.(Raw)
	if !isRaw && request.Body != nil {
		data, err := api.Marshal(request.Body)
		if err != nil {
			return nil, fmt.Errorf("encode the request: %w", err)
		}
		raw.Data = data
	}
	prepared, err := http.NewRequestWithContext(ctx, request.Method, strings.TrimRight(c.BaseURL, "/")+request.Path, bytes.NewReader(raw.Data))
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
	return prepared, nil
}

func (c *Client) explain(method string, err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return &UnreachableError{c.BaseURL, op.Err}
	}
	if method != http.MethodGet {
		return fmt.Errorf("no answer from %s, so it is unknown whether the change was made: %w", c.BaseURL, err)
	}
	return fmt.Errorf("no answer from %s: %w", c.BaseURL, err)
}

// refusal finds the reason in the body, or else in the status line, where Pulsar puts some.
func refusal(response *http.Response, body []byte) error {
	refused := &api.Error{Status: response.StatusCode}
	if json.Unmarshal(body, refused) != nil || refused.Reason == "" {
		refused.Reason = "HTTP " + response.Status
	}
	return refused
}
