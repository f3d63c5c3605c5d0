package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/bench/internal/rig"
)

// place is a message's id. The zero value is a message that has not been seen.
type place struct {
	ledger, entry int64
	index         int32
	isKnown       bool
}

func placeOf(id pulsar.MessageID) place {
	return place{id.LedgerID(), id.EntryID(), max(id.BatchIdx(), 0), id.LedgerID() >= 0}
}

func (p place) compare(other place) int {
	return cmp.Or(
		cmp.Compare(p.ledger, other.ledger),
		cmp.Compare(p.entry, other.entry),
		cmp.Compare(p.index, other.index),
	)
}

// flow is one producer's numbered messages to one consumer.
type flow struct {
	topic                            string
	isBatched, mayRepeat, isReadLast bool
	pause                            time.Duration
	// acks is set if the flow's acknowledgements are timed.
	acks *ackLog

	client   pulsar.Client
	producer pulsar.Producer
	sender   sync.WaitGroup
	// receiver ends when stopReceiving is called.
	receiver      sync.WaitGroup
	stopReceiving context.CancelFunc

	mu       sync.Mutex
	failure  error
	receipts []place       // by number; a duplicate's receipt has no id
	stored   map[place]int // the number of each message that was delivered
	last     place
	next     int // the first number that has not been delivered

	repeats, redeliveries int
}

func payload(number int) []byte {
	return bytes.Repeat(fmt.Append(nil, number, " "), 1+number*7919%300)
}

func (f *flow) fail(format string, args ...any) {
	f.failure = cmp.Or(f.failure, fmt.Errorf(format, args...))
}

func (f *flow) start(ctx context.Context, broker *rig.Broker) (err error) {
	f.stored = map[place]int{}
	path := "persistent/public/default/" + f.topic
	if _, err := broker.Call(http.MethodPut, path+"/subscription/s", ""); err != nil {
		return err
	}
	_, err = broker.Call(
		http.MethodPost, path+"/deduplicationEnabled", strconv.FormatBool(!f.mayRepeat),
	)
	if err != nil {
		return err
	}
	f.client, err = broker.Client()
	if err != nil {
		return err
	}
	f.producer, err = f.client.CreateProducer(pulsar.ProducerOptions{
		Topic: f.topic, Name: "numbers", DisableBatching: !f.isBatched, SendTimeout: -1, BackOffPolicyFunc: rig.Eager,
	})
	if err != nil {
		return err
	}
	f.sender.Go(func() { f.send(ctx) })
	if f.isReadLast {
		return nil
	}
	return f.startReceiving()
}

func (f *flow) send(ctx context.Context) {
	for number, start := 0, time.Now(); ctx.Err() == nil; number++ {
		time.Sleep(time.Until(start.Add(time.Duration(number) * f.pause)))
		f.producer.SendAsync(
			context.Background(),
			&pulsar.ProducerMessage{Payload: payload(number)},
			func(id pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
				f.mu.Lock()
				defer f.mu.Unlock()
				if err != nil || number != len(f.receipts) {
					f.fail("receipt %d came in place of %d: %v", number, len(f.receipts), err)
					return
				}
				f.receipts = append(f.receipts, placeOf(id))
			},
		)
	}
}

func (f *flow) startReceiving() error {
	consumer, err := f.client.Subscribe(
		pulsar.ConsumerOptions{
			Topic:             f.topic,
			SubscriptionName:  "s",
			AckWithResponse:   f.acks != nil,
			BackOffPolicyFunc: rig.Eager,
		},
	)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	f.stopReceiving = cancel
	f.receiver.Go(func() {
		for message, err := consumer.Receive(ctx); err == nil; message, err = consumer.Receive(ctx) {
			f.note(message)
			if f.acks != nil {
				f.acks.acknowledge(consumer, message)
			} else {
				_ = consumer.Ack(message) // If that fails, the message comes again.
			}
		}
	})
	return nil
}

// note checks a delivery against all earlier ones.
func (f *flow) note(message pulsar.Message) {
	f.mu.Lock()
	defer f.mu.Unlock()
	digits, _, _ := bytes.Cut(message.Payload(), []byte(" "))
	number, _ := strconv.Atoi(string(digits)) // The whole payload is compared next.
	at := placeOf(message.ID())
	earlier, isKnown := f.stored[at]
	switch {
	case !bytes.Equal(message.Payload(), payload(number)):
		f.fail("%v has the payload %.40q", at, message.Payload())
	case isKnown && earlier != number:
		f.fail("%v was message %d, and is now %d", at, earlier, number)
	case isKnown:
		f.redeliveries++
		return
	case f.last.isKnown && at.compare(f.last) < 0:
		f.fail("%v came after %v", at, f.last)
	case number > f.next:
		f.fail("message %d is lost: %d came in its place", f.next, number)
	case number < f.next && !f.mayRepeat:
		f.fail("message %d is stored twice, the second time as %v", number, at)
	case number < f.next:
		f.repeats++
	}
	f.stored[at] = number
	f.last = at
	f.next = max(f.next, number+1)
}

// finish waits for the last message, and compares the receipts with the deliveries.
func (f *flow) finish() error {
	defer f.client.Close()
	f.sender.Wait()
	if err := f.producer.FlushWithCtx(context.Background()); err != nil {
		return err
	}
	if f.isReadLast {
		if err := f.startReceiving(); err != nil {
			return err
		}
	}
	err := f.awaitAll()
	f.stopReceiving()
	f.receiver.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	for number, at := range f.receipts {
		if stored, ok := f.stored[at]; at.isKnown && (!ok || stored != number) {
			f.fail("message %d was confirmed as %v, and was not delivered as that", number, at)
		}
	}
	return errors.Join(f.failure, err)
}

// awaitAll gives up after a minute without a new message.
func (f *flow) awaitAll() error {
	for seen, since := 0, time.Now(); time.Since(since) < time.Minute; time.Sleep(10 * time.Millisecond) {
		f.mu.Lock()
		last := f.receipts[len(f.receipts)-1]
		isDone := f.failure != nil || f.next >= len(f.receipts) && f.last.compare(last) >= 0
		count := len(f.stored)
		f.mu.Unlock()
		if isDone {
			return nil
		} else if count > seen {
			seen = count
			since = time.Now()
		}
	}
	return errors.New("its last messages never came")
}
