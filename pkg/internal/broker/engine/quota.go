package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// As in Pulsar, backlog quotas are checked when a producer connects and at intervals, never for each message.

func quotaInterval(b *settings.Broker) time.Duration {
	if !b.QuotaCheck {
		return 0
	}
	return seconds(b.QuotaEvery)
}

// CheckQuotas enforces the backlog quotas of every topic now.
func (e *Engine) CheckQuotas(ctx context.Context) error {
	return e.sweep(ctx, []duty{{do: (*topic).enforceQuotas}})
}

// overQuota returns the end of the entries that would have to go for the backlog to meet the quota, and whether any would.
func (t *topic) overQuota(quota api.BacklogQuota, now time.Time) (end storage.Seq, isOver bool, err error) {
	start, slowest := t.slowest()
	if slowest == nil {
		return 0, false, nil
	}
	end = start
	if quota.Seconds > 0 {
		if end, err = t.stream.FirstAppendedSince(start, now.Add(-seconds(quota.Seconds)).UnixMilli()); err != nil {
			return 0, false, err
		}
	}
	size, err := t.stream.BytesFrom(end)
	if err != nil || quota.Bytes < 0 || size < quota.Bytes {
		return end, end > start, err
	}
	// Going to nine tenths leaves room, so that the next message does not exceed the quota again.
	for high := t.stream.End(); end < high; {
		middle := end + (high-end)/2
		if size, err = t.stream.BytesFrom(middle); err != nil {
			return 0, false, err
		} else if size <= quota.Bytes/10*9 {
			high = middle
		} else {
			end = middle + 1
		}
	}
	return end, end > start, nil
}

// checkQuotas refuses a producer while a quota that holds producers back is exceeded.
func (t *topic) checkQuotas() error {
	for _, quota := range policy.EnforcedQuotas(t.rules.Layers) {
		if quota.Action == api.EvictBacklog {
			continue
		}
		if _, isOver, err := t.overQuota(quota, t.engine.now()); err != nil {
			return fmt.Errorf("check the backlog quota of %s: %w", t.name, err)
		} else if isOver {
			code := pb.ServerError_ProducerBlockedQuotaExceededError
			if quota.Action == api.FailProducers {
				code = pb.ServerError_ProducerBlockedQuotaExceededException
			}
			return refuse(code, "Cannot create producer on topic with backlog quota exceeded")
		}
	}
	return nil
}

func (t *topic) evictOverQuota(now time.Time) error {
	for _, quota := range policy.EnforcedQuotas(t.rules.Layers) {
		if quota.Action != api.EvictBacklog || !t.rules.Broker.QuotaCheck {
			continue
		}
		end, isOver, err := t.overQuota(quota, now)
		if err != nil {
			return fmt.Errorf("check the backlog quota of %s: %w", t.name, err)
		}
		t.mu.Lock()
		for _, s := range t.subscriptions {
			if isOver && s.isDurable && s.name != compactionSubscription {
				s.skipBefore(end)
			}
		}
		t.mu.Unlock()
	}
	return nil
}

func (t *topic) enforceQuotas(now time.Time) error {
	t.isQuotaChecked = true
	if err := t.evictOverQuota(now); err != nil {
		return err
	}
	err := t.checkQuotas()
	if !is[*Refusal](err) {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.disconnectProducers(err)
	return nil
}
