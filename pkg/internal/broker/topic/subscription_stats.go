package topic

import (
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/rate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

func (s *Subscription) typeLocked() api.SubscriptionType {
	if s.lastType == 0 {
		return "None"
	}
	return api.SubscriptionTypes()[s.lastType-1]
}

func (s *Subscription) statsLocked(w rate.Window, options StatsOptions) api.SubscriptionStats {
	state := s.core.Stats()
	cursor := s.core.Cursor()
	backlog := s.backlogLocked()
	stats := api.SubscriptionStats{
		DeliveryStats:                   s.meters.stats(w),
		MsgBacklog:                      backlog,
		MsgBacklogNoDelayed:             max(backlog-state.Delayed, 0),
		BlockedOnUnackedMsgs:            state.IsPaused,
		MsgDelayed:                      state.Delayed,
		MsgInReplay:                     state.Replay,
		UnackedMessages:                 state.Unacked,
		Type:                            api.TypeInUse(s.typeLocked()),
		MsgRateExpired:                  s.expired.Rate(w),
		TotalMsgExpired:                 s.expired.Total(),
		LastExpireTimestamp:             s.times.lastExpired,
		LastConsumedFlowTimestamp:       s.meters.lastFlow,
		LastConsumedTimestamp:           s.meters.lastSent,
		LastAckedTimestamp:              s.meters.lastAcked,
		LastMarkDeleteAdvancedTimestamp: s.times.lastAdvanced,
		Consumers:                       []api.ConsumerStats{},
		IsDurable:                       s.isDurable,
		Durable:                         s.isDurable,
		IsReplicated:                    s.isReplicated,
		Replicated:                      s.isReplicated,
		Properties:                      orEmpty(s.properties),
		AckHoles: api.AckHoles{
			Ranges:            cursor.RangeCount(),
			SerializedSize:    cursor.RangesSize(),
			DelayedIndexBytes: state.DelayedBytes,
		},
	}
	stats.ThrottledSubscriptionMsg, stats.ThrottledSubscriptionB = s.dispatchLimit.Throttled()
	stats.ThrottledTopicMsg, stats.ThrottledTopicB = s.t.dispatchLimit.Throttled()
	if active := s.core.Active(); active != nil {
		stats.ActiveConsumerName = active.Name
	}
	for _, c := range s.consumers {
		own := c.statsLocked(w, state)
		stats.Hashes += own.Hashes
		stats.ClearedTotal += own.ClearedTotal
		stats.DrainingStats.UnackedMessages += own.DrainingStats.UnackedMessages
		if c.spec.Type == api.KeyShared {
			stats.AllowOutOfOrderDelivery = c.spec.Keys.OutOfOrder
			stats.KeySharedMode = keySharedMode(c.spec.Keys)
		}
		if !options.ExcludeConsumers {
			stats.Consumers = append(stats.Consumers, own)
		}
	}
	return stats
}

func keySharedMode(keys subscription.KeyPolicy) string {
	if keys.Sticky {
		return "STICKY"
	}
	return "AUTO_SPLIT"
}

func (c *Consumer) statsLocked(w rate.Window, state subscription.Stats) api.ConsumerStats {
	m := &c.meters
	return api.ConsumerStats{
		DeliveryStats:             m.stats(w),
		ConsumerName:              c.spec.Name,
		AvailablePermits:          c.core.Permits(),
		UnackedMessages:           c.core.Unacked(),
		AvgMessagesPerEntry:       m.messages.Total() / max(m.entries, 1),
		BlockedOnUnackedMsgs:      c.core.IsPaused(),
		DrainingStats:             state.Draining[&c.core],
		KeyHashRanges:             state.Slots[&c.core],
		Address:                   "/" + c.spec.Client.Address(),
		ConnectedSince:            api.FormatTime(c.connectedAt),
		ClientVersion:             c.spec.Client.Version(),
		LastAckedTimestamp:        m.lastAcked,
		LastConsumedTimestamp:     m.lastSent,
		LastConsumedFlowTimestamp: m.lastFlow,
		Metadata:                  orEmpty(c.spec.Metadata),
		LastAckedTime:             api.FormatTime(time.UnixMilli(m.lastAcked)),
		LastConsumedTime:          api.FormatTime(time.UnixMilli(m.lastSent)),
	}
}

// ConsumerStats is what a client is told of its consumer, and of that consumer's subscription.
type ConsumerStats struct {
	api.ConsumerStats
	Type           api.SubscriptionType
	MsgRateExpired api.Double
	MsgBacklog     int64
}

// Stats measures the consumer.
func (c *Consumer) Stats() (stats ConsumerStats, err error) {
	wasAttached := c.act(func(s *Subscription, now time.Time) {
		window := s.t.window(now)
		stats = ConsumerStats{
			ConsumerStats:  c.statsLocked(window, subscription.Stats{}),
			Type:           s.typeLocked(),
			MsgRateExpired: s.expired.Rate(window),
			MsgBacklog:     s.backlogLocked(),
		}
	})
	if !wasAttached {
		return stats, ConsumerNotFound()
	}
	return stats, nil
}
