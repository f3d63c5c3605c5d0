package engine

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// noSequence is the mark of a producer that has stored nothing.
const noSequence = -1

// deduplication is the highest stored sequence id of each producer. It is saved with the cursors,
// and brought up to date from the entries that follow, so it survives a crash exactly.
type deduplication struct {
	dedupRecord
	savedUpto storage.Seq
	isUnsaved bool
}

func (d *deduplication) mark(producer string) dedupMark {
	if mark, ok := d.Marks[producer]; ok {
		return mark
	}
	return dedupMark{Sequence: noSequence}
}

// note records a stored entry.
func (d *deduplication) note(seq storage.Seq, name string, entry wire.Entry, millis int64, mayReorder bool) {
	d.Upto = seq + 1
	d.isUnsaved = true
	if mark, moved := d.mark(name).after(name, entry, mayReorder); moved {
		mark.StoredAt = millis
		d.Marks[name] = mark
	}
}

// markNameOf goes by the cluster that a replicated entry came from if it has its id there, and else by its first producer.
func markNameOf(entry wire.Entry) string {
	if _, ok := entry.SourceID(); ok {
		return wire.ReplicatorPrefix + entry.Metadata.GetReplicatedFrom()
	}
	return entry.Metadata.GetProducerName()
}

func (p *Producer) markName(entry wire.Entry) string {
	if _, isCopy := entry.Origin(); p.origin == "" && !isCopy {
		return p.spec.Name
	}
	return markNameOf(entry)
}

// isRepeating reports whether an entry is a duplicate, and notes it as queued if not. The caller holds topic.mu.
func (p *Producer) isRepeating(entry wire.Entry) bool {
	if p.origin != "" {
		return p.isRepeatingReplica(entry)
	}
	// A migration sends the entries of many producers, and finds out for itself which the topic has.
	if _, isCopy := entry.Origin(); isCopy || entry.Metadata.MarkerType != nil {
		return false
	}
	p.pipelines = p.pipelines || p.inFlight > 0
	deduplicates := p.topic.dedup != nil
	if deduplicates && int64(entry.Metadata.GetSequenceId()) <= p.queued.Sequence && !p.wasOvertaken(entry) {
		return true
	}
	p.queued, _ = p.queued.after(p.spec.Name, entry, deduplicates && p.spec.MayReorder)
	return false
}

// wasOvertaken tells a message that the client's library has sent late from one that its user has given an old id.
// pulsar-client-go sends late only what is unbatched and concurrent, or what is batched beside unbatched messages.
func (p *Producer) wasOvertaken(entry wire.Entry) bool {
	at := p.queued.gapOf(int64(entry.Metadata.GetSequenceId()))
	if at < 0 || !p.spec.MayReorder {
		return false
	}
	byBatch := p.queued.Gaps[at].ByBatch
	if byBatch != entry.IsBatch() {
		return true
	}
	return !byBatch && p.pipelines
}

func (p *Producer) isRepeatingReplica(entry wire.Entry) bool {
	d := p.topic.dedup
	if d == nil {
		return false
	}
	name := markNameOf(entry)
	last, isKnown := p.relayed[name]
	if !isKnown {
		last = d.mark(name)
	}
	mark, moved := last.after(name, entry, false)
	if !moved {
		return false
	}
	if cmp.Or(cmp.Compare(mark.Ledger, last.Ledger), cmp.Compare(mark.Sequence, last.Sequence)) <= 0 {
		return true
	}
	if p.relayed == nil {
		p.relayed = map[string]dedupMark{}
	}
	p.relayed[name] = mark
	return false
}

func (t *topic) restoreDedup() error {
	var found bool
	record, err := view(t.engine, func(tx *storage.Tx) (record dedupRecord, err error) {
		record, found, err = dedupTable.Get(tx, streamKey(t.record.Stream))
		return record, err
	})
	if err != nil || !found {
		return err
	}
	d := &deduplication{dedupRecord: record, savedUpto: record.Upto}
	now := t.engine.now().UnixMilli()
	err = t.scan(record.Upto, t.stream.End(), func(entry subscription.Entry) error {
		d.note(entry.Seq, markNameOf(entry.Entry), entry.Entry, now, true)
		return nil
	})
	t.dedup = d
	return err
}

// syncDedup follows the policy. The marks are started only for a topic that has producers. The caller holds Engine.mu.
func (t *topic) syncDedup(hasProducers bool) error {
	isWanted := t.stream != nil && policy.Deduplication.Effective(t.rules.Layers)
	if isWanted == (t.dedup != nil) || isWanted && !hasProducers {
		return nil
	}
	var d *deduplication
	key := streamKey(t.record.Stream)
	err := t.engine.store.Update(func(tx *storage.Tx) error {
		if !isWanted {
			return dedupTable.Delete(tx, key)
		}
		end := t.stream.End()
		d = &deduplication{dedupRecord: dedupRecord{Upto: end, Marks: map[string]dedupMark{}}, savedUpto: end}
		return dedupTable.Put(tx, key, d.dedupRecord)
	})
	if err != nil {
		return fmt.Errorf("switch deduplication on %s: %w", t.name, err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dedup = d
	return nil
}

// forgetIdleProducers keeps the marks from growing with every producer that ever connected.
func (t *topic) forgetIdleProducers(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dedup == nil {
		return
	}
	before := len(t.dedup.Marks)
	oldest := now.Add(-minutes(t.rules.Broker.DeduplicationIdleMinutes)).UnixMilli()
	// Time in which no broker ran does not count: the producer may have been waiting for one.
	if t.engine.openedAt.UnixMilli() < oldest {
		maps.DeleteFunc(t.dedup.Marks, func(name string, mark dedupMark) bool {
			return mark.StoredAt < oldest && t.producers[name] == nil && !isReplicatorCursor(name)
		})
	}
	if len(t.dedup.Marks) < before {
		t.dedup.isUnsaved = true
		t.markUnsaved()
	}
}
