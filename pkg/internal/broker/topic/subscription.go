package topic

import (
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/rate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// Subscription is a subscription within its topic.
type Subscription struct {
	t    *Topic
	name string
	// isDurable is false for one that goes with its last consumer.
	isDurable bool

	// Topic.mu guards the rest.
	core         *subscription.Subscription
	consumers    []*Consumer
	properties   map[string]string // It is replaced, never changed.
	isReplicated bool
	saving       cursorSaveState

	pump          pump
	dispatchLimit rate.Limiter
	oldest        oldestDelivery
	// isBlocked is what the log has last said of the limits on unacknowledged messages.
	isBlocked bool

	meters  outMeters
	expired rate.Meter
	times   subscriptionTimes
	// lastType is 1 plus the place of the last consumer's type in api.SubscriptionTypes, for the statistics.
	lastType int64
}

// subscriptionTimes is in milliseconds.
type subscriptionTimes struct {
	lastActive, lastExpired, lastAdvanced int64
}

func (s *Subscription) counters() []*int64 {
	own := []*int64{&s.times.lastActive, &s.times.lastExpired, &s.times.lastAdvanced, &s.lastType}
	return slices.Concat(own, s.meters.counters(), s.expired.Counters(), s.dispatchLimit.Counters())
}

// Name is the subscription's name.
func (s *Subscription) Name() string { return s.name }

// Topic is the topic that has the subscription.
func (s *Subscription) Topic() *Topic { return s.t }

// HasConsumers reports whether any is attached.
func (s *Subscription) HasConsumers() bool {
	s.t.mu.Lock()
	defer s.t.mu.Unlock()
	return len(s.consumers) > 0
}

// HasConsumerWith reports whether one is attached whose metadata has the value.
func (s *Subscription) HasConsumerWith(key, value string) bool {
	s.t.mu.Lock()
	defer s.t.mu.Unlock()
	return slices.ContainsFunc(s.consumers, func(c *Consumer) bool { return c.spec.Metadata[key] == value })
}

// Properties returns what was stored with the subscription, which the caller must not change.
func (s *Subscription) Properties() map[string]string {
	s.t.mu.Lock()
	defer s.t.mu.Unlock()
	return orEmpty(s.properties)
}

// SetProperties replaces them. The caller has the topic saved.
func (s *Subscription) SetProperties(properties map[string]string) {
	s.t.mu.Lock()
	defer s.t.mu.Unlock()
	s.properties = properties
	s.markRecordUnsavedLocked()
}

// IsReplicated reports whether the subscription's position is meant to follow it to other clusters.
func (s *Subscription) IsReplicated() bool {
	s.t.mu.Lock()
	defer s.t.mu.Unlock()
	return s.isReplicated
}

// SetReplicated records that. The caller has the topic saved.
func (s *Subscription) SetReplicated(isReplicated bool) {
	s.t.mu.Lock()
	defer s.t.mu.Unlock()
	s.isReplicated = isReplicated
	s.markRecordUnsavedLocked()
}

func (s *Subscription) applyRulesLocked() {
	r := s.t.rules.Load()
	s.core.SetLimits(r.limits)
	s.t.creditLocked(&s.dispatchLimit)
	s.dispatchLimit.SetDispatch(policy.DispatchRateOf(s.name, r.Layers))
	s.core.Resume()
	s.wakeLocked()
}

func (s *Subscription) backlogLocked() int64 { return s.core.Cursor().Backlog(s.t.log.bounds()) }

// start is the first entry that is not acknowledged.
func (s *Subscription) start() storage.Seq {
	s.t.mu.Lock()
	defer s.t.mu.Unlock()
	return s.core.Cursor().Start()
}

// nthUnacked returns the entry that is so many places into the backlog, counting from 0, or the end.
func (s *Subscription) nthUnacked(n int64) storage.Seq {
	s.t.mu.Lock()
	defer s.t.mu.Unlock()
	first, end := s.t.log.bounds()
	return s.core.Cursor().NthUnacked(first, end, n)
}

// skipBefore acknowledges everything before the entry.
func (s *Subscription) skipBefore(end storage.Seq) {
	s.t.mu.Lock()
	defer s.t.mu.Unlock()
	s.skipBeforeLocked(end)
}

// skipBeforeLocked returns how many entries it has acknowledged.
func (s *Subscription) skipBeforeLocked(end storage.Seq) int64 {
	skipped := s.core.SkipBefore(end)
	if skipped > 0 {
		s.advancedLocked(s.t.env.Now())
	}
	return skipped
}

// advancedLocked follows a move of the cursor's start.
func (s *Subscription) advancedLocked(now time.Time) {
	s.times.lastAdvanced = now.UnixMilli()
	s.t.noteActiveLocked(now)
	s.markUnsavedLocked()
	s.announceEndLocked()
	s.wakeLocked()
}

// announceEndLocked tells the consumers of a terminated topic once nothing is left for them.
func (s *Subscription) announceEndLocked() {
	if !s.t.record.Terminated || s.backlogLocked() > 0 {
		return
	}
	for _, c := range s.consumers {
		if !c.knowsEnd {
			c.knowsEnd = true
			c.spec.Events.ReachedEnd()
		}
	}
}

// disconnectAllLocked sends the consumers away to subscribe again.
func (s *Subscription) disconnectAllLocked(cause string) {
	for len(s.consumers) > 0 {
		c := s.consumers[len(s.consumers)-1]
		c.detachLocked(cause)
		c.spec.Events.Disconnected()
	}
}
