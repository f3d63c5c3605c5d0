package engine

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/remote"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

const (
	firstReconnect, slowestReconnect = 50 * time.Millisecond, 3 * time.Second
	// maxUnstoredBytes bounds what a non-persistent topic holds for one cluster. Anything more is dropped, as for a slow consumer.
	maxUnstoredBytes = 1 << 20
)

// replicator sends a topic's entries to one other cluster, in order, and moves its cursor past each that is confirmed.
// After any failure it starts again from the cursor. Its goroutine ends when it is stopped.
type replicator struct {
	topic  *topic
	cursor *sub // nil on a non-persistent topic
	target *remoteCluster
	ctx    context.Context
	stop   context.CancelFunc
	woken  chan struct{}

	// topic.mu guards these.
	link            *link // nil while it is not connected
	limit           limiter
	messages, bytes meter
	unstored        []subscription.Entry
	unstoredBytes   int
	// doubtful was unconfirmed when the last link failed. If the other cluster has any of it, that is after its id landmark.
	doubtful []inFlight
	landmark *api.MessageID
}

// link is one producer's life. topic.mu guards what its confirmations change.
type link struct {
	*peer.Producer
	since time.Time
	// next is the first entry that has been neither sent nor passed over.
	next        storage.Seq
	unconfirmed []inFlight
	// versions has the other cluster's number for each schema.
	versions map[string][]byte
}

// inFlight is an entry that has been sent.
type inFlight struct {
	seq         storage.Seq
	id          api.MessageID
	publishTime int64
}

func newReplicator(t *topic, cursor *sub, target *remoteCluster) *replicator {
	r := &replicator{topic: t, cursor: cursor, target: target, woken: make(chan struct{}, 1)}
	r.ctx, r.stop = context.WithCancel(context.Background())
	return r
}

func (r *replicator) wake() { signal(r.woken) }

// push offers an entry of a non-persistent topic. The caller holds topic.mu.
func (r *replicator) push(entry wire.Entry) {
	if r.link != nil && r.unstoredBytes < maxUnstoredBytes {
		r.unstored, r.unstoredBytes = append(r.unstored, subscription.Entry{Entry: entry}), r.unstoredBytes+len(entry.Bytes)
		r.wake()
	}
}

