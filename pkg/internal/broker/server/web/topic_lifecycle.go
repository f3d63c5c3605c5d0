package web

import (
	"maps"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

func (s *Server) mountTopicLifecycle() {
	on := func(route string, rule auth.Rule, operate func(names.Topic) error) {
		s.onTopic(route, rule, func(_ *request, name names.Topic) (any, error) { return nil, operate(name) })
	}
	on("PUT /unload", auth.Unload, s.Engine.Unload)
	on("DELETE /truncate", auth.TenantAdmin, s.Engine.Truncate)
	s.onTopic("POST /trim", auth.Trim, func(_ *request, name names.Topic) (any, error) {
		return emptyOK{}, s.Engine.Trim(name)
	})
	on("PUT /compaction", auth.Compact, s.Engine.Compact)
	on("POST /createMissedPartitions",
		auth.All{auth.Lookup, auth.CreateTopic}, s.Engine.Catalog.Topics.CreateMissedPartitions)
	s.onTopic("GET /compaction", auth.Compact, func(_ *request, name names.Topic) (any, error) {
		return engine.OnTopic(
			s.Engine,
			name,
			func(t *topic.Topic) (api.Progress, error) { return t.CompactionStatus(), nil },
		)
	})
	s.onTopic("POST /terminate", auth.Terminate, s.onePartition("Termination of a partitioned topic is not allowed",
		func(_ *request, t *topic.Topic) (any, error) { return t.Terminate() }))
	s.onTopic("POST /terminate/partitions", auth.Terminate, s.terminatePartitions)

	s.onTopic("GET /properties", auth.GetMetadata, about(s.Engine.Properties))
	s.onTopic("PUT /properties", auth.UpdateMetadata, func(r *request, name names.Topic) (any, error) {
		var given map[string]string
		if _, err := r.decodeOptional(&given); err != nil {
			return nil, err
		}
		return nil, s.Engine.ChangeProperties(name, func(properties map[string]string) { maps.Copy(properties, given) })
	})
	s.onTopic("DELETE /properties", auth.DeleteMetadata, func(r *request, name names.Topic) (any, error) {
		return nil, s.Engine.ChangeProperties(
			name,
			func(properties map[string]string) { delete(properties, r.query("key")) },
		)
	})
	s.mountMissingFeatures()
}

func (s *Server) terminatePartitions(_ *request, name names.Topic) (any, error) {
	count, err := s.Engine.Catalog.Topics.PartitionCount(name)
	if err != nil {
		return nil, err
	}
	if count == 0 {
		return nil, api.NotAllowed(
			"Termination of a non-partitioned topic is not allowed using partitioned-terminate, " +
				"please use terminate commands",
		)
	}
	ids := map[int]api.FullMessageID{}
	err = s.Engine.OnPersistent(name, "Termination", func(t *topic.Topic) (err error) {
		_, index := t.Name().CutPartition()
		ids[index], err = t.Terminate()
		return err
	})
	return ids, err
}

// onePartition works on one persistent topic, and refuses a partitioned one with the reason.
// The work keeps the topic loaded, so it must not read the request's body.
func (s *Server) onePartition(ifPartitioned string, work func(*request, *topic.Topic) (any, error)) topicHandler {
	return func(r *request, name names.Topic) (any, error) {
		if err := s.Engine.RefusePartitioned(name, ifPartitioned); err != nil {
			return nil, err
		}
		return engine.OnStored(s.Engine, name, func(t *topic.Topic) (any, error) { return work(r, t) })
	}
}
