package messaging

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

const (
	// maxInboxBytes is how much of entries may wait in the inbox before the connections stop reading.
	maxInboxBytes = 8 << 20

	firstRepairPause   = 10 * time.Millisecond
	longestRepairPause = time.Second
)

// endpoint is a producer or a consumer. Its methods run on the client's goroutine.
type endpoint interface {
	hear(*wire.Answer)
	// lose tells it that its attachment has ended.
	lose(cause error)
	// reattach makes one try. It does nothing for an endpoint that has been closed meanwhile.
	reattach(context.Context) error
	giveUp(cause error)
}

// attachment is an endpoint's time on one connection.
type attachment struct {
	conn  *peer.Conn
	owner endpoint
	// isOver makes the client drop the events that are still on their way.
	isOver        bool
	stopListening func()
	stopWatching  func() bool
}

func (c *Client) attach(conn *peer.Conn, id uint64, owner endpoint) *attachment {
	a := &attachment{conn: conn, owner: owner}
	a.stopListening = conn.Listen(id, func(answer *wire.Answer) { c.inbox.post(event{from: a, answer: *answer}) })
	a.stopWatching = conn.AfterEnd(func(cause error) {
		c.inbox.post(event{from: a, lost: cause})
		c.inbox.wake()
	})
	return a
}

func (a *attachment) isLive() bool { return a != nil && !a.isOver }

func (a *attachment) detach() {
	if a.isLive() {
		a.isOver = true
		a.stopListening()
		a.stopWatching()
	}
}

// event is a frame for an endpoint, or the end of its connection.
type event struct {
	from   *attachment
	answer wire.Answer
	lost   error
}

// inbox takes events from the connections' goroutines to the client's.
type inbox struct {
	news chan struct{}
	// spare is the memory of the events that were taken last. Only the client's goroutine uses it.
	spare []event

	mu      sync.Mutex
	hasRoom sync.Cond
	events  []event
	bytes   int
	// lifts counts the requests under way. Their answers may lie behind any number of entries, so there is then no
	// limit.
	lifts int
}

func newInbox() *inbox {
	in := &inbox{news: make(chan struct{}, 1)}
	in.hasRoom.L = &in.mu
	return in
}

func (in *inbox) post(e event) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for in.bytes > maxInboxBytes && in.lifts == 0 {
		in.wake()
		in.hasRoom.Wait()
	}
	in.events = append(in.events, e)
	in.bytes += len(e.answer.Delivery.Entry)
}

func (in *inbox) wake() {
	select {
	case in.news <- struct{}{}:
	default:
	}
}

// lift takes the limit away, until the returned function is called.
func (in *inbox) lift() (restore func()) {
	change := func(by int) {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.lifts += by
		in.hasRoom.Broadcast()
	}
	change(1)
	return func() { change(-1) }
}

func (in *inbox) take() []event {
	in.mu.Lock()
	defer in.mu.Unlock()
	events := in.events
	in.events = in.spare[:0]
	in.spare = events
	in.bytes = 0
	in.hasRoom.Broadcast()
	return events
}

// dispatch hands the events that have come to their endpoints.
func (c *Client) dispatch() {
	events := c.inbox.take()
	for i := range events {
		switch e := &events[i]; {
		case e.from.isOver:
		case e.lost != nil:
			e.from.owner.lose(e.lost)
		default:
			e.from.owner.hear(&e.answer)
		}
	}
	clear(events)
}

// queue has frames leave before the client next waits.
func (c *Client) queue(conn *peer.Conn, frames []byte) {
	conn.Queue(frames)
	if !slices.Contains(c.unpushed, conn) {
		c.unpushed = append(c.unpushed, conn)
	}
}

func (c *Client) push() {
	for _, conn := range c.unpushed {
		conn.Push()
	}
	c.unpushed = c.unpushed[:0]
}

// wait returns after any news, a repair or the time, so its caller looks at what it waits for and calls it again.
func (c *Client) wait(ctx context.Context, until time.Time) error {
	c.push()
	if len(c.broken) > 0 {
		until = earlier(until, c.broken[0].at)
	}
	var timeout <-chan time.Time
	if !until.IsZero() {
		timer := time.NewTimer(time.Until(until))
		defer timer.Stop()
		timeout = timer.C
	}
	select {
	case <-c.inbox.news:
	case <-timeout:
	case <-ctx.Done():
	}
	c.dispatch()
	c.mend(ctx)
	return context.Cause(ctx)
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// repair is an endpoint's next try.
type repair struct {
	endpoint
	at    time.Time
	pause time.Duration
}

func (c *Client) repairLater(e endpoint, pause time.Duration) {
	r := repair{e, time.Now().Add(pause), pause}
	at, _ := slices.BinarySearchFunc(
		c.broken,
		r.at,
		func(other repair, at time.Time) int { return other.at.Compare(at) },
	)
	c.broken = slices.Insert(c.broken, at, r)
}

func (c *Client) isRepairDue() bool { return len(c.broken) > 0 && !time.Now().Before(c.broken[0].at) }

// mend makes the tries that are due. It stops at a failure, which may have taken long, so that its caller can give up.
func (c *Client) mend(ctx context.Context) {
	for c.isRepairDue() && ctx.Err() == nil {
		r := c.broken[0]
		c.broken = c.broken[1:]
		restore := c.inbox.lift()
		err := r.reattach(ctx)
		restore()
		if isFinal(err) {
			r.giveUp(c.explain(err))
		} else if err != nil {
			c.noteOutage(ctx, err)
			c.repairLater(r.endpoint, min(2*r.pause+firstRepairPause, longestRepairPause))
			return
		}
	}
	if len(c.broken) == 0 {
		c.outage = nil
	}
}

func (c *Client) noteOutage(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	c.outage = c.explain(err)
	// A connection that is refused now, and was not before, most likely has a token that has expired.
	_, isConnect := errors.AsType[*peer.ConnectError](err)
	_, isRefused := errors.AsType[*peer.Error](err)
	if isConnect && isRefused && !c.hasToldRefusal {
		c.hasToldRefusal = true
		c.config.Warn(fmt.Sprintf("Trying again, because %v", c.outage))
	}
}
