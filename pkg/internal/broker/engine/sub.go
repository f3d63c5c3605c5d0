package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// compactionSubscription keeps the entries that compaction has not yet covered.
const compactionSubscription = "__compaction"

// sub is a subscription within its topic. topic.mu guards it.
type sub struct {
	topic *topic
	name  string
	// isDurable is false for one that goes with its last consumer.
	isDurable bool
	core      *subscription.Subscription
	consumers []*Consumer

	properties map[string]string // It is replaced, never changed.
	replicated bool
	isUnsaved  bool
	lastActive time.Time
	// lastType outlives the consumers, for the statistics.
	lastType api.SubscriptionType

	pump          pump
	dispatchLimit limiter

	meters                    outMeters
	expired                   meter
	lastExpired, lastAdvanced int64
}

type subOptions struct {
	isDurable, replicated bool
	properties            map[string]string
}

func (t *topic) newSub(name string, cursor *subscription.Cursor, isDurable bool) *sub {
	b := t.rules.Broker
	config := subscription.Config{
		Topic: t.name.String(), Partition: t.partition, BatchIndexAcks: b.BatchIndexAcks,
		FailoverDelayMillis: int64(b.FailoverDelayMillis), FailoverRing: b.FailoverRing,
		KeySharedRing: b.KeySharedRing, RingPoints: int(b.KeySharedRingPoints), RoundRobinEntries: int(b.RoundRobinEntries),
	}
	if t.stream == nil {
		config.FailoverDelayMillis = 0
	}
	return &sub{topic: t, name: name, isDurable: isDurable, core: subscription.New(config, cursor), lastActive: t.engine.now()}
}

func (t *topic) sub(name string) *sub {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.subscriptions[name]
}

func checkSubscriptionName(name string) error {
	switch {
	case name == "":
		return api.Invalid("Empty subscription name")
	case len(name) > names.MaxLength:
		return api.Invalid("The subscription's name is longer than %d bytes", names.MaxLength)
	case isReplicatorCursor(name):
		return api.Invalid("Subscription with reserved subscription name attempted.")
	case !utf8.ValidString(name):
		return api.Invalid("The subscription's name is not UTF-8")
	}
	return nil
}

// createSub adds a subscription that starts at the entry. The caller holds Engine.mu.
func (t *topic) createSub(name string, start storage.Seq, options subOptions) (*sub, error) {
	s, err := t.draftSub(name, start, options)
	if err != nil {
		return nil, err
	}
	return s, t.engine.addSubs(s)
}

func (t *topic) draftSub(name string, start storage.Seq, options subOptions) (*sub, error) {
	if err := checkSubscriptionName(name); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	count := len(t.subscriptions) - len(t.replicators)
	if t.subscriptions[compactionSubscription] != nil {
		count--
	}
	if limit := policy.MaxSubscriptions.Effective(t.rules.Layers); limit > 0 && count >= int(limit) && name != compactionSubscription {
		return nil, api.Invalid("Exceed the maximum number of subscriptions of the topic: %s", t.name)
	}
	s := t.newSub(name, subscription.NewCursor(start), options.isDurable && t.stream != nil)
	s.properties, s.replicated = options.properties, options.replicated
	return s, nil
}

// addSubs stores new subscriptions in one commit, and then shows them.
func (e *Engine) addSubs(subs ...*sub) error {
	err := e.storeSubs(subs, func(tx *storage.Tx, s *sub, key string) error {
		cursor := subscription.SavedCursor{Start: s.core.Cursor().Start()}
		return subscriptionTable.Put(tx, key, subscriptionRecord{Cursor: cursor, Properties: s.properties, Replicated: s.replicated})
	})
	if err != nil {
		return fmt.Errorf("create subscription: %w", err)
	}
	for _, s := range subs {
		s.topic.mu.Lock()
		s.topic.subscriptions[s.name] = s
		s.applyRules()
		s.topic.mu.Unlock()
	}
	return nil
}

