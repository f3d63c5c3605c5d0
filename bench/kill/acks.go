package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/bench/internal/rig"
)

const timedTopic = "unbatched"

// ackLog has the time at which the broker answered each cumulative acknowledgement since its start.
type ackLog struct {
	// isPaused keeps the cursor still, from a kill until it has been looked at.
	isPaused atomic.Bool

	mu              sync.Mutex
	answered        []answeredAck
	oldestForgotten time.Duration
}

type answeredAck struct {
	through place
	at      time.Time
}

func (l *ackLog) acknowledge(consumer pulsar.Consumer, message pulsar.Message) {
	if message.ID().EntryID()%20 != 0 || l.isPaused.Load() || consumer.AckCumulative(message) != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.isPaused.Load() {
		l.answered = append(l.answered, answeredAck{placeOf(message.ID()), time.Now()})
	}
}

func (l *ackLog) check(broker *rig.Broker, killedAt time.Time) error {
	answer, err := broker.Call(http.MethodGet, "persistent/public/default/"+timedTopic+"/internalStats", "")
	if err != nil {
		return err
	}
	var (
		stats struct {
			Cursors map[string]struct{ MarkDeletePosition string }
		}
		saved place
	)
	if err := json.Unmarshal(answer, &stats); err != nil {
		return err
	}
	if _, err := fmt.Sscanf(stats.Cursors["s"].MarkDeletePosition, "%d:%d", &saved.ledger, &saved.entry); err != nil {
		return fmt.Errorf("the cursor in %s: %w", answer, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.answered, func(a answeredAck) bool { return a.through.compare(saved) > 0 }); i >= 0 {
		l.oldestForgotten = max(l.oldestForgotten, killedAt.Sub(l.answered[i].at))
	}
	l.answered = nil
	if l.oldestForgotten > time.Second {
		return fmt.Errorf("an acknowledgement from %s before the kill was forgotten", l.oldestForgotten)
	}
	return nil
}
