package proxy_test

import (
	"io"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/proxy"
)

// connect returns both ends of a connection that was made before the proxy had a target, and its link.
func connect(t *testing.T) (client, server net.Conn, link *proxy.Link) {
	t.Helper()
	p, err := proxy.Start()
	check(t, err)
	t.Cleanup(p.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { check(t, listener.Close()) }()
	client, err = net.Dial("tcp", p.Address())
	check(t, err)
	t.Cleanup(func() { check(t, client.Close()) })
	p.SetTarget(listener.Addr().String())
	server, err = listener.Accept()
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	_, err = client.Write([]byte("x"))
	check(t, err)
	_, err = io.ReadFull(server, make([]byte, 1))
	check(t, err)
	return client, server, p.Pick(rand.New(rand.NewPCG(1, 1)))[0]
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantClosed(t *testing.T, end net.Conn) {
	t.Helper()
	if size, err := end.Read(make([]byte, 1)); err == nil {
		t.Fatalf("read %d bytes from a connection that should be closed", size)
	}
}

func TestDropClosesBothSides(t *testing.T) {
	client, server, link := connect(t)
	link.Drop()
	wantClosed(t, client)
	wantClosed(t, server)
}

func TestHalfOpenSwallowsWhatTheOtherSideSends(t *testing.T) {
	client, server, link := connect(t)
	link.HalfOpen(proxy.Server)
	wantClosed(t, server)
	// More than sockets buffer, so the write succeeds only if the proxy keeps reading.
	_, err := client.Write(make([]byte, 32<<20))
	check(t, err)
}