// removeSubs deletes subscriptions in one commit, and then sends their consumers away, except for the one that asked,
// which would subscribe again. The caller holds Engine.mu.
func (e *Engine) removeSubs(asker *Consumer, subs ...*sub) error {
	for _, s := range subs {
		if s.name == compactionSubscription {
			if err := s.topic.dropView(); err != nil {
				return err
			}
		}
	}
	err := e.storeSubs(subs, func(tx *storage.Tx, _ *sub, key string) error { return subscriptionTable.Delete(tx, key) })
	if err != nil {
		return fmt.Errorf("delete subscription: %w", err)
	}
	for _, s := range subs {
		s.topic.mu.Lock()
		if asker != nil && !asker.closed {
			asker.detach()
		}
		s.disconnectAll()
		s.drop()
		s.topic.mu.Unlock()
	}
	return nil
}

func (e *Engine) storeSubs(subs []*sub, write func(tx *storage.Tx, s *sub, key string) error) error {
	durable := slices.DeleteFunc(slices.Clone(subs), func(s *sub) bool { return !s.isDurable })
	if len(durable) == 0 {
		return nil
	}
	return e.store.Update(func(tx *storage.Tx) (err error) {
		for _, s := range durable {
			err = errors.Join(err, write(tx, s, streamKey(s.topic.record.Stream)+s.name))
		}
		return err
	})
}

func (s *sub) drop() {
	if t := s.topic; t.subscriptions[s.name] == s {
		delete(t.subscriptions, s.name)
		t.lastActive = t.engine.now()
	}
}

func (s *sub) applyRules() {
	r := s.topic.rules
	s.core.SetLimits(r.limits)
	s.dispatchLimit.setDispatch(policy.DispatchRateOf(s.name, r.Layers))
	s.core.Resume()
	s.wake()
}

func (s *sub) markUnsaved() {
	if s.isDurable {
		s.isUnsaved = true
		s.topic.markUnsaved()
	}
}

func (s *sub) backlog() int64 { return s.core.Cursor().Backlog(s.topic.bounds()) }

// skipBefore acknowledges everything before the entry, and returns how many entries that was.
func (s *sub) skipBefore(end storage.Seq) int64 {
	skipped := s.core.SkipBefore(end)
	if skipped > 0 {
		s.advanced(s.topic.engine.now())
	}
	return skipped
}

// advanced follows up on acknowledgements.
func (s *sub) advanced(now time.Time) {
	s.lastAdvanced, s.topic.lastActive = now.UnixMilli(), now
	s.markUnsaved()
	s.announceEnd()
	s.wake()
}

// announceEnd tells the consumers of a terminated topic once nothing is left for them.
func (s *sub) announceEnd() {
	if !s.topic.record.Terminated || s.backlog() > 0 {
		return
	}
	for _, c := range s.consumers {
		if !c.knowsEnd {
			c.knowsEnd = true
			c.spec.Events.ReachedEnd()
		}
	}
}

// disconnectAll sends the consumers away to subscribe again.
func (s *sub) disconnectAll() {
	for _, c := range slices.Backward(slices.Clone(s.consumers)) {
		c.detach()
		c.spec.Events.Disconnected()
	}
}

// subs returns the topic's subscriptions in the order of their names.
func (t *topic) subs() []*sub {
	t.mu.Lock()
	defer t.mu.Unlock()
	subs := make([]*sub, 0, len(t.subscriptions))
	for _, name := range slices.Sorted(maps.Keys(t.subscriptions)) {
		subs = append(subs, t.subscriptions[name])
	}
	return subs
}

// userSubs leaves out the one that compaction keeps.
func (t *topic) userSubs() []*sub {
	return slices.DeleteFunc(t.subs(), func(s *sub) bool { return s.name == compactionSubscription })
}

func (t *topic) needSub(name string) (*sub, error) {
	if s := t.sub(name); s != nil {
		return s, nil
	}
	return nil, subscriptionNotFound(name, t.name)
}

// nthUnacked returns the entry that is so many places into the backlog, counting from 0, or the end.
func (s *sub) nthUnacked(n int64) storage.Seq {
	s.topic.mu.Lock()
	defer s.topic.mu.Unlock()
	first, end := s.topic.bounds()
	return s.core.Cursor().NthUnacked(first, end, n)
}

func (s *sub) skipTo(end storage.Seq) {
	s.topic.mu.Lock()
	defer s.topic.mu.Unlock()
	s.skipBefore(end)
}

func (s *sub) hasConsumers() bool {
	s.topic.mu.Lock()
	defer s.topic.mu.Unlock()
	return len(s.consumers) > 0
}
