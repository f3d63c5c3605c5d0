package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	pulsarlog "github.com/apache/pulsar-client-go/pulsar/log"
)

// This file has the loads that pulsar-client-go makes.
// They show what a Go program gets, and mostly measure that library.

func (b *bench) library() error {
	if b.isQuick {
		return nil
	}
	for _, form := range []struct {
		name, work  string
		isUnbatched bool
	}{{"batched", batched, false}, {"unbatched", pipelined, true}} {
		err := b.inTurns(each(b.syncing(), func(s *server, round int) error {
			in, out, err := b.fillAndDrain(s, fmt.Sprint("library-", form.name, round), form.isUnbatched)
			b.add(form.work+byLibrary+perSecond, s.name, in)
			b.add(drained(form.name, "Exclusive")+byLibrary+perSecond, s.name, out)
			return errors.Join(err, settle())
		}))
		if err != nil {
			return err
		}
	}
	return nil
}

// fillAndDrain returns the messages a second of each.
func (b *bench) fillAndDrain(s *server, topic string, isUnbatched bool) (in, out float64, err error) {
	if err := b.subscribe(s, topic, "sub"); err != nil {
		return 0, 0, err
	}
	client, err := pulsar.NewClient(pulsar.ClientOptions{URL: s.url, Logger: pulsarlog.DefaultNopLogger()})
	if err != nil {
		return 0, 0, err
	}
	defer client.Close()
	producer, err := client.CreateProducer(pulsar.ProducerOptions{
		Topic: topic, DisableBatching: isUnbatched, BatchingMaxMessages: 100, MaxPendingMessages: outstanding,
	})
	if err != nil {
		return 0, 0, err
	}
	begun := time.Now()
	count, err := sendFor(producer, b.length)
	if err != nil {
		return 0, 0, err
	}
	in = float64(count) / time.Since(begun).Seconds()

	begun = time.Now()
	consumer, err := client.Subscribe(
		pulsar.ConsumerOptions{Topic: topic, SubscriptionName: "sub", ReceiverQueueSize: 5000},
	)
	if err != nil {
		return 0, 0, err
	}
	err = acknowledge(consumer, count)
	return in, float64(count) / time.Since(begun).Seconds(), err
}

func sendFor(producer pulsar.Producer, length time.Duration) (count int, err error) {
	payload := randomBytes(messageSize)
	var failed atomic.Int64
	note := func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
		if err != nil {
			failed.Add(1)
		}
	}
	for begun := time.Now(); time.Since(begun) < length; count++ {
		producer.SendAsync(context.Background(), &pulsar.ProducerMessage{Payload: payload}, note)
	}
	err = producer.FlushWithCtx(context.Background())
	if err == nil && failed.Load() > 0 {
		err = fmt.Errorf("%d sends failed", failed.Load())
	}
	return count, err
}

func acknowledge(consumer pulsar.Consumer, count int) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	for range count {
		message, err := consumer.Receive(ctx)
		if err != nil {
			return err
		}
		if err := consumer.Ack(message); err != nil {
			return err
		}
	}
	return nil
}
