// Package proxy is a TCP proxy on loopback that drops, half-closes and slows its connections on request.
//
// Its address outlasts the process behind it. While it has no target, new connections wait for one.
package proxy

import (
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// readSize is the most that a slowed connection passes on between two pauses.
const readSize = 32 << 10

// Side is one end of a connection.
type Side int

// The sides.
const (
	Client Side = iota
	Server
)

func (s Side) other() Side { return Server - s }

// Proxy may be used from several goroutines.
type Proxy struct {
	listener net.Listener
	workers  sync.WaitGroup
	// pauses has the time.Duration that follows each read from a side.
	pauses   [2]atomic.Int64
	uploaded atomic.Int64

	mu      sync.Mutex
	changed *sync.Cond // The target was set, or the proxy was closed.
	target  string
	links   []*Link
	closed  bool
}

// Link is one connection through the proxy.
type Link struct {
	sockets  [2]net.Conn
	halfOpen atomic.Bool
}

// Start listens on a free port.
func Start() (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start a proxy: %w", err)
	}
	p := &Proxy{listener: listener}
	p.changed = sync.NewCond(&p.mu)
	p.workers.Go(p.accept)
	return p, nil
}

// Address is the host and port for clients.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// SetTarget says where new connections go. With an empty address they wait.
func (p *Proxy) SetTarget(address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = address
	p.changed.Broadcast()
}

// Slow makes all connections pause after each read from a side. A pause of 0 ends that.
func (p *Proxy) Slow(from Side, pause time.Duration) { p.pauses[from].Store(int64(pause)) }

// Uploaded counts the bytes that clients have sent through the proxy.
func (p *Proxy) Uploaded() int64 { return p.uploaded.Load() }

// Pick returns about half of the connections, and at least one if there is any.
func (p *Proxy) Pick(random *rand.Rand) []*Link {
	// One draw, however many connections there are, keeps the caller's later draws the same for a seed.
	own := rand.New(rand.NewPCG(random.Uint64(), 0))
	p.mu.Lock()
	links := slices.Clone(p.links)
	p.mu.Unlock()
	own.Shuffle(len(links), func(i, j int) { links[i], links[j] = links[j], links[i] })
	return links[:(len(links)+1)/2]
}

// Close drops all connections, and waits for their goroutines.
func (p *Proxy) Close() {
	_ = p.listener.Close() // It fails only if it is closed already.
	p.mu.Lock()
	p.closed = true
	p.changed.Broadcast()
	for _, link := range p.links {
		link.Drop()
	}
	p.mu.Unlock()
	p.workers.Wait()
}

// Drop closes both sides. What the proxy has not yet passed on is lost.
func (l *Link) Drop() {
	for _, socket := range l.sockets {
		_ = socket.Close() // The other goroutine of the link may have been first.
	}
}

// HalfOpen closes one side. The other hears nothing more, until it gives up or the link is dropped.
func (l *Link) HalfOpen(closed Side) {
	l.halfOpen.Store(true)
	_ = l.sockets[closed].Close() // The link may have ended since it was picked.
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.workers.Go(func() { p.serve(client) })
	}
}

func (p *Proxy) serve(client net.Conn) {
	server, err := p.dial()
	if err != nil {
		_ = client.Close() // That tells the client what a refusal would.
		return
	}
	link := &Link{sockets: [2]net.Conn{Client: client, Server: server}}
	defer link.Drop()
	if !p.add(link) {
		return
	}
	defer p.remove(link)
	var directions sync.WaitGroup
	directions.Go(func() { p.forward(link, Client) })
	directions.Go(func() { p.forward(link, Server) })
	directions.Wait()
}

func (p *Proxy) dial() (net.Conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.target == "" && !p.closed {
		p.changed.Wait()
	}
	if p.closed {
		return nil, net.ErrClosed
	}
	// Under the lock, the target cannot be withdrawn and its port go to a stranger before the connection is made.
	return net.DialTimeout("tcp", p.target, time.Second)
}

func (p *Proxy) add(link *Link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.links = append(p.links, link)
	}
	return !p.closed
}

func (p *Proxy) remove(link *Link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.links = slices.DeleteFunc(p.links, func(other *Link) bool { return other == link })
}

// forward passes on what one side sends. On a half-open link it reads on, to learn when that side gives up.
func (p *Proxy) forward(link *Link, from Side) {
	buffer := make([]byte, readSize)
	for {
		size, err := link.sockets[from].Read(buffer)
		if err != nil {
			break
		}
		time.Sleep(time.Duration(p.pauses[from].Load()))
		if link.halfOpen.Load() {
			continue
		}
		_, err = link.sockets[from.other()].Write(buffer[:size])
		if err != nil && !link.halfOpen.Load() {
			break
		}
		if from == Client {
			p.uploaded.Add(int64(size))
		}
	}
	if !link.halfOpen.Load() {
		link.Drop()
	}
}
