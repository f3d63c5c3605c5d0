package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// seekGrace is how long a subscription that is not durable waits for its reader to come back after a seek.
const seekGrace = time.Minute

func (t *topic) expireMessages(now time.Time) error {
	ttl := policy.MessageTTL.Effective(t.rules.Layers)
	if ttl == 0 || t.stream == nil {
		return nil
	}
	return t.expireOlderThan(now, seconds(ttl), t.userSubs()...)
}

func (t *topic) expireOlderThan(now time.Time, age time.Duration, subs ...*sub) error {
	oldest := now.Add(-age).UnixMilli()
	end, err := t.stream.FirstAppendedSince(0, oldest)
	if err == nil {
		end, err = t.orEarlierInView(end, oldest)
	}
	if err != nil {
		return fmt.Errorf("expire messages of %s: %w", t.name, err)
	}
	for _, s := range subs {
		s.expireBefore(end, now)
	}
	return nil
}

func (s *sub) expireBefore(end storage.Seq, now time.Time) {
	s.topic.mu.Lock()
	defer s.topic.mu.Unlock()
	if count := s.skipBefore(end); count > 0 {
		s.expired.add(s.topic.window(now), count)
		s.lastExpired = now.UnixMilli()
	}
}

func (t *topic) expireSubscriptions(now time.Time) error {
	limit := minutes(policy.SubscriptionExpiry.Effective(t.rules.Layers))
	idle := slices.DeleteFunc(t.userSubs(), func(s *sub) bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		unused := now.Sub(s.lastActive)
		isExpired := s.isDurable && limit > 0 && unused > limit && !s.replicated || !s.isDurable && unused > seekGrace
		return !isExpired || len(s.consumers) > 0 || isReplicatorCursor(s.name)
	})
	return t.engine.removeSubs(nil, idle...)
}
