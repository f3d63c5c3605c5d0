// Package peer is a small client of Pulsar's binary protocol that passes entries on as they are. pulsar-client-go would
// give them new publish times and sequence ids, which replication and migration must keep.
//
// It never retries: once a producer or a reader has failed, its owner opens another and goes on from what was confirmed.
// Each connection has two goroutines, which end when it fails or the client is closed.
//
// Client.mu is held while a connection is made, and so is taken before conn.writeMu. The other locks are leaves,
// and no listener or confirmation runs under one.
package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// maxRedirects is what Pulsar's client allows a lookup.
const maxRedirects = 20

// Config says how to reach a cluster.
type Config struct {
	// URL may name several brokers, as in pulsar://a:6650,b:6650.
	URL string
	// TLS is used with a pulsar+ssl URL.
	TLS *tls.Config
	// AuthData is asked for each connection, and again when the broker wants fresh credentials. It may be nil.
	AuthMethod string
	AuthData   func(context.Context) (string, error)
	// Listener names the addresses that lookups should answer, if the cluster has several sets.
	Listener string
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

// Client shares one connection to each broker.
type Client struct {
	config  Config
	hosts   []string
	usesTLS bool

	mu       sync.Mutex // Held while a connection is made.
	conns    map[route]*conn
	isClosed bool
	workers  sync.WaitGroup
}

// route is where to connect, and for which broker if that is a proxy.
type route struct{ address, behind string }

// New makes no connection yet.
func New(config Config) (*Client, error) {
	scheme, hosts, _ := strings.Cut(config.URL, "://")
	c := &Client{config: config, usesTLS: scheme == "pulsar+ssl", conns: map[route]*conn{}}
	hosts, _, _ = strings.Cut(hosts, "/")
	for host := range strings.SplitSeq(hosts, ",") {
		address, err := c.address(scheme + "://" + host)
		if err != nil {
			return nil, err
		}
		c.hosts = append(c.hosts, address)
	}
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

func (c *Client) connect(ctx context.Context, to route) (*conn, error) {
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
		return nil, fmt.Errorf("connect to %s: %w", to.address, err)
	}
	c.conns[to] = conn
	return conn, nil
}

// anyBroker prefers one that is connected already.
func (c *Client) anyBroker(ctx context.Context) (conn *conn, err error) {
	c.mu.Lock()
	first := max(slices.IndexFunc(c.hosts, func(host string) bool {
		conn := c.conns[route{address: host}]
		return conn != nil && conn.ctx.Err() == nil
	}), 0)
	c.mu.Unlock()
	for _, host := range slices.Concat(c.hosts[first:], c.hosts[:first]) {
		conn, failure := c.connect(ctx, route{address: host})
		err = errors.Join(err, failure)
		if failure == nil {
			return conn, nil
		}
	}
	return nil, err
}

// Connect makes sure that a broker answers, and takes the credentials.
func (c *Client) Connect(ctx context.Context) error {
	_, err := c.anyBroker(ctx)
	return err
}

// Partitions returns 0 for a topic that is not partitioned, and the refusal TopicNotFound for one that does not exist.
func (c *Client) Partitions(ctx context.Context, topic names.Topic) (int, error) {
	conn, err := c.anyBroker(ctx)
	if err != nil {
		return 0, err
	}
	id := conn.newID()
	answer, err := conn.ask(ctx, id, &pb.BaseCommand{Type: pb.BaseCommand_PARTITIONED_METADATA.Enum(), PartitionMetadata: &pb.CommandPartitionedTopicMetadata{
		Topic: new(topic.String()), RequestId: &id, MetadataAutoCreationEnabled: new(false),
	}})
	response := answer.GetPartitionMetadataResponse()
	if err == nil && response.GetResponse() == pb.CommandPartitionedTopicMetadataResponse_Failed {
		err = &Error{response.GetError(), response.GetMessage()}
	}
	return int(response.GetPartitions()), err
}

// owner returns a connection to the broker that serves a topic.
func (c *Client) owner(ctx context.Context, topic names.Topic) (*conn, error) {
	first, err := c.anyBroker(ctx)
	request := &pb.CommandLookupTopic{Topic: new(topic.String())}
	if c.config.Listener != "" {
		request.AdvertisedListenerName = &c.config.Listener
	}
	for conn, redirects := first, 0; err == nil && redirects < maxRedirects; redirects++ {
		request.RequestId = new(conn.newID())
		var answer *pb.BaseCommand
		if answer, err = conn.ask(ctx, *request.RequestId, &pb.BaseCommand{Type: pb.BaseCommand_LOOKUP.Enum(), LookupTopic: request}); err != nil {
			break
		}
		response := answer.GetLookupTopicResponse()
		if conn, err = c.follow(ctx, first, response); err == nil && response.GetResponse() == pb.CommandLookupTopicResponse_Connect {
			return conn, nil
		}
		request.Authoritative = response.Authoritative
	}
	if err == nil {
		err = errors.New("the brokers keep redirecting it")
	}
	return nil, fmt.Errorf("look up %s: %w", topic, err)
}

func (c *Client) follow(ctx context.Context, first *conn, response *pb.CommandLookupTopicResponse) (*conn, error) {
	if response.GetResponse() == pb.CommandLookupTopicResponse_Failed {
		return nil, &Error{response.GetError(), response.GetMessage()}
	}
	target := response.GetBrokerServiceUrl()
	if c.usesTLS {
		target = response.GetBrokerServiceUrlTls()
	}
	address, err := c.address(target)
	if err != nil {
		return nil, err
	}
	if response.GetProxyThroughServiceUrl() {
		return c.connect(ctx, route{address: first.route.address, behind: address})
	}
	return c.connect(ctx, route{address: address})
}
