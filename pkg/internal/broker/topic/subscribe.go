package topic

import (
	"errors"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/rate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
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

	// Role is the client's, for the log.
	Role   string
	Client Client
	Permit Permit
	Events ConsumerEvents
}

// ConsumerEvents is how a client is sent messages and news.
// The methods do not block, and do not call back into the topic.
type ConsumerEvents interface {
	// Attached says that Subscribe succeeds, before any message is delivered and before Disconnected.
	Attached()
	// Writable is false while the consumer should be sent nothing, whatever its permits. Call Resume when that ends.
	// isRead says that the entry has been read already, and would have to be read again.
	Writable(isRead bool) bool
	// Deliver may keep the entry's bytes, until it releases the source's buffer.
	Deliver(delivery subscription.Delivery, source Source)
	// SetActive tells a Failover consumer whether it is the one that receives.
	SetActive(bool)
	// ReachedEnd says that the topic is terminated, and that the subscription has acknowledged all of it.
	ReachedEnd()
	// Disconnected says that the client should look the topic up and subscribe again.
	Disconnected()
}

// Check has the refusals that need no topic.
func (spec ConsumerSpec) Check() error {
	if strings.TrimSpace(spec.Subscription) == "" {
		return refusal.New(pb.ServerError_ProducerBusy, "Empty subscription name") // Pulsar's code, odd as it is.
	}
	if err := subscription.CheckConsumerName(spec.Subscription, spec.Topic.IsPersistent()); err != nil {
		return err
	}
	hasOneReader := spec.Type == api.Exclusive || spec.Type == api.Failover
	if spec.ReadCompacted && (!spec.Topic.IsPersistent() || !hasOneReader) {
		return refusal.NotAllowed(
			"readCompacted only allowed on failover or exclusive subscriptions of persistent topics",
		)
	}
	return spec.Permit.Check()
}

// errSubscriptionGone says that a subscription has gone since it was looked up, as one that is not durable does with
// its last consumer.
var errSubscriptionGone = errors.New("the subscription is gone")

// Subscribe attaches a consumer, whose spec has been checked, and creates its subscription if the policies allow.
func (t *Topic) Subscribe(spec ConsumerSpec) (*Consumer, error) {
	if err := t.subs.checkConsumer(spec); err != nil {
		return nil, err
	}
	if err := t.acceptConsumerSchema(spec.Schema); err != nil {
		return nil, err
	}
	for {
		var options *subscriptionOptions
		if t.Subscription(spec.Subscription) == nil {
			var err error
			options, err = t.subs.optionsFor(spec)
			if err != nil {
				return nil, err
			}
		}
		c, err := t.subs.attach(spec, options)
		if !errors.Is(err, errSubscriptionGone) {
			return c, err
		}
	}
}

func (ss *subscriptionSet) checkConsumer(spec ConsumerSpec) error {
	t := ss.t
	if !slices.Contains(policy.SubscriptionTypes.Effective(t.layers()), spec.Type) {
		return refusal.NotAllowed("Topic[{%s}] doesn't support %s sub type!", t.name, spec.Type)
	}
	limit := policy.SubscribeRate.Effective(t.layers())
	t.mu.Lock()
	defer t.mu.Unlock()
	if limit.PerConsumer > 0 && !ss.allowsSubscribeLocked(spec, limit) {
		return refusal.NotAllowed("Subscribe limited by subscribe rate limit per consumer.")
	}
	return ss.checkConsumerCountLocked()
}

func (ss *subscriptionSet) checkConsumerCountLocked() error {
	if limit := policy.MaxConsumers.Effective(ss.t.layers()); limit > 0 && ss.consumers >= int(limit) {
		return refusal.New(pb.ServerError_ConsumerBusy, "Topic reached max consumers limit")
	}
	return nil
}

// subscriber identifies a consumer across its connections, for the subscribe rate.
type subscriber struct {
	host, name string
	id         int64
}

func (ss *subscriptionSet) allowsSubscribeLocked(spec ConsumerSpec, limit api.SubscribeRate) bool {
	now := ss.t.env.Now()
	host, _, _ := net.SplitHostPort(spec.Client.Address())
	who := subscriber{host, spec.Name, spec.ID}
	limiter := ss.subscribeLimits[who]
	if limiter == nil || limiter.IsUnused(now) {
		limiter = new(rate.Limiter)
	}
	if ss.subscribeLimits == nil {
		ss.subscribeLimits = map[subscriber]*rate.Limiter{}
	}
	ss.subscribeLimits[who] = limiter
	limiter.Set(int64(limit.PerConsumer), 0, seconds(limit.PeriodSeconds))
	if limiter.Wait(now) > 0 {
		return false
	}
	limiter.Charge(now, 1, 0)
	return true
}

