package topic

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// This file creates and deletes subscriptions. Those of several partitions go into one commit.

// subscriptionOptions is how a subscription starts.
type subscriptionOptions struct {
	start                   storage.Seq
	isDurable, isReplicated bool
	properties              map[string]string
	// by names in the log who has asked for it.
	by string
}

// draft returns a subscription that the topic has room for, and does not have yet.
func (ss *subscriptionSet) draft(name string, options subscriptionOptions) (*Subscription, error) {
	t := ss.t
	if err := subscription.CheckName(name); err != nil {
		return nil, err
	}
	t.mu.Lock()
	count := len(ss.byName) - len(t.replicators.byCluster)
	if ss.byName[records.CompactionSubscription] != nil {
		count--
	}
	t.mu.Unlock()
	limit := policy.MaxSubscriptions.Effective(t.layers())
	if limit > 0 && count >= int(limit) && name != records.CompactionSubscription {
		return nil, api.Invalid("Exceed the maximum number of subscriptions of the topic: %s", t.name)
	}
	s := ss.newSubscription(name, subscription.NewCursor(options.start), options.isDurable && t.IsPersistent())
	s.properties = options.properties
	s.isReplicated = options.isReplicated
	return s, nil
}

// ensureAdminLocked returns the subscription of the name, which it creates if it is missing.
func (ss *subscriptionSet) ensureAdminLocked(name string, options subscriptionOptions) (*Subscription, error) {
	if s := ss.t.Subscription(name); s != nil {
		return s, nil
	}
	s, err := ss.draft(name, options)
	if err != nil {
		return nil, err
	}
	if err := addSubscriptionsAdminLocked(s); err != nil {
		return nil, err
	}
	if s.isDurable {
		s.logEvent("created a subscription", "by", options.by)
	}
	return s, nil
}

func (ss *subscriptionSet) ensureAtEarliest(name, by string) (*Subscription, error) {
	start, _, err := ss.t.log.find(api.Earliest(), true)
	if err != nil {
		return nil, err
	}
	ss.t.adminMu.Lock()
	defer ss.t.adminMu.Unlock()
	return ss.ensureAdminLocked(name, subscriptionOptions{start: start, isDurable: true, by: by})
}

// CreateSubscription adds a durable subscription to those of the partitions that lack it,
// and returns how many that was.
// The partitions are persistent, and in order.
func CreateSubscription(partitions []*Topic, name string, at api.Position, isReplicated bool) (int, error) {
	starts := make([]storage.Seq, len(partitions))
	for i, t := range partitions {
		var err error
		starts[i], _, err = t.log.findMessage(at.MessageID)
		if err != nil {
			return 0, err
		}
	}
	defer lockAdmins(partitions)()
	var drafts []*Subscription
	for i, t := range partitions {
		if t.Subscription(name) != nil {
			continue
		}
		options := subscriptionOptions{
			start:        starts[i],
			isDurable:    true,
			isReplicated: isReplicated,
			properties:   at.Properties,
		}
		draft, err := t.subs.draft(name, options)
		if err != nil {
			return 0, err
		}
		drafts = append(drafts, draft)
	}
	return len(drafts), addSubscriptionsAdminLocked(drafts...)
}

func lockAdmins(topics []*Topic) (unlock func()) {
	for _, t := range topics {
		t.adminMu.Lock()
	}
	return func() {
		for _, t := range topics {
			t.adminMu.Unlock()
		}
	}
}

// addSubscriptionsAdminLocked stores new subscriptions, and then shows them.
func addSubscriptionsAdminLocked(subs ...*Subscription) error {
	err := commitDurable(subs, func(tx *storage.Tx, s *Subscription) error {
		cursor := subscription.SavedCursor{Start: s.core.Cursor().Start()}
		record := records.Subscription{Cursor: cursor, Properties: s.properties, Replicated: s.isReplicated}
		return records.Subscriptions.Put(tx, s.key(), record)
	})
	if err != nil {
		return fmt.Errorf("create subscription: %w", err)
	}
	for _, s := range subs {
		s.t.mu.Lock()
		s.t.subs.putLocked(s)
		s.applyRulesLocked()
		s.t.mu.Unlock()
	}
	return nil
}

func (s *Subscription) key() string { return records.StreamKey(s.t.log.stream.StreamID()) + s.name }

func commitDurable(subs []*Subscription, write func(*storage.Tx, *Subscription) error) error {
	durable := slices.DeleteFunc(slices.Clone(subs), func(s *Subscription) bool { return !s.isDurable })
	if len(durable) == 0 {
		return nil
	}
	return durable[0].t.env.Store.Update(func(tx *storage.Tx) error {
		for _, s := range durable {
			if err := write(tx, s); err != nil {
				return err
			}
		}
		return nil
	})
}

// SubscriptionBusy is the refusal to delete a subscription that has consumers.
func SubscriptionBusy() error { return api.Invalid("Subscription has active connected consumers") }

// DeleteSubscription removes a subscription from those of the partitions that have it, and returns how many that was.
// Without force, it may have no consumers. The partitions are in order.
func DeleteSubscription(partitions []*Topic, name string, force bool) (int, error) {
	defer lockAdmins(partitions)()
	var subs []*Subscription
	for _, t := range partitions {
		if s := t.Subscription(name); s != nil {
			subs = append(subs, s)
		}
	}
	if !force && slices.ContainsFunc(subs, (*Subscription).HasConsumers) {
		return 0, SubscriptionBusy()
	}
	return len(subs), removeSubscriptionsAdminLocked("", nil, subs...)
}

// removeSubscriptionsAdminLocked deletes subscriptions, and then sends their consumers away.
// It tells all but the one that asked, which would subscribe again.
// Unless by is "", it logs the deletion as that one's.
func removeSubscriptionsAdminLocked(by string, asker *Consumer, subs ...*Subscription) error {
	for _, s := range subs {
		if !s.isForCompaction() {
			continue
		}
		if err := s.t.compaction.dropViewAdminLocked(); err != nil {
			return err
		}
	}
	err := commitDurable(subs, func(tx *storage.Tx, s *Subscription) error {
		s.t.mu.Lock()
		changeKeys := s.saving.changeKeys
		s.t.mu.Unlock()
		return errors.Join(records.Subscriptions.Delete(tx, s.key()), records.CursorChanges.Delete(tx, changeKeys...))
	})
	if err != nil {
		return fmt.Errorf("delete subscription: %w", err)
	}
	for _, s := range subs {
		s.t.mu.Lock()
		if asker != nil && !asker.isClosed {
			asker.detachLocked("it has unsubscribed")
		}
		s.disconnectAllLocked("its subscription was deleted")
		if by != "" && s.isDurable {
			s.logEvent("deleted a subscription", "by", by)
		}
		s.t.subs.dropLocked(s)
		s.t.mu.Unlock()
	}
	return nil
}
