package web

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

const subscriptionPath = "/subscription/{subscription}"

func (s *Server) mountSubscriptions() {
	s.onTopic("GET /subscriptions", auth.GetSubscriptions, about(s.Engine.Subscriptions))
	s.onTopic("PUT "+subscriptionPath, auth.Subscribe, func(r *request, name names.Topic) (any, error) {
		at := api.PositionAt(api.Latest())
		if _, err := r.decodeOptional(&at); err != nil {
			return nil, err
		}
		if r.flag("replicated") {
			r.warn(api.ReplicatedIsRecorded)
		}
		return nil, s.Engine.CreateSubscription(name, r.subscription(), at, r.flag("replicated"))
	})
	s.onTopic("DELETE "+subscriptionPath, auth.Unsubscribe, func(r *request, name names.Topic) (any, error) {
		return nil, s.Engine.DeleteSubscription(name, r.subscription(), r.flag("force"))
	})
	s.mountSubscriptionSettings()
	s.mountCursorMoves()
}

func (s *Server) mountSubscriptionSettings() {
	const properties = subscriptionPath + "/properties"
	const replicated = subscriptionPath + "/replicatedSubscriptionStatus"
	s.onTopic("GET "+properties, auth.Consume, func(r *request, name names.Topic) (any, error) {
		var first map[string]string
		err := s.Engine.ReadSubscription(name, r.subscription(), func(sub *topic.Subscription) {
			if first == nil {
				first = sub.Properties()
			}
		})
		return first, err
	})
	s.onTopic("PUT "+properties, auth.Subscribe, withBody(setting(s, (*topic.Subscription).SetProperties)))
	s.onTopic("GET "+replicated, auth.GetReplicated, func(r *request, name names.Topic) (any, error) {
		byTopic := map[string]bool{}
		err := s.Engine.ReadSubscription(name, r.subscription(), func(sub *topic.Subscription) {
			byTopic[sub.Topic().Name().String()] = sub.IsReplicated()
		})
		return byTopic, err
	})
	s.onTopic("POST "+replicated, auth.SetReplicated, func(r *request, name names.Topic) (any, error) {
		var isReplicated bool
		if err := r.decode(&isReplicated); err != nil {
			return nil, err
		}
		if isReplicated {
			r.warn(api.ReplicatedIsRecorded)
		}
		return nil, setting(s, (*topic.Subscription).SetReplicated)(name, r.subscription(), isReplicated)
	})
}

func (s *Server) mountCursorMoves() {
	on := func(path string, rule auth.Rule, handle topicHandler) {
		s.onTopic("POST "+subscriptionPath+path, rule, handle)
	}
	on("/skip/{number}", auth.Skip, withNumber(unlessPartitioned(s,
		"Skip messages on a partitioned topic is not allowed", s.skip)))
	on("/skip_all", auth.Skip, func(r *request, name names.Topic) (any, error) {
		return nil, s.Engine.ChangeSubscription(name, r.subscription(), func(sub *topic.Subscription) error {
			sub.ClearBacklog()
			return nil
		})
	})
	on("/resetcursor", auth.ResetCursor, withBody(unlessPartitioned(s,
		"Reset-cursor at position is not allowed for partitioned-topic", moving(s, (*topic.Subscription).Reset))))
	on("/resetcursor/{number}", auth.ResetCursor, withNumber(moving(s, (*topic.Subscription).ResetToTime)))
	on("/expireMessages", auth.ExpireMessages, withBody(unlessPartitioned(s,
		"Expire message at position is not supported for partitioned-topic",
		moving(s, (*topic.Subscription).ExpireThrough))))
	on("/expireMessages/{number}", auth.ExpireMessages, withNumber(s.Engine.Expire))
	s.onTopic("POST /all_subscription/expireMessages/{number}", auth.ExpireMessages,
		withNumber(func(name names.Topic, _ string, seconds int64) error { return s.Engine.ExpireAll(name, seconds) }))
}

func (s *Server) skip(name names.Topic, subscription string, count int64) error {
	if count < 0 {
		return api.Invalid("The number of messages to skip must be 0 or more")
	}
	return moving(s, (*topic.Subscription).Skip)(name, subscription, count)
}

// subscriptionChange changes a subscription by a value from the request.
type subscriptionChange[T any] = func(name names.Topic, subscription string, value T) error

func moving[T any](s *Server, move func(*topic.Subscription, T) error) subscriptionChange[T] {
	return func(name names.Topic, subscription string, value T) error {
		return s.Engine.ChangeSubscription(
			name,
			subscription,
			func(sub *topic.Subscription) error { return move(sub, value) },
		)
	}
}

func setting[T any](s *Server, set func(*topic.Subscription, T)) subscriptionChange[T] {
	return moving(s, func(sub *topic.Subscription, value T) error {
		set(sub, value)
		return nil
	})
}

func unlessPartitioned[T any](s *Server, reason string, change subscriptionChange[T]) subscriptionChange[T] {
	return func(name names.Topic, subscription string, value T) error {
		if err := s.Engine.RefusePartitioned(name, reason); err != nil {
			return err
		}
		return change(name, subscription, value)
	}
}

// withBody takes the value from the request's body.
func withBody[T any](change subscriptionChange[T]) topicHandler {
	return func(r *request, name names.Topic) (any, error) {
		var body T
		if err := r.decode(&body); err != nil {
			return nil, err
		}
		return nil, change(name, r.subscription(), body)
	}
}

// withNumber takes the value from the path.
func withNumber(change subscriptionChange[int64]) topicHandler {
	return func(r *request, name names.Topic) (any, error) {
		number, err := r.intParam("number")
		if err != nil {
			return nil, err
		}
		return nil, change(name, r.subscription(), number)
	}
}
