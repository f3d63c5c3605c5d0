package topic

import (
	"fmt"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// As in Pulsar, backlog quotas are checked when a producer connects and at intervals, never for each message.

// EnforceQuotas evicts from the backlog, or disconnects the producers, as the quotas say.
func (u Upkeep) EnforceQuotas(now time.Time) error {
	if err := u.evictOverQuota(now); err != nil {
		return err
	}
	err := u.checkQuotas(now)
	if !refusal.Is(err) {
		return err
	}
	u.t.mu.Lock()
	defer u.t.mu.Unlock()
	u.t.producers.disconnectAllLocked(err, "a backlog quota is exceeded")
	return nil
}

// overQuota returns the end of the entries that would have to go for the backlog to meet the quota,
// and whether any would.
func (u Upkeep) overQuota(quota api.BacklogQuota, now time.Time) (end storage.Seq, isOver bool, err error) {
	if quota.Bytes < 0 && quota.Seconds <= 0 {
		return 0, false, nil
	}
	start, slowest := u.t.subs.slowest()
	if slowest == nil {
		return 0, false, nil
	}
	end, err = u.t.log.firstWithin(quota, start, now)
	if err != nil {
		return 0, false, fmt.Errorf("check the backlog quota of %s: %w", u.t.name, err)
	}
	return end, end > start, nil
}

// firstWithin returns the first entry, from the given one on, from which a backlog meets the quota.
func (l *Log) firstWithin(quota api.BacklogQuota, from storage.Seq, now time.Time) (low storage.Seq, err error) {
	low = from
	if quota.Seconds > 0 {
		low, err = l.stream.FirstAppendedSince(from, now.Add(-seconds(quota.Seconds)).UnixMilli())
	}
	if err != nil || quota.Bytes < 0 {
		return low, err
	}
	size, err := l.stream.BytesFrom(low)
	if err != nil || size < quota.Bytes {
		return low, err
	}
	// Going to nine tenths leaves room, so that the next message does not exceed the quota again.
	for high := l.End(); low < high; {
		middle := low + (high-low)/2
		size, err := l.stream.BytesFrom(middle)
		if err != nil {
			return 0, err
		}
		if size <= quota.Bytes/10*9 {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low, nil
}

// checkQuotas refuses a producer while a quota that holds producers back is exceeded.
func (u Upkeep) checkQuotas(now time.Time) error {
	for _, quota := range policy.EnforcedQuotas(u.t.layers()) {
		if quota.Action == api.EvictBacklog {
			continue
		}
		_, isOver, err := u.overQuota(quota, now)
		if err != nil {
			return err
		}
		if !isOver {
			continue
		}
		code := pb.ServerError_ProducerBlockedQuotaExceededError
		if quota.Action == api.FailProducers {
			code = pb.ServerError_ProducerBlockedQuotaExceededException
		}
		u.t.noteQuota(true)
		return refusal.New(code, "Cannot create producer on topic with backlog quota exceeded")
	}
	u.t.noteQuota(false)
	return nil
}

func (u Upkeep) evictingQuotas() []api.BacklogQuota {
	layers := u.t.layers()
	if !layers.Broker.QuotaCheck {
		return nil
	}
	holdsProducers := func(quota api.BacklogQuota) bool { return quota.Action != api.EvictBacklog }
	return slices.DeleteFunc(policy.EnforcedQuotas(layers), holdsProducers)
}

func (u Upkeep) evictOverQuota(now time.Time) error {
	for _, quota := range u.evictingQuotas() {
		end, isOver, err := u.overQuota(quota, now)
		if err != nil {
			return err
		}
		if !isOver {
			continue
		}
		for _, s := range u.t.Backlogs() {
			if s.isDurable {
				s.logRemoval("a backlog quota has removed messages", end)
				s.skipBefore(end)
			}
		}
	}
	return nil
}
