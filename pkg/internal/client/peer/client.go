// Package peer is a small client of Pulsar's binary protocol that passes entries on as they are. It finds the broker of
// a topic, and keeps one connection to each broker. Its Producer and Reader serve replication and migration, which must
// keep publish times and sequence ids. The commands' own producers and consumers are built on its Conn.
//
// It never retries: once a producer or a reader has failed, its owner opens another and goes on from what was
// confirmed. Each connection has three goroutines, which end when it fails or the client is closed.
//
// Client.mu is held while a connection is made, and so is taken before Conn.writeMu, which is taken before
// Conn.queueMu. The other locks are leaves, and no listener or confirmation runs under one.
package peer

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// Config says how to reach a cluster.
type Config struct {
	// URL may name several brokers, as in pulsar://a:6650,b:6650. It is not used if there is a Web.
	URL string
	// Web, unless it is nil, answers the lookups, as it does for a client whose URL is an http one.
	Web *rest.Client
	// TLS is used with a pulsar+ssl URL, and with a Web that has TLS.
	TLS *tls.Config
	// SNIProxy is the URL of a proxy that takes all connections, and routes each by the server name in its TLS
	// handshake.
	SNIProxy string
	// AuthData is asked for each connection, and again when the broker wants fresh credentials. It may be nil.
	AuthMethod string
	AuthData   func(context.Context) (string, error)
	// Listener names the addresses that lookups should answer, if the cluster has several sets.
	Listener string
	// ConnectTimeout and AnswerTimeout are 10 and 30 seconds if they are 0.
	ConnectTimeout, AnswerTimeout time.Duration
	// WantsBrokerMetadata asks for the prefix that some brokers store before an entry, which only wire.OpenEnvelope
	// reads.
	WantsBrokerMetadata bool
	// Drained, unless it is nil, is called by a connection's reader after the listeners of all frames that have come.
	Drained func()
}

// Error is a broker's refusal.
type Error struct {
	Code    pb.ServerError
	Message string
}

func (e *Error) Error() string { return e.Code.String() + ": " + e.Message }

// IsRefusal reports whether a broker has refused with the code.
func IsRefusal(err error, code pb.ServerError) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Code == code
}

// ConnectError is a connection that could not be made.
type ConnectError struct {
	// Address is host:port, and URL has the scheme too.
	Address, URL string
	Cause        error
}

func (e *ConnectError) Error() string { return fmt.Sprintf("connect to %s: %v", e.Address, e.Cause) }

func (e *ConnectError) Unwrap() error { return e.Cause }

// Client shares one connection to each broker.
type Client struct {
	config Config
	hosts  []string
	// proxy is the address of the SNI proxy, if there is one.
	proxy   string
	usesTLS bool
	lastID  atomic.Uint64

	mu       sync.Mutex // Held while a connection is made.
	conns    map[route]*Conn
	isClosed bool
	workers  sync.WaitGroup
}

// route is where to connect, and for which broker if that is a proxy.
type route struct{ address, behind string }

// New makes no connection yet.
func New(config Config) (*Client, error) {
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.AnswerTimeout = cmp.Or(config.AnswerTimeout, answerTimeout)
	c := &Client{config: config, conns: map[route]*Conn{}}
	if config.Web != nil {
		c.usesTLS = config.Web.UsesTLS()
	} else {
		c.usesTLS = strings.HasPrefix(config.URL, "pulsar+ssl://")
		for _, one := range rest.SplitHosts(config.URL) {
			address, err := c.address(one)
			if err != nil {
				return nil, err
			}
			c.hosts = append(c.hosts, address)
		}
	}
	if config.SNIProxy == "" {
		return c, nil
	}
	if !c.usesTLS {
		return nil, errors.New("a proxy can route by SNI only with TLS: give the broker's pulsar+ssl:// address")
	}
	proxy, err := url.Parse(config.SNIProxy)
	if err != nil || proxy.Port() == "" {
		return nil, fmt.Errorf("the proxy URL %q is not of the form pulsar+ssl://host:port",
			rest.WithoutPassword(config.SNIProxy))
	}
	c.proxy = proxy.Host
	return c, nil
}

func (c *Client) address(text string) (string, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "pulsar" && u.Scheme != "pulsar+ssl" {
		return "", fmt.Errorf("the broker URL %q is not of the form pulsar://host:port", rest.WithoutPassword(text))
	}
	if u.Port() != "" {
		return u.Host, nil
	}
	if c.usesTLS {
		return net.JoinHostPort(u.Hostname(), "6651"), nil
	}
	return net.JoinHostPort(u.Hostname(), "6650"), nil
}

// NewID returns a number for a request, a producer or a consumer. No two are the same on any of the client's
// connections.
func (c *Client) NewID() uint64 { return c.lastID.Add(1) }

// Close ends every connection.
func (c *Client) Close() {
	c.mu.Lock()
	c.isClosed = true
	for _, conn := range c.conns {
		conn.fail(net.ErrClosed)
	}
	c.mu.Unlock()
	c.workers.Wait()
}

func (c *Client) connect(ctx context.Context, to route) (*Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isClosed {
		return nil, net.ErrClosed
	}
	if conn := c.conns[to]; conn != nil && conn.ctx.Err() == nil {
		return conn, nil
	}
	conn, err := c.dial(ctx, to)
	if err != nil {
		scheme := "pulsar://"
		if c.usesTLS {
			scheme = "pulsar+ssl://"
		}
		address := cmp.Or(c.proxy, to.address)
		return nil, &ConnectError{Address: address, URL: scheme + address, Cause: err}
	}
	c.conns[to] = conn
	return conn, nil
}

// anyBroker prefers one that is connected already, and then the one that answers first.
func (c *Client) anyBroker(ctx context.Context) (conn *Conn, err error) {
	c.mu.Lock()
	first := slices.IndexFunc(c.hosts, func(host string) bool {
		conn := c.conns[route{address: host}]
		return conn != nil && conn.ctx.Err() == nil
	})
	c.mu.Unlock()
	if first < 0 {
		first = c.quickestHost(ctx)
	}
	for _, host := range slices.Concat(c.hosts[first:], c.hosts[:first]) {
		conn, failure := c.connect(ctx, route{address: host})
		err = errors.Join(err, failure)
		if failure == nil {
			return conn, nil
		}
	}
	return nil, err
}

// quickestHost keeps a host that is switched off, and so refuses nothing, from costing a whole timeout.
func (c *Client) quickestHost(ctx context.Context) int {
	if len(c.hosts) < 2 || c.proxy != "" {
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, c.config.ConnectTimeout)
	defer cancel()
	var (
		quickest int
		answered sync.Once
		dialers  sync.WaitGroup
	)
	for i, host := range c.hosts {
		dialers.Go(func() {
			socket, err := new(net.Dialer).DialContext(ctx, "tcp", host)
			if err != nil {
				return
			}
			_ = socket.Close() // Nothing was written.
			answered.Do(func() { quickest = i })
			cancel()
		})
	}
	dialers.Wait()
	return quickest
}

// Connect makes sure that a broker answers, and takes the credentials.
func (c *Client) Connect(ctx context.Context) error {
	_, err := c.anyBroker(ctx)
	return err
}
