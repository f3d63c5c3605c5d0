package binproto

import (
	"errors"
	"io"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// farewell is how long a client has to take its last answers.
const farewell = time.Second

// errViolation marks a command that is not allowed where it came. The connection is closed, as Pulsar closes it.
var errViolation = errors.New("protocol violation")

type conn struct {
	*Server
	socket net.Conn
	out    *outbox
	pulse  pulse
	login  login
	// ending is closed once the reader has stopped, and ended once the connection's producers and consumers are gone.
	ending, ended chan struct{}

	// These are set by CONNECT, and never change.
	isConnected   bool
	clientVersion string
	protocol      int32
	// forReplicator says that the client was told no limit on the size of a message.
	forReplicator bool

	producers map[uint64]*producer
	// lastProducer is the one that has sent last, or nil.
	lastProducer *producer
	watchers     map[uint64]func() // Each ends its watcher.
	// members are the V5 consumers that have joined a group, by their ids.
	members map[uint64]*member

	consumersMu sync.Mutex // Only the reader changes the map, so it reads it without the lock.
	consumers   map[uint64]*topic.Consumer
}

func newConn(s *Server, socket net.Conn) *conn {
	return &conn{
		Server:    s,
		socket:    socket,
		out:       newOutbox(s.Engine.Memory, &s.blocks),
		ending:    make(chan struct{}),
		ended:     make(chan struct{}),
		producers: map[uint64]*producer{},
		watchers:  map[uint64]func(){},
		members:   map[uint64]*member{},
		consumers: map[uint64]*topic.Consumer{},
	}
}

// Address implements topic.Client.
func (c *conn) Address() string { return c.socket.RemoteAddr().String() }

func (c *conn) who() string { return topic.Who(c.login.client.Role, c.Address()) }

func (c *conn) host() string {
	host, _, _ := net.SplitHostPort(c.Address())
	return host
}

// Version implements topic.Client.
func (c *conn) Version() string { return c.clientVersion }

// HasEnded tells the log why the connection's producers and consumers leave.
func (c *conn) HasEnded() bool {
	select {
	case <-c.ending:
		return true
	default:
		return false
	}
}

func (c *conn) serve() {
	var writer sync.WaitGroup
	writer.Go(func() {
		if c.out.run(c.socket, func() { c.contain(c.resumeConsumers) }) != nil {
			_ = c.socket.Close() // That ends the reader, which reports why.
		}
	})
	stopWatching := c.watchPulse()
	var err error
	c.contain(func() { err = c.readFrames() })
	close(c.ending)
	stopWatching()
	if errors.Is(err, wire.ErrMalformed) || errors.Is(err, errViolation) || c.isFailedHandshake(err) {
		c.Logger.Warn("closed a connection", "client", c.Address(), "cause", err)
	}
	if errors.Is(err, errSendSkipped) || errors.Is(err, errWrongSize) {
		c.Logger.Info("closed a connection for its client to connect again", "client", c.Address(), "cause", err)
	}
	c.contain(c.release)
	close(c.ended)

	_ = c.socket.SetDeadline(time.Now().Add(farewell))
	c.out.close()
	writer.Wait()
	c.hangUp()
}

// contain lets a panic end only this connection.
func (c *conn) contain(work func()) {
	defer func() {
		if cause := recover(); cause != nil {
			c.Logger.Error("a connection's handler panicked",
				"client", c.Address(), "cause", cause, "stack", string(debug.Stack()))
			c.stopReading()
		}
	}()
	work()
}

// turnAway tells a client why it is not served.
func (c *conn) turnAway(reason error) {
	_ = c.socket.SetDeadline(time.Now().Add(farewell))
	c.reply(noRequest, reason)
	c.out.close()
	_ = c.out.run(c.socket, func() {}) // A client that has gone needs no answer.
	c.hangUp()
}

func (c *conn) hangUp() {
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		// Closing with unread bytes would reset the connection, and the client could lose its last receipts.
		_, _ = io.Copy(io.Discard, c.socket)
	}
	_ = c.socket.Close()
}

func (c *conn) stopReading() {
	select {
	case <-c.ended:
	default:
		_ = c.socket.SetDeadline(time.Now().Add(farewell))
		_ = c.socket.SetReadDeadline(time.Now())
	}
}

// release closes what the client had open, and waits for the receipts that are on their way.
func (c *conn) release() {
	for _, consumer := range c.consumers {
		consumer.Close()
	}
	for id := range c.watchers {
		c.stopWatcher(id)
	}
	for _, m := range c.members {
		c.groups.disconnect(m)
	}
	var receipts sync.WaitGroup
	for _, p := range c.producers {
		receipts.Add(1)
		p.Close(receipts.Done)
	}
	receipts.Wait()
}

