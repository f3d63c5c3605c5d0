package messaging

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/certs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/login"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

const (
	// The timeouts are Pulsar's.
	defaultConnectTimeout   = 10 * time.Second
	defaultOperationTimeout = 30 * time.Second
	retryPause              = 200 * time.Millisecond

	defaultMaxPending      = 25_000
	defaultMaxPendingBytes = 2 << 20
)

// Config says how to reach a broker or a cluster.
type Config struct {
	// URL has the scheme pulsar, http or ws, or that with TLS. The first two may name several brokers.
	URL string
	TLS *tls.Config
	// Credentials has no Method for a client without any.
	Credentials login.Credentials
	// Listener and SNIProxy are those of peer.Config.
	Listener, SNIProxy string
	// OperationTimeout bounds the wait for an answer, for the next receipt, and for the next message before an end.
	ConnectTimeout, OperationTimeout time.Duration
	// MaxPending and MaxPendingBytes bound the messages of all senders that await their receipts. Zero is a default.
	MaxPending, MaxPendingBytes int
	// Warn gets what goes wrong without being an error.
	Warn func(string)
	// Advice ends the error for an address at which nothing answers.
	Advice string
}

// IsSocket reports whether the URL chooses the WebSocket transport.
func (c Config) IsSocket() bool {
	return strings.HasPrefix(c.URL, "ws://") || strings.HasPrefix(c.URL, "wss://")
}

// Client makes senders and receivers, which share its connections.
type Client struct {
	config Config
	// life ends when the client is closed.
	life context.Context
	end  context.CancelFunc
	// peer is nil for WebSockets, and web unless the URL is an http one.
	peer *peer.Client
	web  *rest.Client

	inbox *inbox
	// broken is what waits to be attached again, and outage is why the last try failed.
	broken         []repair
	outage         error
	hasToldRefusal bool
	// unpushed has the connections that frames were queued on.
	unpushed []*peer.Conn

	spareBatches, spareFrames spares
	window                    sendWindow
	coordinators              coordinators
	schemas                   map[schemaKey]*schema.Schema
}

type schemaKey struct {
	topic   names.Topic
	version string
}

// NewClient makes no connection yet.
func NewClient(config Config) (*Client, error) {
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, defaultConnectTimeout)
	config.OperationTimeout = cmp.Or(config.OperationTimeout, defaultOperationTimeout)
	config.MaxPending = cmp.Or(config.MaxPending, defaultMaxPending)
	config.MaxPendingBytes = cmp.Or(config.MaxPendingBytes, defaultMaxPendingBytes)
	c := &Client{config: config, inbox: newInbox(), schemas: map[schemaKey]*schema.Schema{}}
	if !config.IsSocket() {
		if err := c.makePeer(); err != nil {
			return nil, err
		}
	}
	c.life, c.end = context.WithCancel(context.Background())
	return c, nil
}

func (c *Client) makePeer() (err error) {
	config := c.config
	if strings.HasPrefix(config.URL, "http") {
		c.web = &rest.Client{
			HTTP:         &http.Client{Transport: c.httpTransport()},
			Authenticate: config.Credentials.Authenticate,
		}
		if err := c.web.SetAddress(config.URL); err != nil {
			return err
		}
	}
	c.peer, err = peer.New(peer.Config{
		URL:                 config.URL,
		Web:                 c.web,
		TLS:                 config.TLS,
		SNIProxy:            config.SNIProxy,
		AuthMethod:          config.Credentials.Method,
		AuthData:            config.Credentials.Data,
		Listener:            config.Listener,
		ConnectTimeout:      config.ConnectTimeout,
		AnswerTimeout:       config.OperationTimeout,
		WantsBrokerMetadata: true,
		Drained:             c.inbox.wake,
	})
	return err
}

