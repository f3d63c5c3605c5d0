package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/replication"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// maxQueuedNames is the length beyond which the queue stands for all topics.
const maxQueuedNames = 10_000

// replicationQueue has the topics that may need a replicator although no client has loaded them.
type replicationQueue struct {
	mu     sync.Mutex
	topics []names.Topic
	// namespaces has the zero value for all.
	namespaces []names.Namespace
}

func (q *replicationQueue) addTopics(list []names.Topic) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.topics)+len(list) > maxQueuedNames {
		q.topics = nil
		q.namespaces = []names.Namespace{{}}
		return
	}
	q.topics = append(q.topics, list...)
}

func (q *replicationQueue) addScope(scope catalog.Scope) {
	if len(scope.Topics) > 0 {
		q.addTopics(scope.Topics)
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if !slices.Contains(q.namespaces, scope.Namespace) {
		q.namespaces = append(q.namespaces, scope.Namespace)
	}
}

func (q *replicationQueue) take() ([]names.Topic, []names.Namespace) {
	q.mu.Lock()
	defer q.mu.Unlock()
	topics := q.topics
	namespaces := q.namespaces
	q.topics = nil
	q.namespaces = nil
	return topics, namespaces
}

// loadReplicated loads the queued topics that have replicators, which then stay loaded.
func (r *registry) loadReplicated(ctx context.Context) error {
	topics, namespaces := r.replicated.take()
	if len(topics)+len(namespaces) == 0 || r.env.Ephemeral {
		return nil
	}
	clusters, err := r.catalog.Clusters.List()
	if err != nil || len(clusters) < 2 {
		return err
	}
	v := &visitor{r: r}
	load := func(name names.Topic) bool {
		layers, err := r.catalog.Policies.Layers(name)
		if !isMissing(err) {
			v.fail(err)
		}
		if err == nil && len(replication.Destinations(layers)) > 0 {
			v.visit(name, func(*topic.Topic) error { return nil })
		}
		return ctx.Err() == nil
	}
	for i := 0; i < len(topics) && ctx.Err() == nil; i++ {
		load(topics[i])
	}
	for _, ns := range namespaces {
		v.fail(r.catalog.Topics.Each(ns, load))
	}
	return v.finish()
}
