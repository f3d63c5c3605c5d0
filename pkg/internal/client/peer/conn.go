package peer

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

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
	maxFrame = 1<<30 + wire.FrameOverhead
)

type conn struct {
	client *Client
	route  route
	socket net.Conn
	// ctx ends, with the cause, when the connection does.
	ctx  context.Context
	fail context.CancelCauseFunc
	// connected is the broker's greeting.
	connected *pb.CommandConnected

	lastID  atomic.Uint64
	writeMu sync.Mutex
	// prompts has the PINGs and challenges that the reader has left to be answered, so that it never waits for a write.
	prompts chan pb.BaseCommand_Type

	mu sync.Mutex
	// listeners are by the id of a request, a producer or a consumer, which all come from one counter. They run on the reader.
	listeners map[uint64]func(wire.Frame)
}

func (c *Client) dial(ctx context.Context, to route) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if c.usesTLS {
		dial = (&tls.Dialer{Config: c.config.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", to.address)
	if err != nil {
		return nil, err
	}
	conn := &conn{client: c, route: to, socket: socket, prompts: make(chan pb.BaseCommand_Type, 4), listeners: map[uint64]func(wire.Frame){}}
	conn.ctx, conn.fail = context.WithCancelCause(context.Background())
	context.AfterFunc(conn.ctx, func() { _ = socket.Close() })
	stop := context.AfterFunc(ctx, func() { conn.fail(context.Cause(ctx)) })
	reader := bufio.NewReaderSize(impatientReader{socket}, 64<<10)
	if err := conn.greet(ctx, reader); !stop() || err != nil {
		conn.fail(err)
		return nil, context.Cause(conn.ctx)
	}
	c.workers.Go(func() { conn.fail(fmt.Errorf("the connection to %s has ended: %w", to.address, conn.read(reader))) })
	c.workers.Go(conn.keepAlive)
	return conn, nil
}

func (c *conn) credentials(ctx context.Context) (*pb.AuthData, error) {
	config := c.client.config
	if config.AuthMethod == "" {
		return &pb.AuthData{AuthMethodName: new("none")}, nil
	}
	data, err := config.AuthData(ctx)
	return &pb.AuthData{AuthMethodName: &config.AuthMethod, AuthData: []byte(data)}, err
}

func (c *conn) greet(ctx context.Context, reader *bufio.Reader) error {
	credentials, err := c.credentials(ctx)
	if err != nil {
		return err
	}
	request := &pb.CommandConnect{
		ClientVersion: new("pulsarkit " + version.Full()), ProtocolVersion: new(int32(pb.ProtocolVersion_v21)),
		AuthMethodName: credentials.AuthMethodName, AuthData: credentials.AuthData,
		FeatureFlags: &pb.FeatureFlags{SupportsAuthRefresh: new(true), SupportsReplDedupByLidAndEid: new(true)},
	}
	if c.route.behind != "" {
		request.ProxyToBrokerUrl = &c.route.behind
	}
	if err := c.send(&pb.BaseCommand{Type: pb.BaseCommand_CONNECT.Enum(), Connect: request}, nil); err != nil {
		return err
	}
	frame, err := wire.ReadFrame(reader, 64<<10)
	if err != nil {
		return err
	}
	if c.connected = frame.Command.Connected; c.connected == nil {
		return errors.Join(refusalIn(frame.Command), fmt.Errorf("the broker answered with %s", frame.Command.GetType()))
	}
	return nil
}

func refusalIn(command *pb.BaseCommand) error {
	if command.Error == nil {
		return nil
	}
	return &Error{command.Error.GetError(), command.Error.GetMessage()}
}

func (c *conn) newID() uint64 { return c.lastID.Add(1) }

// send waits while the broker takes no more.
func (c *conn) send(command *pb.BaseCommand, entry []byte) error {
	frame, err := wire.AppendFrame(nil, command, entry)
	if err != nil {
		return err
	}
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if _, err := c.socket.Write(frame); err != nil {
		c.fail(fmt.Errorf("the connection to %s has ended: %w", c.route.address, err))
		return context.Cause(c.ctx)
	}
	return nil
}

// listen passes the frames for an id to a function, until the returned one is called.
func (c *conn) listen(id uint64, listener func(wire.Frame)) (stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners[id] = listener
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.listeners, id)
	}
}

// ask returns the answer to a request, or the broker's ERROR as an *Error.
func (c *conn) ask(ctx context.Context, id uint64, request *pb.BaseCommand) (*pb.BaseCommand, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, fmt.Errorf("%s has not answered %s", c.route.address, request.GetType()))
	defer cancel()
	answers := make(chan *pb.BaseCommand, 1)
	defer c.listen(id, func(frame wire.Frame) {
		select {
		case answers <- frame.Command:
		default:
		}
	})()
	if err := c.send(request, nil); err != nil {
		return nil, err
	}
	select {
	case answer := <-answers:
		return answer, refusalIn(answer)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-c.ctx.Done():
		return nil, context.Cause(c.ctx)
	}
}

// impatientReader has a deadline for each read, not for each frame, which may take any time on a slow link.
type impatientReader struct{ socket net.Conn }

func (r impatientReader) Read(buf []byte) (int, error) {
	_ = r.socket.SetReadDeadline(time.Now().Add(silenceTimeout)) // The read reports a closed socket.
	return r.socket.Read(buf)
}

func (c *conn) read(reader *bufio.Reader) error {
	for {
		frame, err := wire.ReadFrame(reader, maxFrame)
		if err != nil {
			return err
		}
		if kind := frame.Command.GetType(); kind == pb.BaseCommand_PING || kind == pb.BaseCommand_AUTH_CHALLENGE {
			select {
			case c.prompts <- kind:
			default:
			}
			continue
		}
		c.mu.Lock()
		listener := c.listeners[addressee(frame.Command)]
		c.mu.Unlock()
		if listener != nil {
			listener(frame)
		}
	}
}

// addressee is the id that a command from the broker is for, or 0.
func addressee(c *pb.BaseCommand) uint64 {
	return max(
		c.SendReceipt.GetProducerId(), c.SendError.GetProducerId(), c.CloseProducer.GetProducerId(),
		c.Message.GetConsumerId(), c.CloseConsumer.GetConsumerId(),
		c.Success.GetRequestId(), c.Error.GetRequestId(), c.ProducerSuccess.GetRequestId(), c.LookupTopicResponse.GetRequestId(),
		c.PartitionMetadataResponse.GetRequestId(), c.GetOrCreateSchemaResponse.GetRequestId(), c.GetSchemaResponse.GetRequestId(),
		c.GetLastMessageIdResponse.GetRequestId(), c.AckResponse.GetRequestId(),
	)
}

// keepAlive leaves a failed write to end the connection.
func (c *conn) keepAlive() {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-ticker.C:
			_ = c.send(&pb.BaseCommand{Type: pb.BaseCommand_PING.Enum(), Ping: new(pb.CommandPing)}, nil)
		case kind := <-c.prompts:
			if kind == pb.BaseCommand_PING {
				_ = c.send(&pb.BaseCommand{Type: pb.BaseCommand_PONG.Enum(), Pong: new(pb.CommandPong)}, nil)
			} else if credentials, err := c.credentials(c.ctx); err != nil {
				c.fail(err)
			} else {
				_ = c.send(&pb.BaseCommand{Type: pb.BaseCommand_AUTH_RESPONSE.Enum(), AuthResponse: &pb.CommandAuthResponse{Response: credentials}}, nil)
			}
		}
	}
}
