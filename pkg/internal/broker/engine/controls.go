package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// Controls are a test's hold on an engine, and on the next one after a restart. An engine outside a test has nil.
type Controls struct {
	mu    sync.Mutex // a leaf
	jumps []jump
	// failures is how many publishes are still to fail, and failed has the producers that have yet to be told of one.
	failures int
	failed   map[producerKey]bool
}

// jump is a move of the clock: from this time on, it was so far ahead.
type jump struct {
	since int64
	ahead time.Duration
}

type producerKey struct {
	topic names.Topic
	name  string
}

// Now is the engine's clock.
func (c *Controls) Now() time.Time {
	if c == nil {
		return time.Now()
	}
	return time.Now().Add(c.ClockAhead(never))
}

// ClockAhead implements topic.Faults.
func (c *Controls) ClockAhead(millis int64) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, j := range slices.Backward(c.jumps) {
		if j.since <= millis {
			return j.ahead
		}
	}
	return 0
}

func (c *Controls) moveClock(by time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ahead := by
	if len(c.jumps) > 0 {
		ahead += c.jumps[len(c.jumps)-1].ahead
	}
	c.jumps = append(c.jumps, jump{since: time.Now().Add(ahead).UnixMilli(), ahead: ahead})
}

// Advance moves the clock of an engine that has controls, and does all that has become due.
func (e *Engine) Advance(ctx context.Context, by time.Duration) error {
	if err := e.maintenance.sweepDueBy(ctx, []duty{{do: topic.Upkeep.StartRetention}}, never-1); err != nil {
		return err
	}
	e.controls.moveClock(by)
	due := slices.DeleteFunc(duties(), func(d duty) bool { return d.every(e.Settings()) <= 0 })
	due = append(due, duty{do: topic.Upkeep.FireTimers})
	err := errors.Join(e.Txns.AbortOverdue(), e.maintenance.sweep(ctx, due))
	e.FinishCompactions()
	return err
}

// FailPublishes sets how many of the next publishes fail.
//
// pulsar-client-go passes no SEND_ERROR on to its caller: it sends again, or waits for its timeout. So the producer is
// sent away, and refused once with the one code on which every official client fails its pending sends and connects again.
func (c *Controls) FailPublishes(count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures = count
}

// FailsPublish implements topic.Faults.
func (c *Controls) FailsPublish(name names.Topic, producer string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failures == 0 {
		return false
	}
	c.failures--
	if c.failed == nil {
		c.failed = map[producerKey]bool{}
	}
	c.failed[producerKey{name, producer}] = true
	return true
}

// RefusesProducer implements topic.Faults.
func (c *Controls) RefusesProducer(name names.Topic, producer string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := producerKey{name, producer}
	if !c.failed[key] {
		return nil
	}
	delete(c.failed, key)
	return refusal.New(pb.ServerError_ProducerBlockedQuotaExceededException, "The test has made this publish fail")
}
