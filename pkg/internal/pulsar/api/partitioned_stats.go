package api

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// PartitionedStats is the sum of a topic's partitions, and each of them by its name.
type PartitionedStats struct {
	TopicStats
	Metadata   PartitionedMetadata   `json:"metadata"`
	Partitions map[string]TopicStats `json:"partitions"`
}

// NewPartitionedStats returns the sum of no partitions.
func NewPartitionedStats() PartitionedStats {
	return PartitionedStats{
		TopicStats: TopicStats{Publishers: []PublisherStats{}, Subscriptions: map[string]SubscriptionStats{}, Replication: map[string]ReplicatorStats{}},
		Partitions: map[string]TopicStats{},
	}
}

// Add counts one more partition. A producer or a consumer that is on several of them is listed once.
func (sum *PartitionedStats) Add(name string, part TopicStats) {
	sum.Partitions[name] = part
	earlier := sum.TopicTotals
	accumulate(&sum.TopicTotals, part.TopicTotals)
	accumulate(&sum.AckHoles, part.AckHoles)
	sum.addReplication(part.Replication)
	sum.WaitingPublishers += part.WaitingPublishers
	sum.BacklogQuotaLimitSize, sum.BacklogQuotaLimitTime = part.BacklogQuotaLimitSize, part.BacklogQuotaLimitTime
	sum.OldestBacklogMessageAgeSeconds, sum.OldestBacklogMessageSubscription = part.OldestBacklogMessageAgeSeconds, part.OldestBacklogMessageSubscription
	if len(sum.Partitions) > 1 && earlier.OldestBacklogMessageAgeSeconds >= part.OldestBacklogMessageAgeSeconds {
		sum.OldestBacklogMessageAgeSeconds, sum.OldestBacklogMessageSubscription = earlier.OldestBacklogMessageAgeSeconds, earlier.OldestBacklogMessageSubscription
	}
	sum.EarliestMsgPublishTimeInBacklogs = earliest(earlier.EarliestMsgPublishTimeInBacklogs, part.EarliestMsgPublishTimeInBacklogs)
	sum.AverageMsgSize = average(sum.MsgThroughputIn, sum.MsgRateIn)

	sum.Publishers = merge(sum.Publishers, part.Publishers, func(p PublisherStats) string { return p.ProducerName })
	for i, p := range sum.Publishers {
		sum.Publishers[i].AverageMsgSize = average(p.MsgThroughputIn, p.MsgRateIn)
	}
	for name, own := range part.Subscriptions {
		total, ok := sum.Subscriptions[name]
		if !ok {
			total = SubscriptionStats{Consumers: []ConsumerStats{}, Properties: own.Properties}
		}
		oldest := earliest(total.EarliestMsgPublishTimeInBacklog, own.EarliestMsgPublishTimeInBacklog)
		accumulate(&total, own)
		total.BacklogSize, total.EarliestMsgPublishTimeInBacklog, total.ActiveConsumerName = max(total.BacklogSize, -1), oldest, ""
		total.Consumers = merge(total.Consumers, own.Consumers, func(c ConsumerStats) string { return c.ConsumerName })
		sum.Subscriptions[name] = total
	}
}

func average(bytes, messages Double) Double {
	if messages == 0 {
		return 0
	}
	return bytes / messages
}

// earliest passes over times that are not set.
func earliest(a, b int64) int64 {
	if a <= 0 || b <= 0 {
		return max(a, b)
	}
	return min(a, b)
}

// merge adds each item to the first of its name that this list has not added to yet.
func merge[T any](sums, items []T, name func(T) string) []T {
	taken := make([]bool, len(sums))
	for _, item := range items {
		at := 0
		for at < len(taken) && (taken[at] || name(sums[at]) != name(item)) {
			at++
		}
		if at == len(taken) {
			sums = append(slices.Clip(sums), item)
			continue
		}
		taken[at] = true
		accumulate(&sums[at], item)
	}
	return sums
}

// accumulate sums the numbers of two structs, keeps the later of two timestamps and the first of two texts, and ors the flags.
func accumulate[T any](sum *T, part T) {
	accumulateFields(reflect.ValueOf(sum).Elem(), reflect.ValueOf(part))
}

func accumulateFields(sum, part reflect.Value) {
	for field, total := range sum.Fields() {
		switch own := part.FieldByIndex(field.Index); {
		case total.Kind() == reflect.Struct:
			accumulateFields(total, own)
		case total.CanInt() && (strings.HasSuffix(field.Name, "Timestamp") || field.Name == "ProducerID" || field.Name == "AvgMessagesPerEntry"):
			total.SetInt(max(total.Int(), own.Int()))
		case total.CanInt():
			total.SetInt(total.Int() + own.Int())
		case total.CanFloat():
			total.SetFloat(total.Float() + own.Float())
		case total.Kind() == reflect.Bool:
			total.SetBool(total.Bool() || own.Bool())
		case total.Kind() == reflect.String:
			total.SetString(cmp.Or(total.String(), own.String()))
		}
	}
}
