// Package binproto serves Pulsar's binary protocol.
//
// Each connection has two goroutines. The reader handles commands one at a time, and alone uses the connection's tables
// of producers. The writer sends what the reader, the log's writer and the subscriptions have queued in the outbox.
//
// Memory is bounded in both directions, for each connection and by the broker's budget.
// The reader pauses while too much is unanswered, which slows a producer through TCP.
// A consumer is sent nothing while its connection's outbox is full.
package binproto

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/descriptors"
)

// Options configures a server.
type Options struct {
	Engine *engine.Engine
	Logger *slog.Logger
	Guard  *auth.Guard
	// URL and TLSURL are what lookups answer. With ProxyThrough, clients stay on the address that they were given.
	URL, TLSURL  string
	ProxyThrough bool
	// Listeners has the addresses that replace those.
	Listeners settings.Listeners
}

// Server accepts connections until it is closed.
type Server struct {
	Options
	buffers      wire.Buffers
	blocks       sync.Pool // of *block
	replicators  replicatorSources
	groups       *groups
	listener     net.Listener
	closing      chan struct{}
	workers      sync.WaitGroup
	turnedAway   atomic.Int32
	logsRequests bool
	// replicatedWarning is given once, since every consumer of an application would bring it.
	replicatedWarning sync.Once

	mu    sync.Mutex
	conns map[*conn]struct{}
	hosts map[string]int // How many of them each has.
}

// Serve starts serving, and takes over the listener.
func Serve(listener net.Listener, options Options) *Server {
	s := &Server{
		Options:  options,
		listener: listener,
		closing:  make(chan struct{}),
		conns:    map[*conn]struct{}{},
		hosts:    map[string]int{},
	}
	s.logsRequests = s.Logger.Enabled(context.Background(), slog.LevelDebug)
	s.groups = newGroups(options.Engine)
	s.workers.Go(s.accept)
	return s
}

func (s *Server) accept() {
	for {
		socket, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			s.Logger.Error("a connection was not accepted", "error", err)
			s.pause(100 * time.Millisecond) // Most likely the process is out of file descriptors.
			continue
		}
		c := newConn(s, socket)
		s.Engine.Clients.Accepted.Add(1)
		if err := s.add(c); err != nil {
			s.Engine.Clients.Refused.Add(1)
			s.Engine.Clients.Closed.Add(1)
			s.turnAway(c, err)
			continue
		}
		s.workers.Go(func() {
			defer s.remove(c)
			c.serve()
		})
	}
}

// maxTurnedAway bounds the descriptors of the clients that are being told why they are not served.
const maxTurnedAway = 16

func (s *Server) turnAway(c *conn, reason error) {
	if s.turnedAway.Add(1) > maxTurnedAway {
		s.turnedAway.Add(-1)
		_ = c.socket.Close() // The client has been sent nothing that it could lose.
		return
	}
	s.workers.Go(func() {
		defer s.turnedAway.Add(-1)
		c.turnAway(reason)
	})
}

// mostConnections bounds the memory that clients can take, unless brokerMaxConnections sets another limit.
const mostConnections = 20_000

func (s *Server) add(c *conn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	limits := s.Engine.Settings()
	if len(s.conns) >= min(int(cmp.Or(limits.MaxConnections, mostConnections)), descriptors.Available().Binary) {
		return refusal.NotAllowed("Reached the maximum number of connections")
	}
	if limit := limits.MaxConnectionsPerIP; limit > 0 && s.hosts[c.host()] >= int(limit) {
		return &refusal.Error{
			Code:    pb.ServerError_NotAllowedError,
			Message: "Reached the maximum number of connections on address" + c.Address(),
		}
	}
	s.hosts[c.host()]++
	s.conns[c] = struct{}{}
	if s.isClosing() {
		c.stopReading()
	}
	return nil
}

func (s *Server) remove(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
	s.Engine.Clients.Closed.Add(1)
	s.hosts[c.host()]--
	if s.hosts[c.host()] == 0 {
		delete(s.hosts, c.host())
	}
}

// pause returns false if the server is closed first.
func (s *Server) pause(length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-s.closing:
		return false
	}
}

func (s *Server) isClosing() bool {
	select {
	case <-s.closing:
		return true
	default:
		return false
	}
}

// Close stops reading, answers every request that has been read, and closes the connections.
func (s *Server) Close() error {
	err := s.listener.Close()
	s.mu.Lock()
	close(s.closing)
	for c := range s.conns {
		c.stopReading()
	}
	s.mu.Unlock()
	s.workers.Wait()
	s.groups.close()
	return err
}
