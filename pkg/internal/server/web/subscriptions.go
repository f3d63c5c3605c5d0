package web

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
)

func (s *Server) mountSubscriptions() {
	s.onTopic("GET /subscriptions", func(_ *request, topic names.Topic) (any, error) { return s.Engine.Subscriptions(topic) })
	s.onTopic("PUT /subscription/{subscription}", func(r *request, topic names.Topic) (any, error) {
		at := api.PositionAt(api.Latest())
		if _, err := r.decodeOptional(&at); err != nil {
			return nil, err
		}
		return nil, s.Engine.CreateSubscription(topic, r.subscription(), at, r.flag("replicated"))
	})
	s.onTopic("DELETE /subscription/{subscription}", func(r *request, topic names.Topic) (any, error) {
		return nil, s.Engine.DeleteSubscription(topic, r.subscription(), r.flag("force"))
	})
}
