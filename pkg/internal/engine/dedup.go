package engine

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/wire"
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

type dedupMark struct {
	Sequence int64 `json:"sequence"`
	// Ledger is set in the mark of another cluster, whose Sequence is an entry in that ledger there.
	Ledger int64 `json:"ledger,omitzero"`
	// StoredAt is in milliseconds.
	StoredAt int64 `json:"storedAt"`
}

func (d *deduplication) mark(producer string) int64 {
	if mark, ok := d.Marks[producer]; ok {
		return mark.Sequence
	}
	return noSequence
}

// note records a stored entry.
func (d *deduplication) note(seq storage.Seq, name string, entry wire.Entry, millis int64) {
	d.Upto, d.isUnsaved = seq+1, true
	if mark, counts := markOf(name, entry); counts {
		mark.StoredAt = millis
		d.Marks[name] = mark
	}
}

// markOf is the mark that an entry leaves. Of a chunked message, whose chunks share a sequence id, only the last leaves one.
func markOf(name string, entry wire.Entry) (mark dedupMark, counts bool) {
	if strings.HasPrefix(name, wire.ReplicatorPrefix) {
		id, ok := entry.SourceID()
		return dedupMark{Sequence: id.Entry, Ledger: id.Ledger}, ok
	}
	return dedupMark{Sequence: highestSequence(entry)}, entry.IsLastChunk() && entry.Metadata.MarkerType == nil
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
	d, name := p.topic.dedup, p.markName(entry)
	mark, counts := markOf(name, entry)
	// A migration sends the entries of many producers, and finds out for itself which the topic has.
	if _, isCopy := entry.Origin(); !counts || isCopy && p.origin == "" {
		return false
	}
	if p.origin == "" {
		if d != nil && int64(entry.Metadata.GetSequenceId()) <= p.pushed {
			return true
		}
		p.pushed = mark.Sequence
		return false
	}
	if d == nil {
		return false
	}
	last, isKnown := p.relayed[name]
	if !isKnown {
		last, isKnown = d.Marks[name]
	}
	if isKnown && cmp.Or(cmp.Compare(mark.Ledger, last.Ledger), cmp.Compare(mark.Sequence, last.Sequence)) <= 0 {
		return true
	}
	if p.relayed == nil {
		p.relayed = map[string]dedupMark{}
	}
	p.relayed[name] = mark
	return false
}

func highestSequence(entry wire.Entry) int64 {
	return max(int64(entry.Metadata.GetSequenceId()), int64(entry.Metadata.GetHighestSequenceId()))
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
		d.note(entry.Seq, markNameOf(entry.Entry), entry.Entry, now)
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
