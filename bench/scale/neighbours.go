package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// busyWindow is how long each kind of work is repeated, and the quiet broker is measured before and after it.
const busyWindow = 5 * time.Second

// neighbours measures opening a producer and sending on one topic, while heavy work is done on others.
// Each figure but the first is the 99th percentile, as a ratio to that of the quiet broker.
func neighbours() scaleCase {
	return scaleCase{
		name: "neighbours",
		size: 1_000_000,
		columns: []column{
			{name: "quiet, ms"},
			{name: "a busy loop outside the broker"},
			{name: "analyze-backlog", most: 3},
			{name: "compaction", most: 3},
			{name: "a partition for each 200, created and deleted", most: 3},
		},
		measure: measureNeighbours,
	}
}

func measureNeighbours(s *session) ([]float64, error) {
	if err := s.fillKeyed(); err != nil {
		return nil, err
	}
	rest := func() error {
		time.Sleep(100 * time.Millisecond)
		return nil
	}
	var quiet, busy []float64
	for _, work := range []func() error{spin, s.analyzeAll, s.compact, s.createAndDeletePartitions} {
		before, beforeErr := s.probeDuring(repeated(rest))
		during, duringErr := s.probeDuring(repeated(work))
		if err := errors.Join(beforeErr, duringErr); err != nil {
			return nil, err
		}
		quiet = append(quiet, before...)
		busy = append(busy, percentile99(during))
	}
	figures := []float64{percentile99(quiet)}
	for _, millis := range busy {
		figures = append(figures, millis/figures[0])
	}
	return figures, nil
}

// spin keeps one core busy. What that costs the probe is the machine's doing, and not the broker's.
func spin() error {
	for end := time.Now().Add(100 * time.Millisecond); time.Now().Before(end); {
		continue
	}
	return nil
}

func repeated(work func() error) func() error {
	return func() error {
		for end := time.Now().Add(busyWindow); time.Now().Before(end); {
			if err := work(); err != nil {
				return err
			}
		}
		return nil
	}
}

func percentile99(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)*99/100]
}

// probeDuring opens a producer, sends and closes it, again and again until the work returns.
// Its figures are in milliseconds.
func (s *session) probeDuring(work func() error) (latencies []float64, err error) {
	raw := s.Dial(2 * patience)
	raw.OpenProducer("probe")
	raw.CloseProducer()
	done := make(chan error, 1)
	go func() { done <- work() }()
	for {
		started := time.Now()
		raw.OpenProducer("probe")
		raw.Send(0, "", payload(0))
		raw.AwaitReceipt()
		latencies = append(latencies, time.Since(started).Seconds()*1000)
		raw.CloseProducer()
		select {
		case err := <-done:
			return latencies, errors.Join(err, raw.Close())
		case <-time.After(time.Millisecond):
		}
	}
}

func (s *session) fillKeyed() error {
	const window = 500
	raw := s.Dial(10 * patience)
	raw.Subscribe(0, topicName, "s")
	raw.OpenProducer(topicName)
	for sent := 0; sent < s.size; sent += window {
		for i := sent; i < sent+window; i++ {
			raw.Send(i, strconv.Itoa(i%(s.size/10)), payload(i))
		}
		for range window {
			raw.AwaitReceipt()
		}
	}
	return raw.Close()
}

// analyzeAll goes on from where each answer ends, since one covers 10,000 entries.
func (s *session) analyzeAll() error {
	for from := ""; ; {
		answer, err := s.Call(http.MethodPost, topicPath+"/subscription/s/analyzeBacklog", from)
		if err != nil {
			return err
		}
		var analysis struct {
			Aborted       bool
			LastMessageID string
		}
		if err := json.Unmarshal(answer, &analysis); err != nil || !analysis.Aborted {
			return err
		}
		ledger, entry, _ := strings.Cut(analysis.LastMessageID, ":")
		from = fmt.Sprintf(`{"ledgerId":%s,"entryId":%s}`, ledger, entry)
	}
}

// compact deletes the view afterwards, so that the next compaction has the whole topic to read.
func (s *session) compact() error {
	if _, err := s.Call(http.MethodPut, topicPath+"/compaction", ""); err != nil {
		return err
	}
	for {
		status, err := s.Call(http.MethodGet, topicPath+"/compaction", "")
		switch {
		case err != nil:
			return err
		case bytes.Contains(status, []byte("SUCCESS")):
			_, err := s.Call(http.MethodDelete, topicPath+"/subscription/__compaction", "")
			return err
		case !bytes.Contains(status, []byte("RUNNING")):
			return fmt.Errorf("the compaction has ended as %s", status)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (s *session) createAndDeletePartitions() error {
	const path = "persistent/public/default/wide/partitions"
	if _, err := s.Call(http.MethodPut, path, strconv.Itoa(s.size/200)); err != nil {
		return err
	}
	_, err := s.Call(http.MethodDelete, path, "")
	return err
}
