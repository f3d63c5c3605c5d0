// Package ws serves Pulsar's WebSocket API, on connections that the web server has authenticated.
//
// A connection's producer or consumer is opened before the handshake is answered, so that a refusal is an HTTP status.
// It then belongs to the request's goroutine. Three more serve it: one reads, one writes, and one keeps the time.
//
// Memory is bounded in both directions: a producer is not read while too many of its messages are unanswered,
// and a consumer is sent nothing while its inbox is full.
// Server.mu and inbox.mu are leaf locks; the engine takes the latter under a topic's.
package ws

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"

	"github.com/coder/websocket"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/descriptors"
)

// mostConnections bounds the memory that clients can take, unless brokerMaxConnections sets another limit.
const mostConnections = 20_000

// Server keeps count of the connections, and ends them when it is closed.
type Server struct {
	engine *engine.Engine
	guard  *auth.Guard
	logger *slog.Logger

	mu       sync.Mutex
	isClosed bool
	sockets  map[*socket]struct{}
	hosts    map[string]int // How many of them each has.
}

// NewServer starts nothing.
func NewServer(e *engine.Engine, guard *auth.Guard, logger *slog.Logger) *Server {
	return &Server{engine: e, guard: guard, logger: logger, sockets: map[*socket]struct{}{}, hosts: map[string]int{}}
}

// session is a producer or a consumer.
type session interface {
	// open may leave something for close even if it fails.
	open() error
	// run returns when the socket is ending, and nothing more is to be written.
	run()
	close()
}

// Serve returns an *api.Error that is the answer, or else auth.ErrAnswered when the connection is over.
func (s *Server) Serve(w http.ResponseWriter, r *http.Request, who auth.Identity) error {
	if !s.engine.Settings().WebSockets {
		return api.NotFound("Not Found: the broker has webSocketServiceEnabled=false")
	}
	at, err := parsePath(r.URL.EscapedPath())
	if err != nil {
		return err
	}
	if r.Method != http.MethodGet || r.Header.Get("Sec-WebSocket-Key") == "" {
		return api.NotAllowed("Method Not Allowed: this path is for WebSocket connections")
	}
	c := newSocket(s, r, who)
	if err := s.add(c); err != nil {
		return err
	}
	defer s.remove(c)
	q := newQuery(r.URL.RawQuery)
	work := at.newSession(c, q)
	if q.err != nil {
		return q.err
	}
	defer work.close()
	if err := work.open(); err != nil {
		return s.refused(err)
	}
	if warning := q.warning(); warning != "" {
		w.Header().Set(api.WarningHeader, warning)
		s.logger.Warn(warning, "client", c.Address())
	}
	// The guard has judged the origin.
	c.conn, err = websocket.Accept(w, r, &websocket.AcceptOptions{
		InsecureSkipVerify: true,
		OnPingReceived:     func(context.Context, []byte) bool { c.touch(); return true },
		OnPongReceived:     func(context.Context, []byte) { c.touch() },
	})
	if err == nil {
		c.serve(work)
	}
	return auth.ErrAnswered
}

// refusal gives an error the status that Pulsar gives it in a handshake.
func (s *Server) refused(err error) error {
	if _, isOwn := errors.AsType[paramError](err); isOwn {
		return err
	}
	status := http.StatusInternalServerError
	switch refusal.Of(err).Code {
	case pb.ServerError_AuthorizationError:
		return api.Refuse(http.StatusForbidden, "%v", err)
	case pb.ServerError_InvalidTopicName:
		status = http.StatusBadRequest
	case pb.ServerError_TopicNotFound:
		status = http.StatusNotFound
	case pb.ServerError_ProducerBusy,
		pb.ServerError_ConsumerBusy,
		pb.ServerError_ProducerFenced,
		pb.ServerError_IncompatibleSchema:
		status = http.StatusConflict
	case pb.ServerError_ProducerBlockedQuotaExceededError, pb.ServerError_ProducerBlockedQuotaExceededException,
		pb.ServerError_TopicTerminatedError, pb.ServerError_ServiceNotReady:
		status = http.StatusServiceUnavailable
	case pb.ServerError_PersistenceError:
		s.logger.Error("a WebSocket connection was not opened", "error", err)
	}
	return api.Refuse(status, "Failed to create producer/consumer: %v", err)
}

func (s *Server) add(c *socket) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	limits := s.engine.Settings()
	switch {
	case s.isClosed:
		return api.Refuse(http.StatusServiceUnavailable, "The broker is stopping")
	case len(s.sockets) >= min(int(cmp.Or(limits.MaxConnections, mostConnections)), descriptors.Available().WebSocket):
		return api.Refuse(http.StatusTooManyRequests, "Reached the maximum number of connections")
	case limits.MaxConnectionsPerIP > 0 && s.hosts[hostOf(c)] >= int(limits.MaxConnectionsPerIP):
		return api.Refuse(http.StatusTooManyRequests,
			"Reached the maximum number of connections on address %s", hostOf(c))
	}
	s.sockets[c] = struct{}{}
	s.hosts[hostOf(c)]++
	return nil
}

func (s *Server) remove(c *socket) {
	c.end(nil)
	c.cut()
	c.release()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sockets, c)
	s.hosts[hostOf(c)]--
	if s.hosts[hostOf(c)] == 0 {
		delete(s.hosts, hostOf(c))
	}
}

func hostOf(c *socket) string {
	host, _, _ := net.SplitHostPort(c.address)
	return host
}

// DropConnections cuts the chosen connections as a network would, and counts them once their producers and consumers
// are gone.
func (s *Server) DropConnections(isChosen func(address string) bool) int {
	s.mu.Lock()
	sockets := slices.Collect(maps.Keys(s.sockets))
	s.mu.Unlock()
	sockets = slices.DeleteFunc(sockets, func(c *socket) bool { return !isChosen(c.Address()) })
	for _, c := range sockets {
		c.cut()
		c.end(nil)
	}
	for _, c := range sockets {
		<-c.released
	}
	return len(sockets)
}

// Close makes every call of Serve stop reading, answer what it has read, and return. It does not wait for that.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isClosed = true
	for c := range s.sockets {
		c.endWith(websocket.StatusGoingAway, "The broker is stopping")
	}
}
