package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/certs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/version"
)

const (
	connectTimeout = 10 * time.Second
	answerTimeout  = 30 * time.Second
	pingInterval   = 30 * time.Second
	// silenceTimeout is how long a broker may send no byte, though it is pinged.
	silenceTimeout = pingInterval + answerTimeout
	// maxFrame is the most that maxMessageSize can be.
	maxFrame    = 1<<30 + wire.FrameOverhead
	maxGreeting = 64 << 10
	// pushSize is how much may be queued before it is written without a Push.
	pushSize = 64 << 10
	// keptBuffer is the largest queue whose memory is used again.
	keptBuffer = 8 << 20
)

// ErrEnded marks a connection that was made, and has broken since.
var ErrEnded = errors.New("has ended")

// CredentialsError is a failure to get what a connection logs in with.
type CredentialsError struct{ error }

func (e CredentialsError) Unwrap() error { return e.error }

// Conn is a connection to one broker. Many goroutines may use it.
type Conn struct {
	client *Client
	route  route
	socket net.Conn
	// ctx ends, with the cause, when the connection does. drained ends after that, once no listener will be called
	// again.
	ctx, drained context.Context
	fail         context.CancelCauseFunc
	// connected is the broker's greeting.
	connected *pb.CommandConnected

	// writeMu is held while the socket is written to. writing is the memory of what is written.
	writeMu sync.Mutex
	writing []byte
	queueMu sync.Mutex
	queued  []byte
	pushed  chan struct{}
	// prompts has the PINGs and challenges that the reader has left to be answered, so that it never waits for
	// credentials.
	prompts chan pb.BaseCommand_Type

	mu sync.Mutex
	// listeners are by the id of a request, a producer or a consumer, which all come from one counter. They run on the
	// reader.
	listeners map[uint64]func(*wire.Answer)
}

func (c *Client) dial(ctx context.Context, to route) (*Conn, error) {
	timeout := c.config.ConnectTimeout
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %v", timeout))
	defer cancel()
	socket, err := c.openSocket(ctx, to.address)
	if err != nil {
		return nil, err
	}
	conn := &Conn{
		client:    c,
		route:     to,
		socket:    socket,
		pushed:    make(chan struct{}, 1),
		prompts:   make(chan pb.BaseCommand_Type, 4),
		listeners: map[uint64]func(*wire.Answer){},
	}
	conn.ctx, conn.fail = context.WithCancelCause(context.Background())
	context.AfterFunc(conn.ctx, func() { _ = socket.Close() })
	stop := context.AfterFunc(ctx, func() { conn.fail(context.Cause(ctx)) })
	reader := &wire.AnswerReader{Source: impatientReader{socket}}
	if err := conn.greet(ctx, reader); !stop() || err != nil {
		conn.fail(err)
		return nil, context.Cause(conn.ctx)
	}
	var markDrained context.CancelFunc
	conn.drained, markDrained = context.WithCancel(context.Background())
	c.workers.Go(func() {
		conn.end(conn.read(reader))
		markDrained()
	})
	c.workers.Go(conn.writeQueued)
	c.workers.Go(conn.keepAlive)
	return conn, nil
}

