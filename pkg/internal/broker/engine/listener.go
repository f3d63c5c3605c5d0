package engine

import (
	"errors"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/txn"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// This file has what the catalog and the transaction coordinator ask of the registry.

// TopicsCreated implements catalog.Listener.
func (r *registry) TopicsCreated(list []names.Topic) {
	now := r.env.Now().UnixMilli()
	for _, name := range list {
		r.sleepers.put(name, sleeper{idleSince: now})
	}
	r.replicated.addTopics(list)
}

// PoliciesChanged implements catalog.Listener. It loads no topic.
func (r *registry) PoliciesChanged(scope catalog.Scope) (err error) {
	for _, s := range r.inScope(scope) {
		err = errors.Join(err, s.ifLoaded((*topic.Topic).RefreshPolicies))
	}
	// This comes second, so that it covers a topic that has left memory meanwhile under the old policies.
	if !scope.KeepsDeadlines {
		r.sleepers.outdate(scope)
		r.replicated.addScope(scope)
	}
	return err
}

// GrantsChanged implements catalog.Listener.
func (r *registry) GrantsChanged(scope catalog.Scope) {
	for _, s := range r.inScope(scope) {
		_ = s.ifLoaded(func(t *topic.Topic) error { // The work cannot fail.
			t.DismissUnpermitted()
			return nil
		})
	}
}

func (r *registry) inScope(scope catalog.Scope) []*slot {
	if len(scope.Topics) > 0 {
		return r.among(scope.Topics)
	}
	return slices.DeleteFunc(r.all(), func(s *slot) bool { return !scope.Has(s.name) })
}

// participants implements txn.Topics.
type participants struct{ r *registry }

func (p participants) Visit(name names.Topic, visit func(txn.Participant)) error {
	if !name.IsPersistent() {
		return nil
	}
	err := p.r.with(name, purpose{}, func(t *topic.Topic) error {
		visit(t)
		return nil
	})
	if isMissing(err) {
		return nil
	}
	return err
}

func (p participants) Save(list []txn.Participant, more func(*storage.Tx) error) error {
	topics := make([]*topic.Topic, len(list))
	for i, participant := range list {
		topics[i] = participant.(*topic.Topic) // Visit and the topics themselves give the coordinator no others.
	}
	return p.r.env.Saver.SaveWith(topics, more)
}
