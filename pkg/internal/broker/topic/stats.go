package topic

import (
	"maps"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/rate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// StatsOptions asks for the figures that take reading the log, and leaves out lists.
type StatsOptions struct {
	SubscriptionBacklogSize, EarliestTime bool
	ExcludePublishers, ExcludeConsumers   bool
	Lag                                   bool
}

// Stats is a topic's statistics.
type Stats struct {
	api.TopicStats
	// DropRate is the messages a second that a non-persistent topic could not deliver.
	DropRate api.Double
	// Pending counts the entries that are on their way to the disk.
	Pending     int64
	Storage     StorageActivity
	Compactions Compactions
}

// Report has the ways to describe a topic.
type Report struct{ t *Topic }

// Report returns them.
func (t *Topic) Report() Report { return Report{t} }

// Stats measures the topic.
func (r Report) Stats(options StatsOptions) (Stats, error) {
	t := r.t
	now := t.env.Now()
	stats, starts := r.liveStats(options, now)
	if !t.IsPersistent() {
		return stats, nil
	}
	stats.Pending = t.log.stream.Pending()
	quotas := policy.EffectiveQuotas(t.layers())
	stats.BacklogQuotaLimitSize = quotas[api.QuotaBySize].Bytes
	stats.BacklogQuotaLimitTime = int64(quotas[api.QuotaByAge].Seconds)
	if err := r.addBacklog(&stats.TopicTotals, options, now); err != nil {
		return Stats{}, err
	}
	for name, own := range stats.Subscriptions {
		if err := r.addSubscriptionBacklog(&own, starts[name], options); err != nil {
			return Stats{}, err
		}
		if s := t.Subscription(name); s != nil && options.Lag {
			var err error
			own.Lag, err = s.lag(now)
			if err != nil {
				return Stats{}, err
			}
		}
		stats.Subscriptions[name] = own
	}
	return stats, nil
}

func (r Report) addSubscriptionBacklog(
	stats *api.SubscriptionStats, start storage.Seq, options StatsOptions,
) (err error) {
	stats.BacklogSize = -1
	if options.SubscriptionBacklogSize {
		stats.BacklogSize, err = r.t.log.stream.BytesFrom(start)
	}
	if err == nil && options.EarliestTime {
		stats.EarliestMsgPublishTimeInBacklog, err = r.t.log.publishTime(start, -1)
	}
	return err
}

func (r Report) addBacklog(totals *api.TopicTotals, options StatsOptions, now time.Time) (err error) {
	t := r.t
	totals.OldestBacklogMessageAgeSeconds = -1
	totals.StorageSize, err = t.log.stream.BytesFrom(0)
	start, slowest := t.subs.slowest()
	if err != nil || slowest == nil {
		return err
	}
	totals.BacklogSize, err = t.log.stream.BytesFrom(start)
	if err == nil && options.EarliestTime {
		totals.EarliestMsgPublishTimeInBacklogs, err = t.log.publishTime(start, 0)
	}
	// Pulsar learns the oldest message at its checks of the quotas, so a script that runs before the first sees none.
	if err != nil || t.env.quotaChecks.Load() == t.times.quotaChecks {
		return err
	}
	oldest, found, err := t.log.appendedAt(start, now)
	if found {
		totals.OldestBacklogMessageAgeSeconds = int64(now.Sub(oldest).Seconds())
		totals.OldestBacklogMessageSubscription = slowest.name
	}
	return err
}

// liveStats is what is in memory. It also returns where each subscription's backlog starts.
func (r Report) liveStats(options StatsOptions, now time.Time) (stats Stats, starts map[string]storage.Seq) {
	t := r.t
	window := t.window(now)
	stats.Deduplication = "Disabled"
	if policy.Deduplication.Effective(t.layers()) {
		stats.Deduplication = "Enabled"
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	stats.TopicTotals = r.totalsLocked(window)
	if options.Lag {
		stats.Lag = &api.TopicLag{Now: now.UnixMilli(), PublishRateHolds: t.publishLimit.Wait(now) > 0}
	}
	stats.DropRate = t.meters.dropped.Rate(window)
	stats.WaitingPublishers = len(t.producers.waiting)
	stats.TopicEpoch = t.record.Epoch
	stats.Compaction = t.compaction.stats
	stats.Compactions = t.compaction.countLocked()
	stats.Storage = t.meters.storageActivity(window)
	stats.Replication = t.replicators.statsLocked(now)
	stats.Publishers = []api.PublisherStats{}
	for _, name := range slices.Sorted(maps.Keys(t.producers.byName)) {
		if p := t.producers.byName[name]; !options.ExcludePublishers && p.origin == "" {
			stats.Publishers = append(stats.Publishers, p.statsLocked(window))
		}
	}
	stats.Subscriptions = map[string]api.SubscriptionStats{}
	starts = map[string]storage.Seq{}
	for name, s := range t.subs.byName {
		if subscription.IsReplicatorName(name) {
			continue
		}
		own := s.statsLocked(window, options)
		stats.Subscriptions[name] = own
		starts[name] = s.core.Cursor().Start()
		stats.Ranges += own.Ranges
		stats.SerializedSize += own.SerializedSize
		stats.DelayedIndexBytes += own.DelayedIndexBytes
	}
	return stats, starts
}

func (r Report) totalsLocked(w rate.Window) api.TopicTotals {
	t := r.t
	in := &t.meters.in
	out := &t.meters.out
	byMessages, byBytes := t.publishLimit.Throttled()
	totals := api.TopicTotals{
		MsgRateIn:               in.messages.Rate(w),
		MsgThroughputIn:         in.bytes.Rate(w),
		BytesInCounter:          in.bytes.Total(),
		MsgInCounter:            in.messages.Total(),
		MsgRateOut:              out.messages.Rate(w),
		MsgThroughputOut:        out.bytes.Rate(w),
		BytesOutCounter:         out.bytes.Total(),
		MsgOutCounter:           out.messages.Total(),
		AverageMsgSize:          in.averageSize(w),
		MsgChunkPublished:       in.chunks.Total() > 0,
		PublishRateLimitedTimes: byMessages + byBytes,
	}
	if t.txns != nil {
		txns := t.txns.Stats()
		totals.OngoingTxnCount = int64(txns.Open)
		totals.CommittedTxnCount = txns.Commits
		totals.AbortedTxnCount = txns.Aborts
	}
	return totals
}

func (p *Producer) statsLocked(w rate.Window) api.PublisherStats {
	return api.PublisherStats{
		AccessMode:         p.spec.Mode.String(),
		MsgRateIn:          p.meters.messages.Rate(w),
		MsgThroughputIn:    p.meters.bytes.Rate(w),
		AverageMsgSize:     p.meters.averageSize(w),
		ChunkedMessageRate: p.meters.chunks.Rate(w),
		ProducerID:         p.spec.ID,
		ProducerName:       p.spec.Name,
		Address:            "/" + p.spec.Client.Address(),
		ConnectedSince:     api.FormatTime(p.connectedAt),
		ClientVersion:      p.spec.Client.Version(),
		Metadata:           orEmpty(p.spec.Metadata),
	}
}