func (c *Client) openSocket(ctx context.Context, address string) (net.Conn, error) {
	if !c.usesTLS {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	if c.proxy == "" {
		return certs.Dialer{Config: c.config.TLS}.DialContext(ctx, "tcp", address)
	}
	config := new(tls.Config)
	if c.config.TLS != nil {
		config = c.config.TLS.Clone()
	}
	config.ServerName, _, _ = net.SplitHostPort(address) // Client.address has made it.
	return certs.Dialer{Config: config}.DialContext(ctx, "tcp", c.proxy)
}

func (c *Conn) end(cause error) {
	c.fail(fmt.Errorf("the connection to %s %w: %w", c.route.address, ErrEnded, cause))
}

func (c *Conn) credentials(ctx context.Context) (*pb.AuthData, error) {
	config := c.client.config
	if config.AuthMethod == "" {
		return &pb.AuthData{AuthMethodName: new("none")}, nil
	}
	data, err := config.AuthData(ctx)
	if err != nil {
		return nil, CredentialsError{err}
	}
	return &pb.AuthData{AuthMethodName: &config.AuthMethod, AuthData: []byte(data)}, nil
}

func (c *Conn) greet(ctx context.Context, reader *wire.AnswerReader) error {
	credentials, err := c.credentials(ctx)
	if err != nil {
		return err
	}
	request := &pb.CommandConnect{
		ClientVersion:   new("pulsarkit " + version.Full()),
		ProtocolVersion: new(int32(pb.ProtocolVersion_v21)),
		AuthMethodName:  credentials.AuthMethodName,
		AuthData:        credentials.AuthData,
		FeatureFlags: &pb.FeatureFlags{
			SupportsAuthRefresh:          new(true),
			SupportsReplDedupByLidAndEid: new(true),
			SupportsBrokerEntryMetadata:  &c.client.config.WantsBrokerMetadata,
		},
	}
	if c.route.behind != "" {
		request.ProxyToBrokerUrl = &c.route.behind
	}
	if err := c.send(&pb.BaseCommand{Type: pb.BaseCommand_CONNECT.Enum(), Connect: request}, nil); err != nil {
		return err
	}
	var answer wire.Answer
	if err := reader.Read(&answer, maxGreeting); err != nil {
		return err
	}
	c.connected = answer.Command.GetConnected()
	if c.connected == nil {
		return errors.Join(refusalIn(answer.Command), fmt.Errorf("the broker answered with %s", answer.Type))
	}
	return nil
}

func refusalIn(command *pb.BaseCommand) error {
	if command.GetError() == nil {
		return nil
	}
	return &Error{command.Error.GetError(), command.Error.GetMessage()}
}

// NewID is that of its client.
func (c *Conn) NewID() uint64 { return c.client.NewID() }

// MaxMessageSize is the broker's, or 0 if that has not said.
func (c *Conn) MaxMessageSize() int { return int(c.connected.GetMaxMessageSize()) }

// AfterEnd calls a function, in a goroutine of its own, once the connection has ended and its listeners have heard all
// that came.
func (c *Conn) AfterEnd(ended func(cause error)) (stop func() bool) {
	return context.AfterFunc(c.drained, func() { ended(context.Cause(c.ctx)) })
}

// Queue copies frames, which leave with the next Push at the latest. It never waits, so its caller must bound what it
// queues.
func (c *Conn) Queue(frames []byte) {
	c.queueMu.Lock()
	c.queued = append(c.queued, frames...)
	isFull := len(c.queued) >= pushSize
	c.queueMu.Unlock()
	if isFull {
		c.Push()
	}
}

// Push has all that is queued written, and does not wait for that.
func (c *Conn) Push() {
	select {
	case c.pushed <- struct{}{}:
	default:
	}
}

// Tell queues and pushes a command that has no answer.
func (c *Conn) Tell(command *pb.BaseCommand) error {
	frame, err := wire.AppendFrame(nil, command, nil)
	if err != nil {
		return err
	}
	c.Queue(frame)
	c.Push()
	return nil
}

func (c *Conn) writeQueued() {
	for {
		select {
		case <-c.pushed:
			_ = c.write() // A failure ends the connection.
		case <-c.ctx.Done():
			return
		}
	}
}

// write returns once all that was queued before it has been written.
func (c *Conn) write() error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	c.queueMu.Lock()
	frames := c.queued
	c.queued = c.writing[:0]
	c.queueMu.Unlock()
	c.writing = frames
	if cap(frames) > keptBuffer {
		c.writing = nil
	}
	if len(frames) > 0 {
		if _, err := c.socket.Write(frames); err != nil {
			c.end(err)
		}
	}
	return context.Cause(c.ctx)
}

// send waits while the broker takes no more.
func (c *Conn) send(command *pb.BaseCommand, entry []byte) (err error) {
	c.queueMu.Lock()
	c.queued, err = wire.AppendFrame(c.queued, command, entry)
	c.queueMu.Unlock()
	if err != nil {
		return err
	}
	return c.write()
}

// Listen passes the frames for an id to a function, until the returned one is called.
// The function must not wait, nor keep its argument. It may keep what that refers to.
func (c *Conn) Listen(id uint64, listener func(*wire.Answer)) (stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners[id] = listener
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.listeners, id)
	}
}

