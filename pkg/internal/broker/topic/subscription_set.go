package topic

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/rate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// subscriptionSet is a topic's subscriptions. Topic.mu guards it.
type subscriptionSet struct {
	t      *Topic
	byName map[string]*Subscription
	// waiting has those that have been sent everything so far, and so are all that a new entry needs to wake.
	waiting []*Subscription
	// unsaved has those that have changed since the last save.
	unsaved   []*Subscription
	consumers int
	// subscribeLimits is nil without a subscribe rate.
	subscribeLimits map[subscriber]*rate.Limiter
}

// Subscription returns the subscription of the name, or nil.
func (t *Topic) Subscription(name string) *Subscription {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.subs.byName[name]
}

// NeedSubscription is Subscription with a refusal.
func (t *Topic) NeedSubscription(name string) (*Subscription, error) {
	if s := t.Subscription(name); s != nil {
		return s, nil
	}
	return nil, SubscriptionNotFound(name, t.name)
}

// SubscriptionNotFound is the usual refusal of a missing subscription.
func SubscriptionNotFound(name string, topic names.Topic) error {
	return api.NotFound("Subscription %s not found for topic %s", name, topic)
}

// SubscriptionNames leaves out the cursors of replicators.
func (t *Topic) SubscriptionNames() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(t.subs.byName)), subscription.IsReplicatorName)
}

// Backlogs returns the subscriptions that expiry and clearing apply to, which is all but the one that compaction keeps.
func (t *Topic) Backlogs() []*Subscription {
	return slices.DeleteFunc(t.subs.all(), (*Subscription).isForCompaction)
}

func (s *Subscription) isForCompaction() bool { return s.name == records.CompactionSubscription }

func (ss *subscriptionSet) all() []*Subscription {
	ss.t.mu.Lock()
	defer ss.t.mu.Unlock()
	return slices.Collect(maps.Values(ss.byName))
}

// awaitEntryLocked has a subscription woken when more entries may be read.
func (ss *subscriptionSet) awaitEntryLocked(s *Subscription) {
	if !s.pump.isWaiting {
		s.pump.isWaiting = true
		ss.waiting = append(ss.waiting, s)
	}
}

func (ss *subscriptionSet) wakeWaitingLocked() {
	// One that still has nothing to read is appended again, into a place that the loop has passed.
	waiting := ss.waiting
	ss.waiting = waiting[:0]
	for _, s := range waiting {
		s.pump.isWaiting = false
		s.wakeLocked()
	}
	clear(waiting[len(ss.waiting):])
}

func (ss *subscriptionSet) putLocked(s *Subscription) {
	if ss.byName == nil {
		ss.byName = map[string]*Subscription{}
	}
	ss.byName[s.name] = s
}

func (ss *subscriptionSet) dropLocked(s *Subscription) {
	if ss.byName[s.name] != s {
		return
	}
	delete(ss.byName, s.name)
	if s.pump.isWaiting {
		ss.waiting = slices.DeleteFunc(ss.waiting, func(other *Subscription) bool { return other == s })
	}
	ss.t.noteActiveLocked(ss.t.env.Now())
}

// slowest returns the first entry that a durable subscription has not acknowledged, and that subscription, or nil.
func (ss *subscriptionSet) slowest() (start storage.Seq, slowest *Subscription) {
	first, start := ss.t.log.bounds()
	ss.t.mu.Lock()
	defer ss.t.mu.Unlock()
	for _, s := range ss.byName {
		if at := s.core.Cursor().Start(); at < start && s.isDurable && !s.isForCompaction() {
			start = at
			slowest = s
		}
	}
	return max(start, first), slowest
}

func (ss *subscriptionSet) newSubscription(name string, cursor *subscription.Cursor, isDurable bool) *Subscription {
	t := ss.t
	b := t.layers().Broker
	config := subscription.Config{
		Topic:               t.name.String(),
		Partition:           t.partition,
		BatchIndexAcks:      b.BatchIndexAcks,
		FailoverDelayMillis: int64(b.FailoverDelayMillis),
		FailoverRing:        b.FailoverRing,
		KeySharedRing:       b.KeySharedRing,
		RingPoints:          int(b.KeySharedRingPoints),
		RoundRobinEntries:   int(b.RoundRobinEntries),
	}
	if !t.IsPersistent() {
		config.FailoverDelayMillis = 0
	}
	s := &Subscription{t: t, name: name, isDurable: isDurable, core: subscription.New(config, cursor)}
	s.times.lastActive = t.env.Now().UnixMilli()
	return s
}

func (ss *subscriptionSet) restore() error {
	t := ss.t
	loaded, err := records.View(t.env.Store, func(tx *storage.Tx) (map[string]*records.LoadedSubscription, error) {
		t.saving.nextChange = records.NextCursorChange(tx, t.record.Stream)
		return records.LoadSubscriptions(tx, t.record.Stream)
	})
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, record := range loaded {
		if record.Cursor.Reach() > t.log.End() { // It would take the next messages for acknowledged.
			return fmt.Errorf(
				"%w: subscription %s has acknowledged entries that the log lacks; run `pulsar-daemon repair`",
				storage.ErrCorrupt, name,
			)
		}
		s := ss.newSubscription(name, record.Cursor, true)
		s.properties = record.Properties
		s.isReplicated = record.Replicated
		s.saving.changeKeys = record.ChangeKeys
		ss.putLocked(s)
		if err := s.restoreClaimsLocked(record.Claims); err != nil {
			return fmt.Errorf("subscription %s: %w", name, err)
		}
	}
	return nil
}
