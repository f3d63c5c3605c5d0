package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// StatsOptions asks for the figures that take reading the log, and leaves out lists.
type StatsOptions struct {
	SubscriptionBacklogSize, EarliestTime bool
	ExcludePublishers, ExcludeConsumers   bool
}

// TopicStats is a topic's statistics.
type TopicStats struct {
	api.TopicStats
	// DropRate is the messages a second that a non-persistent topic could not deliver.
	DropRate api.Double
}

// Stats measures a topic that is not partitioned.
func (e *Engine) Stats(name names.Topic, options StatsOptions) (TopicStats, error) {
	return withTopic(e, name, func(t *topic) (TopicStats, error) { return t.stats(options) })
}

func formatTime(t time.Time) string { return t.Format("2006-01-02T15:04:05.999999999Z07:00") }

func (t *topic) stats(options StatsOptions) (TopicStats, error) {
	now := t.engine.now()
	stats, starts := t.liveStats(options, now)
	if t.stream == nil {
		return stats, nil
	}
	quotas := policy.EffectiveQuotas(t.rules.Layers)
	stats.BacklogQuotaLimitSize, stats.BacklogQuotaLimitTime = quotas[api.QuotaBySize].Bytes, int64(quotas[api.QuotaByAge].Seconds)
	if err := t.addBacklog(&stats.TopicTotals, options, now); err != nil {
		return TopicStats{}, err
	}
	for name, s := range stats.Subscriptions {
		var err error
		s.BacklogSize = -1
		if options.SubscriptionBacklogSize {
			s.BacklogSize, err = t.stream.BytesFrom(starts[name])
		}
		if err == nil && options.EarliestTime {
			s.EarliestMsgPublishTimeInBacklog, err = t.publishTime(starts[name], -1)
		}
		if err != nil {
			return TopicStats{}, err
		}
		stats.Subscriptions[name] = s
	}
	return stats, nil
}

func (t *topic) addBacklog(totals *api.TopicTotals, options StatsOptions, now time.Time) (err error) {
	if totals.StorageSize, err = t.stream.BytesFrom(0); err != nil {
		return err
	}
	start, slowest := t.slowest()
	totals.OldestBacklogMessageAgeSeconds = -1
	if slowest == nil {
		return nil
	}
	if totals.BacklogSize, err = t.stream.BytesFrom(start); err != nil {
		return err
	}
	if options.EarliestTime {
		if totals.EarliestMsgPublishTimeInBacklogs, err = t.publishTime(start, 0); err != nil {
			return err
		}
	}
	// Pulsar learns the oldest message at its checks of the quotas, so a script that runs before the first sees none.
	if !t.isQuotaChecked {
		return nil
	}
	oldest, err := t.stream.Read(start, 1, 0)
	if len(oldest) > 0 {
		totals.OldestBacklogMessageAgeSeconds = max(int64(now.Sub(time.UnixMilli(oldest[0].AppendedAt)).Seconds()), 0)
		totals.OldestBacklogMessageSubscription = slowest.name
	}
	return err
}

func (t *topic) publishTime(seq storage.Seq, atEnd int64) (int64, error) {
	entries, err := t.read(seq, 1, 0)
	if len(entries) == 0 {
		return atEnd, err
	}
	return int64(entries[0].Metadata.GetPublishTime()), nil
}

// liveStats is what is in memory. It also returns where each subscription's backlog starts.
func (t *topic) liveStats(options StatsOptions, now time.Time) (stats TopicStats, starts map[string]storage.Seq) {
	t.mu.Lock()
	defer t.mu.Unlock()
	w, in, out := t.window(now), &t.meters.in, &t.meters.out
	stats.TopicTotals = api.TopicTotals{
		MsgRateIn: in.messages.rate(w), MsgThroughputIn: in.bytes.rate(w), BytesInCounter: in.bytes.total, MsgInCounter: in.messages.total,
		MsgRateOut: out.messages.rate(w), MsgThroughputOut: out.bytes.rate(w), BytesOutCounter: out.bytes.total, MsgOutCounter: out.messages.total,
		AverageMsgSize: in.averageSize(w), MsgChunkPublished: in.chunked.total > 0,
		PublishRateLimitedTimes: t.publishLimit.messages.emptied + t.publishLimit.bytes.emptied,
	}
	stats.DropRate, stats.WaitingPublishers, stats.TopicEpoch = t.meters.dropped.rate(w), len(t.waiting), t.record.Epoch
	stats.Deduplication = "Disabled"
	if policy.Deduplication.Effective(t.rules.Layers) {
		stats.Deduplication = "Enabled"
	}
	if b := t.txns; b != nil {
		stats.OngoingTxnCount, stats.CommittedTxnCount, stats.AbortedTxnCount = int64(len(b.Open)), b.commits, b.aborts
	}
	stats.Compaction, stats.Publishers = t.compaction.stats, []api.PublisherStats{}
	for _, name := range slices.Sorted(maps.Keys(t.producers)) {
		if !options.ExcludePublishers && t.producers[name].origin == "" {
			stats.Publishers = append(stats.Publishers, t.producers[name].stats(w))
		}
	}
	stats.Subscriptions, starts = map[string]api.SubscriptionStats{}, map[string]storage.Seq{}
	stats.Replication = t.replicationStats(w, now)
	for name, s := range t.subscriptions {
		if isReplicatorCursor(name) {
			continue
		}
		own := s.stats(w, options)
		stats.Subscriptions[name], starts[name] = own, s.core.Cursor().Start()
		stats.Ranges += own.Ranges
		stats.SerializedSize += own.SerializedSize
		stats.DelayedIndexBytes += own.DelayedIndexBytes
	}
	return stats, starts
}

