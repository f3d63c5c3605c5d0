package engine

import (
	"errors"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// This file closes topics whatever their clients are doing: to unload them, to delete them, or to stop.

// lockAll holds the gates of the topics until unlock is called.
func (r *registry) lockAll(list []names.Topic) (slots []*slot, unlock func()) {
	for _, name := range slices.SortedFunc(slices.Values(list), compareNames) {
		s := r.pin(name)
		s.gate.Lock()
		slots = append(slots, s)
	}
	return slots, func() {
		for _, s := range slots {
			s.gate.Unlock()
			r.unpin(s)
		}
	}
}

// closeLocked sends away the clients of the topics that are loaded, and returns those topics.
func closeLocked(slots []*slot, cause string) (closed []*topic.Topic) {
	for _, s := range slots {
		if t := s.topic.Load(); t != nil {
			t.Close(cause)
			closed = append(closed, t)
		}
	}
	return closed
}

// retireLocked takes closed topics out of memory. Their statistics start afresh.
func (r *registry) retireLocked(slots []*slot) {
	for _, s := range slots {
		t := s.topic.Swap(nil)
		if t == nil {
			r.sleepers.dropCounters(s.name)
			continue
		}
		t.Retire()
		r.sleepers.put(s.name, sleeper{idleSince: t.LastActive().UnixMilli()})
		if t.Replicates() {
			r.replicated.addTopics([]names.Topic{s.name})
		}
	}
}

// unload ends a non-persistent topic that first use created.
func (r *registry) unload(list []names.Topic) (err error) {
	for chunk := range slices.Chunk(list, chunkSize) {
		slots, unlock := r.lockAll(chunk)
		closed := closeLocked(slots, "the topic was unloaded")
		err = errors.Join(err, r.env.Saver.Save(closed...), topic.DropTallies(r.env, chunk))
		r.retireLocked(slots)
		for _, name := range chunk {
			if r.catalog.Topics.Forget(name) {
				r.sleepers.forget(name)
			}
		}
		unlock()
	}
	return err
}

// remove carries out a deletion. check, unless it is nil, may refuse it for a topic, which is loaded or not.
func (r *registry) remove(plan func() (*catalog.Deletion, error), check func(*slot) error) error {
	for {
		deletion, err := plan()
		if err != nil {
			return err
		}
		err = r.commit(deletion, check)
		if !errors.Is(err, catalog.ErrOutdated) {
			return err
		}
	}
}

func (r *registry) commit(deletion *catalog.Deletion, check func(*slot) error) error {
	slots, unlock := r.lockAll(deletion.Topics)
	defer unlock()
	for i := 0; check != nil && i < len(slots); i++ {
		if err := check(slots[i]); err != nil {
			return err
		}
	}
	closed := closeLocked(slots, "the topic was deleted")
	if err := deletion.Commit(); err != nil {
		// The topics load again on their next use, and should find their latest cursors.
		err = errors.Join(err, r.env.Saver.Save(closed...))
		r.retireLocked(slots)
		return err
	}
	r.retireLocked(slots)
	for _, s := range slots {
		r.sleepers.forget(s.name)
	}
	return nil
}

// closeAll leaves the topics for the caller to save.
func (r *registry) closeAll() {
	r.isClosed.Store(true)
	for _, s := range r.all() {
		s.gate.Lock()
		closeLocked([]*slot{s}, "the broker is stopping")
		s.gate.Unlock()
	}
}
