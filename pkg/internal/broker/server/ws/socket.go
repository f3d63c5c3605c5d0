package ws

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/memory"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

const (
	// farewell is how long a client has to take its last answers.
	farewell = time.Second
	// retryPause is the time between attempts to get back to a topic.
	retryPause = 500 * time.Millisecond
	// probePause lets the end of a connection be read, when its client has opened the next already.
	probePause = 50 * time.Millisecond
	// maxCloseReason is what fits in a close frame.
	maxCloseReason = 123
)

// socket is one client's connection. It implements topic.Client.
type socket struct {
	*Server
	who     auth.Identity
	address string
	conn    *websocket.Conn

	// ending is cancelled when nothing more should be started.
	// If the broker ends it, the cause is a websocket.CloseError.
	ending context.Context
	end    context.CancelCauseFunc
	// usable is cancelled to cut the connection.
	usable context.Context
	cut    context.CancelFunc
	// released is closed, by release, once the producer or consumer is gone.
	released chan struct{}
	release  func()

	// incoming has each text message, and then nil.
	// So the next frame, which may be a close, is not read until this one is dealt with.
	incoming   chan []byte
	openedAt   time.Time
	lastActive atomic.Int64 // since openedAt
}

func newSocket(s *Server, r *http.Request, who auth.Identity) *socket {
	c := &socket{
		Server:   s,
		who:      who,
		address:  r.RemoteAddr,
		released: make(chan struct{}),
		incoming: make(chan []byte),
		openedAt: time.Now(),
	}
	c.ending, c.end = context.WithCancelCause(context.Background())
	c.usable, c.cut = context.WithCancel(context.Background())
	c.release = sync.OnceFunc(func() { close(c.released) })
	return c
}

func (c *socket) Address() string { return c.address }

func (c *socket) Version() string { return "WebSocket" }

// Probe sends no ping, because many clients answer one only while they read.
func (c *socket) Probe() bool {
	select {
	case <-c.ending.Done():
	case <-time.After(probePause):
		return true
	}
	select {
	case <-c.released:
		return false
	case <-time.After(farewell): // It may be probing the caller.
		return true
	}
}

// authorize refuses in the same words whether or not the tenant exists.
func (c *socket) authorize(rule auth.Rule, what auth.Resource) error {
	err := c.guard.Check(c.who, rule, what)
	if api.StatusOf(err) == 0 {
		return err
	}
	c.logger.Info("a client was not authorized", "client", c.address, "role", c.who.Role, "cause", err)
	refused := refusal.New(pb.ServerError_AuthorizationError, "Not authorized")
	if _, ok := errors.AsType[auth.PrefixError](err); ok {
		refused.Message = err.Error()
	}
	return refused
}

// endIfFinal is told why a topic was not reached again. It returns false if that is worth another try.
func (c *socket) endIfFinal(err error) bool {
	switch refusal.Of(err).Code {
	case pb.ServerError_AuthorizationError, pb.ServerError_TopicNotFound, pb.ServerError_SubscriptionNotFound:
		c.endWith(websocket.StatusPolicyViolation, "%v", err)
		return true
	}
	return false
}

func (c *socket) endWith(code websocket.StatusCode, format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	c.end(websocket.CloseError{Code: code, Reason: strings.ToValidUTF8(reason[:min(len(reason), maxCloseReason)], "")})
}

func (c *socket) touch() { c.lastActive.Store(int64(time.Since(c.openedAt))) }

func (c *socket) serve(work session) {
	var helpers sync.WaitGroup
	helpers.Go(func() {
		c.read()
		c.end(nil)
		c.cut()
	})
	helpers.Go(func() {
		c.keepTime(&helpers)
		select {
		case <-time.After(farewell):
			c.cut()
		case <-c.usable.Done():
		}
	})
	c.contain(work.run)
	c.contain(work.close)
	c.release()
	if reason, ok := errors.AsType[websocket.CloseError](context.Cause(c.ending)); ok && c.usable.Err() == nil {
		c.logger.Info("closed a WebSocket connection", "client", c.address, "cause", reason.Reason)
		_ = c.conn.Close(reason.Code, reason.Reason) // A client that has gone needs no reason.
	}
	c.cut()
	_ = c.conn.CloseNow() // It may be closed already.
	helpers.Wait()
}

