package engine

import (
	"errors"
	"math"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// This file has the admin operations that move cursors. Unlike a consumer's acknowledgements, they are saved before they return.

// moveSubs changes a subscription on each partition that has it, and saves them together.
func (e *Engine) moveSubs(name names.Topic, subscription string, move func(*sub) error) error {
	if !name.IsPersistent() {
		return api.NotAllowed("A non-persistent topic has no backlog, so this is not allowed")
	}
	return e.withSubs(name, subscription, func(subs []*sub) (err error) {
		topics := make([]*topic, len(subs))
		for i, s := range subs {
			topics[i], err = s.topic, errors.Join(err, move(s))
		}
		return errors.Join(err, e.save(topics))
	})
}

// Skip acknowledges the next entries of a backlog.
func (e *Engine) Skip(name names.Topic, subscription string, count int64) error {
	if err := e.refusePartitioned(name, "Skip messages on a partitioned topic is not allowed"); err != nil {
		return err
	}
	if count < 0 {
		return api.Invalid("The number of messages to skip must be 0 or more")
	}
	return e.moveSubs(name, subscription, func(s *sub) error {
		return s.skip(count)
	})
}

// skip counts the entries of the compacted view too, if the subscription has been rewound to before the log.
func (s *sub) skip(count int64) error {
	t := s.topic
	first, _ := t.bounds()
	for count > 0 {
		t.mu.Lock()
		start := s.core.Cursor().Start()
		t.mu.Unlock()
		if start >= first {
			s.skipTo(s.nthUnacked(count))
			return nil
		}
		entry, err := t.readRetained(start)
		if err != nil {
			return err
		}
		if entry.Metadata == nil || entry.Seq >= first {
			s.skipTo(first)
			continue
		}
		s.skipTo(entry.Seq + 1)
		count--
	}
	return nil
}

// ClearBacklog acknowledges all of a backlog.
func (e *Engine) ClearBacklog(name names.Topic, subscription string) error {
	return e.moveSubs(name, subscription, func(s *sub) error {
		s.skipTo(s.topic.stream.End())
		return nil
	})
}

// ResetCursor moves a subscription to a position, after disconnecting its consumers.
func (e *Engine) ResetCursor(name names.Topic, subscriptionName string, to api.Position) error {
	if err := e.refusePartitioned(name, "Reset-cursor at position is not allowed for partitioned-topic"); err != nil {
		return err
	}
	return e.moveSubs(name, subscriptionName, func(s *sub) error {
		seq, set, err := s.topic.resetPoint(to)
		if err == nil {
			s.reset(seq, set)
		}
		return err
	})
}

// resetPoint stays on a batch of which any message is still to come. Without BatchIndexAcks, all of it comes again.
func (t *topic) resetPoint(to api.Position) (storage.Seq, subscription.AckSet, error) {
	if !to.Excluded && to.BatchIndex <= 0 {
		seq, _, err := t.findMessage(to.MessageID)
		return seq, nil, err
	}
	seq, exact, err := t.find(to.MessageID, true)
	if err != nil || !exact {
		return seq, nil, err
	}
	left, err := t.messagesFrom(seq, to.BatchIndex, to.Excluded)
	if to.Excluded && left.Count() == 0 {
		seq++
	}
	return seq, left, err
}

// messagesFrom returns the messages of a batch from an index on, or none if the index is -1.
func (t *topic) messagesFrom(seq storage.Seq, index int32, isExcluded bool) (subscription.AckSet, error) {
	if index < 0 {
		return nil, nil
	}
	entry, err := t.readRetained(seq)
	if err != nil {
		return nil, err
	}
	return unackedFrom(entry.Entry, int(index), isExcluded), nil
}

func unackedFrom(entry wire.Entry, index int, isExcluded bool) subscription.AckSet {
	if isExcluded {
		index++
	}
	set := make(subscription.AckSet, (entry.Messages()+63)/64)
	for i := index; i < entry.Messages(); i++ {
		set[i/64] |= 1 << (i % 64)
	}
	return set
}

// ResetCursorToTime moves a subscription to the first entry that was published at the time or later.
func (e *Engine) ResetCursorToTime(name names.Topic, subscription string, millis int64) error {
	return e.moveSubs(name, subscription, func(s *sub) error {
		seq, err := s.topic.rewindTo(millis)
		if err == nil {
			s.reset(seq, nil)
		}
		return err
	})
}

// ExpireThrough expires a subscription's entries up to a position. Like Pulsar, an excluded position takes one entry more.
func (e *Engine) ExpireThrough(name names.Topic, subscriptionName string, at api.Position) error {
	if err := e.refusePartitioned(name, "Expire message at position is not supported for partitioned-topic"); err != nil {
		return err
	}
	return e.moveSubs(name, subscriptionName, func(s *sub) error {
		end, exact, err := s.topic.find(at.MessageID, true)
		var rest subscription.AckSet
		if err == nil && exact {
			rest, err = s.topic.messagesFrom(end, at.BatchIndex, true)
		}
		if err != nil {
			return err
		}
		if rest.Count() > 0 { // The batch stays for the sake of its later messages.
			s.expireBefore(end, e.now())
			return nil
		}
		if exact {
			end++
		}
		if at.Excluded {
			end++
		}
		s.expireBefore(min(end, s.topic.stream.End()), e.now())
		return nil
	})
}

// Expire expires the entries of a subscription that are older than the age. Pulsar refuses that if there is no backlog.
func (e *Engine) Expire(name names.Topic, subscription string, ageSeconds int64) error {
	hadBacklog := false
	err := e.moveSubs(name, subscription, func(s *sub) error {
		hadBacklog = hadBacklog || s.nthUnacked(0) < s.topic.stream.End()
		return s.topic.expireOlderThan(e.now(), age(ageSeconds), s)
	})
	if err == nil && !hadBacklog {
		return api.Conflict("Expire message by timestamp not issued on topic %s for subscription %s due to ongoing message expiration "+
			"not finished or subscription almost catch  up. If it's performed on a partitioned topic operation might succeeded on other "+
			"partitions, please check stats of individual partition.", name, subscription)
	}
	return err
}

// ExpireAll is Expire for every subscription.
func (e *Engine) ExpireAll(name names.Topic, ageSeconds int64) error {
	return e.withPersistent(name, "Expiry", func(t *topic) error {
		return errors.Join(t.expireOlderThan(e.now(), age(ageSeconds), t.userSubs()...), e.save([]*topic{t}))
	})
}

func age(seconds int64) time.Duration {
	return time.Duration(min(max(seconds, 0), math.MaxInt32)) * time.Second
}

// SubscriptionProperties returns what was stored with a subscription.
func (e *Engine) SubscriptionProperties(name names.Topic, subscription string) (properties map[string]string, err error) {
	err = e.withSubs(name, subscription, func(subs []*sub) error {
		properties = orEmpty(subs[0].properties)
		return nil
	})
	return properties, err
}

// SetSubscriptionProperties replaces them.
func (e *Engine) SetSubscriptionProperties(name names.Topic, subscription string, properties map[string]string) error {
	return e.changeSubs(name, subscription, func(s *sub) { s.properties = properties })
}

// SetReplicated records whether a subscription's position is meant to follow it to other clusters.
func (e *Engine) SetReplicated(name names.Topic, subscription string, isReplicated bool) error {
	return e.changeSubs(name, subscription, func(s *sub) { s.replicated = isReplicated })
}

// Replicated returns that setting for the topic, or for each of its partitions.
func (e *Engine) Replicated(name names.Topic, subscription string) (map[string]bool, error) {
	byTopic := map[string]bool{}
	return byTopic, e.withSubs(name, subscription, func(subs []*sub) error {
		for _, s := range subs {
			byTopic[s.topic.name.String()] = s.replicated
		}
		return nil
	})
}

func (e *Engine) changeSubs(name names.Topic, subscription string, change func(*sub)) error {
	return e.moveSubs(name, subscription, func(s *sub) error {
		s.topic.mu.Lock()
		defer s.topic.mu.Unlock()
		change(s)
		s.markUnsaved()
		return nil
	})
}
