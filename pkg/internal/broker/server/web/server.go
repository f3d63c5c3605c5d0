// Package web serves Pulsar's admin REST API, its lookups over HTTP and its publish routes.
// It passes WebSocket clients on to package ws.
//
// A file has the routes of one noun, which it mounts with the functions of mount.go.
//
// Invariants:
//   - Server.route is the only way to a handler. It authenticates the client, and checks the route's auth.Rule first.
//   - A handler returns a value and an error, and reply.go writes them as Pulsar would.
//   - The routes do not change once Serve has returned, and the state that handlers change is the engine's.
//
// A server owns the goroutine that accepts, and Close waits for that and for every request.
// Server.handling is taken before any other lock.
package web

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/functions"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/server/ws"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/descriptors"
)

// Options configures a server.
type Options struct {
	Engine *engine.Engine
	Logger *slog.Logger
	// Addresses is what lookups answer, and BrokerID the host and port by which Pulsar names a broker.
	Addresses api.Lookup
	BrokerID  string
	// Listeners has the addresses that replace those in a lookup.
	Listeners settings.Listeners
	Guard     *auth.Guard
	// Shutdown asks the process to stop, and does not wait for that.
	// It is nil if the broker is a part of some other program.
	Shutdown func()
	// Functions is nil if the worker is off.
	Functions *functions.Worker
	// Controls is nil unless the test controls are on.
	Controls Controls
}

// Server answers requests until it is closed.
type Server struct {
	Options
	// routes is filled at the first request, because many a broker gets none, and it takes a tenth of a start.
	routes   node
	mounting sync.Once
	sockets  *ws.Server
	http     *http.Server
	serving  sync.WaitGroup
	// handling is held for reading by each request, so that Close can wait for them all.
	handling    sync.RWMutex
	connections atomic.Int64
}

// Serve starts serving, and takes over the listener.
func Serve(listener net.Listener, options Options) *Server {
	s := &Server{Options: options, sockets: ws.NewServer(options.Engine, options.Guard, options.Logger)}
	s.http = &http.Server{
		Handler:           s,
		ErrorLog:          slog.NewLogLogger(options.Logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       5 * time.Minute,
		ConnState:         s.countConnection,
	}
	s.serving.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.Logger.Error("the web service has stopped", "error", err)
		}
	})
	return s
}

func (s *Server) mountAll() {
	s.mountBrokers()
	s.mountClusters()
	s.mountTenants()
	s.mountNamespaces()
	s.mountPolicies()
	s.mountBundles()
	s.mountPermissions()
	s.mountPlacement()
	s.mountResources()
	s.mountBrokerStats()
	s.mountTopics()
	s.mountSubscriptions()
	s.mountMessages()
	s.mountStats()
	s.mountSchemas()
	s.mountBackup()
	s.mountTransactions()
	s.mountPublish()
	s.mountFunctions()
	s.mountControls()
}

// countConnection closes one too many before anything is read from it.
func (s *Server) countConnection(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		limit := descriptors.Available().HTTP
		if configured := int(s.Engine.Settings().MaxHTTPConnections); configured > 0 {
			limit = min(limit, configured)
		}
		if s.connections.Add(1) > int64(limit) {
			_ = conn.Close() // Its goroutine then ends, and counts it as closed.
		}
	case http.StateClosed, http.StateHijacked:
		s.connections.Add(-1)
	}
}

// DropConnections cuts the chosen WebSockets, and counts them. A request is left to finish.
func (s *Server) DropConnections(isChosen func(address string) bool) int {
	return s.sockets.DropConnections(isChosen)
}

// Abort closes the port and cuts the requests off, so that Close has no client to wait for.
func (s *Server) Abort() { _ = s.http.Close() } // A listener that does not close accepts nothing more either.

// Close stops reading, and answers every request that has been read.
func (s *Server) Close() error {
	s.sockets.Close()
	// Shutdown also waits for clients that have connected and sent nothing, or that are slow to take their answers.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	err := s.http.Shutdown(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = s.http.Close()
	}
	s.handling.Lock()
	defer s.handling.Unlock()
	s.serving.Wait()
	return err
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.handling.RLock()
	defer s.handling.RUnlock()
	defer func() {
		if cause := recover(); cause != nil {
			s.Logger.Error("a request's handler panicked", "cause", cause, "stack", string(debug.Stack()))
			s.writeError(
				w,
				r,
				api.Refuse(http.StatusInternalServerError, "The broker failed at this request; its log has the cause"),
			)
		}
	}()
	result, err := s.route(w, r)
	if err == nil {
		err = writeResult(w, r, result)
	}
	if err != nil && !errors.Is(err, auth.ErrAnswered) {
		s.writeError(w, r, err)
	}
}
