package web

import (
	"cmp"
	"maps"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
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

// about answers with what the engine says of the topic.
func about[T any](get func(names.Topic) (T, error)) func(*request, names.Topic) (any, error) {
	return func(_ *request, topic names.Topic) (any, error) { return get(topic) }
}

// shadowSource is the property by which a topic is created as the shadow of another.
const shadowSource = "PULSAR.SHADOW_SOURCE"

func noShadowTopics() error { return api.NotAllowed("The bundled broker does not have shadow topics") }

func (s *Server) mountMissingFeatures() {
	// answering checks that the topic exists first.
	answering := func(result any, refusal error) func(*request, names.Topic) (any, error) {
		return func(_ *request, topic names.Topic) (any, error) {
			_, err := s.Engine.Metadata(topic, false)
			return result, cmp.Or(err, refusal)
		}
	}
	s.onTopic("GET /offload", auth.Offload, answering(struct {
		api.Progress
		First api.FullMessageID `json:"firstUnoffloadedMessage"`
	}{api.Progress{Status: api.NotRun}, api.FullMessageID{MessageID: api.Earliest(), PartitionIndex: -1, BatchIndex: -1}}, nil))
	s.onTopic("PUT /offload", auth.Offload, answering(nil, api.NotAllowed("The bundled broker does not have offloading")))
	s.onTopic("GET /shadowTopics", auth.Policy("SHADOW_TOPIC"), answering(nil, nil))
	s.onTopic("PUT /shadowTopics", auth.Policy("SHADOW_TOPIC"), answering(nil, noShadowTopics()))
	s.onTopic("DELETE /shadowTopics", auth.Policy("SHADOW_TOPIC"), answering(nil, nil))
	s.onTopic("GET /getMessageIdByIndex", auth.PeekMessages, answering(nil, api.Invalid("The bundled broker does not index messages")))
}