// contain lets a panic end only this connection.
func (c *socket) contain(work func()) {
	defer func() {
		if cause := recover(); cause != nil {
			c.logger.Error("a WebSocket's handler panicked",
				"client", c.address, "cause", cause, "stack", string(debug.Stack()))
			c.endWith(websocket.StatusInternalError, "The broker failed; its log has the cause")
		}
	}()
	work()
}

// read goes on after the end, to find the client's close.
// Unread bytes would reset the connection, and lose its last answers.
func (c *socket) read() {
	limit := int64(c.engine.Settings().WebSocketMaxText)
	c.conn.SetReadLimit(-1) // The library would close before the receipts that are on their way.
	for {
		kind, message, err := c.conn.Reader(c.usable)
		if err != nil {
			return
		}
		text, err := io.ReadAll(io.LimitReader(message, limit+1))
		c.touch()
		switch {
		case err != nil:
			return
		case int64(len(text)) > limit:
			c.endWith(websocket.StatusMessageTooBig,
				"A message is longer than webSocketMaxTextFrameSize, which is %d bytes", limit)
			if _, err := io.Copy(io.Discard, message); err != nil {
				return
			}
		case kind != websocket.MessageText:
			c.endWith(websocket.StatusUnsupportedData, "Send JSON in text messages, not in binary ones")
		default:
			c.handOver(text)
			c.handOver(nil)
		}
	}
}

func (c *socket) handOver(text []byte) {
	if c.ending.Err() == nil {
		select {
		case c.incoming <- text:
		case <-c.ending.Done():
		}
	}
}

// write ends the connection if it fails.
func (c *socket) write(value any) {
	text, err := api.Marshal(value)
	if err == nil {
		err = c.writeText(text)
	}
	c.touch()
	if err != nil {
		c.end(err)
	}
}

// writeText sends a large message in fragments, so that it can tell a slow client from one that has stopped reading.
// That one is cut off if the broker's budget is spent.
func (c *socket) writeText(text []byte) error {
	if len(text) <= memory.Large {
		return c.conn.Write(c.usable, websocket.MessageText, text)
	}
	pool := c.engine.Memory.Deliveries
	pool.Overdraw(len(text))
	defer pool.Release(len(text))
	ctx, cancel := context.WithCancel(c.usable)
	defer cancel()
	var written atomic.Int64
	defer pool.WatchForStall(&written, cancel)()
	w, err := c.conn.Writer(ctx, websocket.MessageText)
	if err != nil {
		return err
	}
	for fragment := range slices.Chunk(text, fragmentSize) {
		if _, err := w.Write(fragment); err != nil {
			return err
		}
		written.Add(int64(len(fragment)))
	}
	return w.Close()
}

const fragmentSize = 64 << 10

// keepTime pings, and ends a connection that is idle or whose credentials expire. It returns at the end.
func (c *socket) keepTime(pingers *sync.WaitGroup) {
	s := c.engine.Settings()
	idleLimit := time.Duration(s.WebSocketIdleMillis) * time.Millisecond
	pingEvery := time.Duration(s.WebSocketPingSeconds) * time.Second
	var idle, expired <-chan time.Time
	c.touch()
	if idleLimit > 0 {
		idle = time.After(idleLimit)
	}
	if !c.who.Expires.IsZero() {
		expired = time.After(time.Until(c.who.Expires))
	}
	for ping := time.Tick(pingEvery); ; {
		select {
		case <-c.ending.Done():
			return
		case <-expired:
			c.endWith(websocket.StatusPolicyViolation, "The credentials have expired")
		case <-ping:
			pingers.Go(func() {
				ctx, cancel := context.WithTimeout(c.usable, pingEvery)
				defer cancel()
				_ = c.conn.Ping(ctx) // Without a pong, the connection becomes idle.
			})
		case <-idle:
			left := idleLimit - time.Since(c.openedAt) + time.Duration(c.lastActive.Load())
			idle = time.After(left)
			if left <= 0 {
				c.endWith(websocket.StatusGoingAway, "Idle timeout expired: %d ms", s.WebSocketIdleMillis)
			}
		}
	}
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}
