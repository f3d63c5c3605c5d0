package metrics

import (
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/rate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// This file has the families about topics and their clients. A rate is for each second of the last whole period of
// the statistics. As in Pulsar, a total starts again when its topic is unloaded.

// usageFamilies is those that a topic and a namespace both have.
func usageFamilies() []family[*Usage] {
	latencies := []string{
		"le_0_5",
		"le_1",
		"le_5",
		"le_10",
		"le_20",
		"le_50",
		"le_100",
		"le_200",
		"le_1000",
		"overflow",
	}
	sizes := []string{
		"le_128", "le_512", "le_1_kb", "le_2_kb", "le_4_kb", "le_16_kb", "le_100_kb", "le_1_mb", "le_overflow",
	}
	return slices.Concat(
		trafficFamilies(),
		of(bucketFamilies("pulsar_storage_write_latency_", "milliseconds to reach the disk", latencies, 1000),
			func(u *Usage) rate.Buckets { return u.WriteMicros }),
		of(
			bucketFamilies("pulsar_entry_size_", "bytes", sizes, 1),
			func(u *Usage) rate.Buckets { return u.EntrySizes },
		),
	)
}

// bucketFamilies has a gauge for each bucket, as Pulsar has. Unlike a histogram's, a bucket leaves out those below it.
func bucketFamilies(prefix, unit string, buckets []string, scale float64) []family[rate.Buckets] {
	all := []family[rate.Buckets]{
		{prefix + "count", "Entries stored in the last period.", func(b rate.Buckets) any { return b.Total() }},
		{prefix + "sum", "The sum of their " + unit + ".", func(b rate.Buckets) any { return float64(b.Sum) / scale }},
	}
	for i, name := range buckets {
		help := "Entries of the last period whose " + unit + " were within this bound, and above the one before."
		all = append(all, family[rate.Buckets]{prefix + name, help, func(b rate.Buckets) any { return b.Counts[i] }})
	}
	return all
}

func trafficFamilies() []family[*Usage] {
	type row = *Usage
	return []family[row]{
		{"pulsar_subscriptions_count", "Subscriptions.", func(u row) any { return u.Subscriptions }},
		{"pulsar_producers_count", "Connected producers.", func(u row) any { return u.Producers }},
		{"pulsar_consumers_count", "Connected consumers.", func(u row) any { return u.Consumers }},
		{"pulsar_rate_in", "Messages published a second.", func(u row) any { return u.RateIn }},
		{"pulsar_rate_out", "Messages delivered a second.", func(u row) any { return u.RateOut }},
		{"pulsar_throughput_in", "Bytes published a second.", func(u row) any { return u.ThroughputIn }},
		{"pulsar_throughput_out", "Bytes delivered a second.", func(u row) any { return u.ThroughputOut }},
		{"pulsar_in_bytes_total", "Bytes published.", func(u row) any { return u.BytesIn }},
		{"pulsar_in_messages_total", "Messages published.", func(u row) any { return u.MessagesIn }},
		{"pulsar_msg_backlog", "Entries in the backlogs of all subscriptions.", func(u row) any { return u.Backlog }},
		{"pulsar_storage_size", "Bytes of the stored entries.", func(u row) any { return u.StorageBytes }},
		{"pulsar_storage_logical_size", "The same, since there is one copy.",
			func(u row) any { return u.StorageBytes }},
		{"pulsar_storage_backlog_size", "Bytes of the longest backlog.", func(u row) any { return u.BacklogBytes }},
		{"pulsar_storage_write_rate", "Entries stored a second.", func(u row) any { return u.WriteRate }},
		{"pulsar_storage_read_rate", "Entries read for consumers a second.", func(u row) any { return u.ReadRate }},
	}
}

func namespaceFamilies() []family[*Usage] {
	type row = *Usage
	return []family[row]{
		{"pulsar_topics_count", "Topics, each partition by itself.", func(u row) any { return u.Topics }},
	}
}

// subscriptionSumFamilies is for a namespace whose topics have no metrics of their own.
func subscriptionSumFamilies() []family[*Usage] {
	type row = *Usage
	return []family[row]{
		{"pulsar_out_bytes_total", "Bytes delivered.", func(u row) any { return u.BytesOut }},
		{"pulsar_out_messages_total", "Messages delivered.", func(u row) any { return u.MessagesOut }},
		{"pulsar_subscription_delayed", "Entries that wait for their delivery time.",
			func(u row) any { return u.Delayed }},
	}
}

func topicFamilies() []family[*topicRow] {
	type row = *topicRow
	return []family[row]{
		{"pulsar_average_msg_size", "Bytes of an average message.", func(t row) any { return t.AverageMsgSize }},
		{"pulsar_publish_rate_limit_times", "How often the publish rate was reached.",
			func(t row) any { return t.PublishRateLimitedTimes }},
		{"pulsar_storage_backlog_quota_limit", "The backlog quota in bytes.",
			func(t row) any { return t.BacklogQuotaLimitSize }},
		{"pulsar_storage_backlog_quota_limit_time", "The backlog quota in seconds.",
			func(t row) any { return t.BacklogQuotaLimitTime }},
		{"pulsar_storage_backlog_age_seconds", "The age of the oldest entry of a backlog, or -1.",
			func(t row) any { return t.OldestBacklogMessageAgeSeconds }},
		{"pulsar_delayed_message_index_size_bytes", "Memory for delayed messages.",
			func(t row) any { return t.DelayedIndexBytes }},
	}
}

func compactionFamilies() []family[*topic.Stats] {
	type row = *topic.Stats
	return []family[row]{
		{"pulsar_compaction_succeed_count", "Compactions that have succeeded.",
			func(t row) any { return t.Compactions.Succeeded }},
		{"pulsar_compaction_failed_count", "Compactions that have failed.",
			func(t row) any { return t.Compactions.Failed }},
		{"pulsar_compaction_removed_event_count", "Messages that the last compaction left out.",
			func(t row) any { return t.Compaction.RemovedEvents }},
		{"pulsar_compaction_duration_time_in_mills", "Milliseconds that the last compaction took.",
			func(t row) any { return t.Compaction.DurationMillis }},
		{"pulsar_compaction_compacted_entries_count", "Entries in the compacted view.",
			func(t row) any { return t.Compactions.ViewEntries }},
		{"pulsar_compaction_compacted_entries_size", "Bytes in the compacted view.",
			func(t row) any { return t.Compactions.ViewBytes }},
	}
}

func producerFamilies() []family[*api.PublisherStats] {
	type row = *api.PublisherStats
	return []family[row]{
		{"pulsar_producer_msg_rate_in", "Messages published a second.", func(p row) any { return p.MsgRateIn }},
		{"pulsar_producer_msg_throughput_in", "Bytes published a second.",
			func(p row) any { return p.MsgThroughputIn }},
		{"pulsar_producer_msg_average_Size", "Bytes of an average message.",
			func(p row) any { return p.AverageMsgSize }},
	}
}

func replicationFamilies() []family[*api.ReplicatorStats] {
	type row = *api.ReplicatorStats
	return []family[row]{
		{"pulsar_replication_rate_in", "Messages a second from the other cluster.",
			func(r row) any { return r.MsgRateIn }},
		{"pulsar_replication_rate_out", "Messages a second to the other cluster.",
			func(r row) any { return r.MsgRateOut }},
		{"pulsar_replication_throughput_in", "Bytes a second from the other cluster.",
			func(r row) any { return r.MsgThroughputIn }},
		{"pulsar_replication_throughput_out", "Bytes a second to the other cluster.",
			func(r row) any { return r.MsgThroughputOut }},
		{"pulsar_replication_backlog", "Entries that the other cluster lacks.", func(r row) any { return r.Backlog }},
		{"pulsar_replication_rate_expired", "Entries a second that expire before they are sent.",
			func(r row) any { return r.MsgRateExpired }},
		{"pulsar_replication_connected_count", "Is 1 while the replicator is connected.",
			func(r row) any { return oneIf(r.IsConnected) }},
		{"pulsar_replication_disconnected_count", "Is 1 while the replicator is not connected.",
			func(r row) any { return oneIf(!r.IsConnected) }},
		{"pulsar_replication_delay_in_seconds", "The age of the oldest entry that is on its way.",
			func(r row) any { return r.DelaySeconds }},
	}
}

func subscriptionFamilies() []family[*api.SubscriptionStats] {
	type row = *api.SubscriptionStats
	return []family[row]{
		{"pulsar_out_bytes_total", "Bytes delivered.", func(s row) any { return s.BytesOutCounter }},
		{"pulsar_out_messages_total", "Messages delivered.", func(s row) any { return s.MsgOutCounter }},
		{"pulsar_subscription_back_log", "Entries that are not acknowledged.",
			func(s row) any { return s.MsgBacklog }},
		{"pulsar_subscription_back_log_no_delayed", "Those of them that are due.",
			func(s row) any { return s.MsgBacklogNoDelayed }},
		{"pulsar_subscription_delayed", "Entries that wait for their delivery time.",
			func(s row) any { return s.MsgDelayed }},
		{"pulsar_subscription_in_replay", "Entries that wait to be delivered again.",
			func(s row) any { return s.MsgInReplay }},
		{"pulsar_subscription_unacked_messages", "Messages that consumers hold.",
			func(s row) any { return s.UnackedMessages }},
		{"pulsar_subscription_blocked_on_unacked_messages", "Is 1 while the limit on those holds delivery back.",
			func(s row) any { return oneIf(s.BlockedOnUnackedMsgs) }},
		{"pulsar_subscription_consumers_count", "Connected consumers.", func(s row) any { return len(s.Consumers) }},
		{"pulsar_subscription_msg_rate_out", "Messages delivered a second.", func(s row) any { return s.MsgRateOut }},
		{"pulsar_subscription_msg_throughput_out", "Bytes delivered a second.",
			func(s row) any { return s.MsgThroughputOut }},
		{"pulsar_subscription_msg_ack_rate", "Messages acknowledged a second.",
			func(s row) any { return s.MessageAckRate }},
		{"pulsar_subscription_msg_rate_redeliver", "Messages delivered again a second.",
			func(s row) any { return s.MsgRateRedeliver }},
		{"pulsar_subscription_msg_rate_expired", "Entries expired a second.",
			func(s row) any { return s.MsgRateExpired }},
		{"pulsar_subscription_total_msg_expired", "Entries expired.", func(s row) any { return s.TotalMsgExpired }},
		{"pulsar_subscription_last_expire_timestamp", "When an entry last expired, in Unix milliseconds.",
			func(s row) any { return s.LastExpireTimestamp }},
		{"pulsar_subscription_last_acked_timestamp", "When a message was last acknowledged, in Unix milliseconds.",
			func(s row) any { return s.LastAckedTimestamp }},
		{"pulsar_subscription_last_consumed_timestamp", "When a message was last delivered, in Unix milliseconds.",
			func(s row) any { return s.LastConsumedTimestamp }},
		{
			"pulsar_subscription_last_consumed_flow_timestamp",
			"When a consumer last asked for more, in Unix milliseconds.",
			func(s row) any { return s.LastConsumedFlowTimestamp },
		},
		{
			"pulsar_subscription_last_mark_delete_advanced_timestamp",
			"When the backlog's start last moved, in Unix milliseconds.",
			func(s row) any { return s.LastMarkDeleteAdvancedTimestamp },
		},
		{"pulsar_subscription_delayed_message_index_size_bytes", "Memory for delayed messages.",
			func(s row) any { return s.DelayedIndexBytes }},
	}
}

func consumerFamilies() []family[*api.ConsumerStats] {
	type row = *api.ConsumerStats
	return []family[row]{
		{"pulsar_consumer_msg_rate_out", "Messages delivered a second.", func(c row) any { return c.MsgRateOut }},
		{"pulsar_consumer_msg_throughput_out", "Bytes delivered a second.",
			func(c row) any { return c.MsgThroughputOut }},
		{"pulsar_consumer_msg_ack_rate", "Messages acknowledged a second.",
			func(c row) any { return c.MessageAckRate }},
		{"pulsar_consumer_msg_rate_redeliver", "Messages delivered again a second.",
			func(c row) any { return c.MsgRateRedeliver }},
		{"pulsar_consumer_unacked_messages", "Messages that it holds.", func(c row) any { return c.UnackedMessages }},
		{"pulsar_consumer_blocked_on_unacked_messages", "Is 1 while the limit on those holds delivery back.",
			func(c row) any { return oneIf(c.BlockedOnUnackedMsgs) }},
		{"pulsar_consumer_available_permits", "Messages that it would still take.",
			func(c row) any { return c.AvailablePermits }},
	}
}
