package topic_test

import (
	"runtime"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
)

// The log's writer moves the end without the topic's lock, so an entry may arrive in the middle of a report.
func TestAnEntryThatArrivesDuringAReportIsNoOpenTransaction(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.subscribe("s")
		done := make(chan struct{})
		go func() {
			defer close(done)
			for range 500 {
				r.produce("p", 1, 1, 0)
			}
		}()
		for {
			stats := must(r.Report().Stats(topic.StatsOptions{Lag: true}))
			r.want("waits for a transaction", stats.Subscriptions["s"].Lag.WaitsForTxn, false)
			select {
			case <-done:
				return
			default:
				runtime.Gosched()
			}
		}
	})
}
