package engine

import (
	"errors"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// visitor does some work on many topics, and keeps few of them in memory for it. Loading them does not count as use.
type visitor struct {
	r        *registry
	loaded   []names.Topic
	failures []error
}

// visit goes on after a failure, and passes over a topic that has been deleted.
func (v *visitor) visit(name names.Topic, work func(*topic.Topic) error) {
	if !v.r.has(name) {
		v.loaded = append(v.loaded, name)
	}
	var isLoaded bool
	err := v.r.with(name, purpose{isVisit: true}, func(t *topic.Topic) error {
		isLoaded = true
		return work(t)
	})
	if isLoaded || !isMissing(err) {
		v.fail(err)
	}
}

// maxFailures bounds the causes that one operation reports.
const maxFailures = 10

func (v *visitor) fail(err error) {
	if err != nil && len(v.failures) < maxFailures {
		v.failures = append(v.failures, err)
	}
}

// relieve evicts what has been loaded, if that is much.
func (v *visitor) relieve() {
	if len(v.loaded) >= chunkSize {
		v.evictLoaded()
	}
}

func (v *visitor) evictLoaded() {
	v.fail(v.r.evict(v.r.among(v.loaded)))
	v.loaded = v.loaded[:0]
}

// finish returns the failures.
func (v *visitor) finish() error {
	v.evictLoaded()
	return errors.Join(v.failures...)
}
