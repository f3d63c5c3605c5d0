package lag

import (
	"context"
	"fmt"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// Block is a topic whose producers are held back.
type Block struct {
	Topic string
	// Cause is backlog-quota or publish-rate.
	Cause string
	Advice
}

func (d diagnosis) blockOf(ctx context.Context, topic Topic) (block Block, isBlocked bool) {
	if d.quotaBlocks(ctx, topic) {
		advice := Advice{
			Explanation: "The backlog is over its quota, so producers are turned away until it shrinks.",
			Command: fmt.Sprintf("pulsar-admin topicPolicies get-backlog-quotas %s --applied",
				word(topic.Base().String())),
		}
		return Block{Topic: topic.String(), Cause: "backlog-quota", Advice: advice}, true
	}
	limited := slices.IndexFunc(topic.Partitions, d.publishRateHolds)
	if limited < 0 {
		return Block{}, false
	}
	advice := d.adviseOnLimit(ctx,
		finding{partition: topic.Partitions[limited]}, publishRate(), "slows the producers down.")
	return Block{Topic: topic.String(), Cause: "publish-rate", Advice: advice}, true
}

func (d diagnosis) publishRateHolds(p Partition) bool {
	if len(p.Publishers) == 0 {
		return false
	}
	if p.Lag != nil {
		return p.Lag.PublishRateHolds
	}
	before, wasThere := d.earlier[p.Name]
	return wasThere && p.PublishRateLimitedTimes > before.PublishRateLimitedTimes
}

// quotaBlocks asks for the quotas only if one is exceeded, to learn whether it stops producers or drops messages.
func (d diagnosis) quotaBlocks(ctx context.Context, topic Topic) bool {
	var exceeded []api.QuotaType
	if slices.ContainsFunc(topic.Partitions, isOverSize) {
		exceeded = append(exceeded, api.QuotaBySize)
	}
	if slices.ContainsFunc(topic.Partitions, isOverAge) {
		exceeded = append(exceeded, api.QuotaByAge)
	}
	if len(exceeded) == 0 {
		return false
	}
	path := rest.TopicPath(topic.Base()) + "/backlogQuotaMap?applied=true"
	quotas, err := rest.Get[map[api.QuotaType]api.BacklogQuota](ctx, d.client, path)
	if err != nil {
		return false // Whoever may not read policies is still told of the backlog.
	}
	return slices.ContainsFunc(exceeded, func(kind api.QuotaType) bool {
		quota, isSet := quotas[kind]
		return isSet && quota.Action != api.EvictBacklog
	})
}

func isOverSize(p Partition) bool {
	return p.BacklogQuotaLimitSize >= 0 && p.BacklogSize > 0 && p.BacklogSize >= p.BacklogQuotaLimitSize
}

func isOverAge(p Partition) bool {
	age := p.OldestBacklogMessageAgeSeconds
	for _, subscription := range p.Subscriptions {
		if subscription.Lag != nil && subscription.IsDurable {
			age = max(age, subscription.Lag.OldestAgeSeconds)
		}
	}
	return p.BacklogQuotaLimitTime > 0 && age > p.BacklogQuotaLimitTime
}
