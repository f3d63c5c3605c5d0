package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/bench/internal/rig"
)

const largeMessage = 5_000_000

// greedyClients runs, all at once, so many of each kind of client that would take all the memory that it is given.
func greedyClients() scaleCase {
	return scaleCase{
		name: "greedy-clients",
		size: 100,
		columns: []column{
			{name: "load, s"},
			{name: "peak RSS, MB", most: 300},
			{name: "another client's slowest send, ms", most: 1000},
		},
		measure: measureGreedy,
	}
}

func measureGreedy(s *session) ([]float64, error) {
	large := make([]byte, largeMessage)
	if err := s.sendUnwaited("large", large); err != nil {
		return nil, err
	}
	for i := range s.size {
		stuck := s.Dial(patience)
		defer func() { _ = stuck.Close() }() // Its failure has been looked at.
		stuck.Subscribe(0, "large", fmt.Sprint("stuck-", i))
		stuck.Flow(0, 1000)
		if err := stuck.Err(); err != nil {
			return nil, err
		}
	}
	started := time.Now()
	var loads group
	for i := range s.size {
		loads.start(func() error { return s.sendUnwaited(fmt.Sprint("unwaited-", i), large) })
	}
	for range s.size / 10 {
		loads.start(s.postEmptyMessages)
	}
	loads.start(s.readOnManySubscriptions)
	latencies, err := s.probeDuring(loads.wait)
	if err != nil {
		return nil, err
	}
	loadSeconds := time.Since(started).Seconds()
	peak, err := s.PeakMegabytes()
	return []float64{loadSeconds, peak, slices.Max(latencies)}, err
}

func (s *session) sendUnwaited(topic string, payload []byte) error {
	const count = 2
	raw := s.Dial(patience)
	raw.OpenProducer(topic)
	for i := range count {
		raw.Send(i, "", payload)
	}
	for range count {
		raw.AwaitReceipt()
	}
	return raw.Close()
}

// postEmptyMessages sends a body that is within the limit on bytes, and far beyond that on messages.
func (s *session) postEmptyMessages() error {
	body := `{"messages":[` + strings.Repeat("{},", 5_500_000) + `{}]}`
	_, err := s.Call(http.MethodPost, "/topics/persistent/public/default/large", body)
	if errors.Is(err, rig.Status(http.StatusRequestEntityTooLarge)) {
		return nil
	}
	return errors.Join(err, errors.New("the request was not refused as too large"))
}

func (s *session) readOnManySubscriptions() error {
	raw := s.Dial(patience)
	for id := range s.size {
		raw.Subscribe(id, "large", fmt.Sprint("reader-", id))
	}
	for id := range s.size {
		raw.Flow(id, 1)
	}
	for range s.size {
		raw.AwaitMessage()
	}
	return raw.Close()
}
