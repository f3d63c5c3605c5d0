package web

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
)

func (s *Server) mountTopics() {
	s.onDomain("GET", func(_ *request, ns names.Namespace, domain names.Domain) (any, error) {
		return fullNames(s.Engine.Topics(ns, domain))
	})
	s.onDomain("GET /partitioned", func(_ *request, ns names.Namespace, domain names.Domain) (any, error) {
		return fullNames(s.Engine.PartitionedTopics(ns, domain))
	})
	s.onTopic("PUT", s.createTopic)
	s.onTopic("DELETE", func(r *request, topic names.Topic) (any, error) {
		return nil, s.Engine.DeleteTopic(topic, r.flag("force"))
	})
	s.onTopic("GET /partitions", func(r *request, topic names.Topic) (any, error) {
		return s.Engine.Metadata(topic, r.flag("checkAllowAutoCreation"))
	})
	s.onTopic("PUT /partitions", s.createPartitionedTopic)
	s.onTopic("POST /partitions", func(r *request, topic names.Topic) (any, error) {
		var count int32
		if err := r.decode(&count); err != nil {
			return nil, err
		}
		return nil, s.Engine.GrowPartitionedTopic(topic, count)
	})
	s.onTopic("DELETE /partitions", func(r *request, topic names.Topic) (any, error) {
		return nil, s.Engine.DeletePartitionedTopic(topic, r.flag("force"))
	})
	s.onTopic("GET /stats", s.topicStats)

	s.onTopic("GET /permissions", func(_ *request, topic names.Topic) (any, error) { return s.Engine.TopicGrants(topic) })
	s.onTopic("POST /permissions/{role}", func(r *request, topic names.Topic) (any, error) {
		var actions []api.Action
		if err := r.decode(&actions); err != nil {
			return nil, err
		}
		return nil, s.Engine.GrantOnTopic(topic, r.param("role"), actions)
	})
	s.onTopic("DELETE /permissions/{role}", func(r *request, topic names.Topic) (any, error) {
		return nil, s.Engine.GrantOnTopic(topic, r.param("role"), nil)
	})
}

func (s *Server) createTopic(r *request, topic names.Topic) (any, error) {
	var properties map[string]string
	body, err := r.body()
	if body != nil && string(body) != `""` { // Some clients send an empty string for no body.
		err = api.Unmarshal(body, &properties)
	}
	if err != nil {
		return nil, err
	}
	return nil, s.Engine.CreateTopic(topic, properties)
}

func (s *Server) createPartitionedTopic(r *request, topic names.Topic) (any, error) {
	var metadata api.PartitionedMetadata
	var into any = &metadata.Partitions
	if r.mediaType() == api.PartitionedMetadataType {
		into = &metadata
	}
	if err := r.decode(into); err != nil {
		return nil, err
	}
	return nil, s.Engine.CreatePartitionedTopic(topic, metadata.Partitions, metadata.Properties)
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
	if stats.OwnerBroker = s.BrokerID; topic.IsPersistent() {
		return stats.TopicStats, err
	}
	return api.NonPersistentTopicStats{
		TopicTotals: stats.TopicTotals, WaitingPublishers: stats.WaitingPublishers, TopicIndexes: stats.TopicIndexes,
		MsgDropRate: stats.DropRate, Publishers: stats.Publishers, Subscriptions: stats.Subscriptions,
	}, err
}