// run logs a cause once, however often it meets it.
func (r *replicator) run() {
	logger := r.topic.engine.logger.With("topic", r.topic.name.String(), "cluster", r.target.name)
	var logged string
	for pause := firstReconnect; ; pause = min(2*pause, slowestReconnect) {
		started := time.Now()
		err := r.connect()
		if r.ctx.Err() != nil {
			return
		}
		if time.Since(started) > slowestReconnect {
			pause, logged = firstReconnect, ""
		}
		if err.Error() != logged {
			logged = err.Error()
			logger.Warn("replication waits, and keeps its backlog", "cause", err)
		}
		select {
		case <-r.ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// connect replicates until that fails.
func (r *replicator) connect() error {
	t, e := r.topic, r.topic.engine
	if r.target.failure != nil {
		return r.target.failure
	}
	topic, err := t.describeForRemote()
	if err != nil {
		return err
	}
	producer, err := r.target.NewProducer(r.ctx, topic, wire.ReplicatorName(e.Settings().ClusterName, r.target.name))
	if err != nil {
		return err
	}
	l := &link{Producer: producer, since: e.now(), versions: map[string][]byte{}}
	r.settleDoubts()
	r.setLink(l)
	defer r.setLink(nil)
	defer l.Close()
	for err == nil {
		err = r.step(l)
	}
	return err
}

func (t *topic) describeForRemote() (topic remote.Topic, err error) {
	topic.Name = t.name
	if t.partition >= 0 {
		if topic.Partitions, err = t.engine.partitionCount(t.name.Base()); err != nil {
			return topic, err
		}
	}
	history, err := t.engine.Schemas(t.name)
	if len(history) > 0 {
		topic.Schema = &history[len(history)-1].Schema
	}
	return topic, err
}

func (r *replicator) setLink(l *link) {
	r.topic.mu.Lock()
	defer r.topic.mu.Unlock()
	if l == nil && r.cursor != nil {
		r.doubtful = r.link.unconfirmed
	}
	r.link, r.unstored, r.unstoredBytes = l, nil, 0
}

// settleDoubts moves the cursor past the entries that the other cluster has stored without confirming them. Deduplication there
// is not enough: Apache's broker loses a replicator's latest marks when it is killed, or when the topic moves to another.
func (r *replicator) settleDoubts() {
	t := r.topic
	t.mu.Lock()
	doubtful, landmark := r.doubtful, r.landmark
	t.mu.Unlock()
	if len(doubtful) == 0 || landmark == nil {
		return
	}
	ids := make([]api.MessageID, len(doubtful))
	for i, entry := range doubtful {
		ids[i] = entry.id
	}
	count, searched := r.target.CountStored(r.ctx, t.name, *landmark, t.engine.Settings().ClusterName, ids)
	t.mu.Lock()
	defer t.mu.Unlock()
	r.landmark = &searched
	if count > 0 && r.ctx.Err() == nil {
		r.cursor.skipBefore(doubtful[count-1].seq + 1)
	}
}

// step sends what there is room for, or waits for that to change.
func (r *replicator) step(l *link) error {
	entries, from, most, wait := r.plan(l)
	var err error
	if most > 0 {
		entries, err = r.topic.onlyCommitted(r.topic.read(from, most, maxReadBytes))
	}
	for _, entry := range entries {
		if isSent, err := r.send(l, entry); err != nil || !isSent {
			return err
		}
	}
	if err != nil || len(entries) > 0 {
		return err
	}
	var due <-chan time.Time
	if wait > 0 {
		due = time.After(wait)
	}
	select {
	case <-r.ctx.Done():
		return r.ctx.Err()
	case <-l.Context().Done():
		return context.Cause(l.Context())
	case <-r.woken:
	case <-due:
	}
	return nil
}

// plan returns entries that are not stored, or which to read, or how long the dispatch rate makes it wait.
func (r *replicator) plan(l *link) (unstored []subscription.Entry, from storage.Seq, most int, wait time.Duration) {
	t := r.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	room := int(t.rules.Broker.ReplicationQueue) - len(l.unconfirmed)
	if wait = r.limit.wait(t.engine.now()); wait > 0 || room <= 0 {
		return nil, 0, 0, wait
	}
	if r.cursor == nil {
		unstored, r.unstored, r.unstoredBytes = r.unstored, nil, 0
		return unstored, 0, 0, 0
	}
	l.next = max(l.next, r.cursor.core.Cursor().Start()) // Expiry and eviction move the cursor too.
	return nil, l.next, int(min(int64(r.limit.allowance(room)), t.readableEnd()-l.next)), 0
}

// send returns false if the dispatch rate holds the entry back.
func (r *replicator) send(l *link, entry subscription.Entry) (isSent bool, err error) {
	if err := r.ctx.Err(); err != nil {
		return false, err
	}
	if !entry.IsFor(r.target.name) {
		r.passOver(l, entry.Seq)
		return true, nil
	}
	version, err := r.schemaVersion(l, entry.Metadata.SchemaVersion)
	if err != nil {
		return false, err
	}
	replica, err := entry.Replica(r.topic.engine.Settings().ClusterName, entry.ID, version)
	if err != nil || !r.admit(l, entry) {
		return false, err
	}
	seq := entry.Seq
	return true, l.Send(r.ctx, replica, func(theirs api.MessageID) { r.confirm(l, seq, theirs) })
}

func (r *replicator) admit(l *link, entry subscription.Entry) bool {
	t, now := r.topic, r.topic.engine.now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if r.limit.wait(now) > 0 {
		return false
	}
	r.limit.charge(now, 1, int64(len(entry.Bytes))) // Pulsar counts a batch as one here.
	r.messages.add(t.window(now), 1)
	r.bytes.add(t.window(now), int64(len(entry.Bytes)))
	l.next = entry.Seq + 1
	l.unconfirmed = append(l.unconfirmed, inFlight{seq: entry.Seq, id: entry.ID, publishTime: int64(entry.Metadata.GetPublishTime())})
	return true
}

func (r *replicator) passOver(l *link, seq storage.Seq) {
	r.topic.mu.Lock()
	defer r.topic.mu.Unlock()
	l.next = seq + 1
	r.advance(l, 0)
}

func (r *replicator) confirm(l *link, seq storage.Seq, theirs api.MessageID) {
	r.topic.mu.Lock()
	defer r.topic.mu.Unlock()
	if theirs != api.Earliest() {
		r.landmark = &theirs
	}
	l.unconfirmed = l.unconfirmed[1:]
	r.advance(l, seq+1)
	r.wake()
}

// advance also takes in the entries that were passed over, once nothing before them is on its way.
func (r *replicator) advance(l *link, confirmed storage.Seq) {
	if len(l.unconfirmed) == 0 {
		confirmed = l.next
	}
	if r.cursor != nil && r.ctx.Err() == nil {
		r.cursor.skipBefore(confirmed)
	}
}

// schemaVersion gives the other cluster the schema first. One that has been deleted here is sent as none.
func (r *replicator) schemaVersion(l *link, own []byte) ([]byte, error) {
	if theirs, isKnown := l.versions[string(own)]; isKnown || len(own) != 8 {
		return theirs, nil
	}
	history, err := r.topic.engine.Schemas(r.topic.name)
	at := slices.IndexFunc(history, func(v schema.Version) bool { return bytes.Equal(wire.SchemaVersion(v.Number), own) })
	var theirs []byte
	if at >= 0 {
		theirs, err = l.SchemaVersion(r.ctx, history[at].Schema)
	}
	l.versions[string(own)] = theirs
	return theirs, err
}

// stats is called with topic.mu held.
func (r *replicator) stats(w window, now time.Time) api.ReplicatorStats {
	stats := api.ReplicatorStats{MsgRateOut: r.messages.rate(w), MsgOutCount: r.messages.total, MsgThroughputOut: r.bytes.rate(w), BytesOutCount: r.bytes.total}
	if c := r.cursor; c != nil {
		stats.Backlog, stats.MsgRateExpired, stats.MsgExpiredCount = c.backlog(), c.expired.rate(w), c.expired.total
	}
	if l := r.link; l != nil {
		local, other := l.Addresses()
		stats.IsConnected, stats.OutboundConnection, stats.OutboundConnectedSince = true, fmt.Sprintf("[L:/%s - R:/%s]", local, other), formatTime(l.since)
		if len(l.unconfirmed) > 0 {
			stats.DelaySeconds = max(now.UnixMilli()-l.unconfirmed[0].publishTime, 0) / 1000
		}
	}
	return stats
}
