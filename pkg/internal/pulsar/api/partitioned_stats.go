package api

import (
	"cmp"
	"reflect"
	"strings"
)

// PartitionedStats is the sum of a topic's partitions, and each of them by its name.
type PartitionedStats struct {
	TopicStats
	Metadata   PartitionedMetadata   `json:"metadata"`
	Partitions map[string]TopicStats `json:"partitions"`

	// These let Add find a client by its name, among the producers or among a subscription's consumers.
	publishers places
	consumers  map[string]places
}

// NewPartitionedStats returns the sum of no partitions.
func NewPartitionedStats() PartitionedStats {
	return PartitionedStats{
		TopicStats: TopicStats{
			Publishers:    []PublisherStats{},
			Subscriptions: map[string]SubscriptionStats{},
			Replication:   map[string]ReplicatorStats{},
		},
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
	sum.BacklogQuotaLimitSize = part.BacklogQuotaLimitSize
	sum.BacklogQuotaLimitTime = part.BacklogQuotaLimitTime
	sum.OldestBacklogMessageAgeSeconds = part.OldestBacklogMessageAgeSeconds
	sum.OldestBacklogMessageSubscription = part.OldestBacklogMessageSubscription
	if len(sum.Partitions) > 1 && earlier.OldestBacklogMessageAgeSeconds >= part.OldestBacklogMessageAgeSeconds {
		sum.OldestBacklogMessageAgeSeconds = earlier.OldestBacklogMessageAgeSeconds
		sum.OldestBacklogMessageSubscription = earlier.OldestBacklogMessageSubscription
	}
	sum.EarliestMsgPublishTimeInBacklogs = earliest(earlier.EarliestMsgPublishTimeInBacklogs,
		part.EarliestMsgPublishTimeInBacklogs)
	sum.AverageMsgSize = average(sum.MsgThroughputIn, sum.MsgRateIn)

	if sum.publishers == nil {
		sum.publishers = places{}
		sum.consumers = map[string]places{}
	}
	sum.Publishers = merge(sum.Publishers, part.Publishers, sum.publishers,
		func(p PublisherStats) string { return p.ProducerName },
		func(p *PublisherStats) { p.AverageMsgSize = average(p.MsgThroughputIn, p.MsgRateIn) })
	for name, own := range part.Subscriptions {
		total, ok := sum.Subscriptions[name]
		if !ok {
			total = SubscriptionStats{Consumers: []ConsumerStats{}, Properties: own.Properties}
			sum.consumers[name] = places{}
		}
		oldest := earliest(total.EarliestMsgPublishTimeInBacklog, own.EarliestMsgPublishTimeInBacklog)
		accumulate(&total, own)
		total.BacklogSize = max(total.BacklogSize, -1)
		total.EarliestMsgPublishTimeInBacklog = oldest
		total.ActiveConsumerName = ""
		total.Consumers = merge(total.Consumers, own.Consumers, sum.consumers[name],
			func(c ConsumerStats) string { return c.ConsumerName }, func(*ConsumerStats) {})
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

// places has the indexes in a list of the items of each name.
type places map[string][]int

// merge adds each item to the first of its name that this list has not added to yet.
// It calls done on each that has changed.
func merge[T any](sums, items []T, index places, name func(T) string, done func(*T)) []T {
	taken := map[string]int{}
	for _, item := range items {
		key := name(item)
		nth := taken[key]
		taken[key]++
		if nth < len(index[key]) {
			accumulate(&sums[index[key][nth]], item)
		} else {
			index[key] = append(index[key], len(sums))
			sums = append(sums, item)
		}
		done(&sums[index[key][nth]])
	}
	return sums
}

// accumulate sums the numbers of two structs, keeps the later of two timestamps and the first of two texts,
// and ors the flags.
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
