package lag

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// Row is a subscription, on all of a topic's partitions or on one.
type Row struct {
	Topic        string `json:"topic"`
	Subscription string `json:"subscription"`
	Messages     int64  `json:"messages"`
	IsEstimate   bool   `json:"estimated"`
	Entries      int64  `json:"entries"`
	OldestAge    int64  `json:"oldestAgeSeconds"`
	Unacked      int64  `json:"unacked"`
	Delayed      int64  `json:"delayed"`
	// ConsumerCount counts a consumer once, on however many partitions it is.
	ConsumerCount int    `json:"consumers"`
	Reason        Reason `json:"reason"`
	Advice
	// ProducersBlockedBy is the Block's cause, if the topic has one.
	ProducersBlockedBy string     `json:"producersBlockedBy,omitzero"`
	Consumers          []Consumer `json:"connected"`
	// Trend is by how many messages a second the backlog grows. It and DrainsIn need an earlier report.
	Trend    *float64 `json:"trendPerSecond,omitzero"`
	DrainsIn int64    `json:"drainsInSeconds,omitzero"`

	// worst is the partition that the reason is about.
	worst finding
}

// Consumer is summed over the row's partitions.
type Consumer struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Permits int64  `json:"permits"`
	Unacked int64  `json:"unacked"`
}

// Report has the longest backlog first.
type Report struct {
	At     time.Time
	Rows   []Row
	Blocks []Block
}

// finding is the state of a subscription on one partition.
type finding struct {
	partition    Partition
	subscription string
	stats        api.SubscriptionStats
	Count
	signs
	oldestAge int64
	reason    Reason
}

// Diagnose explains a sample. The earlier sample may be empty if the later one does not need another.
func Diagnose(ctx context.Context, client *rest.Client, earlier, sample Sample, perPartition bool) (Report, error) {
	topics := sample.Topics
	if perPartition {
		topics = splitIntoPartitions(topics)
	}
	d := diagnosis{client: client, earlier: earlier.ByName(), at: sample.At}
	parts, err := rest.Each(ctx, topics, d.ofTopic)
	if err != nil {
		return Report{}, err
	}
	report := Report{At: sample.At, Rows: []Row{}}
	for _, part := range parts {
		report.Rows = append(report.Rows, part.Rows...)
		report.Blocks = append(report.Blocks, part.Blocks...)
	}
	slices.SortStableFunc(report.Rows, func(a, b Row) int { return cmp.Compare(b.Messages, a.Messages) })
	return report, nil
}

func splitIntoPartitions(topics []Topic) []Topic {
	var split []Topic
	for _, topic := range topics {
		for _, partition := range topic.Partitions {
			split = append(split, alone(partition))
		}
	}
	return split
}

type diagnosis struct {
	client  *rest.Client
	earlier map[names.Topic]Partition
	at      time.Time
}

func (d diagnosis) ofTopic(ctx context.Context, topic Topic) (Report, error) {
	findings := map[string][]finding{}
	for _, partition := range topic.Partitions {
		for name := range partition.Subscriptions {
			findings[name] = append(findings[name], d.examine(ctx, partition, name))
		}
	}
	var report Report
	block, isBlocked := d.blockOf(ctx, topic)
	if isBlocked {
		report.Blocks = []Block{block}
	}
	for _, name := range slices.Sorted(maps.Keys(findings)) {
		row := sum(findings[name])
		row.Topic = topic.String()
		row.Advice = d.advise(ctx, topic.Topic, row)
		row.ProducersBlockedBy = block.Cause
		report.Rows = append(report.Rows, row)
	}
	return report, ctx.Err()
}

func (d diagnosis) examine(ctx context.Context, partition Partition, subscription string) finding {
	stats := partition.Subscriptions[subscription]
	f := finding{partition: partition, subscription: subscription, stats: stats}
	f.Count = partition.Backlog(ctx, d.client, subscription)
	if stats.Lag != nil && partition.Lag != nil {
		f.signs = statedSigns(stats, time.UnixMilli(partition.Lag.Now))
		f.oldestAge = stats.Lag.OldestAgeSeconds
	} else {
		before, wasThere := d.earlier[partition.Name].Subscriptions[subscription]
		if !wasThere {
			before = stats
		}
		f.signs = inferredSigns(before, stats, partition.OngoingTxnCount)
		if stats.EarliestMsgPublishTimeInBacklog > 0 {
			f.oldestAge = int64(d.at.Sub(time.UnixMilli(stats.EarliestMsgPublishTimeInBacklog)).Seconds())
		}
	}
	if f.Messages == 0 {
		f.oldestAge = 0
	}
	f.reason = reasonFor(stats, f.Messages, f.signs)
	return f
}

// sum makes one row of a subscription's partitions.
func sum(findings []finding) Row {
	worst := slices.MaxFunc(findings, func(a, b finding) int {
		return cmp.Or(cmp.Compare(a.reason.severity(), b.reason.severity()), cmp.Compare(a.Messages, b.Messages))
	})
	row := Row{Subscription: worst.subscription, Reason: worst.reason, worst: worst}
	type identity struct{ name, address string }
	consumers := map[identity]Consumer{}
	for _, f := range findings {
		row.Messages += f.Messages
		row.IsEstimate = row.IsEstimate || f.IsEstimate
		row.Entries += f.stats.MsgBacklog
		row.OldestAge = max(row.OldestAge, f.oldestAge)
		row.Unacked += f.stats.UnackedMessages
		row.Delayed += f.stats.MsgDelayed
		for _, stats := range f.stats.Consumers {
			who := identity{stats.ConsumerName, strings.TrimPrefix(stats.Address, "/")}
			consumer := consumers[who]
			consumer.Name = who.name
			consumer.Address = who.address
			consumer.Permits += max(stats.AvailablePermits, 0)
			consumer.Unacked += stats.UnackedMessages
			consumers[who] = consumer
		}
	}
	row.Consumers = slices.AppendSeq([]Consumer{}, maps.Values(consumers))
	slices.SortFunc(row.Consumers, func(a, b Consumer) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Address, b.Address))
	})
	row.ConsumerCount = len(row.Consumers)
	return row
}
