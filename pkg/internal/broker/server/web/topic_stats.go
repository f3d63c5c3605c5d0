package web

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

func (s *Server) mountStats() {
	s.onTopic("GET /stats", auth.GetStats, s.topicStats)
	s.onTopic("GET /partitioned-stats", auth.GetStats, s.partitionedStats)
	s.onTopic("GET /internalStats", auth.GetStats, about(s.Engine.InternalStats))
	s.onTopic("GET /partitioned-internalStats", auth.GetStats, about(s.Engine.PartitionedInternalStats))
	s.onTopic("GET /internal-info", auth.GetStats, func(_ *request, topic names.Topic) (any, error) {
		byTopic, err := s.Engine.InternalInfo(topic)
		if info, ok := byTopic[topic.String()]; ok {
			return info, err
		}
		return struct {
			Version    int64                     `json:"version"`
			Partitions map[string]api.LedgerInfo `json:"partitions"`
		}{Partitions: byTopic}, err
	})
}

func statsOptions(r *request) engine.StatsOptions {
	return engine.StatsOptions{
		SubscriptionBacklogSize: r.query("subscriptionBacklogSize") == "" || r.flag("subscriptionBacklogSize"),
		EarliestTime:            r.flag("getEarliestTimeInBacklog"),
		ExcludePublishers:       r.flag("excludePublishers"),
		ExcludeConsumers:        r.flag("excludeConsumers"),
	}
}

func (s *Server) topicStats(r *request, topic names.Topic) (any, error) {
	stats, err := s.Engine.Stats(topic, statsOptions(r))
	stats.OwnerBroker = s.BrokerID
	if topic.IsPersistent() {
		return stats.TopicStats, err
	}
	return api.NonPersistentTopicStats{
		TopicTotals: stats.TopicTotals, WaitingPublishers: stats.WaitingPublishers, TopicIndexes: stats.TopicIndexes,
		MsgDropRate: stats.DropRate, Publishers: stats.Publishers, Subscriptions: stats.Subscriptions, Replication: stats.Replication,
	}, err
}

func (s *Server) partitionedStats(r *request, topic names.Topic) (any, error) {
	stats, err := s.Engine.PartitionedStats(topic, statsOptions(r))
	for name, partition := range stats.Partitions {
		partition.OwnerBroker = s.BrokerID
		stats.Partitions[name] = partition
	}
	if r.query("perPartition") != "" && !r.flag("perPartition") {
		clear(stats.Partitions)
	}
	return stats, err
}
