package instance

import (
	"errors"
	"net"
	"sync"
)

// merged lets one server, with one set of limits, take the connections of several listeners.
// Each has a goroutine, which Close ends.
type merged struct {
	listeners []net.Listener
	arrivals  chan arrival
	closed    chan struct{}
	close     func() error
}

type arrival struct {
	conn net.Conn
	err  error
}

func merge(listeners []net.Listener) net.Listener {
	m := &merged{listeners: listeners, arrivals: make(chan arrival), closed: make(chan struct{})}
	var acceptors sync.WaitGroup
	for _, listener := range listeners {
		acceptors.Go(func() { m.pass(listener) })
	}
	m.close = sync.OnceValue(func() (err error) {
		close(m.closed)
		for _, listener := range listeners {
			err = errors.Join(err, listener.Close())
		}
		acceptors.Wait()
		return err
	})
	return m
}

func (m *merged) pass(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		select {
		case m.arrivals <- arrival{conn, err}:
		case <-m.closed:
			if conn != nil {
				_ = conn.Close() // Nothing has been read from it.
			}
			return
		}
	}
}

func (m *merged) Accept() (net.Conn, error) {
	select {
	case a := <-m.arrivals:
		return a.conn, a.err
	case <-m.closed:
		return nil, net.ErrClosed
	}
}

func (m *merged) Close() error { return m.close() }

func (m *merged) Addr() net.Addr { return m.listeners[0].Addr() }
