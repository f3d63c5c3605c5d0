package topic

import (
	"maps"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// A broker that lives for one command stands in for one that has been running all along. So it hands on to the next
// command the counts that a restart would set to zero.

func (t *Topic) tallyLocked() records.Tally {
	tally := records.Tally{Messages: t.meters.in.messages.Total(), Entries: t.meters.in.entries}
	for name, s := range t.subs.byName {
		own := records.SubscriptionTally{Type: s.lastType, Expired: s.expired.Total()}
		if !s.isDurable || own == (records.SubscriptionTally{}) {
			continue
		}
		if tally.Subscriptions == nil {
			tally.Subscriptions = map[string]records.SubscriptionTally{}
		}
		tally.Subscriptions[name] = own
	}
	return tally
}

func (t *Topic) restoreTallyLocked() {
	if !t.env.Ephemeral {
		return
	}
	tally := t.record.Tally
	t.meters.in.messages.SetTotal(tally.Messages)
	t.meters.in.entries = tally.Entries
	for name, s := range t.subs.byName {
		s.lastType = tally.Subscriptions[name].Type
		s.expired.SetTotal(tally.Subscriptions[name].Expired)
	}
}

// saveTallyLocked costs no sync of its own where messages were stored, and none at all where nothing has happened.
func (t *Topic) saveTallyLocked() {
	if !t.env.Ephemeral || !t.IsPersistent() {
		return
	}
	tally := t.tallyLocked()
	saved := t.record.Tally
	if tally.Entries == saved.Entries && maps.Equal(tally.Subscriptions, saved.Subscriptions) {
		return
	}
	stream := t.record.Stream
	storeTally(t.env.Store, t.name, func(record *records.Topic) {
		if record.Stream == stream { // Otherwise the topic has been deleted, and made again.
			record.Tally = tally
		}
	})
}

// DropTallies makes the counts of topics that are not loaded start afresh, as they do on any broker after an unload.
func DropTallies(env *Env, list []names.Topic) error {
	if !env.Ephemeral {
		return nil
	}
	for _, name := range list {
		storeTally(env.Store, name, func(record *records.Topic) { record.Tally = records.Tally{} })
	}
	return env.Store.Checkpoint()
}

func storeTally(store *storage.Store, name names.Topic, set func(*records.Topic)) {
	key := records.TopicKey(name)
	store.UpdateAtCheckpoint(func(tx *storage.Tx) error {
		record, found, err := records.Topics.Get(tx, key)
		if !found {
			return err
		}
		set(&record)
		return records.Topics.Put(tx, key, record)
	})
}
