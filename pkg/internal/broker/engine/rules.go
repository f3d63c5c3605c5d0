package engine

import (
	"errors"
	"math"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// rules is a topic's effective policies. A value is never changed once it is shared.
// Those on the path of each message are resolved here, and the others are read from the layers when they are needed.
type rules struct {
	policy.Layers
	maxMessageSize int
	maxDelay       time.Duration
	mustEncrypt    bool
	limits         subscription.Limits
	group          *groupLimit // nil outside a resource group
}

func resolve(l policy.Layers) *rules {
	r := &rules{Layers: l, maxMessageSize: int(policy.MaxMessageSize.Effective(l)), mustEncrypt: policy.EncryptionRequired.Effective(l)}
	delayed := policy.DelayedDelivery.Effective(l)
	if delayed.Active {
		r.maxDelay = time.Duration(min(delayed.MaxDelayMillis, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
	}
	r.limits = subscription.Limits{
		UnackedPerConsumer: int64(policy.MaxUnackedPerConsumer.Effective(l)),
		Unacked:            int64(policy.MaxUnackedPerSubscription.Effective(l)),
		DelayedDelivery:    delayed.Active,
	}
	return r
}

func (e *Engine) reapplyPolicies(isAffected func(names.Topic) bool) (err error) {
	e.replicationDue.Store(true)
	clear(e.dormant)
	for name, t := range e.topics {
		if !isAffected(name) {
			continue
		}
		t.dismissUnpermitted()
		layers, failure := view(e, func(tx *storage.Tx) (policy.Layers, error) { return e.topicLayers(tx, name) })
		if failure == nil {
			failure = t.applyPolicies(layers)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// applyPolicies makes a change take effect on those who are connected. The caller holds Engine.mu.
func (t *topic) applyPolicies(l policy.Layers) error {
	t.mu.Lock()
	t.rules = resolve(l)
	t.rules.group = t.engine.groups[policy.ResourceGroup.Effective(l)]
	publish, dispatch := policy.PublishRate.Effective(l), policy.DispatchRate.Effective(l)
	t.publishLimit.set(int64(publish.Messages), publish.Bytes, time.Second)
	t.dispatchLimit.setDispatch(dispatch)
	for _, s := range t.subscriptions {
		s.applyRules()
	}
	for _, p := range t.producers {
		if t.rules.mustEncrypt && !p.spec.Encrypted {
			p.disconnect()
		}
	}
	hasProducers := len(t.producers) > 0
	t.mu.Unlock()
	return errors.Join(t.syncDedup(hasProducers), t.syncReplicators())
}
