package main

import (
	"errors"
	"fmt"
	"time"
)

// idleWindow takes in a round of each periodic check that has its default interval, but for the TTL's.
const idleWindow = 130 * time.Second

// idleTopics gives each topic a subscription and a message, and then leaves the broker alone.
func idleTopics() scaleCase {
	return scaleCase{
		name: "idle-topics",
		size: 100_000,
		columns: []column{
			{name: "load, s"},
			{name: "peak RSS, MB", most: 150},
			{name: "idle RSS, MB", most: 40},
			{name: "idle, % of a core", most: 0.5},
			{name: "restart, ms", most: 100},
		},
		measure: measureIdle,
	}
}

func measureIdle(s *session) ([]float64, error) {
	started := time.Now()
	err := s.inParallel(func(i int) error {
		topic := fmt.Sprint("topic-", i)
		raw := s.Dial(patience)
		raw.Subscribe(0, topic, "s")
		raw.OpenProducer(topic)
		raw.Send(0, "", payload(i))
		raw.AwaitReceipt()
		return raw.Close()
	})
	if err != nil {
		return nil, err
	}
	loadSeconds := time.Since(started).Seconds()

	time.Sleep(5 * time.Second)
	before, beforeErr := s.CPUSeconds()
	time.Sleep(idleWindow)
	after, afterErr := s.CPUSeconds()
	peak, peakErr := s.PeakMegabytes()
	idle, idleErr := s.ResidentMegabytes()
	restart, restartErr := s.restart()
	if err := errors.Join(beforeErr, afterErr, peakErr, idleErr, restartErr); err != nil {
		return nil, err
	}
	raw := s.Dial(patience)
	for id, i := range []int{0, s.size / 2, s.size - 1} {
		raw.Subscribe(id, fmt.Sprint("topic-", i), "s")
		raw.Flow(id, 1)
		raw.AwaitMessage()
	}
	return []float64{loadSeconds, peak, idle, 100 * (after - before) / idleWindow.Seconds(), restart}, raw.Close()
}
