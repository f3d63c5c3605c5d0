package engine_test

import (
	"errors"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

func TestALateBatchOfATimedOutTransactionStaysHiddenThoughTheClockWasBehind(t *testing.T) {
	cases := map[string]struct {
		// The broker's clock is so far ahead when the transaction's time is up, and when the batch arrives.
		atTimeOut, atArrival time.Duration
	}{
		"the correction aborts it":  {0, 0},
		"corrected after the abort": {-time.Hour, 0},
		"never corrected":           {-time.Hour, -time.Hour},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(r *rig) {
				setAhead := r.withWrongClock()
				consumer := r.subscribe("out", "s", api.Exclusive)
				setAhead(-time.Hour)
				x := r.begin()
				r.check(x.produce("out", "in time"))
				setAhead(c.atTimeOut)
				if c.atTimeOut != 0 {
					r.wait(time.Minute)
				}
				r.wait(2 * time.Second)
				setAhead(c.atArrival)
				equal(r, "the batch fails", errors.Is(x.sendBatch("late"), topic.ErrMaybeInEndedTxn), true)
				r.wantList("the messages", consumer.take())
			}, withTransactions)
		})
	}
}

func TestALateBatchOfATimedOutTransactionStaysHiddenThoughItsClientsClockIsAhead(t *testing.T) {
	inBubble(t, func(r *rig) {
		options := r.options()
		options.Now = func() time.Time { return time.Now().Add(-time.Hour) }
		r.check(r.Close())
		r.Engine = must(engine.Open(r.dir, options))
		x := r.begin()
		r.check(x.produce("out", "in time"))
		r.wait(time.Minute + 2*time.Second)
		equal(r, "the batch fails", errors.Is(x.sendBatch("late"), topic.ErrMaybeInEndedTxn), true)
	}, withTransactions)
}