// limitsSubscribersLocked forgets the consumers that have not subscribed for a period,
// and reports whether any are left.
func (ss *subscriptionSet) limitsSubscribersLocked(now time.Time) bool {
	maps.DeleteFunc(ss.subscribeLimits, func(_ subscriber, limiter *rate.Limiter) bool { return limiter.IsUnused(now) })
	return len(ss.subscribeLimits) > 0
}

// optionsFor says how the subscription would start that a consumer creates.
func (ss *subscriptionSet) optionsFor(spec ConsumerSpec) (*subscriptionOptions, error) {
	t := ss.t
	options := &subscriptionOptions{
		isDurable:    spec.Durable,
		isReplicated: spec.Replicated,
		properties:   spec.Properties,
		by:           spec.Who(),
	}
	if !t.IsPersistent() {
		return options, nil
	}
	if spec.Durable && !policy.AutoSubscriptionCreation.Effective(t.layers()).Allowed {
		return nil, refusal.New(pb.ServerError_SubscriptionNotFound, "Subscription does not exist")
	}
	var err error
	options.start, err = t.log.startFor(spec)
	return options, err
}

func (l *Log) startFor(spec ConsumerSpec) (storage.Seq, error) {
	if !spec.Durable && spec.Rollback > 0 {
		return l.rewindTo(l.env.Now().Add(-spec.Rollback).UnixMilli())
	}
	start := api.Latest()
	if spec.FromEarliest {
		start = api.Earliest()
	}
	// A start beyond the next entry falls back to the initial position.
	if !spec.Durable && spec.Start != nil && spec.Start.Compare(l.stream.ID(l.End())) <= 0 {
		start = *spec.Start
	}
	seq, _, err := l.find(start, spec.ReadCompacted)
	return seq, err
}

// attach creates the subscription with the options, unless they are nil.
func (ss *subscriptionSet) attach(spec ConsumerSpec, options *subscriptionOptions) (*Consumer, error) {
	t := ss.t
	t.adminMu.Lock()
	defer t.adminMu.Unlock()
	if err := spec.Permit.Check(); err != nil {
		return nil, err
	}
	if options != nil {
		if _, err := ss.ensureAdminLocked(spec.Subscription, *options); err != nil {
			return nil, err
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	s := ss.byName[spec.Subscription]
	if s == nil {
		return nil, errSubscriptionGone
	}
	c := newConsumer(s, spec)
	if err := s.admitLocked(c); err != nil {
		s.dropIfAbandonedLocked()
		return nil, err
	}
	c.logEvent("a consumer has connected", "type", spec.Type)
	spec.Events.Attached()
	ss.consumers++
	s.consumers = append(s.consumers, c)
	s.lastType = int64(slices.Index(api.SubscriptionTypes(), spec.Type) + 1)
	s.times.lastActive = c.connectedAt.UnixMilli()
	if spec.Replicated && !s.isReplicated {
		s.isReplicated = true
		s.markRecordUnsavedLocked()
	}
	s.wakeLocked()
	return c, nil
}

func (s *Subscription) dropIfAbandonedLocked() {
	if !s.isDurable && len(s.consumers) == 0 {
		s.t.subs.dropLocked(s)
	}
}

func (s *Subscription) admitLocked(c *Consumer) error {
	t := s.t
	if err := t.subs.checkConsumerCountLocked(); err != nil {
		return err
	}
	switch {
	case t.IsPersistent() && s.isDurable && !c.spec.Durable:
		return refusal.NotAllowed("Durable subscription with the same name already exists.")
	case t.IsPersistent() && !s.isDurable && c.spec.Durable:
		return refusal.NotAllowed("NonDurable subscription with the same name already exists.")
	}
	if err := s.core.CanAdd(&c.core); err != nil {
		return s.refusalWithHoldersLocked(err)
	}
	limit := policy.MaxConsumersPerSubscription.Effective(t.layers())
	if limit > 0 && len(s.consumers) >= int(limit) {
		return refusal.New(pb.ServerError_ConsumerBusy, "Subscription reached max consumers limit")
	}
	if err := s.core.Add(&c.core, c.connectedAt.UnixMilli()); err != nil {
		return s.refusalWithHoldersLocked(err)
	}
	return nil
}

// refusalWithHoldersLocked names the consumers that are in the way, which may have gone without a word.
func (s *Subscription) refusalWithHoldersLocked(cause error) error {
	refused := refusal.Of(cause)
	if s.core.Type() == api.Exclusive || refused.Code == pb.ServerError_ConsumerAssignError {
		for _, holder := range s.consumers {
			refused.Holders = append(refused.Holders, holder.spec.Client)
		}
	}
	return refused
}
