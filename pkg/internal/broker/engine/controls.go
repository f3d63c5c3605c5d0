package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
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
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Add(c.ahead())
}

func (c *Controls) ahead() time.Duration {
	if len(c.jumps) == 0 {
		return 0
	}
	return c.jumps[len(c.jumps)-1].ahead
}

// Advance moves the clock of an engine that has controls, and does all that has become due.
func (e *Engine) Advance(ctx context.Context, by time.Duration) error {
	if err := e.sweep(ctx, []duty{{do: (*topic).startRetention}}); err != nil {
		return err
	}
	c := e.controls
	c.mu.Lock()
	ahead := c.ahead() + by
	c.jumps = append(c.jumps, jump{time.Now().Add(ahead).UnixMilli(), ahead})
	c.mu.Unlock()

	due := slices.DeleteFunc(duties(), func(d duty) bool { return d.every(e.Settings()) <= 0 })
	err := errors.Join(e.txns.abortOverdue(), e.sweep(ctx, append(due, duty{do: (*topic).fireTimers})))
	e.FinishCompactions()
	return err
}

// startRetention closes the open ledger, since retention counts only from then, which may be hours away.
func (t *topic) startRetention(time.Time) error {
	if t.stream != nil && policy.Retention.Effective(t.rules.Layers).Minutes > 0 {
		t.stream.Roll(true)
	}
	return nil
}

// fireTimers makes the subscriptions look again, because their timers run on the real clock.
func (t *topic) fireTimers(time.Time) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.subscriptions {
		s.wakeAt(time.Time{})
		s.core.Resume()
		s.wake()
	}
	return nil
}

// shiftDelay translates a delivery time from the producer's clock, which has not moved. The entry's bytes stay as they are.
func (c *Controls) shiftDelay(entry wire.Entry, appendedAt int64) {
	if c == nil || entry.Metadata.DeliverAtTime == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, j := range slices.Backward(c.jumps) {
		if j.since <= appendedAt {
			*entry.Metadata.DeliverAtTime += j.ahead.Milliseconds()
			return
		}
	}
}

// FailPublishes sets how many of the next publishes fail.
//
// pulsar-client-go passes no SEND_ERROR on to its caller: it sends again, or waits for its timeout. So the producer is sent away,
// and refused once with the one code on which every official client fails its pending sends and then connects again.
func (c *Controls) FailPublishes(count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures = count
}

// failsPublish is called with topic.mu held.
func (c *Controls) failsPublish(p *Producer) bool {
	if c == nil {
		return false
	}
	c.mu.Lock()
	if c.failures == 0 {
		c.mu.Unlock()
		return false
	}
	c.failures--
	if c.failed == nil {
		c.failed = map[producerKey]bool{}
	}
	c.failed[producerKey{p.topic.name, p.spec.Name}] = true
	c.mu.Unlock()
	p.disconnect()
	return true
}

func (c *Controls) refuseFailed(spec ProducerSpec) error {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := producerKey{spec.Topic, spec.Name}
	if !c.failed[key] {
		return nil
	}
	delete(c.failed, key)
	return refuse(pb.ServerError_ProducerBlockedQuotaExceededException, "The test has made this publish fail")
}
