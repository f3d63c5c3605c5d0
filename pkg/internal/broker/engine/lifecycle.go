package engine

import (
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// This file has the admin operations on a whole topic, which may be partitioned, other than its creation and deletion.

// Unload sends the clients of a topic, or of its partitions, away to connect again.
func (e *Engine) Unload(name names.Topic) error {
	count, err := e.Catalog.Topics.PartitionCount(name)
	if err != nil {
		return err
	}
	if count > 0 {
		return e.unload(catalog.PartitionNames(name, count))
	}
	if err := e.Catalog.Topics.Ensure(name, nil); err != nil {
		return err
	}
	return e.unload([]names.Topic{name})
}

// Truncate empties every backlog and deletes every stored entry, whatever retention says.
func (e *Engine) Truncate(name names.Topic) error {
	if err := e.OnPersistent(name, "Truncation", (*topic.Topic).Truncate); err != nil {
		return err
	}
	return e.store.Checkpoint()
}

// Trim applies retention now.
func (e *Engine) Trim(name names.Topic) error {
	trim := func(t *topic.Topic) error { return t.Upkeep().Trim(e.env.Now()) }
	if err := e.OnPersistent(name, "Trimming", trim); err != nil {
		return err
	}
	return e.store.Checkpoint()
}

// compactionPatience is how long Compact waits, so that a script sees the compaction of a small topic as done.
const compactionPatience = time.Second

// Compact starts to compact a topic, or each of its partitions.
func (e *Engine) Compact(name names.Topic) error {
	var running []<-chan struct{}
	err := e.OnPersistent(name, "Compaction", func(t *topic.Topic) error {
		done, err := t.Compact()
		running = append(running, done)
		return err
	})
	if err != nil {
		return err
	}
	patience := time.After(compactionPatience)
	for _, done := range running {
		select {
		case <-done:
		case <-patience:
			return nil
		}
	}
	return nil
}

// FinishCompactions starts those that are due on the loaded topics, and waits for all.
func (e *Engine) FinishCompactions() {
	var running []<-chan struct{}
	for _, s := range e.topics.all() {
		err := s.ifLoaded(func(t *topic.Topic) error {
			err := t.Upkeep().CompactIfDue(e.env.Now())
			if done := t.Compacting(); done != nil {
				running = append(running, done)
			}
			return err
		})
		if err != nil {
			e.env.Logger.Error("a compaction did not start", "topic", s.name.String(), "error", err)
		}
	}
	for _, done := range running {
		<-done
	}
}

// Properties returns the user's own notes on a topic, which the caller must not change.
func (e *Engine) Properties(name names.Topic) (map[string]string, error) {
	metadata, err := e.Catalog.Topics.Metadata(name, false)
	switch {
	case err != nil:
		return nil, err
	case metadata.Partitions == 0:
		return OnTopic(e, name, func(t *topic.Topic) (map[string]string, error) { return t.Properties(), nil })
	case metadata.Properties == nil:
		return map[string]string{}, nil
	}
	return metadata.Properties, nil
}

// ChangeProperties stores what change makes of a copy of them.
func (e *Engine) ChangeProperties(name names.Topic, change func(map[string]string)) error {
	count, err := e.Catalog.Topics.PartitionCount(name)
	if err != nil {
		return err
	}
	if count > 0 {
		return e.Catalog.Topics.ChangePartitionedProperties(name, change)
	}
	return e.topics.with(name, purpose{}, func(t *topic.Topic) error { return t.ChangeProperties(change) })
}
