package ws

import (
	"errors"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/server/publish"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

const (
	// maxHeld bounds what is remembered for a client that pulls and does not acknowledge.
	// At the limit it is sent no more.
	maxHeld = 100_000
	// maxCredit keeps the sum of a client's permits from overflowing.
	maxCredit = 1 << 40
)

// consumer serves a consumer or a reader, and does for it what a client library would.
type consumer struct {
	*socket
	options

	inbox   inbox
	sources map[names.Topic]*source
	unwatch map[names.Namespace]func()
	// isOpen is false until the first attachments are made.
	isOpen, isUnsubscribed bool

	chunks chunks
	// ready has what is left of the entry that is being sent.
	ready []message
	held  map[api.MessageID]*heldEntry
	// unanswered counts the messages that the client has neither acknowledged nor refused,
	// and permits what it has pulled.
	unanswered, permits int64
	// questions counts the isEndOfTopic commands that await their answers.
	questions int

	redelivery   <-chan time.Time
	redeliveryAt time.Time // zero while that is not set
	deadSender   *publish.Producer
	warnOnce     sync.Once
}

func newConsumer(c *socket, o options) *consumer {
	return &consumer{
		socket:  c,
		options: o,
		sources: map[names.Topic]*source{},
		unwatch: map[names.Namespace]func(){},
		held:    map[api.MessageID]*heldEntry{},
		inbox:   inbox{arrived: make(chan struct{}, 1), moved: make(chan struct{}, 1)},
	}
}

func (c *consumer) open() error {
	c.inbox.pool = c.engine.Memory.Deliveries
	if c.maxRedeliveries > 0 {
		if err := c.producerSpec(c.deadLetters).Permit(c.deadLetters); err != nil {
			return err
		}
	}
	if c.pattern != nil {
		c.watch(c.topics[0].Namespace)
	}
	err := c.attachAll()
	c.isOpen = true
	return err
}

func (c *consumer) close() {
	for _, stop := range c.unwatch {
		stop()
	}
	for _, s := range c.sources {
		s.Close()
	}
	c.inbox.release()
	if c.deadSender != nil {
		c.deadSender.Close()
	}
}

func (c *consumer) hasCredit() bool {
	if c.isPulling {
		return c.permits > 0
	}
	return c.unanswered < int64(max(c.queueSize, 1))
}

func (c *consumer) run() {
	outgoing := make(chan any)
	var writer sync.WaitGroup
	writer.Go(func() {
		for value := range outgoing {
			if m, ok := value.(message); ok {
				value = m.document()
			}
			c.write(value)
		}
	})
	defer writer.Wait()
	defer c.close() // Another consumer should not wait for a write that is stuck.
	defer close(outgoing)
	var retry <-chan time.Time
	for {
		c.prepare()
		next := c.next()
		out := outgoing
		if next == nil {
			out = nil
		}
		select {
		case <-c.ending.Done():
			return
		case out <- next:
			c.sent()
		case text := <-c.incoming:
			c.obey(text)
		case <-c.inbox.arrived:
		case <-c.redelivery:
			c.redeliverDue()
		case <-retry:
			signal(c.inbox.moved)
		case <-c.inbox.moved:
			if c.isUnsubscribed {
				break
			}
			if err := c.attachAll(); err != nil && !c.endIfFinal(err) {
				retry = time.After(retryPause)
			}
		}
	}
}

// prepare unpacks the next entry, unless one is being sent.
func (c *consumer) prepare() {
	if len(c.ready) > 0 || len(c.held) >= maxHeld {
		return
	}
	d, ok, hasRoomAgain := c.inbox.take()
	if ok {
		d.from.asked -= d.Unacked()
		if isStale := d.from.isGone.Load() || !c.isShared() && d.Epoch < d.from.epoch; !isStale {
			c.accept(d)
		}
		c.ask(d.from)
		if len(c.ready) == 0 {
			signal(c.inbox.arrived) // The next gets its turn after the client's commands have had theirs.
		}
	}
	if hasRoomAgain || !ok && c.queueSize == 0 {
		for _, s := range c.sources {
			c.ask(s)
			if hasRoomAgain {
				s.Resume()
			}
		}
	}
}

// next returns nil if there is nothing to write now.
func (c *consumer) next() any {
	if c.questions > 0 {
		isReached := len(c.sources) > 0
		for _, s := range c.sources {
			isReached = isReached && s.hasEnded.Load()
		}
		return wsapi.EndOfTopic{IsReached: isReached}
	}
	if len(c.ready) > 0 && c.hasCredit() {
		return c.ready[0]
	}
	return nil
}

// sent follows the write of what next returned.
func (c *consumer) sent() {
	if c.questions > 0 {
		c.questions--
		return
	}
	m := c.ready[0]
	c.ready[0], c.ready = message{}, c.ready[1:]
	c.unanswered = c.unanswered + 1
	c.permits = max(c.permits-1, 0)
	if len(c.ready) == 0 {
		c.ready = nil
	}
	m.from.after = &m.id
	if h := c.held[m.id.MessageID]; h != nil {
		h.unanswered++
		if c.ackTimeout > 0 && !h.isRefused {
			c.redeliverAt(h, time.Now().Add(c.ackTimeout))
		}
	} else if c.isReader && len(c.ready) == 0 {
		_ = m.from.Ack([]topic.Position{{ID: m.id.MessageID}}, true) // If it is gone, so is its cursor.
	}
}

func (c *consumer) obey(text []byte) {
	if text == nil {
		return
	}
	var command wsapi.Command
	err := api.UnmarshalMessage(text, &command)
	if err == nil {
		err = c.execute(command)
	}
	if err != nil {
		c.endWith(websocket.StatusInvalidFramePayloadData, "Failed to de-serialize from JSON: %v", err)
	}
}

// execute fails for a malformed command. As in Pulsar, one of any other type acknowledges.
func (c *consumer) execute(command wsapi.Command) error {
	switch {
	case command.Type == wsapi.IsEndOfTopic:
		c.questions++
	case c.isReader:
		c.answered(1)
	case command.Type == wsapi.Permit:
		if command.Permits == nil || *command.Permits < 0 {
			return errors.New("a permit needs permitMessages, of 0 or more")
		}
		c.permits = min(c.permits+int64(*command.Permits), maxCredit)
	case command.Type == wsapi.Unsubscribe:
		c.unsubscribe()
	default:
		id, err := wsapi.ParseID(command.MessageID)
		if err != nil {
			return err
		}
		c.answered(1)
		if command.Type == wsapi.NegativeAck {
			c.refuse(id)
		} else {
			c.acknowledge(id)
		}
	}
	return nil
}

func (c *consumer) answered(count int64) { c.unanswered = max(c.unanswered-count, 0) }

// unsubscribe leaves the connection open, as Pulsar does.
func (c *consumer) unsubscribe() {
	c.isUnsubscribed = true
	for topic, s := range c.sources {
		if err := s.Unsubscribe(false); err != nil {
			c.endWith(websocket.StatusPolicyViolation, "Failed to unsubscribe: %v", err)
			return
		}
		s.isGone.Store(true)
		c.forgetAll(s)
		delete(c.sources, topic)
	}
}
