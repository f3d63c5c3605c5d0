package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/storage"
)

// seekGrace is how long a subscription that is not durable waits for its reader to come back after a seek.
const seekGrace = time.Minute

// subs returns the topic's subscriptions in the order of their names.
func (t *topic) subs() []*sub {
	t.mu.Lock()
	defer t.mu.Unlock()
	subs := make([]*sub, 0, len(t.subscriptions))
	for _, name := range slices.Sorted(maps.Keys(t.subscriptions)) {
		subs = append(subs, t.subscriptions[name])
	}
	return subs
}

// userSubs leaves out the one that compaction keeps.
func (t *topic) userSubs() []*sub {
	return slices.DeleteFunc(t.subs(), func(s *sub) bool { return s.name == compactionSubscription })
}

func (t *topic) expireMessages(now time.Time) error {
	ttl := policy.MessageTTL.Effective(t.rules.Layers)
	if ttl == 0 || t.stream == nil {
		return nil
	}
	return t.expireOlderThan(now, seconds(ttl), t.userSubs()...)
}

func (t *topic) expireOlderThan(now time.Time, age time.Duration, subs ...*sub) error {
	end, err := t.firstAppendedAt(0, now.Add(-age).UnixMilli())
	if err != nil {
		return fmt.Errorf("expire messages of %s: %w", t.name, err)
	}
	for _, s := range subs {
		s.expireBefore(end, now)
	}
	return nil
}

func (s *sub) expireBefore(end storage.Seq, now time.Time) {
	s.topic.mu.Lock()
	defer s.topic.mu.Unlock()
	if count := s.skipBefore(end); count > 0 {
		s.expired.add(s.topic.window(now), count)
		s.lastExpired = now.UnixMilli()
	}
}

func (t *topic) expireSubscriptions(now time.Time) error {
	limit := minutes(policy.SubscriptionExpiry.Effective(t.rules.Layers))
	idle := slices.DeleteFunc(t.userSubs(), func(s *sub) bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		unused := now.Sub(s.lastActive)
		isExpired := s.isDurable && limit > 0 && unused > limit && !s.replicated || !s.isDurable && unused > seekGrace
		return !isExpired || len(s.consumers) > 0 || isReplicatorCursor(s.name)
	})
	return t.engine.removeSubs(nil, idle...)
}

// slowest returns the first entry that a durable subscription has not acknowledged, and that subscription.
func (t *topic) slowest() (start storage.Seq, slowest *sub) {
	first, start := t.bounds()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.subscriptions {
		if at := s.core.Cursor().Start(); s.isDurable && at < start && s.name != compactionSubscription {
			start, slowest = at, s
		}
	}
	return max(start, first), slowest
}

// trim deletes the closed ledgers that every subscription has finished and that retention does not keep.
func (t *topic) trim(now time.Time) error {
	if t.stream == nil {
		return nil
	}
	t.forgetIdleProducers(now)
	t.forgetAborted(now)
	if policy.CompactionThreshold.Effective(t.rules.Layers) > 0 {
		if err := t.keepForCompaction(); err != nil {
			return err
		}
	}
	t.stream.Roll(t.engine.store.IsFull()) // A full disk cannot wait hours for a ledger to close.
	ledgers := t.stream.Ledgers()
	needed, retention := t.firstNeeded(), policy.Retention.Effective(t.rules.Layers)
	last, end := ledgers[len(ledgers)-1], ledgers[0].First
	for _, ledger := range ledgers[:len(ledgers)-1] {
		left := last.BytesBefore + last.Bytes - ledger.BytesBefore - ledger.Bytes
		isTooMuch := retention.Megabytes >= 0 && left>>20 >= retention.Megabytes
		isTooOld := retention.Minutes >= 0 && now.Sub(time.UnixMilli(ledger.ClosedAt)) >= minutes(retention.Minutes)
		if ledger.End() > needed || !isTooMuch && !isTooOld {
			break
		}
		end = ledger.End()
	}
	if end > ledgers[0].First {
		t.stream.Trim(end)
		t.engine.reclaimDue.Store(true)
	}
	return nil
}

// firstNeeded spares what an attached reader has yet to be sent, what compaction has yet to see, what a transaction holds back,
// and what would be read again after a crash.
func (t *topic) firstNeeded() storage.Seq {
	needed, _ := t.slowest()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.subscriptions {
		if !s.isDurable && len(s.consumers) > 0 {
			needed = min(needed, s.core.Next())
		} else if s.name == compactionSubscription {
			needed = min(needed, s.core.Cursor().Start())
		}
	}
	if t.dedup != nil {
		needed = min(needed, t.dedup.savedUpto)
	}
	if t.txns != nil {
		needed = min(needed, t.txns.savedUpto, t.readableEnd())
	}
	return needed
}

func (t *topic) deleteIfInactive(now time.Time) error {
	rule := policy.InactiveTopics.Effective(t.rules.Layers)
	if !rule.Delete || !t.isInactive(rule, now) {
		return nil
	}
	e := t.engine
	if err := e.deleteTopic(t.name); err != nil {
		return fmt.Errorf("delete the inactive topic %s: %w", t.name, err)
	}
	e.logger.Info("deleted an inactive topic", "topic", t.name.String())
	if t.partition < 0 || !e.Settings().DeleteInactivePartitioned {
		return nil
	}
	base := t.name.Base()
	count, err := e.partitionCount(base)
	return errors.Join(err, e.store.Update(func(tx *storage.Tx) error {
		if count == 0 || slices.ContainsFunc(partitionNames(base, count), func(p names.Topic) bool { return e.exists(tx, p) }) {
			return nil
		}
		return deletePartitionedRecord(tx, base)
	}))
}

func (t *topic) isInactive(rule api.InactiveTopics, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	isActive := t.clientCount() > 0 || t.stream != nil && len(t.replicators) > 0 || t.txns != nil && len(t.txns.Open) > 0
	for _, s := range t.subscriptions {
		isActive = isActive || rule.Mode != api.WhenCaughtUp || s.backlog() > 0 || t.record.View != 0
	}
	if isActive {
		return false
	}
	idle, kept := now.Sub(t.lastActive), policy.Retention.Effective(t.rules.Layers).Minutes
	first, end := t.bounds()
	isRetained := end > first && (kept < 0 || idle < minutes(kept))
	return idle >= seconds(rule.Seconds) && !isRetained
}
