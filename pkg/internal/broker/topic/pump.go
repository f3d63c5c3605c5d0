package topic

import (
	"bytes"
	"runtime/debug"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/memory"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

const (
	// tightReadBytes bounds a read while the connections have no room to queue much.
	tightReadBytes = 32 << 10
	readRetry      = 5 * time.Second
	// longestTimer is how soon a subscription that waits for a time of day notices that the clock has been corrected.
	longestTimer = 10 * time.Second
)

// pump moves a subscription's entries from the log to its consumers. Its goroutine lives while there are some to move.
// Topic.mu guards it.
type pump struct {
	isRunning bool
	// isWaiting says that the subscription is among those that the next stored entry wakes.
	isWaiting bool
	timer     *time.Timer
	timerAt   time.Time // zero while the timer is not set
	retryAt   time.Time // after a read that failed

	// The rest is set while entries that have been read are handed out.
	isDispatching bool
	hasDelivered  bool
	source        Source
}

// Source is where the bytes of a delivery are.
type Source struct {
	// Log has the entry, unless it is nil. A consumer that is short of memory may read a large one from there again.
	Log *Log
	// Buffer has the entry, unless it is nil. The consumer is made one of its holders.
	Buffer *wire.Buffer
}

// Detach is for a consumer that keeps an entry for long. It returns a copy, and releases the buffer.
func (s Source) Detach(entry wire.Entry) wire.Entry {
	if s.Buffer == nil {
		return entry
	}
	entry.Bytes = bytes.Clone(entry.Bytes)
	entry.Payload = entry.Bytes[len(entry.Bytes)-len(entry.Payload):]
	s.Buffer.Release()
	return entry
}

// wakeLocked is called after anything that may make an entry deliverable.
func (s *Subscription) wakeLocked() {
	if s.pump.isRunning {
		return
	}
	if _, ok := s.planLocked(); ok {
		s.pump.isRunning = true
		s.t.env.workers.Go(s.run)
	}
}

// planLocked returns false if there is nothing to read, and then arranges for the subscription to be woken.
func (s *Subscription) planLocked() (subscription.Plan, bool) {
	t := s.t
	if len(s.consumers) == 0 || !t.IsPersistent() {
		s.stopTimerLocked()
		return subscription.Plan{}, false
	}
	now := t.env.Now()
	if wait := max(s.throttleLocked(now), s.pump.retryAt.Sub(now)); wait > 0 {
		s.core.Resume()
		s.wakeAtLocked(now.Add(wait))
		if s.dispatchLimit.IsRelative() || t.dispatchLimit.IsRelative() {
			t.subs.awaitEntryLocked(s)
		}
		return subscription.Plan{}, false
	}
	if !s.readsCompactedLocked() {
		s.core.SkipBefore(t.log.first()) // Retention does not wait for a subscription that is not durable.
	}
	most := s.dispatchLimit.Allowance(t.dispatchLimit.Allowance(int(t.layers().Broker.ReadEntries)))
	end := t.readableEndLocked()
	plan, ok := s.core.Plan(end, most, now.UnixMilli())
	if ok {
		return plan, true
	}
	if due := s.core.WakeAt(); due != 0 {
		s.wakeAtLocked(time.UnixMilli(due))
	}
	if s.core.Next() >= end {
		t.subs.awaitEntryLocked(s)
	}
	return plan, false
}

// readsCompactedLocked goes by the active consumer.
func (s *Subscription) readsCompactedLocked() bool {
	active := s.core.Active()
	if active == nil {
		return false
	}
	c, ok := active.Sink.(sink)
	return ok && c.spec.ReadCompacted
}

func (s *Subscription) throttleLocked(now time.Time) time.Duration {
	t := s.t
	t.creditLocked(&t.dispatchLimit)
	t.creditLocked(&s.dispatchLimit)
	return max(s.dispatchLimit.Wait(now), t.dispatchLimit.Wait(now))
}

// wakeAtLocked sets the timer, unless it fires sooner already.
func (s *Subscription) wakeAtLocked(at time.Time) {
	if !s.pump.timerAt.IsZero() && !s.pump.timerAt.After(at) {
		return
	}
	s.stopTimerLocked()
	s.pump.timerAt = at
	s.pump.timer = time.AfterFunc(min(at.Sub(s.t.env.Now()), longestTimer), func() {
		s.t.mu.Lock()
		defer s.t.mu.Unlock()
		s.fireTimerLocked()
	})
}

func (s *Subscription) fireTimerLocked() {
	s.stopTimerLocked()
	s.core.Resume()
	s.wakeLocked()
}

func (s *Subscription) stopTimerLocked() {
	if s.pump.timer != nil {
		s.pump.timer.Stop()
	}
	s.pump.timer = nil
	s.pump.timerAt = time.Time{}
}

// run plans afresh, because another subscription may have filled the consumer's connection since it was woken.
func (s *Subscription) run() {
	t := s.t
	t.mu.Lock()
	defer t.mu.Unlock()
	defer func() {
		s.pump.isRunning = false
		s.pump.isDispatching = false
		if cause := recover(); cause != nil {
			t.env.Logger.Error("a subscription's dispatch panicked",
				"topic", t.name.String(), "subscription", s.name, "cause", cause, "stack", string(debug.Stack()))
			s.pump.retryAt = t.env.Now().Add(readRetry)
			// Its consumers connect again, and are sent afresh whatever they held.
			s.disconnectAllLocked("the dispatch has failed")
		}
	}()
	for {
		plan, ok := s.planLocked()
		if !ok {
			s.noteBlockLocked()
			return
		}
		s.moveLocked(plan)
	}
}

// moveLocked reads what the plan asks for, for which it lets go of the lock, and hands that out.
func (s *Subscription) moveLocked(plan subscription.Plan) {
	t := s.t
	held := lease{pool: t.env.Memory.Reads}
	defer held.release()
	inView := s.readsCompactedLocked()
	entries, err := s.readUnlocking(plan, inView, &held)

	now := t.env.Now()
	t.meters.needStorage().reads.Add(t.window(now), int64(len(entries)))
	start := s.core.Cursor().Start()
	s.pump.source = Source{Log: &t.log, Buffer: held.buffer}
	if inView && t.log.view.Load() != nil {
		s.pump.source.Log = nil
	}
	s.pump.isDispatching = true
	s.pump.hasDelivered = false
	s.core.Dispatch(plan, t.committedOfLocked(entries), now.UnixMilli())
	s.pump.isDispatching = false
	s.pump.source = Source{}
	if s.core.Cursor().Start() != start {
		s.advancedLocked(now)
	}
	if err != nil && !t.isClosed {
		t.env.Logger.Error("a subscription cannot read its next entry, and will try again",
			"topic", t.name.String(), "subscription", s.name, "error", err)
		s.pump.retryAt = now.Add(readRetry)
	}
}

func (s *Subscription) readUnlocking(plan subscription.Plan, inView bool, held *lease) ([]Entry, error) {
	t := s.t
	othersMayWantThem := t.subs.consumers > len(s.consumers)
	t.mu.Unlock()
	defer t.mu.Lock()

	limits := readLimits{entries: plan.Count, bytes: maxReadBytes, reserve: held.reserve}
	if t.env.Memory.Deliveries.IsExhausted() {
		limits.bytes = tightReadBytes
	}
	switch {
	case inView:
		return t.log.readCompacted(plan.From, limits)
	case len(plan.Replay) > 0:
		return t.log.readEach(plan.Replay, limits)
	case othersMayWantThem:
		return t.env.reads.read(&t.log, plan.From, limits)
	default:
		held.buffers = &t.env.buffers
		return t.log.read(plan.From, limits)
	}
}

// lease is the memory of one plan's reads.
type lease struct {
	pool  *memory.Pool
	bytes int
	// buffers is set for a plan of one read, whose entries only consumers keep. That read goes into buffer.
	buffers *wire.Buffers
	buffer  *wire.Buffer
}

// reserve waits only for the first read, since readers that each hold some and wait for more would wait for ever.
func (l *lease) reserve(size int) []byte {
	if l.bytes == 0 {
		l.pool.Take(size, nil)
	} else if !l.pool.TryTake(size) {
		return nil
	}
	l.bytes += size
	if l.buffers != nil {
		l.buffer = l.buffers.Take(size)
	}
	if l.buffer != nil {
		return l.buffer.Bytes
	}
	return make([]byte, size)
}

func (l *lease) release() {
	l.buffer.Release()
	if l.bytes > 0 {
		l.pool.Release(l.bytes)
	}
}
