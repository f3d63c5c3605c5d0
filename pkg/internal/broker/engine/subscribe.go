package engine

import (
	"net"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// ConsumerSpec is what a client asks for.
type ConsumerSpec struct {
	Topic        names.Topic
	Subscription string
	Name         string
	ID           int64
	Type         api.SubscriptionType
	Priority     int32
	Keys         subscription.KeyPolicy
	Epoch        int64
	Metadata     map[string]string

	Schema         *schema.Schema
	ReadCompacted  bool
	MayCreateTopic bool

	// These apply only if the subscription is new.
	Durable, Replicated bool
	FromEarliest        bool
	Properties          map[string]string
	// Start and Rollback apply only if it is not durable, too.
	Start    *api.MessageID
	Rollback time.Duration

	Client Client
	Permit Permit
	Events ConsumerEvents
}

// ConsumerEvents is how a client is sent messages and news. The methods do not block, and do not call back into the engine.
type ConsumerEvents interface {
	subscription.Sink
	// Attached says that Subscribe succeeds, before any message is delivered and before Disconnected.
	Attached()
	// ReachedEnd says that the topic is terminated, and that the subscription has acknowledged all of it.
	ReachedEnd()
	// Disconnected says that the client should look the topic up and subscribe again.
	Disconnected()
}

// Subscribe attaches a consumer, and creates its topic and subscription if the policies allow.
func (e *Engine) Subscribe(spec ConsumerSpec) (*Consumer, error) {
	if spec.Subscription == "" {
		return nil, refuse(pb.ServerError_ProducerBusy, "Empty subscription name") // Pulsar's code, odd as it is.
	}
	if err := checkSubscriptionName(spec.Subscription); err != nil {
		return nil, err
	}
	if spec.ReadCompacted && (!spec.Topic.IsPersistent() || spec.Type != api.Exclusive && spec.Type != api.Failover) {
		return nil, refuse(pb.ServerError_NotAllowedError, "readCompacted only allowed on failover or exclusive subscriptions of persistent topics")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := spec.Permit.check(); err != nil {
		return nil, err
	}
	t, err := e.loadOrCreate(spec.Topic, &firstUse{isWanted: spec.MayCreateTopic, refusal: api.NotFound("Topic %s does not exist", spec.Topic)})
	if err != nil {
		return nil, err
	}
	if err := t.checkConsumer(spec); err != nil {
		return nil, err
	}
	if err := t.acceptConsumerSchema(spec.Schema); err != nil {
		return nil, err
	}
	for {
		s := t.sub(spec.Subscription)
		if s == nil {
			if s, err = t.createSubFor(spec); err != nil {
				return nil, err
			}
		}
		// One that is not durable may have gone with its last consumer meanwhile.
		if c, err := s.attach(spec); c != nil || err != nil {
			return c, err
		}
	}
}

// subscriber identifies a consumer across its connections, for the subscribe rate.
type subscriber struct {
	host, name string
	id         int64
}

func (t *topic) checkConsumer(spec ConsumerSpec) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	layers := t.rules.Layers
	if !slices.Contains(policy.SubscriptionTypes.Effective(layers), spec.Type) {
		return refuse(pb.ServerError_NotAllowedError, "Topic[{%s}] doesn't support %s sub type!", t.name, spec.Type)
	}
	if rate := policy.SubscribeRate.Effective(layers); rate.PerConsumer > 0 && !t.allowsSubscribe(spec, rate) {
		return refuse(pb.ServerError_NotAllowedError, "Subscribe limited by subscribe rate limit per consumer.")
	}
	if limit := policy.MaxConsumers.Effective(layers); limit > 0 && t.consumerCount() >= int(limit) {
		return refuse(pb.ServerError_ConsumerBusy, "Topic reached max consumers limit")
	}
	return nil
}

func (t *topic) allowsSubscribe(spec ConsumerSpec, rate api.SubscribeRate) bool {
	now := t.engine.now()
	for who, l := range t.subscribeLimits {
		if now.Sub(l.filledAt) > l.period {
			delete(t.subscribeLimits, who)
		}
	}
	host, _, _ := net.SplitHostPort(spec.Client.Address())
	who := subscriber{host, spec.Name, spec.ID}
	if t.subscribeLimits == nil {
		t.subscribeLimits = map[subscriber]*limiter{}
	}
	if t.subscribeLimits[who] == nil {
		t.subscribeLimits[who] = new(limiter)
	}
	l := t.subscribeLimits[who]
	l.set(int64(rate.PerConsumer), 0, seconds(rate.PeriodSeconds))
	if l.wait(now) > 0 {
		return false
	}
	l.charge(now, 1, 0)
	return true
}

func (t *topic) createSubFor(spec ConsumerSpec) (*sub, error) {
	if spec.Durable && t.stream != nil && !policy.AutoSubscriptionCreation.Effective(t.rules.Layers).Allowed {
		return nil, refuse(pb.ServerError_SubscriptionNotFound, "Subscription does not exist")
	}
	start, err := t.startFor(spec)
	if err != nil {
		return nil, err
	}
	return t.createSub(spec.Subscription, start, subOptions{isDurable: spec.Durable, replicated: spec.Replicated, properties: spec.Properties})
}

func (t *topic) startFor(spec ConsumerSpec) (storage.Seq, error) {
	if t.stream == nil {
		return 0, nil
	}
	if !spec.Durable && spec.Rollback > 0 {
		return t.rewindTo(t.engine.now().Add(-spec.Rollback).UnixMilli())
	}
	start := api.Latest()
	if spec.FromEarliest {
		start = api.Earliest()
	}
	// A start beyond the next entry falls back to the initial position.
	if !spec.Durable && spec.Start != nil && spec.Start.Compare(t.stream.ID(t.stream.End())) <= 0 {
		start = *spec.Start
	}
	seq, _, err := t.find(start, spec.ReadCompacted)
	return seq, err
}

// attach returns neither a consumer nor an error if the subscription is gone.
func (s *sub) attach(spec ConsumerSpec) (*Consumer, error) {
	t := s.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.subscriptions[s.name] != s {
		return nil, nil
	}
	now := t.engine.now()
	c := &Consumer{sub: s, spec: spec, connectedAt: now}
	c.core = subscription.Consumer{Name: spec.Name, Type: spec.Type, Priority: spec.Priority, Keys: spec.Keys, Epoch: spec.Epoch, Sink: sink{c}}
	if err := s.admit(c, now); err != nil {
		if !s.isDurable && len(s.consumers) == 0 {
			s.drop()
		}
		return nil, err
	}
	spec.Events.Attached()
	s.consumers, s.lastType, s.lastActive = append(s.consumers, c), spec.Type, now
	if spec.Replicated && !s.replicated {
		s.replicated = true
		s.markUnsaved()
	}
	s.wake()
	return c, nil
}

func (s *sub) admit(c *Consumer, now time.Time) error {
	t := s.topic
	switch {
	case t.stream != nil && s.isDurable && !c.spec.Durable:
		return refuse(pb.ServerError_NotAllowedError, "Durable subscription with the same name already exists.")
	case t.stream != nil && !s.isDurable && c.spec.Durable:
		return refuse(pb.ServerError_NotAllowedError, "NonDurable subscription with the same name already exists.")
	}
	err := s.core.CanAdd(&c.core)
	if limit := policy.MaxConsumersPerSubscription.Effective(t.rules.Layers); err == nil && limit > 0 && len(s.consumers) >= int(limit) {
		return refuse(pb.ServerError_ConsumerBusy, "Subscription reached max consumers limit")
	}
	if err == nil {
		err = s.core.Add(&c.core, now.UnixMilli())
	}
	if err == nil {
		return nil
	}
	refusal := AsRefusal(err)
	if s.core.Type() == api.Exclusive || refusal.Code == pb.ServerError_ConsumerAssignError {
		for _, holder := range s.consumers {
			refusal.Holders = append(refusal.Holders, holder.spec.Client)
		}
	}
	return refusal
}
