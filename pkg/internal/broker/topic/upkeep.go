package topic

import (
	"net/http"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// Upkeep has the work that a topic's policies call for as time passes.
type Upkeep struct{ t *Topic }

// Upkeep returns that work.
func (t *Topic) Upkeep() Upkeep { return Upkeep{t} }

// seekGrace is how long a subscription that is not durable waits for its reader to come back after a seek.
const seekGrace = time.Minute

// ExpireMessages applies the TTL.
func (u Upkeep) ExpireMessages(time.Time) error {
	t := u.t
	ttl := policy.MessageTTL.Effective(t.layers())
	if ttl == 0 || !t.IsPersistent() {
		return nil
	}
	return t.Expire(seconds(ttl), t.Backlogs()...)
}

// ExpireSubscriptions deletes those that have been unused for too long.
func (u Upkeep) ExpireSubscriptions(now time.Time) error {
	t := u.t
	t.adminMu.Lock()
	defer t.adminMu.Unlock()
	limit := settings.Minutes(policy.SubscriptionExpiry.Effective(t.layers()))
	var expired []*Subscription
	t.mu.Lock()
	for _, s := range t.subs.byName {
		s.times.lastActive = min(s.times.lastActive, now.UnixMilli()) // The clock may have been set back.
		if at, expires := s.expiresAtLocked(limit); expires && now.After(at) {
			expired = append(expired, s)
		}
	}
	t.subs.limitsSubscribersLocked(now)
	t.mu.Unlock()
	return removeSubscriptionsAdminLocked("its expiry", nil, expired...)
}

// expiresAtLocked returns false for a subscription that time alone does not end.
func (s *Subscription) expiresAtLocked(limit time.Duration) (time.Time, bool) {
	lastActive := time.UnixMilli(s.times.lastActive)
	switch {
	case len(s.consumers) > 0 || s.isForCompaction() || subscription.IsReplicatorName(s.name):
		return time.Time{}, false
	case !s.isDurable:
		return lastActive.Add(seekGrace), true
	}
	return lastActive.Add(limit), limit > 0 && !s.isReplicated
}

// CompactIfDue starts a compaction if the topic has passed its threshold.
func (u Upkeep) CompactIfDue(time.Time) error {
	isDue, err := u.isCompactionDue()
	if !isDue {
		return err
	}
	_, err = u.t.Compact()
	if api.StatusOf(err) == http.StatusConflict { // Someone has just started one.
		return nil
	}
	return err
}

func (u Upkeep) isCompactionDue() (bool, error) {
	t := u.t
	threshold := policy.CompactionThreshold.Effective(t.layers())
	if threshold == 0 || !t.IsPersistent() {
		return false, nil
	}
	t.mu.Lock()
	horizon := t.record.Horizon
	hasNews := t.readableEndLocked() > horizon && t.compaction.done == nil
	t.mu.Unlock()
	if !hasNews {
		return false, nil
	}
	size, err := t.log.stream.BytesFrom(horizon)
	return err == nil && size > threshold, err
}

// IsInactive reports whether the policy on inactive topics has this one deleted.
func (u Upkeep) IsInactive(now time.Time) bool {
	at, ok := u.inactiveAt(now)
	return ok && !now.Before(at)
}

// inactiveAt returns false for a topic that time alone does not make inactive.
func (u Upkeep) inactiveAt(now time.Time) (time.Time, bool) {
	t := u.t
	rule := policy.InactiveTopics.Effective(t.layers())
	kept := policy.Retention.Effective(t.layers()).Minutes
	t.mu.Lock()
	defer t.mu.Unlock()
	if !rule.Delete || u.isInUseLocked(rule) {
		return time.Time{}, false
	}
	t.times.lastActive = min(t.times.lastActive, now.UnixMilli()) // The clock may have been set back.
	wait := seconds(rule.Seconds)
	if first, end := t.log.bounds(); end > first {
		if kept < 0 {
			return time.Time{}, false
		}
		wait = max(wait, settings.Minutes(kept))
	}
	return time.UnixMilli(t.times.lastActive).Add(wait), true
}

func (u Upkeep) isInUseLocked(rule api.InactiveTopics) bool {
	t := u.t
	keepsBacklogForOthers := t.IsPersistent() && len(t.replicators.byCluster) > 0
	hasOpenTxns := t.txns != nil && t.txns.Stats().Open > 0
	if t.clientsLocked() > 0 || keepsBacklogForOthers || hasOpenTxns {
		return true
	}
	for _, s := range t.subs.byName {
		if rule.Mode != api.WhenCaughtUp || s.backlogLocked() > 0 || t.record.View != 0 {
			return true
		}
	}
	return false
}

// FireTimers makes the subscriptions look again, after a test has moved the clock. Their timers run on the real one.
func (u Upkeep) FireTimers(time.Time) error {
	u.t.mu.Lock()
	defer u.t.mu.Unlock()
	for _, s := range u.t.subs.byName {
		s.fireTimerLocked()
	}
	return nil
}