// Ask returns the answer to a request, or the broker's ERROR as an *Error.
func (c *Conn) Ask(ctx context.Context, id uint64, request *pb.BaseCommand) (*pb.BaseCommand, error) {
	timeout := time.NewTimer(c.client.config.AnswerTimeout)
	defer timeout.Stop()
	answers := make(chan *pb.BaseCommand, 1)
	defer c.Listen(id, func(answer *wire.Answer) {
		select {
		case answers <- answer.Command:
		default:
		}
	})()
	if err := c.Tell(request); err != nil {
		return nil, err
	}
	select {
	case answer := <-answers:
		return answer, refusalIn(answer)
	case <-timeout.C:
		return nil, fmt.Errorf("%s has not answered %s within %v",
			c.route.address, request.GetType(), c.client.config.AnswerTimeout)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-c.drained.Done():
	}
	select {
	case answer := <-answers: // A broker may refuse and hang up.
		return answer, refusalIn(answer)
	default:
		return nil, context.Cause(c.ctx)
	}
}

// impatientReader has a deadline for each read, not for each frame, which may take any time on a slow link.
type impatientReader struct{ socket net.Conn }

func (r impatientReader) Read(buf []byte) (int, error) {
	_ = r.socket.SetReadDeadline(time.Now().Add(silenceTimeout)) // The read reports a closed socket.
	return r.socket.Read(buf)
}

func (c *Conn) read(reader *wire.AnswerReader) error {
	var answer wire.Answer
	for {
		if err := reader.Read(&answer, maxFrame); err != nil {
			return err
		}
		c.pass(&answer)
		if drained := c.client.config.Drained; drained != nil && !reader.HasFrame() {
			drained()
		}
	}
}

func (c *Conn) pass(answer *wire.Answer) {
	if answer.Type == pb.BaseCommand_PING || answer.Type == pb.BaseCommand_AUTH_CHALLENGE {
		select {
		case c.prompts <- answer.Type:
		default:
		}
		return
	}
	c.mu.Lock()
	listener := c.listeners[addressee(answer)]
	c.mu.Unlock()
	if listener != nil {
		listener(answer)
	}
}

// addressee is the id that a frame from the broker is for, or 0.
func addressee(answer *wire.Answer) uint64 {
	c := answer.Command
	if c == nil {
		return max(answer.Delivery.ConsumerID, answer.Receipt.ProducerID)
	}
	return max(
		c.SendError.GetProducerId(), c.CloseProducer.GetProducerId(), c.CloseConsumer.GetConsumerId(),
		c.TopicMigrated.GetResourceId(),
		c.Success.GetRequestId(), c.Error.GetRequestId(), c.ProducerSuccess.GetRequestId(),
		c.LookupTopicResponse.GetRequestId(), c.PartitionMetadataResponse.GetRequestId(),
		c.GetOrCreateSchemaResponse.GetRequestId(), c.GetSchemaResponse.GetRequestId(),
		c.GetLastMessageIdResponse.GetRequestId(), c.AckResponse.GetRequestId(),
		c.ConsumerStatsResponse.GetRequestId(), c.GetTopicsOfNamespaceResponse.GetRequestId(),
		c.TcClientConnectResponse.GetRequestId(), c.NewTxnResponse.GetRequestId(), c.EndTxnResponse.GetRequestId(),
		c.AddPartitionToTxnResponse.GetRequestId(), c.AddSubscriptionToTxnResponse.GetRequestId(),
	)
}

func (c *Conn) keepAlive() {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for {
		var err error
		select {
		case <-c.ctx.Done():
			return
		case <-ticker.C:
			err = c.Tell(&pb.BaseCommand{Type: pb.BaseCommand_PING.Enum(), Ping: new(pb.CommandPing)})
		case kind := <-c.prompts:
			err = c.answerPrompt(kind)
		}
		if err != nil {
			c.fail(err)
		}
	}
}

func (c *Conn) answerPrompt(kind pb.BaseCommand_Type) error {
	if kind == pb.BaseCommand_PING {
		return c.Tell(&pb.BaseCommand{Type: pb.BaseCommand_PONG.Enum(), Pong: new(pb.CommandPong)})
	}
	credentials, err := c.credentials(c.ctx)
	if err != nil {
		return err
	}
	return c.Tell(&pb.BaseCommand{
		Type:         pb.BaseCommand_AUTH_RESPONSE.Enum(),
		AuthResponse: &pb.CommandAuthResponse{Response: credentials},
	})
}
