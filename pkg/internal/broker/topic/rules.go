package topic

import (
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/rate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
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
	group          *rate.Shared // nil outside a resource group
}

func (t *Topic) resolve(l policy.Layers) *rules {
	delayed := policy.DelayedDelivery.Effective(l)
	r := &rules{
		Layers:         l,
		maxMessageSize: int(policy.MaxMessageSize.Effective(l)),
		mustEncrypt:    policy.EncryptionRequired.Effective(l),
		group:          t.env.Policies.GroupLimit(policy.ResourceGroup.Effective(l)),
		limits: subscription.Limits{
			UnackedPerConsumer: int64(policy.MaxUnackedPerConsumer.Effective(l)),
			Unacked:            int64(policy.MaxUnackedPerSubscription.Effective(l)),
			DelayedDelivery:    delayed.Active,
		},
	}
	if delayed.Active {
		const longest = math.MaxInt64 / int64(time.Millisecond)
		r.maxDelay = time.Duration(min(delayed.MaxDelayMillis, longest)) * time.Millisecond
	}
	return r
}

// RefreshPolicies makes a change of policies or grants take effect on those who are connected.
func (t *Topic) RefreshPolicies() error {
	t.DismissUnpermitted()
	t.adminMu.Lock()
	defer t.adminMu.Unlock()
	layers, err := t.env.Policies.Layers(t.name)
	if err != nil {
		return err
	}
	return t.applyPoliciesAdminLocked(layers)
}

func (t *Topic) applyPoliciesAdminLocked(l policy.Layers) error {
	resolved := t.resolve(l)
	publish := policy.PublishRate.Effective(l)

	t.mu.Lock()
	t.rules.Store(resolved)
	t.publishLimit.Set(int64(publish.Messages), publish.Bytes, time.Second)
	t.creditLocked(&t.dispatchLimit)
	t.dispatchLimit.SetDispatch(policy.DispatchRate.Effective(l))
	for _, s := range t.subs.byName {
		s.applyRulesLocked()
	}
	for _, p := range t.producers.byName {
		if resolved.mustEncrypt && !p.spec.Encrypted {
			p.disconnectLocked("encryption is now required")
		}
	}
	hasProducers := len(t.producers.byName) > 0
	t.mu.Unlock()

	return errors.Join(t.syncDedupAdminLocked(hasProducers), t.replicators.syncAdminLocked())
}

// creditLocked raises a dispatch limit that is relative to the publish rate by what has been published since it last
// was.
func (t *Topic) creditLocked(limit *rate.Limiter) {
	limit.Credit(t.meters.in.messages.Total(), t.meters.in.bytes.Total())
}

// DismissUnpermitted disconnects the clients that have lost their right.
func (t *Topic) DismissUnpermitted() {
	t.adminMu.Lock()
	defer t.adminMu.Unlock()
	t.mu.Lock()
	producers := slices.AppendSeq(slices.Clone(t.producers.waiting), maps.Values(t.producers.byName))
	var consumers []*Consumer
	for _, s := range t.subs.byName {
		consumers = append(consumers, s.consumers...)
	}
	t.mu.Unlock()

	for _, p := range producers {
		if err := p.spec.Permit.Check(); err != nil {
			p.dismiss(err)
		}
	}
	t.producers.admitNextAdminLocked()
	for _, c := range consumers {
		if err := c.spec.Permit.Check(); err != nil && c.close(err.Error()) {
			c.spec.Events.Disconnected()
		}
	}
}
