package chaos

import (
	"context"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/proxy"
)

// pickProxy returns the way of a broker's clients or of the other cluster's replicators, with words for it.
func (t *track) pickProxy() (*proxy.Proxy, string) {
	n := t.pickNode()
	if t.random.IntN(3) == 0 {
		return n.peers, "replicators to " + n.name
	}
	return n.clients, "clients of " + n.name
}

func (t *track) dropConnections(context.Context) error {
	way, name := t.pickProxy()
	t.announce("drop connections of %s", name)
	for _, link := range way.Pick(t.random) {
		link.Drop()
	}
	return nil
}

// cutOffClients closes the broker's side, and for a while lets the clients send into the void.
func (t *track) cutOffClients(ctx context.Context) error {
	way, name := t.pickProxy()
	t.announce("close the broker's side of connections of %s", name)
	links := way.Pick(t.random)
	for _, link := range links {
		link.HalfOpen(proxy.Server)
	}
	t.hold(ctx)
	for _, link := range links {
		link.Drop()
	}
	return nil
}

// abandonConnection closes the client's side alone, so the broker has to find out that the client is gone.
func (t *track) abandonConnection(context.Context) error {
	way, name := t.pickProxy()
	t.announce("close the client's side of a connection of %s", name)
	links := way.Pick(t.random)
	if len(links) > 0 {
		links[0].HalfOpen(proxy.Client)
	}
	return nil
}

func (t *track) slowConnections(ctx context.Context) error {
	way, name := t.pickProxy()
	from := pick(t, proxy.Client, proxy.Server)
	t.announce("slow the connections of %s", name)
	way.Slow(from, t.upTo(100*time.Millisecond))
	t.hold(ctx)
	way.Slow(from, 0)
	return nil
}
