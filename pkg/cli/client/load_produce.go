package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// A random payload that has room starts with this mark and the time of its send in nanoseconds,
// since a publish time has only milliseconds.
const (
	loadMark      = "perf"
	loadStampSize = len(loadMark) + 8
	// maxLoadBytes is how much of a load's messages may await their receipts.
	maxLoadBytes = 256 << 20
)

// producerLoad sends messages as fast as a broker takes them, or at a rate. It outlives its links.
type producerLoad struct {
	topics []names.Topic
	// options are those of each sender. A topic may be listed several times, and then has as many.
	options messaging.SenderOptions
	// nameOf, unless it is nil, names the producer of each of the topics.
	nameOf func(index int) string
	// run is how many messages a sender gets in its turn.
	run int64
	// limit is 0 for none.
	limit int64
	pace  pacer
	// countsFromDue measures from when a message was due by the rate, so that a broker that falls behind cannot hide
	// it.
	countsFromDue bool
	// payload is sent each time. fill, unless it is nil, changes the message before each send, and is told its number.
	payload      []byte
	fill         func(m *messaging.Message, number int64)
	meter        *loadMeter
	transactions *transactions

	sent int64
}

func randomPayload(size int64) []byte {
	payload := make([]byte, size)
	_, _ = rand.Read(payload) // It never fails.
	if len(payload) >= loadStampSize {
		copy(payload, loadMark)
	}
	return payload
}

func isStamped(payload []byte) bool {
	return len(payload) >= loadStampSize && string(payload[:len(loadMark)]) == loadMark
}

func (p *producerLoad) open(l *link) (senders []messaging.Sender, err error) {
	options := p.options
	options.Confirmed = func(began []int64) { p.meter.add(time.Now(), began, len(p.payload)) }
	for i, topic := range p.topics {
		options.Topic = topic
		if p.nameOf != nil {
			options.Name = p.nameOf(i)
		}
		sender, err := l.NewSender(l.usable, options)
		if err != nil {
			return senders, l.orMoved(err)
		}
		senders = append(senders, sender)
	}
	return senders, nil
}

func (p *producerLoad) load(l *link) error {
	senders, err := p.open(l)
	defer func() {
		for _, sender := range senders {
			l.closeSender(sender)
		}
	}()
	if err != nil {
		return err
	}
	deadline := p.meter.start()
	message := messaging.Message{Payload: p.payload}
	for err == nil && (p.limit == 0 || p.sent < p.limit) {
		err = p.send(l, senders[p.sent/p.run%int64(len(senders))], &message, deadline)
		if err == nil && p.transactions.isFull() {
			err = p.endTransaction(l, senders)
		}
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	return cmp.Or(p.endTransaction(l, senders), err)
}

// endTransaction waits for the receipts, whether there is one or not.
func (p *producerLoad) endTransaction(l *link, senders []messaging.Sender) error {
	if err := flushAll(l, senders); err != nil {
		return err
	}
	return p.transactions.end(l)
}

func flushAll(l *link, senders []messaging.Sender) (err error) {
	for _, sender := range senders {
		err = cmp.Or(err, sender.Flush(l.usable))
	}
	return err
}

func (p *producerLoad) send(l *link, sender messaging.Sender, m *messaging.Message, deadline time.Time) error {
	if p.pace.isEarly() {
		if err := sender.Pause(l.welcome, earlier(p.pace.next, deadline)); err != nil {
			return err
		}
	}
	if err := sender.AwaitRoom(l.welcome, len(m.Payload)); err != nil {
		return err
	}
	began := time.Now()
	if l.welcome.Err() != nil {
		return context.Cause(l.welcome)
	} else if !deadline.IsZero() && !began.Before(deadline) {
		return errEnough
	}
	if p.countsFromDue && p.pace.rate > 0 {
		began = p.pace.countExactly(began)
	} else {
		p.pace.count()
	}
	if p.fill != nil {
		p.fill(m, p.sent)
	}
	if isStamped(p.payload) {
		binary.BigEndian.PutUint64(p.payload[len(loadMark):], uint64(began.UnixNano()))
	}
	txn, err := p.transactions.join(l)
	if err != nil {
		return err
	}
	m.Txn = txn
	p.sent++
	return sender.Send(l.usable, m, began.UnixNano())
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
