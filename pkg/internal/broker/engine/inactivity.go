package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// This file deletes the topics that nobody uses, and finds those that maintenance can leave alone. Engine.mu is held.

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

// idleSince is when a topic that is not loaded was last used. Inactivity counts only while a broker runs.
func (e *Engine) idleSince(name names.Topic) time.Time {
	if at, ok := e.lastUsed[name]; ok {
		return at
	}
	return e.openedAt
}

// setLastActive takes the lock, because loading the topic may have started its replicators.
func (t *topic) setLastActive(at time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastActive = at
	for _, s := range t.subscriptions {
		s.lastActive = at
	}
}

// isDormant reports whether time alone can change nothing in a topic that has just been loaded, and so has caught up.
func (t *topic) isDormant() bool {
	l := t.rules.Layers
	first, end := t.bounds()
	inactive, hasSubs := policy.InactiveTopics.Effective(l), len(t.subs()) > 0
	if inactive.Delete && (!hasSubs || inactive.Mode == api.WhenCaughtUp) || hasSubs && policy.SubscriptionExpiry.Effective(l) > 0 {
		return false
	}
	if first == end {
		return true
	}
	start, _ := t.slowest()
	retention := policy.Retention.Effective(l)
	isKept := start < t.stream.Ledgers()[0].End() || retention.Minutes < 0 && retention.Megabytes < 0
	hasAgeQuota := slices.ContainsFunc(policy.EnforcedQuotas(l), func(quota api.BacklogQuota) bool { return quota.Seconds > 0 })
	return isKept && !hasAgeQuota && policy.MessageTTL.Effective(l) == 0 && policy.CompactionThreshold.Effective(l) == 0
}