func (p *Producer) stats(w window) api.PublisherStats {
	return api.PublisherStats{
		AccessMode: p.spec.Mode.String(), MsgRateIn: p.meters.messages.rate(w), MsgThroughputIn: p.meters.bytes.rate(w),
		AverageMsgSize: p.meters.averageSize(w), ChunkedMessageRate: p.meters.chunked.rate(w), ProducerID: p.spec.ID,
		ProducerName: p.spec.Name, Address: "/" + p.spec.Client.Address(), ConnectedSince: formatTime(p.connectedAt),
		ClientVersion: p.spec.Client.Version(), Metadata: orEmpty(p.spec.Metadata),
	}
}

func (s *sub) stats(w window, options StatsOptions) api.SubscriptionStats {
	state, cursor, topicLimit := s.core.Stats(), s.core.Cursor(), &s.topic.dispatchLimit
	backlog := s.backlog()
	stats := api.SubscriptionStats{
		DeliveryStats: s.meters.stats(w), MsgBacklog: backlog, MsgBacklogNoDelayed: max(backlog-state.Delayed, 0),
		BlockedOnUnackedMsgs: state.IsPaused, MsgDelayed: state.Delayed, MsgInReplay: state.Replay, UnackedMessages: state.Unacked,
		Type: s.lastType, MsgRateExpired: s.expired.rate(w), TotalMsgExpired: s.expired.total, LastExpireTimestamp: s.lastExpired,
		LastConsumedFlowTimestamp: s.meters.lastFlow, LastConsumedTimestamp: s.meters.lastSent, LastAckedTimestamp: s.meters.lastAcked,
		LastMarkDeleteAdvancedTimestamp: s.lastAdvanced, Consumers: []api.ConsumerStats{},
		IsDurable: s.isDurable, Durable: s.isDurable, IsReplicated: s.replicated, Replicated: s.replicated,
		AckHoles:   api.AckHoles{Ranges: cursor.RangeCount(), SerializedSize: cursor.RangesSize(), DelayedIndexBytes: state.DelayedBytes},
		Properties: orEmpty(s.properties),

		ThrottledSubscriptionMsg: s.dispatchLimit.messages.emptied, ThrottledSubscriptionB: s.dispatchLimit.bytes.emptied,
		ThrottledTopicMsg: topicLimit.messages.emptied, ThrottledTopicB: topicLimit.bytes.emptied,
	}
	if stats.Type == "" {
		stats.Type = "None"
	}
	if active := s.core.Active(); active != nil {
		stats.ActiveConsumerName = active.Name
	}
	for _, c := range s.consumers {
		own := c.stats(w, state)
		stats.Hashes += own.Hashes
		stats.ClearedTotal += own.ClearedTotal
		stats.DrainingStats.UnackedMessages += own.DrainingStats.UnackedMessages
		if c.spec.Type == api.KeyShared {
			stats.AllowOutOfOrderDelivery, stats.KeySharedMode = c.spec.Keys.OutOfOrder, "AUTO_SPLIT"
			if c.spec.Keys.Sticky {
				stats.KeySharedMode = "STICKY"
			}
		}
		if !options.ExcludeConsumers {
			stats.Consumers = append(stats.Consumers, own)
		}
	}
	return stats
}

func (c *Consumer) stats(w window, state subscription.Stats) api.ConsumerStats {
	m := &c.meters
	return api.ConsumerStats{
		DeliveryStats: m.stats(w), ConsumerName: c.spec.Name, AvailablePermits: c.core.Permits(), UnackedMessages: c.core.Unacked(),
		AvgMessagesPerEntry: m.messages.total / max(m.entries, 1), BlockedOnUnackedMsgs: c.core.IsPaused(),
		DrainingStats: state.Draining[&c.core], KeyHashRanges: state.Slots[&c.core],
		Address: "/" + c.spec.Client.Address(), ConnectedSince: formatTime(c.connectedAt), ClientVersion: c.spec.Client.Version(),
		LastAckedTimestamp: m.lastAcked, LastConsumedTimestamp: m.lastSent, LastConsumedFlowTimestamp: m.lastFlow,
		Metadata:      orEmpty(c.spec.Metadata),
		LastAckedTime: formatTime(time.UnixMilli(m.lastAcked)), LastConsumedTime: formatTime(time.UnixMilli(m.lastSent)),
	}
}

// Stats returns the consumer's statistics, and its subscription's.
func (c *Consumer) Stats() (own api.ConsumerStats, subscription api.SubscriptionStats, err error) {
	isAttached := c.act(func(s *sub, now time.Time) {
		subscription = s.stats(s.topic.window(now), StatsOptions{})
		own = subscription.Consumers[slices.Index(s.consumers, c)]
	})
	if !isAttached {
		err = ConsumerNotFound()
	}
	return own, subscription, err
}

// orEmpty is written as {} rather than null.
func orEmpty(m map[string]string) map[string]string {
	if m == nil {
		return map[string]string{}
	}
	return m
}

// PartitionedStats sums the statistics of a topic's partitions.
func (e *Engine) PartitionedStats(name names.Topic, options StatsOptions) (api.PartitionedStats, error) {
	sum := api.NewPartitionedStats()
	var err error
	sum.Metadata, err = e.eachPartition(name, func(t *topic) error {
		stats, err := t.stats(options)
		if err == nil {
			sum.Add(t.name.String(), stats.TopicStats)
		}
		return err
	})
	return sum, err
}
