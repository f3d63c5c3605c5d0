package messaging

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

// socketKeepAlive is well within the time after which a broker closes a WebSocket that is idle.
const socketKeepAlive = 20 * time.Second

// socket is one connection to the WebSocket API. It is not made again if it breaks. Its goroutines end with its client.
type socket struct {
	conn   *websocket.Conn
	client *Client
}

func socketPath(role string, topic names.Topic) string {
	if topic.Namespace.IsV1() {
		return "/ws/" + role + "/" + topic.Path()
	}
	return "/ws/v2/" + role + "/" + topic.Path()
}

func (c *Client) dialSocket(ctx context.Context, path string, query url.Values) (*socket, error) {
	address, err := url.Parse(c.config.URL)
	if err != nil || address.Host == "" || address.RawQuery != "" {
		return nil, errors.New("the URL is not of the form ws://host:port; a token goes in --auth-params")
	}
	credentials := &http.Request{URL: address, Header: http.Header{}}
	if err := c.config.Credentials.Authenticate(credentials.WithContext(ctx)); err != nil {
		return nil, err
	}
	transport := c.httpTransport()
	defer transport.CloseIdleConnections()
	// A redirect could take the credentials to another host.
	client := &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	dialing, cancel := context.WithTimeout(ctx, c.config.OperationTimeout)
	defer cancel()
	target := strings.TrimSuffix(c.config.URL, "/") + path + "?" + query.Encode()
	options := &websocket.DialOptions{HTTPClient: client, HTTPHeader: credentials.Header}
	conn, response, err := websocket.Dial(dialing, target, options) //nolint:bodyclose // Dial does.
	switch failure, isHTTP := errors.AsType[*url.Error](err); {
	case err == nil:
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case response != nil:
		return nil, fmt.Errorf("the broker at %s refused the WebSocket: %s", address.Host, handshakeRefusal(response))
	case isHTTP:
		return nil, fmt.Errorf("cannot open a WebSocket at %s, which should be the port of a broker's web service: %w",
			address.Host, failure.Err)
	default:
		return nil, err
	}
	conn.SetReadLimit(2 * wire.MaxUncompressedSize) // That leaves room for base64.
	s := &socket{conn, c}
	go s.keepAlive()
	return s, nil
}

// handshakeRefusal finds the reason in the bundled broker's JSON, or in the title of Apache Pulsar's page.
func handshakeRefusal(response *http.Response) string {
	body, _ := io.ReadAll(response.Body) // Dial has put the start of it in memory.
	var refusal api.Error
	if title := regexp.MustCompile(`<title>Error \d+ (.*)</title>`).FindSubmatch(body); title != nil {
		refusal.Reason = html.UnescapeString(string(title[1]))
	} else if json.Unmarshal(body, &refusal) != nil {
		refusal.Reason = ""
	}
	if reason := cmp.Or(refusal.Reason, http.StatusText(response.StatusCode)); !strings.HasPrefix(reason, "HTTP ") {
		return fmt.Sprintf("HTTP %d %s", response.StatusCode, reason)
	}
	return refusal.Reason
}

func (s *socket) keepAlive() {
	defer s.conn.CloseNow() //nolint:errcheck // It may be closed already.
	for delay.For(s.client.life, socketKeepAlive) == nil {
		ctx, cancel := context.WithTimeout(s.client.life, socketKeepAlive)
		_ = s.conn.Ping(ctx) // The pong is not read while stdout is slow, and a broken connection fails the next read.
		cancel()
	}
}

func (s *socket) write(ctx context.Context, value any) error {
	text, err := api.Marshal(value)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.client.config.OperationTimeout)
	defer cancel()
	return explainClose(s.conn.Write(ctx, websocket.MessageText, text))
}

func (s *socket) read(into any) (text []byte, err error) {
	_, text, err = s.conn.Read(s.client.life)
	if err != nil {
		return nil, explainClose(err)
	}
	if err := json.Unmarshal(text, into); err != nil {
		return nil, notOfTheAPI(err)
	}
	return text, nil
}

func notOfTheAPI(cause error) error {
	return fmt.Errorf("the broker's message is not one of the WebSocket API: %w", cause)
}

func explainClose(err error) error {
	if closed, ok := errors.AsType[websocket.CloseError](err); ok {
		return fmt.Errorf("the broker closed the WebSocket with status %d: %s", closed.Code, closed.Reason)
	} else if err != nil {
		return fmt.Errorf("the WebSocket broke: %w", err)
	}
	return nil
}

// close reports whether the broker answered, which it does after it has read all that came before.
func (s *socket) close(ctx context.Context) bool {
	defer context.AfterFunc(ctx, func() { _ = s.conn.CloseNow() })()
	return s.conn.Close(websocket.StatusNormalClosure, "") == nil
}