func (c *conn) handle(command *pb.BaseCommand) error {
	if c.logsRequests {
		c.Logger.Debug("a command", "client", c.Address(), "type", command.GetType().String())
	}
	if !c.isConnected {
		return c.logIn(command)
	}
	switch command.GetType() {
	case pb.BaseCommand_CONNECT, pb.BaseCommand_AUTH_RESPONSE:
		return c.logIn(command)
	case pb.BaseCommand_PING:
		c.out.send(&pb.BaseCommand{Type: pb.BaseCommand_PONG.Enum(), Pong: new(pb.CommandPong)})
	case pb.BaseCommand_PONG:
	case pb.BaseCommand_PARTITIONED_METADATA:
		c.partitionedMetadata(command.PartitionMetadata)
	case pb.BaseCommand_LOOKUP:
		c.lookup(command.LookupTopic)
	case pb.BaseCommand_GET_TOPICS_OF_NAMESPACE:
		c.topicsOfNamespace(command.GetTopicsOfNamespace)
	case pb.BaseCommand_WATCH_TOPIC_LIST:
		c.watchTopics(command.WatchTopicList)
	case pb.BaseCommand_WATCH_TOPIC_LIST_CLOSE:
		c.stopWatcher(command.WatchTopicListClose.GetWatcherId())
		c.reply(command.WatchTopicListClose.GetRequestId(), nil)
	case pb.BaseCommand_GET_SCHEMA:
		c.getSchema(command.GetSchema)
	case pb.BaseCommand_GET_OR_CREATE_SCHEMA:
		c.getOrCreateSchema(command.GetOrCreateSchema)
	case pb.BaseCommand_PRODUCER:
		return c.openProducer(command.Producer)
	case pb.BaseCommand_CLOSE_PRODUCER:
		c.closeProducer(command.CloseProducer)
	case pb.BaseCommand_SUBSCRIBE:
		c.subscribe(command.Subscribe)
	case pb.BaseCommand_FLOW:
		return c.flow(command.Flow)
	case pb.BaseCommand_ACK:
		c.ack(command.Ack)
	case pb.BaseCommand_REDELIVER_UNACKNOWLEDGED_MESSAGES:
		c.redeliver(command.RedeliverUnacknowledgedMessages)
	case pb.BaseCommand_SEEK:
		c.seek(command.Seek)
	case pb.BaseCommand_GET_LAST_MESSAGE_ID:
		c.lastMessageID(command.GetLastMessageId)
	case pb.BaseCommand_CONSUMER_STATS:
		c.consumerStats(command.ConsumerStats)
	case pb.BaseCommand_UNSUBSCRIBE:
		c.unsubscribe(command.Unsubscribe)
	case pb.BaseCommand_CLOSE_CONSUMER:
		c.closeConsumer(command.CloseConsumer)
	case pb.BaseCommand_SCALABLE_TOPIC_LOOKUP:
		c.lookupLayout(command.ScalableTopicLookup)
	case pb.BaseCommand_SCALABLE_TOPIC_SUBSCRIBE:
		c.joinGroup(command.ScalableTopicSubscribe)
	case pb.BaseCommand_SCALABLE_TOPIC_UNSUBSCRIBE:
		c.leaveGroup(command.ScalableTopicUnsubscribe.GetConsumerId())
		c.reply(command.ScalableTopicUnsubscribe.GetRequestId(), nil)
	case pb.BaseCommand_WATCH_SCALABLE_TOPICS:
		c.refuseNamespaceWatch(command.WatchScalableTopics)
	case pb.BaseCommand_SCALABLE_TOPIC_CLOSE, pb.BaseCommand_WATCH_SCALABLE_TOPICS_CLOSE: // Neither left any state.
	default:
		return c.coordinate(command)
	}
	return nil
}

// reply answers a request with SUCCESS or ERROR. about is what the log says of a refusal beside its cause.
func (c *conn) reply(requestID uint64, err error, about ...any) {
	if err == nil {
		c.out.send(
			&pb.BaseCommand{Type: pb.BaseCommand_SUCCESS.Enum(), Success: &pb.CommandSuccess{RequestId: &requestID}},
		)
		return
	}
	code, message := c.explain(err, about...)
	c.out.send(
		&pb.BaseCommand{
			Type:  pb.BaseCommand_ERROR.Enum(),
			Error: &pb.CommandError{RequestId: &requestID, Error: code, Message: message},
		},
	)
}

// explain logs an error, and gives its code and its text.
func (c *conn) explain(err error, about ...any) (*pb.ServerError, *string) {
	refused := refusal.Of(err)
	if refused.Code == pb.ServerError_PersistenceError {
		c.Logger.Error("a request failed", "client", c.Address(), "error", err)
	} else if refused.Code != pb.ServerError_AuthorizationError { // authorize has logged that, with its cause.
		about = append(about, "client", c.who(), "code", refused.Code.String(), "cause", refused.Message)
		c.Logger.Info("refused a client", about...)
	}
	return &refused.Code, &refused.Message
}
