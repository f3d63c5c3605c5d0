package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/bench/internal/rig"
)

const (
	topicName = "one"
	topicPath = "persistent/public/default/" + topicName
	patience  = 2 * time.Minute
)

// session is a broker, and the clients of its current life.
type session struct {
	*rig.Broker
	size int

	mu      sync.Mutex
	clients []pulsar.Client
}

func (s *session) client() (pulsar.Client, error) {
	client, err := s.Client()
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.clients = append(s.clients, client)
	}
	return client, err
}

func (s *session) close() {
	var closing sync.WaitGroup
	for _, client := range s.clients {
		closing.Go(client.Close)
	}
	closing.Wait()
	s.clients = nil
}

func (s *session) timed(work func(*session) error) (seconds, peakMegabytes float64, err error) {
	started := time.Now()
	if err := work(s); err != nil {
		return 0, 0, err
	}
	seconds = time.Since(started).Seconds()
	time.Sleep(time.Second) // The last acknowledgements are saved by then.
	peakMegabytes, err = s.PeakMegabytes()
	return seconds, peakMegabytes, err
}

// restart kills the broker, and returns how long the next takes to answer.
func (s *session) restart() (millis float64, err error) {
	s.close() // Else they would connect to the next broker.
	if err := s.Kill(); err != nil {
		return 0, err
	}
	started := time.Now()
	err = s.Start()
	return time.Since(started).Seconds() * 1000, err
}

// group runs pieces of work side by side.
type group struct {
	running sync.WaitGroup
	mu      sync.Mutex
	err     error
}

func (g *group) start(work func() error) {
	g.running.Go(func() {
		err := work()
		g.mu.Lock()
		defer g.mu.Unlock()
		g.err = cmp.Or(g.err, err)
	})
}

func (g *group) wait() error {
	g.running.Wait()
	return g.err
}

func (s *session) subscribe(kind pulsar.SubscriptionType) (pulsar.Consumer, error) {
	client, err := s.client()
	if err != nil {
		return nil, err
	}
	return client.Subscribe(pulsar.ConsumerOptions{Topic: topicName, SubscriptionName: "s", Type: kind})
}

// inParallel does the work once for each number below the size.
func (s *session) inParallel(work func(i int) error) error {
	var workers group
	var next atomic.Int64
	for range 16 {
		workers.start(func() error {
			for i := int(next.Add(1)) - 1; i < s.size; i = int(next.Add(1)) - 1 {
				if err := work(i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return workers.wait()
}

// awaitStat waits for a figure of the subscription.
func (s *session) awaitStat(field string, want int) error {
	pattern := regexp.MustCompile(`"subscriptions".*?"` + field + `":(\d+)`)
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		stats, err := s.Call(http.MethodGet, topicPath+"/stats", "")
		match := pattern.FindSubmatch(stats)
		if err != nil || match != nil && string(match[1]) == fmt.Sprint(want) {
			return err
		} else if time.Now().After(deadline) {
			return fmt.Errorf("%s is not %d: %s", field, want, stats)
		}
	}
}

func payload(number int) []byte { return fmt.Appendf(nil, "%-100d", number) }

// produce sends each message as an entry of its own, which is what costs a broker the most.
func produce(client pulsar.Client, topic string, count int, delay time.Duration) error {
	producer, err := client.CreateProducer(pulsar.ProducerOptions{
		Topic:                   topic,
		DisableBatching:         true,
		MaxPendingMessages:      min(count, 5000),
		BatchingMaxPublishDelay: time.Hour, // Its timer runs even without batching, and 10,000 of them would take every core.
	})
	if err != nil {
		return err
	}
	var failed atomic.Int64
	for number := range count {
		producer.SendAsync(
			context.Background(),
			&pulsar.ProducerMessage{Payload: payload(number), DeliverAfter: delay},
			func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
				if err != nil {
					failed.Add(1)
				}
			},
		)
	}
	if err := producer.FlushWithCtx(context.Background()); err != nil || failed.Load() == 0 {
		return err
	}
	return fmt.Errorf("%d sends failed", failed.Load())
}

func all(int) bool  { return true }
func none(int) bool { return false }

// receive wants so many messages, numbered from 0 in steps.
func receive(consumer pulsar.Consumer, count, step int, isAcked func(number int) bool) error {
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	for number := 0; number < count*step; number += step {
		select {
		case message := <-consumer.Chan():
			if !bytes.Equal(message.Payload(), payload(number)) {
				return fmt.Errorf("message %d is %.20q", number, message.Payload())
			}
			if isAcked(number) {
				if err := consumer.Ack(message); err != nil {
					return err
				}
			}
			timeout.Reset(patience)
		case <-timeout.C:
			return fmt.Errorf("message %d never came", number)
		}
	}
	return nil
}
