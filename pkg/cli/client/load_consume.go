package client

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
)

// loadAckGroup is how many acknowledgements a busy consumer sends together.
const loadAckGroup = 1000

// consumerLoad receives and acknowledges messages. It outlives its links.
type consumerLoad struct {
	options messaging.ReceiverOptions
	// limit is 0 for none. received may be shared with other loads, which then have the limit together.
	limit    int64
	received *atomic.Int64
	pace     pacer
	meter    *loadMeter
	// startsAtOnce measures from the subscribing, instead of from the first message.
	startsAtOnce bool
	transactions *transactions

	// deadline is zero until the first message has come, and without a limit on the time.
	deadline   time.Time
	hasStarted bool
}

func (c *consumerLoad) load(l *link) error {
	receiver, err := l.NewReceiver(l.usable, c.options)
	if err != nil {
		return l.orMoved(err)
	}
	if c.startsAtOnce {
		c.start()
	}
	for err == nil {
		err = c.receive(l, receiver)
	}
	failure := c.transactions.end(l)
	if errors.Is(err, errEnough) || errors.Is(err, messaging.ErrIdle) {
		err = failure
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	return l.closeReceiver(receiver, err)
}

func (c *consumerLoad) start() {
	c.hasStarted = true
	c.deadline = c.meter.start()
}

func (c *consumerLoad) acknowledge(l *link, receiver messaging.Receiver, ticket messaging.Ticket) error {
	txn, err := c.transactions.join(l)
	switch {
	case err != nil:
		return err
	case txn == nil:
		receiver.Ack(ticket)
		return nil
	}
	if err := txn.Ack(l.usable, ticket); err != nil || !c.transactions.isFull() {
		return err
	}
	return c.transactions.end(l)
}

func (c *consumerLoad) receive(l *link, receiver messaging.Receiver) error {
	if c.pace.isEarly() {
		receiver.Commit()
		return c.pace.wait(l.welcome)
	}
	m, err := receiver.Next()
	if err != nil {
		return err
	} else if m == nil {
		return cmp.Or(receiver.Wait(l.welcome, c.deadline), context.Cause(l.welcome))
	}
	if !c.hasStarted {
		c.start()
	}
	now := time.Now()
	if !c.deadline.IsZero() && !now.Before(c.deadline) {
		return errEnough
	}
	count := c.received.Add(1)
	if c.limit > 0 && count > c.limit {
		return errEnough
	}
	c.pace.count()
	c.meter.add(now, []int64{sentAt(m)}, len(m.Payload))
	if err := c.acknowledge(l, receiver, m.Ticket); err != nil {
		return err
	}
	switch {
	case count == c.limit:
		return errEnough
	case count%loadAckGroup == 0:
		receiver.Commit()
		return context.Cause(l.welcome)
	}
	return nil
}

// sentAt is in nanoseconds since 1970.
func sentAt(m *messaging.Message) int64 {
	if isStamped(m.Payload) {
		return int64(binary.BigEndian.Uint64(m.Payload[len(loadMark):]))
	}
	return m.PublishTime * int64(time.Millisecond)
}
