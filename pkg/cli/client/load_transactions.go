package client

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
)

// transactions puts what a load does into one transaction after the other. A nil one uses none.
type transactions struct {
	timeout time.Duration
	// size is how many messages each has.
	size   int64
	aborts bool
	// ended counts those of all loads of a run, which stop at the limit, unless that is 0.
	ended *atomic.Int64
	limit int64

	open  *messaging.Transaction
	count int64
}

// copy returns one with the same plan, for another load.
func (t *transactions) copy() *transactions {
	if t == nil {
		return nil
	}
	return new(*t)
}

// join returns the transaction for the next message.
func (t *transactions) join(l *link) (_ *messaging.Transaction, err error) {
	if t == nil {
		return nil, nil
	}
	if t.open == nil {
		t.open, err = l.Begin(l.usable, t.timeout)
	}
	t.count++
	return t.open, err
}

func (t *transactions) isFull() bool { return t != nil && t.count >= t.size }

// end returns errEnough after the last that is wanted.
func (t *transactions) end(l *link) error {
	if t == nil || t.open == nil {
		return nil
	}
	open := t.open
	t.open = nil
	t.count = 0
	if err := open.End(l.usable, !t.aborts); err != nil {
		return err
	}
	if t.ended.Add(1) == t.limit {
		return errEnough
	}
	return nil
}

// transactionLoad consumes and produces in each transaction.
type transactionLoad struct {
	receivers []messaging.ReceiverOptions
	senders   []messaging.SenderOptions
	// consumed and produced are how many messages each receiver and each sender has in a round.
	consumed, produced int64
	// plan is nil for rounds without transactions.
	plan *transactions
	// begun and done count the rounds of all loads of a run, which stop at the limit, unless that is 0.
	begun, done *atomic.Int64
	limit       int64
	pace        pacer
	acks, sends *loadMeter
	payload     []byte
}

func (t *transactionLoad) load(l *link) (err error) {
	var (
		receivers []messaging.Receiver
		senders   []messaging.Sender
	)
	defer func() {
		for _, sender := range senders {
			l.closeSender(sender)
		}
		for _, receiver := range receivers {
			err = l.closeReceiver(receiver, err)
		}
	}()
	for _, options := range t.receivers {
		receiver, err := l.NewReceiver(l.usable, options)
		if err != nil {
			return err
		}
		receivers = append(receivers, receiver)
	}
	for _, options := range t.senders {
		options.Confirmed = func(began []int64) { t.sends.add(time.Now(), began, len(t.payload)) }
		sender, err := l.NewSender(l.usable, options)
		if err != nil {
			return err
		}
		senders = append(senders, sender)
	}
	t.sends.start()
	deadline := t.acks.start()
	for err == nil && (deadline.IsZero() || time.Now().Before(deadline)) {
		if t.limit > 0 && t.begun.Add(1) > t.limit {
			break
		}
		err = t.round(l, receivers, senders, deadline)
	}
	if errors.Is(err, messaging.ErrIdle) {
		return nil
	}
	return err
}

// round takes its messages before it opens the transaction, which could time out while a topic is empty.
func (t *transactionLoad) round(
	l *link, receivers []messaging.Receiver, senders []messaging.Sender, deadline time.Time,
) error {
	if err := t.pace.wait(l.welcome); err != nil {
		return err
	}
	t.pace.count()
	tickets := make([][]messaging.Ticket, len(receivers))
	for i, receiver := range receivers {
		for range t.consumed {
			m, err := nextMessage(l, receiver, deadline)
			if err != nil {
				return err
			}
			tickets[i] = append(tickets[i], m.Ticket)
		}
	}
	txn, err := t.plan.join(l)
	if err != nil {
		return err
	}
	for i, receiver := range receivers {
		if err := t.acknowledge(l, receiver, tickets[i], txn); err != nil {
			return err
		}
	}
	if err := cmp.Or(t.produce(l, senders, txn), context.Cause(l.usable)); err != nil {
		return err
	}
	if err := t.plan.end(l); err != nil {
		return err
	}
	t.done.Add(1)
	return nil
}

func (t *transactionLoad) acknowledge(
	l *link, receiver messaging.Receiver, tickets []messaging.Ticket, txn *messaging.Transaction,
) error {
	for _, ticket := range tickets {
		began := time.Now().UnixNano()
		if txn == nil {
			receiver.Ack(ticket)
			receiver.Commit()
		} else if err := txn.Ack(l.usable, ticket); err != nil {
			return err
		}
		t.acks.add(time.Now(), []int64{began}, 0)
	}
	return nil
}

func (t *transactionLoad) produce(l *link, senders []messaging.Sender, txn *messaging.Transaction) error {
	message := messaging.Message{Payload: t.payload, Txn: txn}
	for _, sender := range senders {
		for range t.produced {
			if err := sender.Send(l.usable, &message, time.Now().UnixNano()); err != nil {
				return err
			}
		}
	}
	return flushAll(l, senders)
}
