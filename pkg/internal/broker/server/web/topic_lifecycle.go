package web

import (
	"maps"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

func (s *Server) mountTopicLifecycle() {
	on := func(route string, rule auth.Rule, operate func(names.Topic) error) {
		s.onTopic(route, rule, func(_ *request, topic names.Topic) (any, error) { return nil, operate(topic) })
	}
	on("PUT /unload", auth.Unload, s.Engine.Unload)
	on("DELETE /truncate", auth.TenantAdmin, s.Engine.Truncate)
	on("POST /trim", auth.Trim, s.Engine.Trim)
	on("PUT /compaction", auth.Compact, s.Engine.Compact)
	on("POST /createMissedPartitions", auth.All{auth.Lookup, auth.CreateTopic}, s.Engine.CreateMissedPartitions)
	s.onTopic("GET /compaction", auth.Compact, about(s.Engine.CompactionStatus))
	s.onTopic("POST /terminate", auth.Terminate, about(s.Engine.Terminate))
	s.onTopic("POST /terminate/partitions", auth.Terminate, about(s.Engine.TerminatePartitions))

	s.onTopic("GET /properties", auth.GetMetadata, about(s.Engine.Properties))
	s.onTopic("PUT /properties", auth.UpdateMetadata, func(r *request, topic names.Topic) (any, error) {
		var given map[string]string
		if _, err := r.decodeOptional(&given); err != nil {
			return nil, err
		}
		return nil, s.Engine.ChangeProperties(topic, func(properties map[string]string) { maps.Copy(properties, given) })
	})
	s.onTopic("DELETE /properties", auth.DeleteMetadata, func(r *request, topic names.Topic) (any, error) {
		return nil, s.Engine.ChangeProperties(topic, func(properties map[string]string) { delete(properties, r.query("key")) })
	})
	s.mountMissingFeatures()
}
