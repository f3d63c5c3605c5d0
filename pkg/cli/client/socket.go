package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

// keepAlive is well within the time after which a broker closes a WebSocket that is idle.
const keepAlive = 20 * time.Second

func (s *session) isOnSockets() bool {
	return s.config.EmbeddedDir == "" && (strings.HasPrefix(s.options.URL, "ws://") || strings.HasPrefix(s.options.URL, "wss://"))
}

// lack is something that the WebSocket API does not have, and the flags that need it.
type lack struct {
	what  string
	flags []cmdline.Flag
}

func needing(what string, flags ...cmdline.Flag) lack { return lack{what, flags} }

// checkSockets lets the command use a ws:// URL, unless a flag needs what that lacks. It comes before anything is connected to.
func (s *session) checkSockets(lacks ...lack) error {
	if !s.isOnSockets() {
		return nil
	}
	const refusal = "%s does not work with a ws:// URL: the WebSocket API %s. Give the broker's pulsar:// address"
	if s.isStable {
		return fmt.Errorf(refusal, "--stable", "picks partitions and orders their messages by itself")
	}
	for _, l := range append(lacks, needing("makes no lookups", s.flags.listener)) {
		for _, flag := range l.flags {
			if flag.Describe().Given {
				return fmt.Errorf(refusal, flag.Describe().Name(), l.what)
			}
		}
	}
	s.mayUseSockets = true
	return nil
}

// socket is one connection to the WebSocket API. It ends with its link.
type socket struct {
	conn *websocket.Conn
	link *link
}

func socketPath(role string, topic names.Topic) string {
	if topic.Namespace.IsV1() {
		return "/ws/" + role + "/" + topic.Path()
	}
	return "/ws/v2/" + role + "/" + topic.Path()
}

func (l *link) dialSocket(path string, query url.Values) (*socket, error) {
	transport := &http.Transport{
		DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSHandshakeTimeout: connectTimeout, TLSClientConfig: l.options.TLSConfig,
	}
	defer transport.CloseIdleConnections()
	// A redirect could take the credentials to another host.
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if given, ok := l.options.Authentication.(*authentication); ok {
		client.Transport = &authentication{credentials: given.credentials, transport: transport, cancel: given.cancel}
	}
	address, err := url.Parse(l.options.URL)
	if err != nil || address.Host == "" || address.RawQuery != "" {
		return nil, errors.New("the URL is not of the form ws://host:port; a token goes in --auth-params")
	}
	ctx, cancel := context.WithTimeout(l.welcome, operationTimeout)
	defer cancel()
	conn, response, err := websocket.Dial(ctx, strings.TrimSuffix(l.options.URL, "/")+path+"?"+query.Encode(), //nolint:bodyclose // Dial does.
		&websocket.DialOptions{HTTPClient: client})
	switch failure, isHTTP := errors.AsType[*url.Error](err); {
	case err == nil:
	case l.welcome.Err() != nil:
		return nil, context.Cause(l.welcome)
	case response != nil:
		return nil, fmt.Errorf("the broker at %s refused the WebSocket: %s", address.Host, handshakeRefusal(response))
	case isHTTP:
		return nil, fmt.Errorf("cannot open a WebSocket at %s, which should be the port of a broker's web service: %w", address.Host, failure.Err)
	default:
		return nil, err
	}
	conn.SetReadLimit(2 * wire.MaxUncompressedSize) // That leaves room for base64.
	s := &socket{conn, l}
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
	for delay.For(s.link.usable, keepAlive) == nil {
		ctx, cancel := context.WithTimeout(s.link.usable, keepAlive)
		_ = s.conn.Ping(ctx) // The pong is not read while stdout is slow, and a broken connection fails the next read.
		cancel()
	}
}

func (s *socket) write(ctx context.Context, value any) error {
	text, err := api.Marshal(value)
	if err != nil {
		return err
	}
	return explainClose(s.conn.Write(ctx, websocket.MessageText, text))
}

func (s *socket) read(into any) (text []byte, err error) {
	if _, text, err = s.conn.Read(s.link.usable); err != nil {
		return nil, explainClose(err)
	}
	if err := json.Unmarshal(text, into); err != nil {
		return nil, fmt.Errorf("the broker's message is not one of the WebSocket API: %w", err)
	}
	return text, nil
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
func (s *socket) close() bool {
	failure := make(chan error, 1)
	return s.link.finish(func() { failure <- s.conn.Close(websocket.StatusNormalClosure, "") }) && <-failure == nil
}
