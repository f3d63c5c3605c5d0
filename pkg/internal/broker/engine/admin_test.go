package engine_test

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// This file has the admin operations that the tests make, by the way that the REST API makes them.

func (r *rig) Stats(name names.Topic, options topic.StatsOptions) (topic.Stats, error) {
	return engine.OnTopic(
		r.Engine,
		name,
		func(t *topic.Topic) (topic.Stats, error) { return t.Report().Stats(options) },
	)
}

func (r *rig) InternalStats(name names.Topic) (api.InternalStats, error) {
	return engine.OnTopic(r.Engine, name, func(t *topic.Topic) (api.InternalStats, error) {
		return t.Report().InternalStats(), nil
	})
}

func (r *rig) Skip(name names.Topic, subscription string, count int64) error {
	return r.ChangeSubscription(name, subscription, func(s *topic.Subscription) error { return s.Skip(count) })
}

func (r *rig) ClearBacklog(name names.Topic, subscription string) error {
	return r.ChangeSubscription(name, subscription, func(s *topic.Subscription) error {
		s.ClearBacklog()
		return nil
	})
}

func (r *rig) ResetCursor(name names.Topic, subscription string, to api.Position) error {
	return r.ChangeSubscription(name, subscription, func(s *topic.Subscription) error { return s.Reset(to) })
}

func (r *rig) ResetCursorToTime(name names.Topic, subscription string, millis int64) error {
	return r.ChangeSubscription(name, subscription, func(s *topic.Subscription) error { return s.ResetToTime(millis) })
}

func (r *rig) ExpireThrough(name names.Topic, subscription string, at api.Position) error {
	return r.ChangeSubscription(name, subscription, func(s *topic.Subscription) error { return s.ExpireThrough(at) })
}

// loaded is for a test that does nothing to take the topic out of memory before it has used it.
func (r *rig) loaded(name names.Topic) *topic.Topic {
	return must(engine.OnTopic(r.Engine, name, func(t *topic.Topic) (*topic.Topic, error) { return t, nil }))
}

func (r *rig) txnStats(name string) topic.TxnStats { return r.loaded(named(name)).TxnStats() }

func (r *rig) Terminate(name names.Topic) (api.FullMessageID, error) {
	return engine.OnStored(r.Engine, name, (*topic.Topic).Terminate)
}

func (r *rig) CompactionStatus(name names.Topic) (api.Progress, error) {
	return engine.OnTopic(
		r.Engine,
		name,
		func(t *topic.Topic) (api.Progress, error) { return t.CompactionStatus(), nil },
	)
}

func (r *rig) LastID(name names.Topic) (api.FullMessageID, error) {
	return engine.OnStored(
		r.Engine,
		name,
		func(t *topic.Topic) (api.FullMessageID, error) { return t.Messages().LastID() },
	)
}

func (r *rig) Peek(name names.Topic, subscription string, position int64) (topic.Entry, error) {
	return engine.OnStored(r.Engine, name, func(t *topic.Topic) (topic.Entry, error) {
		return t.Messages().Peek(subscription, position)
	})
}

func (r *rig) Transaction(id api.TxnID) (api.TxnMetadata, error) {
	record, err := r.Txns.Get(id)
	if err != nil {
		return api.TxnMetadata{}, err
	}
	return r.DescribeTxn(id, record)
}

func (r *rig) grant(name, role string, actions ...api.Action) error {
	return r.Catalog.Grants.Set(named(name).Namespace,
		catalog.TopicGrant{Topic: named(name), Role: role, Actions: actions})
}
