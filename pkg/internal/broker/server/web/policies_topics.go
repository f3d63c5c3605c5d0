package web

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// mountTopicPolicies has the routes of a topic's policies that do not fit the table.
func (s *Server) mountTopicPolicies() {
	s.onTopic("DELETE /policies", auth.Policy("MAX_PRODUCERS"), func(_ *request, topic names.Topic) (any, error) {
		return nil, s.Engine.Catalog.Policies.ClearTopic(topic)
	})

	s.onTopicPolicy(
		"GET /replication",
		auth.Policy("REPLICATION"),
		reading(func(r *request, own policy.Set, l policy.Layers) any {
			if r.flag("applied") {
				return api.Set(policy.ReplicationClusters.Effective(l))
			}
			return stored(own, policy.ReplicationClusters)
		}),
	)
	s.onTopic("POST /replication", auth.Policy("REPLICATION"), func(r *request, topic names.Topic) (any, error) {
		clusters, err := r.clusters()
		if err != nil {
			return nil, err
		}
		return nil, s.Engine.Catalog.Policies.SetTopicClusters(topic, r.flag("isGlobal"), clusters)
	})
	s.onTopicPolicy("DELETE /replication", auth.Policy("REPLICATION"), removing(policy.ReplicationClusters))

	s.onTopicPolicy(
		"GET /{subscription}/dispatchRate",
		auth.Policy("RATE"),
		reading(func(r *request, own policy.Set, l policy.Layers) any {
			if r.flag("applied") {
				return policy.DispatchRateOf(r.formParam("subscription"), l)
			}
			if rate, ok := entriesIn(own, policy.OwnDispatchRates)[r.formParam("subscription")]; ok {
				return rate
			}
			return nil
		}),
	)
	s.onTopicPolicy("POST /{subscription}/dispatchRate", auth.Policy("RATE"), func(r *request, h holder) (any, error) {
		var rate api.DispatchRate
		if err := r.decode(&rate); err != nil {
			return nil, err
		}
		return nil, changeEntries(
			h,
			policy.OwnDispatchRates,
			func(rates map[string]api.DispatchRate, _ policy.Change) error {
				rates[r.formParam("subscription")] = rate
				return nil
			},
		)
	})
	s.onTopicPolicy(
		"DELETE /{subscription}/dispatchRate",
		auth.Policy("RATE"),
		func(r *request, h holder) (any, error) {
			return nil, changeEntries(
				h,
				policy.OwnDispatchRates,
				func(rates map[string]api.DispatchRate, _ policy.Change) error {
					delete(rates, r.formParam("subscription"))
					return nil
				},
			)
		},
	)
}
