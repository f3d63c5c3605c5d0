package instance

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/server/web"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
)

// prepare runs Options.Prepare against a REST server that has no port.
func (r *running) prepare(ctx context.Context) error {
	if r.Prepare == nil || r.isPrepared {
		return nil
	}
	guard := auth.Guard{Directory: r.engine.Catalog, GuestToken: rand.Text(), GuestsOnly: true}
	pipes := &pipeListener{accepted: make(chan net.Conn), closed: make(chan struct{})}
	server := web.Serve(pipes, web.Options{Engine: r.engine, Logger: r.Logger, Guard: &guard, Functions: r.worker})
	transport := &http.Transport{DialContext: pipes.dial, MaxIdleConnsPerHost: rest.Parallelism}
	err := r.Prepare(
		ctx,
		&rest.Client{
			BaseURL:       "http://localhost",
			Authorization: "Bearer " + guard.GuestToken,
			HTTP:          &http.Client{Transport: transport},
		},
	)
	transport.CloseIdleConnections()
	return errors.Join(err, server.Close())
}

// pipeListener accepts connections that are made in memory.
type pipeListener struct {
	accepted chan net.Conn
	closed   chan struct{}
	closing  sync.Once
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case l.accepted <- server:
		return client, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe"} }
