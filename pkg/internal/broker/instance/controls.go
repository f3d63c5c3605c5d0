package instance

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
)

// Controls are a test's hold on one instance after another. They are for one goroutine at a time.
// They reach Start in its context, which keeps them out of package broker's API.
type Controls struct {
	engine.Controls

	running *engine.Engine
	servers []server
	// sockets has a second descriptor of each listener, by its setting, so that nobody else gets the port during a restart.
	sockets map[string]*os.File
}

// server serves one port.
type server interface {
	Close() error
	DropConnections()
}

type controlsKey struct{}

// WithControls returns a context that puts the instance that is started with it under the controls.
func WithControls(ctx context.Context, c *Controls) context.Context {
	return context.WithValue(ctx, controlsKey{}, c)
}

func controlsOf(ctx context.Context) *Controls {
	c, _ := ctx.Value(controlsKey{}).(*Controls)
	return c
}

func (c *Controls) ofEngine() *engine.Controls {
	if c == nil {
		return nil
	}
	return &c.Controls
}

func (c *Controls) attach(running *engine.Engine, servers []server) {
	if c != nil {
		c.running, c.servers = running, servers
	}
}

// listen takes over the socket of the instance before, if there was one.
func (c *Controls) listen(ctx context.Context, key, address string) (net.Listener, error) {
	if c != nil && c.sockets[key] != nil {
		return net.FileListener(c.sockets[key])
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	tcp, ok := listener.(*net.TCPListener)
	if c == nil || !ok {
		return listener, err
	}
	socket, err := tcp.File()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("keep the port: %w", err), listener.Close())
	}
	if c.sockets == nil {
		c.sockets = map[string]*os.File{}
	}
	c.sockets[key] = socket
	return listener, nil
}

// Advance moves the clock, and does all that has become due.
func (c *Controls) Advance(by time.Duration) error {
	return c.running.Advance(context.Background(), by)
}

// DropConnections cuts the connections of the binary protocol, and the WebSockets.
func (c *Controls) DropConnections() {
	for _, s := range c.servers {
		s.DropConnections()
	}
}

// ReleasePorts is called after the last instance has been closed.
func (c *Controls) ReleasePorts() (err error) {
	for _, socket := range c.sockets {
		err = errors.Join(err, socket.Close())
	}
	c.sockets = nil
	return err
}
