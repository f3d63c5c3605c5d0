package web

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

func (s *Server) mountStats() {
	s.onTopic("GET /stats", auth.GetStats, s.topicStats)
	s.onTopic("GET /partitioned-stats", auth.GetStats, s.partitionedStats)
	s.onTopic("GET /internalStats", auth.GetStats, func(_ *request, name names.Topic) (any, error) {
		return engine.OnTopic(
			s.Engine,
			name,
			func(t *topic.Topic) (any, error) { return t.Report().InternalStats(), nil },
		)
	})
	s.onTopic("GET /partitioned-internalStats", auth.GetStats, s.partitionedInternalStats)
	s.onTopic("GET /internal-info", auth.GetStats, s.internalInfo)
}

func statsOptions(r *request) topic.StatsOptions {
	return topic.StatsOptions{
		SubscriptionBacklogSize: r.query("subscriptionBacklogSize") == "" || r.flag("subscriptionBacklogSize"),
		EarliestTime:            r.flag("getEarliestTimeInBacklog"),
		ExcludePublishers:       r.flag("excludePublishers"),
		ExcludeConsumers:        r.flag("excludeConsumers"),
		Lag:                     r.flag(api.LagQuery),
	}
}

func (s *Server) topicStats(r *request, name names.Topic) (any, error) {
	stats, err := engine.OnTopic(s.Engine, name, func(t *topic.Topic) (topic.Stats, error) {
		return t.Report().Stats(statsOptions(r))
	})
	stats.OwnerBroker = s.BrokerID
	if name.IsPersistent() {
		return stats.TopicStats, err
	}
	return api.NonPersistentTopicStats{
		TopicTotals:       stats.TopicTotals,
		WaitingPublishers: stats.WaitingPublishers,
		TopicIndexes:      stats.TopicIndexes,
		MsgDropRate:       stats.DropRate,
		Publishers:        stats.Publishers,
		Subscriptions:     stats.Subscriptions,
		Replication:       stats.Replication,
	}, err
}

func (s *Server) partitionedStats(r *request, name names.Topic) (_ any, err error) {
	options := statsOptions(r)
	keepsPartitions := r.query("perPartition") == "" || r.flag("perPartition")
	sum := api.NewPartitionedStats()
	sum.Metadata, err = s.Engine.OnEachPartition(name, func(t *topic.Topic) error {
		stats, err := t.Report().Stats(options)
		if err != nil {
			return err
		}
		stats.OwnerBroker = s.BrokerID
		sum.Add(t.Name().String(), stats.TopicStats)
		return nil
	})
	if !keepsPartitions {
		clear(sum.Partitions)
	}
	return sum, err
}

func (s *Server) partitionedInternalStats(_ *request, name names.Topic) (_ any, err error) {
	stats := api.PartitionedInternalStats{Partitions: map[string]api.InternalStats{}}
	stats.Metadata, err = s.Engine.OnEachPartition(name, func(t *topic.Topic) error {
		stats.Partitions[t.Name().String()] = t.Report().InternalStats()
		return nil
	})
	return stats, err
}

func (s *Server) internalInfo(_ *request, name names.Topic) (any, error) {
	byTopic := map[string]api.LedgerInfo{}
	err := s.Engine.OnPersistent(name, "Internal information", func(t *topic.Topic) error {
		byTopic[t.Name().String()] = t.Report().InternalInfo()
		return nil
	})
	if info, ok := byTopic[name.String()]; ok {
		return info, err
	}
	return struct {
		Version    int64                     `json:"version"`
		Partitions map[string]api.LedgerInfo `json:"partitions"`
	}{Partitions: byTopic}, err
}
