package replication

import (
	"bytes"
	"context"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// link is the life of one of a replicator's producers.
type link struct {
	r        *Replicator
	producer *peer.Producer
	since    time.Time
	// versions has the other cluster's number for each schema.
	versions map[string][]byte

	// Replicator.mu guards the rest. Next is the first entry that has been neither sent nor passed over.
	next        storage.Seq
	unconfirmed []inFlight
}

// inFlight is an entry that has been sent.
type inFlight struct {
	seq         storage.Seq
	id          api.MessageID
	publishTime int64
}

// step sends what there is room for, or waits for that to change.
func (l *link) step(ctx context.Context) error {
	entries, wait, readErr := l.nextEntries()
	for _, entry := range entries {
		if isSent, err := l.send(ctx, entry); err != nil || !isSent {
			return err
		}
	}
	if readErr != nil || len(entries) > 0 {
		return readErr
	}
	var due <-chan time.Time
	if wait > 0 {
		due = time.After(wait)
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-l.producer.Context().Done():
		return context.Cause(l.producer.Context())
	case <-l.r.woken:
	case <-due:
	}
	return nil
}

// nextEntries returns what may be sent now, or else how long the dispatch rate makes it wait.
func (l *link) nextEntries() (entries []subscription.Entry, wait time.Duration, err error) {
	r := l.r
	room, wait := l.room()
	if room <= 0 {
		return nil, wait, nil
	}
	if r.source == nil {
		return r.takeUnstored(), 0, nil
	}
	start, end := r.source.Backlog()
	r.mu.Lock()
	l.next = max(l.next, start) // Expiry and eviction move the cursor too.
	from := l.next
	r.mu.Unlock()
	if from >= end {
		return nil, 0, nil
	}
	entries, err = r.source.Read(from, int(min(int64(room), end-from)))
	return entries, 0, err
}

// room is how many entries the queue and the dispatch rate allow.
func (l *link) room() (entries int, wait time.Duration) {
	r := l.r
	r.mu.Lock()
	defer r.mu.Unlock()
	free := int(r.options.Catalog.Settings().ReplicationQueue) - len(l.unconfirmed)
	wait = r.limit.Wait(r.options.Now())
	if wait > 0 || free <= 0 {
		return 0, wait
	}
	return r.limit.Allowance(free), 0
}

func (r *Replicator) takeUnstored() []subscription.Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	entries := r.unstored
	r.unstored = nil
	r.unstoredBytes = 0
	return entries
}

// send returns false if the dispatch rate holds the entry back.
func (l *link) send(ctx context.Context, entry subscription.Entry) (isSent bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	if !entry.IsFor(l.r.target.name) {
		l.r.advance(ctx, l.passOver(entry.Seq))
		return true, nil
	}
	version, err := l.schemaVersion(ctx, entry.Metadata.SchemaVersion)
	if err != nil {
		return false, err
	}
	replica, err := entry.Replica(l.r.ownCluster(), entry.ID, version)
	if err != nil || !l.admit(entry) {
		return false, err
	}
	return true, l.producer.Send(ctx, replica, func(theirs api.MessageID) {
		l.r.advance(ctx, l.confirm(theirs))
		l.r.Wake()
	})
}

func (l *link) admit(entry subscription.Entry) bool {
	r := l.r
	now := r.options.Now()
	size := int64(len(entry.Bytes))
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.limit.Wait(now) > 0 {
		return false
	}
	r.limit.Charge(now, 1, size) // Pulsar counts a batch as one message here.
	r.messages.Add(r.options.Window(now), 1)
	r.bytes.Add(r.options.Window(now), size)
	l.next = entry.Seq + 1
	sent := inFlight{seq: entry.Seq, id: entry.ID, publishTime: int64(entry.Metadata.GetPublishTime())}
	l.unconfirmed = append(l.unconfirmed, sent)
	return true
}

// passOver returns the end of the entries that are done with.
func (l *link) passOver(seq storage.Seq) storage.Seq {
	l.r.mu.Lock()
	defer l.r.mu.Unlock()
	l.next = seq + 1
	return l.doneLocked()
}

// confirm takes the receipt of the oldest unconfirmed entry, and returns the end of the entries that are done with.
func (l *link) confirm(theirs api.MessageID) storage.Seq {
	l.r.mu.Lock()
	defer l.r.mu.Unlock()
	if theirs != api.Earliest() {
		l.r.landmark = &theirs
	}
	l.unconfirmed = l.unconfirmed[1:]
	return l.doneLocked()
}

func (l *link) doneLocked() storage.Seq {
	if len(l.unconfirmed) == 0 {
		return l.next
	}
	return l.unconfirmed[0].seq
}

// schemaVersion gives the other cluster the schema first. One that has been deleted here is sent as none.
func (l *link) schemaVersion(ctx context.Context, own []byte) ([]byte, error) {
	if theirs, isKnown := l.versions[string(own)]; isKnown || len(own) != 8 {
		return theirs, nil
	}
	history, err := l.r.options.Catalog.Schemas(l.r.topic)
	if err != nil {
		return nil, err
	}
	var theirs []byte
	for _, version := range history {
		if bytes.Equal(wire.SchemaVersion(version.Number), own) {
			theirs, err = l.producer.SchemaVersion(ctx, version.Schema)
		}
	}
	l.versions[string(own)] = theirs
	return theirs, err
}
