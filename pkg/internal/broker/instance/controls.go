package instance

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/server/web"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// Controls are a test's hold on an instance. Any goroutine may call them, and one runs at a time.
// Where a method takes a topic, the zero Topic stands for all topics.
//
// A restart replaces the instance's parts. The directory's lock, the ports and the token stay.
type Controls struct {
	faults engine.Controls
	// requests are the controls that came over REST, and have yet to be answered.
	requests sync.WaitGroup

	mu sync.Mutex
	// running is nil once the instance is closed, or has failed to come back from a restart.
	running *running
	failure error
	ports   keptPorts
}

// server serves one port.
type server interface {
	Close() error
	// DropConnections cuts the clients whose address is chosen, and counts them.
	DropConnections(isChosen func(address string) bool) int
}

type controlsKey struct{}

// WithControls returns a context that puts the instance that is started with it under the controls.
// That keeps them out of package broker's API.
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
	return &c.faults
}

// start holds the lock throughout, so that a request that is quick to come waits for the instance.
func (c *Controls) start(ctx context.Context, r *running) (*Instance, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ports = keptPorts{}
	if err := r.start(WithControls(ctx, c)); err != nil {
		return nil, errors.Join(err, c.ports.release())
	}
	c.running = r
	return &Instance{Endpoint: r.endpoint(), stop: sync.OnceValue(c.close)}, nil
}

func (c *Controls) close() error {
	defer c.requests.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.running
	if r == nil {
		return c.failure
	}
	c.running = nil
	c.faults.SetStopping(true)
	return errors.Join(r.stop(), c.ports.release())
}

// listen keeps the port across restarts, unless c is nil.
func (c *Controls) listen(ctx context.Context, key, address string) (net.Listener, error) {
	if c == nil {
		return new(net.ListenConfig).Listen(ctx, "tcp", address)
	}
	return c.ports.lend(ctx, key, address)
}

// Go implements web.Controls.
func (c *Controls) Go(work func()) { c.requests.Go(work) }

// use logs a control, so that the broker's log shows what a failed test had done to it.
func (c *Controls) use(name string, do func(*running) error, attributes ...any) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running == nil {
		return api.Refuse(http.StatusServiceUnavailable, "the broker is closed")
	}
	c.running.Logger.Info("test control: "+name, attributes...)
	return do(c.running)
}

func shown(topic names.Topic) string {
	if topic == (names.Topic{}) {
		return "all"
	}
	return topic.String()
}

// Advance moves the clock forward, and does all that has become due.
func (c *Controls) Advance(by time.Duration) error {
	if by < 0 {
		return api.Refuse(http.StatusBadRequest, "cannot advance by %s: the clock moves only forward", by)
	}
	return c.MoveClock(by)
}

// MoveClock is Advance for the chaos test, which also sets the clock back.
func (c *Controls) MoveClock(by time.Duration) error {
	advance := func(r *running) error { return r.engine.Advance(context.Background(), by) }
	return c.use("advance", advance, "length", by.String())
}

// FailPublishes sets how many of the next publishes fail.
func (c *Controls) FailPublishes(topic names.Topic, count int) error {
	set := func(*running) error { return c.faults.FailPublishes(topic, count) }
	return c.use("fail-publishes", set, "count", count, "topic", shown(topic))
}

// LoseReceipts sets how many of the next publishes are stored and never confirmed.
func (c *Controls) LoseReceipts(topic names.Topic, count int) error {
	set := func(*running) error { return c.faults.LoseReceipts(topic, count) }
	return c.use("lose-receipts", set, "count", count, "topic", shown(topic))
}

// DelayReceipts sets how long receipts are held back.
func (c *Controls) DelayReceipts(topic names.Topic, length time.Duration) error {
	set := func(*running) error { return c.faults.DelayReceipts(topic, length) }
	return c.use("delay-receipts", set, "length", length.String(), "topic", shown(topic))
}

// DropConnections cuts the connections of the binary protocol and the WebSockets that use a topic, or else all.
func (c *Controls) DropConnections(topic names.Topic) error {
	return c.use("drop-connections", func(r *running) error {
		_, err := c.drop(r, topic)
		return err
	}, "topic", shown(topic))
}

func (c *Controls) drop(r *running, topic names.Topic) (count int, err error) {
	clients, err := r.engine.ClientsOf(topic)
	if err != nil {
		return 0, err
	}
	c.faults.SetCutOff(clients)
	defer c.faults.SetCutOff(nil)
	isChosen := func(address string) bool { return topic == names.Topic{} || clients[address] }
	for _, s := range r.servers {
		count += s.DropConnections(isChosen)
	}
	return count, nil
}

// Restart stops the broker in good order, and starts it with the same data, clock and faults.
func (c *Controls) Restart() error {
	return c.use("restart", func(r *running) error {
		next := r.successor()
		next.isPrepared = true
		return c.replace(r, next, func() error { return nil })
	})
}

// Reset rewinds the data, functions among it, ends the faults, puts the clock back, and runs Options.Prepare again.
func (c *Controls) Reset() (result api.ResetResult, err error) {
	err = c.use("reset", func(r *running) error {
		// Functions go first, so that their connections are not counted.
		err := r.closeWorker()
		dropped, dropErr := c.drop(r, names.Topic{})
		result.DroppedConnections = dropped
		r.abortRequests()
		return errors.Join(err, dropErr, c.replace(r, r.successor(), func() error {
			c.faults.Reset()
			return r.rewind()
		}))
	})
	return result, err
}

func (r *running) rewind() error {
	// Function logs outside the directory may lie beside those of Apache Pulsar, and so they stay.
	if err := os.RemoveAll(filepath.Join(r.hold.Dir, "logs", "functions")); err != nil {
		return err
	}
	// A bookmark would make pulsar-client pass over messages that the reset brings back.
	if err := os.RemoveAll(filepath.Join(r.hold.Dir, datadir.BookmarksDir)); err != nil {
		return err
	}
	if r.Rewind != nil {
		return r.Rewind()
	}
	return storage.Wipe(r.hold.Dir)
}

// replace ends the instance for good if the next parts do not start: a port that nobody serves would hang its clients.
func (c *Controls) replace(r, next *running, between func() error) error {
	c.faults.SetStopping(true)
	err := r.closeParts()
	c.faults.SetStopping(false)
	if err == nil {
		err = between()
	}
	if err == nil {
		err = next.start(WithControls(context.Background(), c))
	}
	if err == nil {
		c.running = next
		return nil
	}
	c.running = nil
	c.failure = errors.Join(fmt.Errorf("the broker did not start again: %w", err), c.ports.release(), r.hold.Release())
	r.Logger.Error("the broker did not start again", "error", err)
	if r.Shutdown != nil {
		r.Shutdown()
	}
	return c.failure
}

// successor has the options, the directory and the token, and no parts yet.
func (r *running) successor() *running {
	next := &running{Options: r.Options, hold: r.hold, token: r.token}
	next.Wipe = false
	return next
}

// abortRequests spares a reset the wait for HTTP clients that have connected and sent nothing.
func (r *running) abortRequests() {
	for _, s := range r.servers {
		if webServer, ok := s.(*web.Server); ok {
			webServer.Abort()
		}
	}
}
