package topic

import (
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// NextDue returns a time before which upkeep has nothing to do on an idle topic, and false if it never has.
// That holds until the topic is used, or its policies change.
func (u Upkeep) NextDue(now time.Time) (time.Time, bool) {
	var times []time.Time
	for _, due := range []func(time.Time) (time.Time, bool){
		u.inactiveAt, u.subscriptionExpiryDue, u.backlogDue, u.compactionDue, u.trimDue, u.correctionDue,
	} {
		if at, ok := due(now); ok {
			times = append(times, at)
		}
	}
	if len(times) == 0 {
		return time.Time{}, false
	}
	return slices.MinFunc(times, time.Time.Compare), true
}

func (u Upkeep) subscriptionExpiryDue(time.Time) (earliest time.Time, found bool) {
	t := u.t
	limit := settings.Minutes(policy.SubscriptionExpiry.Effective(t.layers()))
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.subs.byName {
		if at, expires := s.expiresAtLocked(limit); expires && (!found || at.Before(earliest)) {
			earliest = at
			found = true
		}
	}
	return earliest, found
}

// backlogDue is when the TTL or a quota takes from the backlog. After a failure that is now, so upkeep reports it.
func (u Upkeep) backlogDue(now time.Time) (time.Time, bool) {
	t := u.t
	start, slowest := t.subs.slowest()
	if slowest == nil {
		return time.Time{}, false
	}
	var ages []int32
	if ttl := policy.MessageTTL.Effective(t.layers()); ttl > 0 {
		ages = append(ages, ttl)
	}
	for _, quota := range u.evictingQuotas() {
		if _, isOver, err := u.overQuota(quota, now); isOver || err != nil {
			return now, true
		}
		if quota.Seconds > 0 {
			ages = append(ages, quota.Seconds)
		}
	}
	if len(ages) == 0 {
		return time.Time{}, false
	}
	oldest, found, _ := t.log.appendedAt(start, now)
	if !found {
		return now, true
	}
	return oldest.Add(seconds(slices.Min(ages))), true
}

func (u Upkeep) compactionDue(now time.Time) (time.Time, bool) {
	isDue, err := u.isCompactionDue()
	return now, isDue || err != nil
}

// trimDue is when the oldest ledger goes, or closes so that it can.
func (u Upkeep) trimDue(now time.Time) (time.Time, bool) {
	t := u.t
	if !t.IsPersistent() {
		return time.Time{}, false
	}
	retention := policy.Retention.Effective(t.layers())
	keepsAll := retention.Minutes < 0 && retention.Megabytes < 0
	if keepsAll || u.firstNeeded() < t.log.stream.Ledgers()[0].End() {
		return time.Time{}, false
	}
	closed := t.log.stream.ClosedLedgers()
	if len(closed) == 0 {
		rollsAt, hasEntries := t.log.stream.RollsAt()
		return time.UnixMilli(rollsAt), hasEntries
	}
	if u.exceedsSize(closed[0], retention) {
		return now, true
	}
	return time.UnixMilli(closed[0].ClosedAt).Add(settings.Minutes(retention.Minutes)), retention.Minutes >= 0
}

// correctionDue is now while the topic has entries from a clock that was ahead, whose ages the other times misjudge.
func (u Upkeep) correctionDue(now time.Time) (time.Time, bool) {
	if !u.t.IsPersistent() {
		return now, false
	}
	isAhead := func(ledger storage.Ledger) bool { return ledger.LastAppendAt > now.UnixMilli() }
	return now, slices.ContainsFunc(u.t.log.stream.Ledgers(), isAhead)
}
