package engine

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// maxAhead keeps the clock well within what a Duration can measure.
const maxAhead = 100 * 365 * 24 * time.Hour

// Controls are a test's hold on an engine, and on the next one after a restart. An engine outside a test has nil.
//
// Where a method takes a topic, a partitioned one stands for its partitions, and the zero Topic for all topics.
type Controls struct {
	receipts heldReceipts // Its lock is taken before mu.

	mu    sync.Mutex // a leaf
	jumps []jump
	// failures and losses count the publishes that are still to fail, and the receipts that are still to get lost.
	failures, losses perTopic[int]
	delays           perTopic[time.Duration]
	// failed has the producers that have yet to be told of a failure.
	failed map[producerKey]bool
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

// perTopic has the amount of one fault for each topic that it was set for.
type perTopic[T int | time.Duration] map[names.Topic]T

// set with an amount of 0 ends the fault. For the zero Topic, it ends those of single topics too.
func (p *perTopic[T]) set(name names.Topic, amount T) {
	if *p == nil {
		*p = perTopic[T]{}
	}
	switch {
	case amount > 0:
		(*p)[name] = amount
	case name == names.Topic{}:
		clear(*p)
	default:
		delete(*p, name)
	}
}

// find returns the most specific fault that applies to a topic, or an amount of 0.
func (p perTopic[T]) find(name names.Topic) (key names.Topic, amount T) {
	if len(p) == 0 {
		return key, 0
	}
	for _, key := range []names.Topic{name, name.Base(), {}} {
		if p[key] > 0 {
			return key, p[key]
		}
	}
	return key, 0
}

// take uses up one of a count.
func (p perTopic[T]) take(name names.Topic) bool {
	key, left := p.find(name)
	if left > 0 {
		p[key]--
	}
	return left > 0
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
	ahead := c.ClockAhead(never) + by
	c.mu.Lock()
	defer c.mu.Unlock()
	c.jumps = append(c.jumps, jump{since: time.Now().Add(ahead).UnixMilli(), ahead: ahead})
}

// Advance moves the clock of an engine that has controls, and does all that has become due. One call runs at a time.
func (e *Engine) Advance(ctx context.Context, by time.Duration) error {
	if by > maxAhead-e.controls.ClockAhead(never) {
		return badControl("cannot advance by %s: the clock moves by 100 years in all", by)
	}
	if err := e.maintenance.sweepDueBy(ctx, []duty{{do: topic.Upkeep.StartRetention}}, never-1); err != nil {
		return err
	}
	e.controls.moveClock(by)
	e.controls.releaseDueReceipts()
	due := slices.DeleteFunc(duties(), func(d duty) bool { return d.every(e.Settings()) <= 0 })
	due = append(due, duty{do: topic.Upkeep.FireTimers})
	err := errors.Join(e.Txns.AbortOverdue(), e.maintenance.sweep(ctx, due))
	e.FinishCompactions()
	return err
}

func badControl(format string, args ...any) error {
	return api.Refuse(http.StatusBadRequest, format, args...)
}

// ClientsOf returns the addresses of the connections that have a producer or a consumer on a topic.
func (e *Engine) ClientsOf(name names.Topic) (map[string]bool, error) {
	addresses := map[string]bool{}
	for _, s := range e.topics.all() {
		if !slices.Contains([]names.Topic{s.name, s.name.Base(), {}}, name) {
			continue
		}
		err := s.ifLoaded(func(t *topic.Topic) error {
			for _, address := range t.ClientAddresses() {
				addresses[address] = true
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return addresses, nil
}

// Reset puts the clock back and ends all faults. No engine is open meanwhile.
func (c *Controls) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.jumps = nil
	clear(c.failures)
	clear(c.losses)
	clear(c.delays)
	clear(c.failed)
}

// FailPublishes sets how many of the next publishes fail.
//
// pulsar-client-go passes no SEND_ERROR on to its caller: it sends again, or waits for its timeout. So the producer is
// sent away, and refused once with the one code on which every official client fails its pending sends and connects
// again.
func (c *Controls) FailPublishes(name names.Topic, count int) error {
	if count < 0 {
		return badControl("cannot fail %d publishes", count)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures.set(name, count)
	return nil
}

// FailsPublish implements topic.Faults.
func (c *Controls) FailsPublish(name names.Topic, producer string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.failures.take(name) {
		return false
	}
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
