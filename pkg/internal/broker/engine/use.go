package engine

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// This file has the ways in which a request reaches its topics. Each loads them, and keeps them loaded during the work.
// The work must not reach for a topic again.

// OpenProducer connects a producer, and creates its topic if the policies allow.
func (e *Engine) OpenProducer(spec topic.ProducerSpec) (p *topic.Producer, err error) {
	if err := spec.Permit.Check(); err != nil {
		return nil, err
	}
	use := &catalog.FirstUse{MayCreate: true, Refusal: api.NotFound("Topic not found %s", spec.Topic), By: spec.Who()}
	err = e.topics.with(spec.Topic, purpose{firstUse: use}, func(t *topic.Topic) error {
		p, err = t.OpenProducer(spec)
		return err
	})
	return p, err
}

// Subscribe attaches a consumer, and creates its topic and its subscription if the policies allow.
func (e *Engine) Subscribe(spec topic.ConsumerSpec) (c *topic.Consumer, err error) {
	if err := spec.Check(); err != nil {
		return nil, err
	}
	use := &catalog.FirstUse{
		MayCreate: spec.MayCreateTopic,
		Refusal:   api.NotFound("Topic %s does not exist", spec.Topic),
		By:        spec.Who(),
	}
	err = e.topics.with(spec.Topic, purpose{firstUse: use}, func(t *topic.Topic) error {
		c, err = t.Subscribe(spec)
		return err
	})
	return c, err
}

// OnTopic works on a topic or a partition that exists.
func OnTopic[T any](e *Engine, name names.Topic, work func(*topic.Topic) (T, error)) (result T, err error) {
	err = e.topics.with(name, purpose{}, func(t *topic.Topic) error {
		result, err = work(t)
		return err
	})
	return result, err
}

// OnStored is OnTopic for one that is persistent.
func OnStored[T any](e *Engine, name names.Topic, work func(*topic.Topic) (T, error)) (T, error) {
	return OnTopic(e, name, func(t *topic.Topic) (result T, err error) {
		if !t.IsPersistent() {
			return result, api.NotAllowed("A non-persistent topic stores no messages, so this is not allowed")
		}
		return work(t)
	})
}

// RefusePartitioned fails with the reason if the topic is partitioned. Pulsar words that anew for each operation.
func (e *Engine) RefusePartitioned(name names.Topic, reason string) error {
	count, err := e.Catalog.Topics.PartitionCount(name)
	if count > 0 {
		return api.NotAllowed("%s", reason)
	}
	return err
}

// OnEachPartition works on the partitions of a partitioned topic, in order, and returns its metadata.
func (e *Engine) OnEachPartition(name names.Topic, work func(*topic.Topic) error) (api.PartitionedMetadata, error) {
	missing := api.NotFound("Partitioned Topic %s not found", name)
	metadata, err := e.Catalog.Topics.MetadataFor(name, catalog.FirstUse{Refusal: missing})
	if err != nil {
		return metadata, err
	}
	if metadata.Partitions == 0 {
		return metadata, missing
	}
	return metadata, e.fanOut(name, purpose{}, oneByOne(work))
}

// OnPersistent works on a persistent topic, or on each of its partitions. The operation is named for the refusal.
func (e *Engine) OnPersistent(name names.Topic, operation string, work func(*topic.Topic) error) error {
	if !name.IsPersistent() {
		return notPersistent(operation)
	}
	return e.fanOut(name, purpose{}, oneByOne(work))
}

func notPersistent(operation string) error {
	return api.NotAllowed("%s of a non-persistent topic is not allowed", operation)
}

func oneByOne(work func(*topic.Topic) error) func([]*topic.Topic) error {
	return func(topics []*topic.Topic) error {
		for _, t := range topics {
			if err := work(t); err != nil {
				return err
			}
		}
		return nil
	}
}

// fanOut works on a topic, or else on the partitions that exist, a chunk at a time.
// It takes in those that are added meanwhile.
func (e *Engine) fanOut(name names.Topic, why purpose, work func([]*topic.Topic) error) error {
	for done := 0; ; {
		count, err := e.Catalog.Topics.PartitionCount(name)
		switch {
		case err != nil:
			return err
		case count == 0 && done == 0:
			return e.topics.with(name, why, func(t *topic.Topic) error { return work([]*topic.Topic{t}) })
		case count <= done:
			return nil
		}
		var chunk []names.Topic
		for ; done < count && len(chunk) < chunkSize; done++ {
			chunk = append(chunk, name.Partition(done))
		}
		if err := e.topics.withEach(chunk, why, work); err != nil {
			return err
		}
		if done <= maxIdle {
			continue
		}
		if err := e.topics.evict(e.topics.among(chunk)); err != nil {
			return err
		}
	}
}
