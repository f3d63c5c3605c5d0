package web

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

func (s *Server) mountSubscriptions() {
	s.onTopic("GET /subscriptions", auth.GetSubscriptions, func(_ *request, topic names.Topic) (any, error) { return s.Engine.Subscriptions(topic) })
	s.onTopic("PUT /subscription/{subscription}", auth.Subscribe, func(r *request, topic names.Topic) (any, error) {
		at := api.PositionAt(api.Latest())
		if _, err := r.decodeOptional(&at); err != nil {
			return nil, err
		}
		return nil, s.Engine.CreateSubscription(topic, r.subscription(), at, r.flag("replicated"))
	})
	s.onTopic("DELETE /subscription/{subscription}", auth.Unsubscribe, func(r *request, topic names.Topic) (any, error) {
		return nil, s.Engine.DeleteSubscription(topic, r.subscription(), r.flag("force"))
	})
	s.mountSubscriptionSettings()
	s.mountCursorMoves()
}

func (s *Server) mountSubscriptionSettings() {
	s.onTopic("GET /subscription/{subscription}/properties", auth.Consume, func(r *request, topic names.Topic) (any, error) {
		return s.Engine.SubscriptionProperties(topic, r.subscription())
	})
	s.onTopic("PUT /subscription/{subscription}/properties", auth.Subscribe, withBody(s.Engine.SetSubscriptionProperties))
	s.onTopic("GET /subscription/{subscription}/replicatedSubscriptionStatus", auth.GetReplicated, func(r *request, topic names.Topic) (any, error) {
		return s.Engine.Replicated(topic, r.subscription())
	})
	s.onTopic("POST /subscription/{subscription}/replicatedSubscriptionStatus", auth.SetReplicated, withBody(s.Engine.SetReplicated))
}

func (s *Server) mountCursorMoves() {
	s.onTopic("POST /subscription/{subscription}/skip/{number}", auth.Skip, withNumber(s.Engine.Skip))
	s.onTopic("POST /subscription/{subscription}/skip_all", auth.Skip, func(r *request, topic names.Topic) (any, error) {
		return nil, s.Engine.ClearBacklog(topic, r.subscription())
	})
	s.onTopic("POST /subscription/{subscription}/resetcursor", auth.ResetCursor, withBody(s.Engine.ResetCursor))
	s.onTopic("POST /subscription/{subscription}/resetcursor/{number}", auth.ResetCursor, withNumber(s.Engine.ResetCursorToTime))
	s.onTopic("POST /subscription/{subscription}/expireMessages", auth.ExpireMessages, withBody(s.Engine.ExpireThrough))
	s.onTopic("POST /subscription/{subscription}/expireMessages/{number}", auth.ExpireMessages, withNumber(s.Engine.Expire))
	s.onTopic("POST /all_subscription/expireMessages/{number}", auth.ExpireMessages, withNumber(func(topic names.Topic, _ string, seconds int64) error {
		return s.Engine.ExpireAll(topic, seconds)
	}))
}

// withBody changes a subscription by what the request's body says.
func withBody[T any](change func(names.Topic, string, T) error) topicHandler {
	return func(r *request, topic names.Topic) (any, error) {
		var body T
		if err := r.decode(&body); err != nil {
			return nil, err
		}
		return nil, change(topic, r.subscription(), body)
	}
}

// withNumber changes a subscription by the number in the path.
func withNumber(change func(names.Topic, string, int64) error) topicHandler {
	return func(r *request, topic names.Topic) (any, error) {
		number, err := r.intParam("number")
		if err != nil {
			return nil, err
		}
		return nil, change(topic, r.subscription(), number)
	}
}
