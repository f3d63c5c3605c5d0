package engine

import (
	"hash/maphash"
	"math"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

const (
	never = math.MaxInt64
	// maxOutdated bounds the namespaces whose changes are remembered one by one.
	maxOutdated = 4096
)

// sleepers has what is known of the topics that are not in memory. Of one that is not listed, nothing is known.
// Its times are in milliseconds.
type sleepers struct {
	seeds [2]maphash.Seed

	mu sync.Mutex
	// byName is keyed by a hash, which takes a tenth of the memory of a name.
	byName map[nameHash]sleeper
	// earliest is a time before which no sleeper is due.
	earliest int64
	// generation counts the changes that outdate due times.
	// The others say which change last outdated all, or a namespace's.
	generation        uint64
	allOutdated       uint64
	namespaceOutdated map[names.Namespace]uint64
}

type nameHash [2]uint64

type sleeper struct {
	// counters is what topic.Counters returned, or "" if the topic's statistics start afresh.
	counters  string
	idleSince int64
	// due is a time before which maintenance has nothing to do. It is 0 if that is not known.
	due        int64
	generation uint64
}

func newSleepers() sleepers {
	return sleepers{
		seeds:             [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		byName:            map[nameHash]sleeper{},
		namespaceOutdated: map[names.Namespace]uint64{},
	}
}

func (ss *sleepers) hash(name names.Topic) nameHash {
	return nameHash{maphash.Comparable(ss.seeds[0], name), maphash.Comparable(ss.seeds[1], name)}
}

func (ss *sleepers) get(name names.Topic) sleeper {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	return ss.byName[ss.hash(name)]
}

func (ss *sleepers) put(name names.Topic, s sleeper) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s.generation = ss.generation
	ss.byName[ss.hash(name)] = s
	ss.earliest = min(ss.earliest, s.due)
}

func (ss *sleepers) forget(name names.Topic) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	delete(ss.byName, ss.hash(name))
}

// dropCounters makes a topic's statistics start afresh.
func (ss *sleepers) dropCounters(name names.Topic) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	key := ss.hash(name)
	if s, ok := ss.byName[key]; ok {
		s.counters = ""
		ss.byName[key] = s
	}
}

// outdate makes the next sweep look at the topics again.
func (ss *sleepers) outdate(scope catalog.Scope) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	ss.generation++
	switch {
	case len(scope.Topics) > 0:
		ss.outdateTopicsLocked(scope.Topics)
		return
	case scope.Namespace != names.Namespace{} && len(ss.namespaceOutdated) < maxOutdated:
		ss.namespaceOutdated[scope.Namespace] = ss.generation
	default:
		ss.allOutdated = ss.generation
		clear(ss.namespaceOutdated)
	}
	ss.earliest = 0
}

func (ss *sleepers) outdateTopicsLocked(list []names.Topic) {
	for _, name := range list {
		key := ss.hash(name)
		if s, ok := ss.byName[key]; ok {
			s.due = 0
			ss.byName[key] = s
			ss.earliest = 0
		}
	}
}

// beginSweep returns false if no sleeper can be due by the time. Otherwise the caller asks isDue about every topic that
// is not loaded, and calls failSweep if it could not, or if one that was due has not been loaded.
func (ss *sleepers) beginSweep(by int64) bool {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if ss.earliest > by {
		return false
	}
	ss.earliest = never
	return true
}

func (ss *sleepers) isDue(name names.Topic, by int64) bool {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s := ss.byName[ss.hash(name)]
	if s.due <= by || s.generation < max(ss.allOutdated, ss.namespaceOutdated[name.Namespace]) {
		return true
	}
	ss.earliest = min(ss.earliest, s.due)
	return false
}

func (ss *sleepers) failSweep() {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	ss.earliest = 0
}
