package main

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
)

func cases() []scaleCase {
	// Without these limits the consumer holds every message that it has not acknowledged, which costs the most.
	noUnackedLimits := []string{"maxUnackedMessagesPerConsumer=0", "maxUnackedMessagesPerSubscription=0"}
	return []scaleCase{
		idleTopics(),
		survival{load: oneEach(false, false), check: oneEach(false, true), megabytes: 120}.named("live-topics", 10_000),
		survival{load: oneEach(true, false), check: oneEach(true, true), megabytes: 250}.named("connections", 2_000),
		survival{load: loadBacklog, check: checkBacklog, megabytes: 250}.named("backlog", 10_000_000),
		survival{load: loadDelayed, check: checkDelayed, megabytes: 250}.named("delayed", 1_000_000),
		survival{load: loadHoles, check: checkHoles, megabytes: 250}.named("holes", 1_000_000, noUnackedLimits...),
		greedyClients(),
		neighbours(),
		lagOfANamespace(),
	}
}

// survival loads a broker through pulsar-client-go, kills it, and checks that everything is back.
// The clients stay connected until the broker has been measured.
type survival struct {
	load, check func(*session) error
	megabytes   float64
}

func (c survival) named(name string, size int, settings ...string) scaleCase {
	return scaleCase{
		name:     name,
		size:     size,
		settings: append(settings, "brokerDeleteInactiveTopicsEnabled=false"),
		columns: []column{
			{name: "load, s"},
			{name: "peak RSS, MB", most: c.megabytes},
			{name: "restart, ms"},
			{name: "check, s"},
			{name: "peak RSS after it, MB", most: c.megabytes},
		},
		measure: c.measure,
	}
}

func (c survival) measure(s *session) ([]float64, error) {
	loadSeconds, loadPeak, err := s.timed(c.load)
	if err != nil {
		return nil, err
	}
	restart, err := s.restart()
	if err != nil {
		return nil, err
	}
	checkSeconds, checkPeak, err := s.timed(c.check)
	return []float64{loadSeconds, loadPeak, restart, checkSeconds, checkPeak}, err
}

// oneEach connects a producer and a consumer to each topic, and passes a message that it does not acknowledge.
// Then it reads the metrics, which cover every topic.
func oneEach(hasOwnConnection, isRestarted bool) func(*session) error {
	return func(s *session) error {
		shared, err := s.client()
		if err != nil {
			return err
		}
		err = s.inParallel(func(i int) (err error) {
			client := shared
			topic := fmt.Sprint("topic-", i)
			if hasOwnConnection {
				client, err = s.client()
				if err != nil {
					return err
				}
			}
			consumer, err := client.Subscribe(pulsar.ConsumerOptions{
				Topic:              topic,
				SubscriptionName:   "s",
				ReceiverQueueSize:  10,
				AckGroupingOptions: &pulsar.AckGroupingOptions{MaxSize: 1}, // It has no timer.
			})
			if err != nil {
				return err
			}
			if isRestarted {
				err = receive(consumer, 1, 1, none)
			}
			return errors.Join(err, produce(client, topic, 1, 0), receive(consumer, 1, 1, none))
		})
		_, failure := s.Call(http.MethodGet, "/metrics", "")
		return errors.Join(err, failure)
	}
}

func loadBacklog(s *session) error {
	_, err := s.Call(http.MethodPut, topicPath+"/subscription/s", "")
	client, failure := s.client()
	if err := errors.Join(err, failure); err != nil {
		return err
	}
	return errors.Join(produce(client, topicName, s.size, 0), s.awaitStat("msgBacklog", s.size))
}

func checkBacklog(s *session) error {
	consumer, err := s.subscribe(pulsar.Exclusive)
	if err != nil {
		return err
	}
	return errors.Join(receive(consumer, s.size, 1, all), s.awaitStat("msgBacklog", 0))
}

func loadDelayed(s *session) error {
	_, err := s.subscribe(pulsar.Shared)
	client, failure := s.client()
	if err := errors.Join(err, failure); err != nil {
		return err
	}
	return errors.Join(produce(client, topicName, s.size, 24*time.Hour), s.awaitStat("msgDelayed", s.size))
}

// checkDelayed releases them all at once, by turning delays off.
func checkDelayed(s *session) error {
	consumer, err := s.subscribe(pulsar.Shared)
	if err := errors.Join(err, s.awaitStat("msgDelayed", s.size)); err != nil {
		return err
	}
	_, err = s.Call(
		http.MethodPost, "namespaces/public/default/delayedDelivery", `{"active":false,"tickTime":1000}`,
	)
	if err != nil {
		return err
	}
	return errors.Join(receive(consumer, s.size, 1, all), s.awaitStat("msgBacklog", 0))
}

// loadHoles acknowledges every second message.
func loadHoles(s *session) error {
	consumer, err := s.subscribe(pulsar.Shared)
	client, failure := s.client()
	if err := errors.Join(err, failure); err != nil {
		return err
	}
	return errors.Join(
		produce(client, topicName, 2*s.size, 0),
		receive(consumer, 2*s.size, 1, func(number int) bool { return number%2 == 1 }),
		s.awaitStat("nonContiguousDeletedMessagesRanges", s.size),
	)
}

func checkHoles(s *session) error {
	consumer, err := s.subscribe(pulsar.Shared)
	if err := errors.Join(err, s.awaitStat("nonContiguousDeletedMessagesRanges", s.size)); err != nil {
		return err
	}
	return errors.Join(receive(consumer, s.size, 2, all), s.awaitStat("msgBacklog", 0))
}
