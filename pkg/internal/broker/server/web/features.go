package web

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// maxUpload bounds what is read of an upload that is refused.
const maxUpload = 1 << 30

// refuseMissingFeature answers every route of a feature as Pulsar does while that is off. It is nil for any other path.
func (s *Server) refuseMissingFeature(r *http.Request) (refusal error) {
	path, isAdmin := strings.CutPrefix(r.URL.Path, "/admin/")
	feature, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(path, "v2/"), "v3/"), "/")
	if !isAdmin {
		return nil
	}
	switch feature {
	case "functions", "sources", "source", "sinks", "sink", "worker", "worker-stats":
		refusal = api.Conflict("Pulsar Function Worker is not enabled, probably functionsWorkerEnabled is set to false")
		if s.Functions != nil {
			refusal = refuseBeyondWorker(feature, r.URL.Path)
		}
	case "packages":
		refusal = api.Refuse(http.StatusServiceUnavailable, "Package Management Service is not enabled in the broker.")
	case "scalable":
		refusal = api.NotAllowed("The bundled broker does not have scalable topics")
	case "metadata":
		refusal = api.NotAllowed("The bundled broker has no metadata store to migrate")
	case "namespaces":
		if strings.Count(path, "/") != 4 || !strings.HasSuffix(path, "/allowedTopicPropertyKeysForMetrics") {
			return nil
		}
		refusal = api.NotAllowed("The bundled broker does not label metrics with the properties of topics")
	case "transactions":
		if s.Engine.Settings().Transactions {
			return nil
		}
		refusal = transactionsOff()
	default:
		return nil
	}
	discardUpload(r)
	return refusal
}

// shadowSource is the property by which a topic is created as the shadow of another.
const shadowSource = "PULSAR.SHADOW_SOURCE"

func noShadowTopics() error { return api.NotAllowed("The bundled broker does not have shadow topics") }

func (s *Server) mountMissingFeatures() {
	// answering checks that the topic exists first.
	answering := func(result any, refusal error) topicHandler {
		return func(_ *request, topic names.Topic) (any, error) {
			_, err := s.Engine.Catalog.Topics.Metadata(topic, false)
			return result, cmp.Or(err, refusal)
		}
	}
	s.onTopic("GET /offload", auth.Offload, answering(struct {
		api.Progress
		First api.FullMessageID `json:"firstUnoffloadedMessage"`
	}{api.Progress{Status: api.NotRun}, api.FullMessageID{MessageID: api.Earliest(), PartitionIndex: -1, BatchIndex: -1}}, nil))
	s.onTopic(
		"PUT /offload",
		auth.Offload,
		answering(nil, api.NotAllowed("The bundled broker does not have offloading")),
	)
	s.onTopic("GET /shadowTopics", auth.Policy("SHADOW_TOPIC"), answering(nil, nil))
	s.onTopic("PUT /shadowTopics", auth.Policy("SHADOW_TOPIC"), answering(nil, noShadowTopics()))
	s.onTopic("DELETE /shadowTopics", auth.Policy("SHADOW_TOPIC"), answering(nil, nil))
	s.onTopic("GET /getMessageIdByIndex",
		auth.PeekMessages, answering(nil, api.Invalid("The bundled broker does not index messages")))
}
