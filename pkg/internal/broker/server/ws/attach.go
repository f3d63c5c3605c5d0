package ws

import (
	"net/http"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

// This file keeps a consumer's sources in step with the topics and partitions that it wants.

// permit asks about no subscription for a reader, whose own has a name that it did not choose.
func (c *consumer) permit(topic names.Topic) error {
	if c.isReader {
		return c.authorize(auth.Consume, auth.OnTopic(topic, ""))
	}
	return c.authorize(auth.Consume, auth.OnTopic(topic, c.subscription))
}

// wanted lists the topics and partitions to consume, as they are now.
func (c *consumer) wanted() (all []names.Topic, err error) {
	// None is created unless all are allowed.
	// A pattern is asked about as if it were a name, so it needs a grant on the namespace.
	for _, topic := range c.topics {
		if err := c.permit(topic); err != nil {
			return nil, err
		}
	}
	if c.pattern != nil {
		ns := c.topics[0].Namespace
		if err := c.authorize(auth.GetTopics, auth.InNamespace(ns)); err != nil {
			return nil, err
		}
		all, err = c.engine.Catalog.Topics.List(ns, c.topics[0].Domain)
		return slices.DeleteFunc(
			all,
			func(topic names.Topic) bool { return !c.pattern.MatchString(topic.Base().Local) },
		), err
	}
	for _, topic := range c.topics {
		metadata, err := c.engine.Catalog.Topics.Metadata(topic, true)
		switch {
		case err != nil:
			return nil, err
		case metadata.Partitions == 0:
			all = append(all, topic)
			continue
		case c.after != nil:
			return nil, invalid(
				"a reader of a partitioned topic starts at earliest or latest; to start at a messageId, name its partition",
			)
		case c.unwatch[topic.Namespace] == nil:
			c.watch(topic.Namespace)
		}
		for i := range int(metadata.Partitions) {
			all = append(all, topic.Partition(i))
		}
	}
	return all, nil
}

func (c *consumer) watch(ns names.Namespace) {
	c.unwatch[ns] = c.engine.Catalog.Topics.Watch(ns, func([]names.Topic) { signal(c.inbox.moved) })
	signal(c.inbox.moved) // Something may have changed just before.
}

// attachAll brings the sources in line with the topics. It goes on after a failure, and returns the first.
func (c *consumer) attachAll() (failure error) {
	wanted, err := c.wanted()
	if err != nil {
		return err
	}
	isWanted := make(map[names.Topic]bool, len(wanted))
	for _, topic := range wanted {
		isWanted[topic] = true
		if earlier := c.sources[topic]; earlier == nil || earlier.isGone.Load() {
			err := c.attach(topic, earlier)
			if isDeleted := c.pattern != nil && api.StatusOf(err) == http.StatusNotFound; failure == nil && !isDeleted {
				failure = err
			}
		}
	}
	for topic, s := range c.sources {
		if !isWanted[topic] {
			c.forgetAll(s)
			s.isGone.Store(true)
			s.Close()
			delete(c.sources, topic)
		}
	}
	return failure
}

func (c *consumer) attach(name names.Topic, earlier *source) (err error) {
	s := &source{inbox: &c.inbox, topic: name, after: c.after}
	_, s.partition = name.CutPartition()
	spec := topic.ConsumerSpec{
		Topic:          name,
		Subscription:   c.subscription,
		Name:           c.name,
		Type:           c.kind,
		Priority:       c.priority,
		MayCreateTopic: c.pattern == nil,
		Durable:        c.isDurable,
		FromEarliest:   c.fromEarliest,
		Role:           c.who.Role,
		Client:         c.socket,
		Events:         s,
		Permit:         func() error { return c.permit(name) },
	}
	if earlier != nil {
		c.forgetAll(earlier)
		s.after = earlier.after
	} else if c.isOpen {
		spec.FromEarliest = true // All of a topic or partition that is new came after the subscription.
	}
	if at := s.after; at != nil && !c.isDurable {
		spec.Start = new(at.MessageID)
		if at.BatchIndex < 0 || at.BatchIndex == at.BatchSize-1 {
			spec.Start.Entry++
		} else {
			s.skip = at
		}
	}
	s.Consumer, err = refusal.Displacing(func() (*topic.Consumer, error) { return c.engine.Subscribe(spec) })
	if err != nil {
		return err
	}
	c.sources[name] = s
	if !c.isDurable && s.after == nil && name.IsPersistent() {
		// "Latest" would be further on at the next attachment.
		if last, err := s.LastMessage(); err == nil {
			s.after = new(wsapi.EntryID(last.MarkDelete, s.partition))
		}
	}
	c.ask(s)
	return nil
}

// ask keeps the queue filled. Without one, it asks only for a message that the client can take at once.
func (c *consumer) ask(s *source) {
	want := c.queueSize
	if want == 0 && c.hasCredit() && len(c.ready) == 0 {
		want = 1
	}
	if s.asked <= want/2 && s.asked < want {
		s.Flow(uint32(want - s.asked))
		s.asked = want
	}
}