func (c *Client) httpTransport() *http.Transport {
	return &http.Transport{
		DialContext:    (&net.Dialer{Timeout: c.config.ConnectTimeout}).DialContext,
		DialTLSContext: certs.Dialer{Config: c.config.TLS, Timeout: c.config.ConnectTimeout}.DialContext,
	}
}

// Close ends its connections, without a word to the broker.
func (c *Client) Close() {
	c.end()
	c.inbox.lift()
	if c.peer != nil {
		c.peer.Close()
	}
	if c.web != nil {
		c.web.HTTP.CloseIdleConnections()
	}
}

// NewSender creates the topic if the broker's policies and the options allow.
func (c *Client) NewSender(ctx context.Context, options SenderOptions) (Sender, error) {
	if c.config.IsSocket() {
		return c.newSocketSender(ctx, options)
	}
	return c.newEntrySender(ctx, options)
}

// NewReceiver creates the topic and the subscription if the broker's policies and the options allow.
func (c *Client) NewReceiver(ctx context.Context, options ReceiverOptions) (Receiver, error) {
	if options.Progress == nil {
		options.Progress = Progress{}
	}
	if c.config.IsSocket() {
		return c.newSocketReceiver(ctx, options)
	}
	return c.newEntryReceiver(ctx, options)
}

// Partitions returns a topic's partitions, or the topic itself. If it must exist and does not, the error is a
// *MissingError.
func (c *Client) Partitions(ctx context.Context, topic names.Topic, mustExist bool) ([]names.Topic, error) {
	ask := c.peer.PartitionsOnFirstUse
	if mustExist {
		ask = c.peer.Partitions
	}
	var count int
	err := c.persist(ctx, func() (err error) {
		count, err = ask(ctx, topic)
		return err
	})
	if err != nil {
		return nil, missing(err, topic, mustExist)
	}
	if count == 0 {
		return []names.Topic{topic}, nil
	}
	partitions := make([]names.Topic, count)
	for i := range partitions {
		partitions[i] = topic.Partition(i)
	}
	return partitions, nil
}

// Schema returns a version of a topic's schema, or the latest for an empty version, or nil if there is none.
// It asks once, and returns the same pointer each time.
func (c *Client) Schema(ctx context.Context, topic names.Topic, version []byte) (*schema.Schema, error) {
	found, ok := c.schemas[schemaKey{topic.Base(), string(version)}]
	if ok {
		return found, nil
	}
	err := c.persist(ctx, func() (err error) {
		found, err = c.peer.Schema(ctx, topic, version)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("get the schema of %s: %w", topic, err)
	}
	c.schemas[schemaKey{topic.Base(), string(version)}] = found
	return found, nil
}

// persist makes a request. It fails at once, with the cause, unless the broker asks for patience.
// Several goroutines may call it while the client's own waits for them.
func (c *Client) persist(ctx context.Context, request func() error) error {
	defer c.inbox.lift()()
	deadline := time.Now().Add(c.config.OperationTimeout)
	for {
		err := request()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		mayPass := isPassing(err) || c.isOwnerDown(ctx, err)
		if !mayPass || time.Now().After(deadline) {
			return c.explain(err)
		}
		if err := delay.For(ctx, retryPause); err != nil {
			return err
		}
	}
}

func isPassing(err error) bool {
	return peer.IsRefusal(err, pb.ServerError_ServiceNotReady) || peer.IsRefusal(err, pb.ServerError_TooManyRequests) ||
		peer.IsRefusal(err, pb.ServerError_ProducerBlockedQuotaExceededError)
}

// isOwnerDown is for a cluster, which names a broker that was killed as a topic's owner until it has missed it.
func (c *Client) isOwnerDown(ctx context.Context, err error) bool {
	_, isUnreachable := errors.AsType[*peer.ConnectError](err)
	if !isUnreachable && !errors.Is(err, peer.ErrEnded) || len(rest.SplitHosts(c.config.URL)) < 2 {
		return false
	}
	return c.web != nil || c.peer.Connect(ctx) == nil
}
