package engine

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// registry has the topics that are in memory.
type registry struct {
	env        *topic.Env
	catalog    *catalog.Catalog
	sleepers   sleepers
	replicated replicationQueue
	isClosed   atomic.Bool
	// loads counts those since the last look for idle topics.
	loads atomic.Int64

	mu    sync.Mutex
	slots map[names.Topic]*slot
}

// slot is the place of one name. It stays in the registry while its topic is loaded, or someone has it pinned.
type slot struct {
	name names.Topic
	pins int // registry.mu guards it.

	gate    sync.RWMutex
	loading sync.Mutex
	topic   atomic.Pointer[topic.Topic]
	// usedAt is when a client or an admin last asked for the topic, in milliseconds.
	// It is 0 if only maintenance has since the topic was last unloaded, so that its statistics are not worth keeping.
	usedAt atomic.Int64
}

// purpose is why a topic is loaded.
type purpose struct {
	// isVisit says that the loading does not count as using the topic.
	isVisit bool
	// firstUse is nil if a missing topic is refused.
	firstUse *catalog.FirstUse
}

func newRegistry(env *topic.Env) *registry {
	return &registry{env: env, slots: map[names.Topic]*slot{}, sleepers: newSleepers()}
}

func (r *registry) pin(name names.Topic) *slot {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.slots[name]
	if s == nil {
		s = &slot{name: name}
		r.slots[name] = s
	}
	s.pins++
	return s
}

func (r *registry) unpin(s *slot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.pins--
	if s.pins == 0 && s.topic.Load() == nil {
		delete(r.slots, s.name)
	}
}

func (r *registry) has(name names.Topic) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.slots[name] != nil
}

// all returns the slots without pinning them.
// One that has left the registry meanwhile has no topic, and never gets one.
func (r *registry) all() []*slot {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.AppendSeq(make([]*slot, 0, len(r.slots)), maps.Values(r.slots))
}

// among is all for some names.
func (r *registry) among(list []names.Topic) (found []*slot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range list {
		if s := r.slots[name]; s != nil {
			found = append(found, s)
		}
	}
	return found
}

// with loads a topic, and keeps it loaded during the work.
func (r *registry) with(name names.Topic, why purpose, work func(*topic.Topic) error) error {
	s := r.pin(name)
	defer r.unpin(s)
	s.gate.RLock()
	defer s.gate.RUnlock()
	t, err := r.load(s, why)
	if err != nil {
		return err
	}
	return work(t)
}

// withEach is with for several topics, which are in the order of compareNames. It leaves out those that do not exist.
func (r *registry) withEach(list []names.Topic, why purpose, work func([]*topic.Topic) error) error {
	topics := make([]*topic.Topic, 0, len(list))
	for _, name := range list {
		s := r.pin(name)
		defer r.unpin(s)
		s.gate.RLock()
		defer s.gate.RUnlock()
		t, err := r.load(s, why)
		if err == nil {
			topics = append(topics, t)
		} else if !isMissing(err) || why.firstUse != nil {
			return err
		}
	}
	return work(topics)
}

func isMissing(err error) bool { return api.StatusOf(err) == http.StatusNotFound }

// ifLoaded runs the work if the slot has a topic, and waits for one that is being loaded.
func (s *slot) ifLoaded(work func(*topic.Topic) error) error {
	s.gate.RLock()
	defer s.gate.RUnlock()
	s.loading.Lock()
	t := s.topic.Load()
	s.loading.Unlock()
	if t == nil {
		return nil
	}
	return work(t)
}

// load is called with the slot pinned, and its gate held.
func (r *registry) load(s *slot, why purpose) (*topic.Topic, error) {
	s.loading.Lock()
	defer s.loading.Unlock()
	if r.isClosed.Load() {
		return nil, api.Refuse(http.StatusServiceUnavailable, "The broker is shutting down")
	}
	if s.topic.Load() == nil {
		if err := r.read(s, why); err != nil {
			return nil, err
		}
	}
	if !why.isVisit {
		s.usedAt.Store(r.env.Now().UnixMilli())
	}
	return s.topic.Load(), nil
}

func (r *registry) read(s *slot, why purpose) error {
	if err := r.catalog.Topics.Ensure(s.name, why.firstUse); err != nil {
		return err
	}
	asleep := r.sleepers.get(s.name)
	past := topic.Past{Counters: asleep.counters}
	if why.isVisit {
		// Inactivity counts only while a broker runs.
		past.IdleSince = time.UnixMilli(cmp.Or(asleep.idleSince, r.env.OpenedAt.UnixMilli()))
	}
	t, err := topic.Load(r.env, s.name, past)
	if err != nil {
		return err
	}
	r.loads.Add(1)
	r.sleepers.forget(s.name)
	s.usedAt.Store(0)
	if asleep.counters != "" {
		s.usedAt.Store(asleep.idleSince)
	}
	s.topic.Store(t)
	return nil
}

// compareNames orders a topic's partitions by their numbers, so that a list of them needs no sorting.
func compareNames(a, b names.Topic) int {
	baseA, indexA := a.CutPartition()
	baseB, indexB := b.CutPartition()
	if baseA == baseB {
		return cmp.Or(cmp.Compare(indexA, indexB), strings.Compare(a.Local, b.Local))
	}
	return strings.Compare(records.TopicKey(baseA), records.TopicKey(baseB))
}
