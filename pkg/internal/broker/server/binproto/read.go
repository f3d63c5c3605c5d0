package binproto

import (
	"bufio"
	"encoding/binary"
	"net"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/memory"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// maxConnectFrame keeps a client that has not been let in from making the broker allocate much.
const maxConnectFrame = 64 << 10

// connectTimeout is how long a client may take to be let in, however many bytes it sends meanwhile.
const connectTimeout = 10 * time.Second

func (c *conn) readFrames() (err error) {
	c.pulse.source = c.socket
	r := bufio.NewReaderSize(&c.pulse, 16<<10)
	tooLate := time.AfterFunc(connectTimeout, func() { _ = c.socket.Close() })
	for err == nil && !c.isConnected {
		err = c.serveFrame(r, maxConnectFrame)
	}
	tooLate.Stop()
	for err == nil {
		err = c.serveFrame(r, int(c.Engine.Settings().MaxMessageSize)+wire.FrameOverhead)
	}
	return err
}

func (c *conn) serveFrame(r *bufio.Reader, limit int) error {
	request, held, err := c.readRequest(r, limit)
	switch {
	case err != nil:
	case request.Command != nil:
		held.release()
		err = c.handle(request.Command)
	case c.isConnected:
		if c.logsRequests {
			c.Logger.Debug("a command", "client", c.Address(), "type", "SEND", "bytes", len(request.Entry))
		}
		err = c.publish(request, held)
	default:
		held.release()
		err = outOfTurn(pb.BaseCommand_SEND)
	}
	if err == nil {
		c.out.awaitRoom(int(c.Engine.Settings().MaxPendingSends))
	}
	return err
}

// sendOverhead is about what the broker keeps for a send beside its frame, until that is answered.
const sendOverhead = 768

// reservation is a frame's share of the broker's budget.
type reservation struct {
	pool  *memory.Pool
	bytes int
}

func (r reservation) release() { r.pool.Release(r.bytes) }

// readRequest waits for room in the budget before it reads a frame that is not small.
// That slows a producer through TCP.
func (c *conn) readRequest(r *bufio.Reader, limit int) (wire.Request, reservation, error) {
	head, err := r.Peek(4)
	if err != nil {
		return wire.Request{}, reservation{}, err
	}
	size := int(binary.BigEndian.Uint32(head))
	if size > limit || !c.isConnected {
		size = 0 // It is refused, or is too small to matter.
	}
	held := reservation{pool: c.Engine.Memory.ForPublish(size), bytes: size + sendOverhead}
	if size <= memory.Small {
		held.pool.Overdraw(held.bytes)
	} else {
		if c.lastProducer != nil {
			c.throttle(c.lastProducer) // Its next frame would hold the memory while it waits for the rate.
		}
		if !held.pool.Take(held.bytes, c.closing) {
			return wire.Request{}, reservation{}, net.ErrClosed
		}
		defer held.pool.WatchForStall(&c.pulse.received, c.closeStalled)()
	}
	request, err := c.buffers.ReadRequest(r, limit)
	if err != nil {
		held.release()
	}
	return request, held, err
}

func (c *conn) closeStalled() {
	c.Logger.Info("closed a connection that stalled in a large frame while others waited for memory",
		"client", c.Address())
	c.stopReading()
}

// throttle waits until the producer's publish rate lets it send.
func (c *conn) throttle(p *producer) {
	for {
		wait := p.Throttle()
		if wait <= 0 || !c.pause(min(wait, throttleStep)) {
			return
		}
	}
}
