package engine

import (
	"runtime/debug"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
)

const (
	// maxReadBytes bounds what one subscription has in memory between the log and its consumers' connections.
	maxReadBytes = 1 << 20
	readRetry    = 5 * time.Second
	// longestTimer is how soon a subscription that waits for a time of day notices that the clock has been corrected.
	longestTimer = 10 * time.Second
)

// pump moves a subscription's entries from the log to its consumers. Its goroutine lives while there are some to move.
type pump struct {
	isRunning bool
	timer     *time.Timer
	timerAt   time.Time // zero while the timer is not set
	retryAt   time.Time // after a read that failed
}

// wake is called, with topic.mu held, after anything that may make an entry deliverable.
func (s *sub) wake() {
	if s.pump.isRunning {
		return
	}
	if plan, ok := s.plan(); ok {
		s.pump.isRunning = true
		s.topic.engine.workers.Go(func() { s.run(plan) })
	}
}

func (s *sub) plan() (subscription.Plan, bool) {
	t := s.topic
	if len(s.consumers) == 0 || t.stream == nil {
		s.wakeAt(time.Time{})
		return subscription.Plan{}, false
	}
	now := t.engine.now()
	if wait := max(s.throttle(now), s.pump.retryAt.Sub(now)); wait > 0 {
		s.core.Resume()
		s.wakeAt(now.Add(wait))
		return subscription.Plan{}, false
	}
	if first, _ := t.stream.Bounds(); !s.readsCompacted() {
		s.core.SkipBefore(first) // Retention does not wait for a subscription that is not durable.
	}
	most := s.dispatchLimit.allowance(t.dispatchLimit.allowance(int(t.rules.Broker.ReadEntries)))
	plan, ok := s.core.Plan(t.readableEnd(), most, now.UnixMilli())
	if due := s.core.WakeAt(); !ok && due != 0 {
		s.wakeAt(time.UnixMilli(due))
	}
	return plan, ok
}

// readsCompacted goes by the active consumer.
func (s *sub) readsCompacted() bool {
	active := s.core.Active()
	return slices.ContainsFunc(s.consumers, func(c *Consumer) bool { return &c.core == active && c.spec.ReadCompacted })
}

func (s *sub) throttle(now time.Time) time.Duration {
	return max(s.dispatchLimit.wait(now), s.topic.dispatchLimit.wait(now))
}

// wakeAt sets the timer unless it fires sooner already. The zero time stops it.
func (s *sub) wakeAt(at time.Time) {
	p := &s.pump
	if !at.IsZero() && !p.timerAt.IsZero() && !p.timerAt.After(at) {
		return
	}
	if p.timer != nil {
		p.timer.Stop()
	}
	if p.timer, p.timerAt = nil, at; at.IsZero() {
		return
	}
	p.timer = time.AfterFunc(min(at.Sub(s.topic.engine.now()), longestTimer), func() {
		s.topic.mu.Lock()
		defer s.topic.mu.Unlock()
		s.wakeAt(time.Time{})
		s.core.Resume()
		s.wake()
	})
}

func (s *sub) run(plan subscription.Plan) {
	t := s.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	defer func() {
		if cause := recover(); cause != nil { // Its consumers connect again, and are sent afresh whatever they held.
			t.engine.logger.Error("a subscription's dispatch panicked", "topic", t.name.String(), "subscription", s.name, "cause", cause, "stack", string(debug.Stack()))
			s.pump.retryAt = t.engine.now().Add(readRetry)
			s.disconnectAll()
		}
		s.pump.isRunning = false
	}()
	for ok := true; ok; plan, ok = s.plan() {
		entries, err := s.readUnlocked(plan)
		now := t.engine.now()
		start := s.core.Cursor().Start()
		if s.core.Dispatch(plan, t.committedOf(entries), now.UnixMilli()); s.core.Cursor().Start() != start {
			s.advanced(now)
		}
		if err != nil && !t.closed {
			t.engine.logger.Error("a subscription cannot read its next entry, and will try again",
				"topic", t.name.String(), "subscription", s.name, "error", err)
			s.pump.retryAt = now.Add(readRetry)
		}
	}
}

func (s *sub) readUnlocked(plan subscription.Plan) ([]subscription.Entry, error) {
	isCompacted := s.readsCompacted()
	s.topic.mu.Unlock()
	defer s.topic.mu.Lock()
	return s.topic.readPlan(plan, isCompacted)
}
