package instance

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// keptPorts has a listener for each port's setting. They stay open during a restart, so that nobody else gets the port.
type keptPorts map[string]*net.TCPListener

// lend opens the port if it is not open yet. Closing the listener that it returns leaves the port open.
func (k keptPorts) lend(ctx context.Context, key, address string) (net.Listener, error) {
	if k[key] == nil {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		tcp, ok := listener.(*net.TCPListener)
		if !ok {
			return listener, err
		}
		k[key] = tcp
	}
	return &lentListener{TCPListener: k[key]}, nil
}

func (k keptPorts) release() (err error) {
	for _, listener := range k {
		err = errors.Join(err, listener.Close())
	}
	clear(k)
	return err
}

// lentListener is one server's use of a kept port.
// It is not a second descriptor of the socket, because Windows cannot safely duplicate a socket that Go polls.
type lentListener struct {
	*net.TCPListener
	isClosed  atomic.Bool
	accepting sync.Mutex
}

func (l *lentListener) Accept() (net.Conn, error) {
	l.accepting.Lock()
	defer l.accepting.Unlock()
	if l.isClosed.Load() {
		return nil, net.ErrClosed
	}
	conn, err := l.TCPListener.Accept()
	if err != nil && l.isClosed.Load() {
		return nil, net.ErrClosed
	}
	return conn, err
}

// Close interrupts Accept with a deadline in the past, and takes that deadline back once Accept has returned.
func (l *lentListener) Close() error {
	if l.isClosed.Swap(true) {
		return nil
	}
	if err := l.SetDeadline(time.Unix(1, 0)); err != nil {
		return err
	}
	l.accepting.Lock()
	defer l.accepting.Unlock()
	return l.SetDeadline(time.Time{})
}
