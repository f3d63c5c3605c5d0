package migrate

import (
	"bytes"
	"context"
	"fmt"
	"iter"

	"google.golang.org/protobuf/proto"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

// Result is how a topic or a partition stands after its copy. It counts messages.
type Result struct {
	Topic names.Topic
	// Copied were stored in this run. Matching were read back from both sides, and are the same.
	Copied, Matching int64
	Subscriptions    []string
	// Trimmed are gone from the target already, by its retention. No subscription is waiting for them.
	Trimmed int64
	// IsSourceAhead says that the source has got more since the copy began, or holds some back for an open transaction.
	IsSourceAhead bool
	Differences   []string
}

// copies pairs the ids of originals with those of their copies. Most follow one another on both sides, so it is small.
type copies []run

type run struct {
	from, to api.MessageID
	length   int64
}

func after(id api.MessageID, count int64) api.MessageID {
	return api.MessageID{Ledger: id.Ledger, Entry: id.Entry + count}
}

func (c *copies) add(from, to api.MessageID) {
	if len(*c) > 0 {
		if last := &(*c)[len(*c)-1]; after(last.from, last.length) == from && after(last.to, last.length) == to {
			last.length++
			return
		}
	}
	*c = append(*c, run{from, to, 1})
}

func (c copies) all() iter.Seq2[api.MessageID, api.MessageID] {
	return func(yield func(from, to api.MessageID) bool) {
		for _, r := range c {
			for i := range r.length {
				if !yield(after(r.from, i), after(r.to, i)) {
					return
				}
			}
		}
	}
}

// acknowledge acknowledges on the target each copy whose original is acknowledged.
// It returns the source's cursors that it went by.
func (l *log) acknowledge(ctx context.Context, stored copies) (map[string]api.Cursor, error) {
	const most = 1 << 18 // This bounds the memory.
	both, err := l.states(ctx)
	if err == nil {
		err = l.subscribe(ctx, &both)
	}
	if err != nil {
		return nil, err
	}
	client, err := l.target.client(ctx, l.topic)
	if err != nil {
		return nil, err
	}
	for name, theirs := range both.source.cursors {
		var due []api.MessageID
		send := func() {
			if len(due) > 0 && err == nil {
				err = client.Ack(ctx, l.topic, name, due)
			}
			due = due[:0]
		}
		own := both.target.cursors[name]
		for from, to := range stored.all() {
			if theirs.HasAcked(from) && !own.HasAcked(to) {
				due = append(due, to)
				if len(due) == most {
					send()
				}
			}
		}
		send()
		if err != nil {
			return nil, l.target.explain(
				fmt.Errorf("move the subscription %q, which must have no consumer: %w", name, err),
			)
		}
	}
	return both.source.cursors, nil
}

// isSame leaves the schema's number to the caller.
func isSame(original, copied entry) bool {
	if (original.isCompacted || copied.isCompacted) && original.IsBatch() {
		a, b := original.Metadata, copied.Metadata // Compaction empties some of a batch's messages, so there is little left to go by.
		return a.GetProducerName() == b.GetProducerName() && a.GetPublishTime() == b.GetPublishTime() &&
			original.Messages() == copied.Messages()
	}
	return bytes.Equal(original.Payload, copied.Payload) &&
		proto.Equal(original.PortableMetadata(), copied.PortableMetadata())
}

// tally counts the cases of one kind of difference, and remembers the first.
type tally struct {
	count int64
	first api.MessageID
}

func (t *tally) add(id api.MessageID) {
	t.count++
	if t.count == 1 {
		t.first = id
	}
}

func (r *Result) note(t tally, what, where string) {
	if t.count > 0 {
		r.Differences = append(r.Differences, fmt.Sprintf("%s: %d, first %s on the %s", what, t.count, t.first, where))
	}
}

// comparison walks both sides in step.
type comparison struct {
	*Result
	versions translator
	cursors  map[string]api.Cursor
	// end is the source's last entry that must be on the target.
	end api.MessageID

	stored                    copies
	missing, changed, foreign tally
	// hasBegun is set by the first entry in the target's log. Retention takes only what is before that.
	hasBegun bool
}

// compare reads both sides back, moves the target's subscriptions, and reads those back too.
func (l *log) compare(ctx context.Context, end, reached api.MessageID) error {
	both, err := l.states(ctx)
	if err != nil {
		return err
	}
	schemas, err := l.readSchemas(ctx)
	if err != nil {
		return err
	}
	c := comparison{Result: &l.result, versions: schemas.translator(), cursors: both.source.cursors, end: end}
	if reached.Compare(end) > 0 {
		c.end = reached
	}
	sources := l.source.entries(ctx, l.topic, api.Earliest(), both.source.hasView())
	targets := l.target.entries(ctx, l.topic, api.Earliest(), both.target.hasView())
	// A key's deletion that was compacted and trimmed since the last run has left no entry to compare.
	sourceKeys := liveKeys{}
	targetKeys := liveKeys{}
	if both.source.hasView() {
		sources = sourceKeys.noting(sources)
		targets = targetKeys.noting(targets)
	}
	originals, stop := iter.Pull2(sources)
	defer stop()
	if err := c.walk(originals, targets, func() { l.compared.Add(1) }); err != nil {
		return err
	}
	stop()
	c.IsSourceAhead = c.IsSourceAhead || both.source.OngoingTxnCount > 0
	c.note(c.missing, "entries that the target lacks", "source")
	c.note(c.changed, "entries that differ", "target")
	c.note(c.foreign, "entries that are no copies, or are out of order", "target")
	if !c.IsSourceAhead { // Else the source was not read to its end.
		c.note(targetKeys.notIn(sourceKeys), "keys that the source no longer has", "target")
	}
	return l.compareCursors(ctx, c.stored)
}

func (c *comparison) walk(originals func() (entry, error, bool), targets iter.Seq2[entry, error], step func()) error {
	original, failure, hasMore := originals()
	previous := api.Earliest()
	for copied, err := range targets {
		if err != nil {
			return err
		}
		step()
		origin, isCopy := copied.Origin()
		if !isCopy || origin.ID.Compare(previous) <= 0 {
			c.foreign.add(copied.ID)
			continue
		}
		for ; hasMore && failure == nil && original.ID.Compare(origin.ID) <= 0; original, failure, hasMore = originals() {
			if original.ID == origin.ID {
				c.match(original, copied)
			} else {
				c.lack(original)
			}
		}
		previous = origin.ID
		if failure != nil {
			return failure
		} else if !copied.isCompacted {
			c.stored.add(origin.ID, copied.ID)
			c.hasBegun = true
		}
	}
	for ; hasMore && failure == nil; original, failure, hasMore = originals() {
		c.IsSourceAhead = original.ID.Compare(c.end) > 0
		if c.IsSourceAhead {
			break
		}
		c.lack(original)
	}
	return failure
}

func (c *comparison) match(original, copied entry) {
	version, err := c.versions.translate(original)
	// The schema of an entry that an earlier run copied may have been deleted since.
	isSameSchema := err == nil && (len(version) == 0 || bytes.Equal(version, copied.Metadata.SchemaVersion))
	if isSameSchema && isSame(original, copied) {
		c.Matching += messagesIn(original)
	} else {
		c.changed.add(copied.ID)
	}
}

func (c *comparison) lack(original entry) {
	isWanted := c.hasBegun
	for _, position := range c.cursors {
		isWanted = isWanted || !position.HasAcked(original.ID)
	}
	if isWanted {
		c.missing.add(original.ID)
	} else {
		c.Trimmed += messagesIn(original)
	}
}

func (l *log) compareCursors(ctx context.Context, stored copies) error {
	wanted, err := l.acknowledge(ctx, stored)
	if err != nil {
		return err
	}
	l.result.Subscriptions = state{cursors: wanted}.subscriptions()
	// Apache's broker may answer an acknowledgement before its cursor shows it.
	for pause := firstPause; ; pause *= 2 {
		target, err := l.target.state(ctx, l.topic)
		if err != nil {
			return err
		}
		var found Result
		var isBehind bool
		for _, name := range l.result.Subscriptions {
			repeated, skipped := differences(stored, wanted[name], target.cursors[name])
			found.note(repeated, fmt.Sprintf("entries that the subscription %q would get again", name), "target")
			found.note(skipped, fmt.Sprintf("entries that the subscription %q would skip", name), "target")
			isBehind = isBehind || repeated.count > 0
		}
		if !isBehind || pause > longestPause {
			l.result.Differences = append(l.result.Differences, found.Differences...)
			return nil
		}
		if err := delay.For(ctx, pause); err != nil {
			return err
		}
	}
}

func differences(stored copies, source, target api.Cursor) (repeated, skipped tally) {
	for from, to := range stored.all() {
		switch here, there := source.HasAcked(from), target.HasAcked(to); {
		case here && !there:
			repeated.add(to)
		case there && !here:
			skipped.add(to)
		}
	}
	return repeated, skipped
}
