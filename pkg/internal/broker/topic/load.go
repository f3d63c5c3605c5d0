package topic

import (
	"errors"
	"fmt"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// Past is what is known of a topic from before it is loaded.
type Past struct {
	// Counters is what Topic.Counters returned, if the topic has only left memory for a while.
	Counters string
	// IdleSince is when its inactivity counts from, if it has no counters.
	// With the zero time, loading counts as using it.
	IdleSince time.Time
}

// Load reads a topic that exists, and does the work that fell due while it was not loaded.
// No other Topic of the name may be loaded.
func Load(env *Env, name names.Topic, past Past) (*Topic, error) {
	t := newTopic(env, name)
	if err := t.restore(past); err != nil {
		t.Close("the topic could not be loaded")
		t.Retire()
		return nil, fmt.Errorf("load %s: %w", name, err)
	}
	if past.Counters != "" {
		return t, nil // The broker's rounds of maintenance have covered it meanwhile.
	}
	t.catchUp()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.times.restored = env.Now().UnixMilli()
	if !past.IdleSince.IsZero() {
		t.noteActiveLocked(past.IdleSince)
		for _, s := range t.subs.byName {
			s.times.lastActive = t.times.lastActive
		}
	}
	return t, nil
}

func newTopic(env *Env, name names.Topic) *Topic {
	now := env.Now().UnixMilli()
	t := &Topic{env: env, name: name}
	_, t.partition = name.CutPartition()
	t.log.env = env
	t.producers.t = t
	t.subs.t = t
	t.replicators.t = t
	t.compaction.t = t
	t.times = topicTimes{loaded: now, lastActive: now, quotaChecks: env.quotaChecks.Load()}
	return t
}

// restore works without Topic.mu, since nobody else has the topic until it is marked for saving or starts to replicate.
func (t *Topic) restore(past Past) error {
	layers, err := t.env.Policies.Layers(t.name)
	if err != nil {
		return err
	}
	t.rules.Store(t.resolve(layers))
	t.record, err = records.Get(t.env.Store, records.Topics, records.TopicKey(t.name))
	if err != nil {
		return err
	}
	t.adminMu.Lock()
	defer t.adminMu.Unlock()
	if t.record.Stream != 0 {
		if err := t.restoreStoredAdminLocked(); err != nil {
			return err
		}
	}
	t.mu.Lock()
	t.restoreTallyLocked()
	t.setCountersLocked(past.Counters)
	t.mu.Unlock()
	return t.applyPoliciesAdminLocked(layers)
}

func (t *Topic) restoreStoredAdminLocked() (err error) {
	t.log.stream, err = t.env.Store.Stream(t.record.Stream)
	if err != nil {
		return err
	}
	t.saving.isListed = true // So nothing lists it for saving while it is half restored.
	if err := errors.Join(t.subs.restore(), t.compaction.restoreViewAdminLocked(), t.restoreDedup()); err != nil {
		t.saving.isListed = false
		return err
	}
	t.txns, err = t.env.Txns.RestoreBuffer(t.record.Stream, &t.log)
	t.saving.isListed = false
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.subs.unsaved) > 0 || t.txns != nil && t.txns.IsUnsaved() {
		t.markUnsavedLocked()
	}
	return nil
}

// catchUp does what a broker that had been running would have done by now.
func (t *Topic) catchUp() {
	now := t.env.Now()
	upkeep := t.Upkeep()
	err := errors.Join(upkeep.ExpireMessages(now), upkeep.evictOverQuota(now))
	// The readers that an unload has sent away have no subscription yet, and still need the ledger that it has closed.
	if now.Sub(time.UnixMilli(t.env.lastUnload.Load())) >= seekGrace {
		err = errors.Join(err, upkeep.Trim(now))
	}
	if err != nil {
		t.env.Logger.Error("maintenance failed", "topic", t.name.String(), "error", err)
	}
}
