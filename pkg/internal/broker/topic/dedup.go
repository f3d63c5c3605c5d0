package topic

import (
	"fmt"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

const (
	// noSequence is the mark of a producer that has stored nothing.
	noSequence = -1
	// savedMarkSize is about the bytes that a mark takes in its record.
	savedMarkSize = 80
	// reconnectGrace is how long a broker runs before it forgets marks. Their producers may have been waiting for it.
	reconnectGrace = 10 * time.Minute
)

// deduplication is the highest stored sequence id of each producer. It is saved from time to time,
// and brought up to date from the entries that follow, so it survives a crash exactly. Topic.mu guards it.
type deduplication struct {
	records.DedupMarks
	savedUpto storage.Seq
	// unsavedBytes is the size of the entries since the last save.
	unsavedBytes int
	isChanged    bool
	// isDue puts the marks into the topic's next save.
	isDue bool
}

func (d *deduplication) mark(name string) records.DedupMark {
	if mark, ok := d.Marks[name]; ok {
		return mark
	}
	return records.DedupMark{Sequence: noSequence}
}

// noteFrom records an entry that a producer has stored, or a marker if that is nil.
func (d *deduplication) noteFrom(p *Producer, seq storage.Seq, entry wire.Entry, now time.Time) {
	_, isCopy := entry.Origin()
	if p == nil || p.origin != "" || isCopy {
		d.note(markNameOf(entry), seq, entry, now, false)
		return
	}
	d.note(p.spec.Name, seq, entry, now, p.spec.MayReorder)
}

func (d *deduplication) note(name string, seq storage.Seq, entry wire.Entry, now time.Time, keepsGaps bool) {
	d.Upto = seq + 1
	d.isChanged = true
	d.unsavedBytes += len(entry.Bytes)
	if mark, moved := markAfter(d.mark(name), name, entry, keepsGaps); moved {
		mark.StoredAt = now.UnixMilli()
		d.Marks[name] = mark
	}
}

// isWorthSaving keeps the writing of many marks from costing more than that of the entries between two saves.
func (d *deduplication) isWorthSaving() bool {
	const cheapSize = 4 << 10
	return len(d.Marks)*savedMarkSize <= max(d.unsavedBytes, cheapSize)
}

// saveMarksLocked puts the marks, if they have changed, into the next save.
func (t *Topic) saveMarksLocked() {
	if t.dedup != nil && t.dedup.isChanged {
		t.dedup.isDue = true
		t.markUnsavedLocked()
	}
}

// markNameOf goes by the cluster that a replicated entry came from if it has its id there,
// and else by its first producer.
func markNameOf(entry wire.Entry) string {
	if _, ok := entry.SourceID(); ok {
		return wire.ReplicatorPrefix + entry.Metadata.GetReplicatedFrom()
	}
	return entry.Metadata.GetProducerName()
}

func (t *Topic) restoreDedup() error {
	var d *deduplication
	err := t.env.Store.View(func(tx *storage.Tx) error {
		record, found, err := records.Deduplication.Get(tx, records.StreamKey(t.record.Stream))
		if found {
			d = &deduplication{DedupMarks: record, savedUpto: record.Upto}
		}
		return err
	})
	if err != nil || d == nil {
		return err
	}
	now := t.env.Now()
	err = t.log.Scan(d.Upto, t.log.End(), func(entry Entry) error {
		d.note(markNameOf(entry.Entry), entry.Seq, entry.Entry, now, true)
		return nil
	})
	if err == nil {
		t.dedup = d
	}
	return err
}

// syncDedupAdminLocked follows the policy. The marks are started only for a topic that has producers.
func (t *Topic) syncDedupAdminLocked(hasProducers bool) error {
	isWanted := t.IsPersistent() && policy.Deduplication.Effective(t.layers())
	if isWanted == (t.dedup != nil) || isWanted && !hasProducers {
		return nil
	}
	var d *deduplication
	key := records.StreamKey(t.record.Stream)
	err := t.env.Store.Update(func(tx *storage.Tx) error {
		if !isWanted {
			return records.Deduplication.Delete(tx, key)
		}
		marks := records.DedupMarks{Upto: t.log.End(), Marks: map[string]records.DedupMark{}}
		d = &deduplication{DedupMarks: marks, savedUpto: marks.Upto}
		return records.Deduplication.Put(tx, key, marks)
	})
	if err != nil {
		return fmt.Errorf("switch deduplication on %s: %w", t.name, err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dedup = d
	return nil
}

// forgetIdleProducersLocked keeps the marks from growing with every producer that ever connected.
func (t *Topic) forgetIdleProducersLocked(now time.Time) {
	idle := settings.Minutes(t.layers().Broker.DeduplicationIdleMinutes)
	hasJustStarted := !t.env.Ephemeral && now.Sub(t.env.OpenedAt) < min(idle, reconnectGrace)
	if t.dedup == nil || hasJustStarted {
		return
	}
	oldest := now.Add(-idle).UnixMilli()
	for name, mark := range t.dedup.Marks {
		if mark.StoredAt < oldest && t.producers.byName[name] == nil && !subscription.IsReplicatorName(name) {
			delete(t.dedup.Marks, name)
			t.dedup.isChanged = true
		}
	}
}
