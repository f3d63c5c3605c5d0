// Package lag tells how far each subscription is behind, and why, from what a broker's admin API shows.
//
// The bundled broker adds a few facts to its statistics when asked, so one sample is enough. Of Apache Pulsar the same
// facts are inferred from two samples. Both ways lead to signs, and the reason follows from the signs alone.
//
// Nothing here changes anything on the broker.
package lag

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// Sample is the statistics of some topics at one moment.
type Sample struct {
	At     time.Time
	Topics []Topic
}

// Topic has one partition, of its own name, if it is not partitioned.
type Topic struct {
	rest.ListedTopic
	// PartitionCount includes the partitions that nobody has used yet, which have no statistics.
	PartitionCount int
	Partitions     []Partition
}

// Partition is a log with its subscriptions, without those that the broker keeps for itself.
type Partition struct {
	Name names.Topic
	api.TopicStats
}

const statsQuery = "?perPartition=true&getPreciseBacklog=true&subscriptionBacklogSize=false" +
	"&getEarliestTimeInBacklog=true&" + api.LagQuery + "=true"

// Take samples the topics. One that has been deleted since it was listed is left out.
func Take(ctx context.Context, client *rest.Client, listed []rest.ListedTopic) (Sample, error) {
	started := time.Now()
	topics, err := rest.Each(ctx, listed, func(ctx context.Context, topic rest.ListedTopic) (Topic, error) {
		return sampleOf(ctx, client, topic)
	})
	if err != nil {
		return Sample{}, err
	}
	topics = slices.DeleteFunc(topics, func(topic Topic) bool { return topic.PartitionCount == 0 })
	return Sample{At: started, Topics: topics}, nil
}

// sampleOf returns a topic without partitions for one that is gone.
func sampleOf(ctx context.Context, client *rest.Client, listed rest.ListedTopic) (Topic, error) {
	stats, err := rest.Get[api.PartitionedStats](ctx, client, listed.StatsPath()+statsQuery)
	if api.StatusOf(err) == http.StatusNotFound {
		return Topic{}, nil
	}
	if err != nil {
		return Topic{}, err
	}
	if !listed.IsPartitioned {
		return alone(newPartition(listed.Topic, stats.TopicStats)), nil
	}
	topic := Topic{ListedTopic: listed, PartitionCount: int(stats.Metadata.Partitions)}
	for index := range topic.PartitionCount {
		name := listed.Partition(index)
		own, exists := stats.Partitions[name.String()]
		if exists {
			topic.Partitions = append(topic.Partitions, newPartition(name, own))
		}
	}
	return topic, nil
}

func alone(p Partition) Topic {
	return Topic{ListedTopic: rest.ListedTopic{Topic: p.Name}, PartitionCount: 1, Partitions: []Partition{p}}
}

func newPartition(name names.Topic, stats api.TopicStats) Partition {
	maps.DeleteFunc(stats.Subscriptions, func(subscription string, _ api.SubscriptionStats) bool {
		return rest.IsSystemSubscription(subscription)
	})
	return Partition{Name: name, TopicStats: stats}
}

// ByName returns the partitions of all the topics.
func (s Sample) ByName() map[names.Topic]Partition {
	partitions := map[names.Topic]Partition{}
	for _, topic := range s.Topics {
		for _, partition := range topic.Partitions {
			partitions[partition.Name] = partition
		}
	}
	return partitions
}

// Keep drops every subscription but one.
func (s Sample) Keep(subscription string) {
	for _, partition := range s.ByName() {
		maps.DeleteFunc(partition.Subscriptions, func(name string, _ api.SubscriptionStats) bool {
			return name != subscription
		})
	}
}

// Gap is how far apart two samples must be. It is a little longer than the period of most rate limits.
const Gap = 1100 * time.Millisecond

// NeedsAnother reports whether some reason can be told only by comparing this sample with a later one.
func (s Sample) NeedsAnother() bool {
	for _, partition := range s.ByName() {
		if partition.Lag != nil {
			continue
		}
		if partition.PublishRateLimitedTimes > 0 && len(partition.Publishers) > 0 {
			return true
		}
		for _, subscription := range partition.Subscriptions {
			if subscription.MsgBacklog > 0 && len(subscription.Consumers) > 0 {
				return true
			}
		}
	}
	return false
}

func subscriptionPath(partition names.Topic, subscription string) string {
	return rest.TopicPath(partition) + "/subscription/" + rest.SubscriptionSegment(subscription)
}
