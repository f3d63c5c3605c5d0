package binproto

import (
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// probeTimeout is how long the holder of a name or a subscription has to answer before another client may take it.
const probeTimeout = 5 * time.Second

// pulse notes signs of life as it reads.
type pulse struct {
	source io.Reader
	// beats is odd while the reader waits for the client. When it is even the reader is busy or paused,
	// and silence is not the client's fault.
	beats    atomic.Uint64
	received atomic.Int64
}

func (p *pulse) Read(buf []byte) (int, error) {
	p.beats.Add(1)
	defer p.beats.Add(1)
	n, err := p.source.Read(buf)
	p.received.Add(int64(n))
	return n, err
}

func (p *pulse) isSilentSince(beats uint64) bool { return beats%2 == 1 && p.beats.Load() == beats }

func (c *conn) ping() {
	c.out.send(&pb.BaseCommand{Type: pb.BaseCommand_PING.Enum(), Ping: new(pb.CommandPing)})
}

// watchPulse pings at each keep-alive interval, and closes the connection if nothing came during a whole one.
func (c *conn) watchPulse() (stop func()) {
	interval := time.Duration(c.Engine.Settings().KeepAliveSeconds) * time.Second
	if interval == 0 {
		return func() {}
	}
	var (
		mu    sync.Mutex
		timer *time.Timer
		beats = uint64(1) // A client that never sends anything is closed at the first check.
	)
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(interval, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer == nil {
			return
		}
		if c.pulse.isSilentSince(beats) {
			c.Logger.Info("closed a connection that did not answer", "client", c.Address())
			_ = c.socket.Close()
			return
		}
		beats = c.pulse.beats.Load()
		c.ping()
		timer.Reset(interval)
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}

// Probe implements topic.Client. A client that probes itself, or one that probes it, is busy and so counts as alive.
func (c *conn) Probe() bool {
	beats := c.pulse.beats.Load()
	c.ping()
	for deadline := time.Now().Add(probeTimeout); c.pulse.isSilentSince(beats); {
		if time.Now().After(deadline) {
			_ = c.socket.Close()
			<-c.ended
			return false
		}
		if !c.pause(time.Millisecond) {
			return true
		}
	}
	// What woke its reader may have been the end of the connection.
	select {
	case <-c.ending:
		<-c.ended
		return false
	case <-time.After(10 * time.Millisecond):
		return true
	}
}
