package engine

import (
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// This file takes idle topics out of memory. Unlike unloading, that changes nothing that a user can see.

const (
	// idleTime is how long an idle topic stays in memory.
	idleTime = time.Minute
	// maxIdle is how many idle topics may. Beyond that, those leave that were used least recently.
	maxIdle = 1000
	// chunkSize is how many topics an operation on many has in memory at a time.
	chunkSize = 512
)

func (r *registry) isGrowing() bool { return r.loads.Load() >= chunkSize }

// evictIdle returns how many topics have left.
func (r *registry) evictIdle() (int, error) {
	r.loads.Store(0)
	type candidate struct {
		slot   *slot
		usedAt time.Time
	}
	var idle []candidate
	for _, s := range r.all() {
		if t := s.topic.Load(); t != nil && s.mayLeave(t) {
			usedAt := max(s.usedAt.Load(), t.LastActive().UnixMilli())
			idle = append(idle, candidate{slot: s, usedAt: time.UnixMilli(usedAt)})
		}
	}
	slices.SortFunc(idle, func(a, b candidate) int { return b.usedAt.Compare(a.usedAt) })
	now := r.env.Now()
	var leaving []*slot
	for rank, c := range idle {
		if rank >= maxIdle || now.Sub(c.usedAt).Abs() >= idleTime {
			leaving = append(leaving, c.slot)
		}
	}
	return len(leaving), r.evict(leaving)
}

// mayLeave is false for a non-persistent topic that has been used, since none of its state is stored.
func (s *slot) mayLeave(t *topic.Topic) bool {
	return (t.IsPersistent() || s.usedAt.Load() == 0) && t.IsIdle()
}

// evict passes over the topics that are not idle, and never waits for one.
func (r *registry) evict(slots []*slot) error {
	for chunk := range slices.Chunk(slots, chunkSize) {
		var topics []*topic.Topic
		for _, s := range chunk {
			if t := s.topic.Load(); t != nil && s.mayLeave(t) {
				t.SaveSoon()
				topics = append(topics, t)
			}
		}
		if err := r.env.Saver.Save(topics...); err != nil {
			return err
		}
		for _, s := range chunk {
			r.evictIfSaved(s.name)
		}
		if err := r.checkpointIfNeeded(false); err != nil {
			return err
		}
	}
	return nil
}

func (r *registry) evictIfSaved(name names.Topic) {
	s := r.pin(name)
	defer r.unpin(s)
	if !s.gate.TryLock() {
		return
	}
	defer s.gate.Unlock()
	t := s.topic.Load()
	if t == nil || !s.mayLeave(t) {
		return
	}
	t.SaveSoon()
	if t.HasUnsaved() {
		return
	}
	asleep := sleeper{due: never}
	if due, isEver := t.Upkeep().NextDue(r.env.Now()); isEver {
		asleep.due = due.UnixMilli()
	}
	asleep.idleSince = t.LastActive().UnixMilli()
	if s.usedAt.Load() != 0 {
		asleep.counters = t.Counters()
	}
	t.Close("the topic was idle")
	t.Retire()
	r.sleepers.put(name, asleep)
	s.topic.Store(nil)
}

// checkpointIfNeeded lets the streams of evicted topics leave memory too. They stay until their entries are indexed.
func (r *registry) checkpointIfNeeded(isIdle bool) error {
	if !r.env.Store.NeedsCheckpoint(isIdle) {
		return nil
	}
	return r.env.Store.Checkpoint()
}
