package replication

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/rate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/remote"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

const (
	firstReconnect   = 50 * time.Millisecond
	slowestReconnect = 3 * time.Second
	// maxUnstoredBytes bounds what a non-persistent topic holds for one cluster.
	// More is dropped, as for a slow consumer.
	maxUnstoredBytes = 1 << 20
)

// Source is a cursor on a persistent topic.
type Source interface {
	// Backlog returns the first entry that the cursor has not passed, and the end of those that may be sent.
	Backlog() (start, end storage.Seq)
	// Read returns consecutive entries. One of an aborted transaction is empty.
	Read(from storage.Seq, most int) ([]subscription.Entry, error)
	// Advance moves the cursor past everything before the entry.
	Advance(end storage.Seq)
}

// Replicator sends one topic's entries to one other cluster.
type Replicator struct {
	options *Options
	topic   names.Topic
	source  Source // nil on a non-persistent topic
	target  *target
	stop    context.CancelFunc
	woken   chan struct{}

	mu              sync.Mutex
	link            *link // nil while it is not connected
	limit           rate.Limiter
	messages, bytes rate.Meter
	unstored        []subscription.Entry
	unstoredBytes   int
	// doubtful was unconfirmed when the last link failed.
	// If the other cluster has any of it, that follows its id landmark.
	doubtful []inFlight
	landmark *api.MessageID
}

// Replicate returns current if that still suits the cluster's record. Otherwise it stops that, and starts another.
func (c *Clusters) Replicate(
	topic names.Topic, cluster string, source Source, current *Replicator,
) (*Replicator, error) {
	target, err := c.target(cluster)
	if err != nil {
		return nil, err
	}
	if current != nil && current.target == target {
		return current, nil
	}
	if current != nil {
		current.Stop()
	}
	ctx, stop := context.WithCancel(context.Background())
	r := &Replicator{
		options: &c.options,
		topic:   topic,
		source:  source,
		target:  target,
		stop:    stop,
		woken:   make(chan struct{}, 1),
	}
	if !c.options.Paused {
		c.workers.Go(func() { r.run(ctx) })
	}
	return r, nil
}

// Stop does not wait for the replicator's goroutine.
func (r *Replicator) Stop() { r.stop() }

// Wake says that the source may have more to send.
func (r *Replicator) Wake() {
	select {
	case r.woken <- struct{}{}:
	default:
	}
}

// SetRate limits what is sent.
func (r *Replicator) SetRate(limit api.DispatchRate) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.limit.SetDispatch(limit)
	r.Wake()
}

// Push offers an entry of a non-persistent topic.
func (r *Replicator) Push(entry wire.Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.link != nil && r.unstoredBytes < maxUnstoredBytes {
		r.unstored = append(r.unstored, subscription.Entry{Entry: entry})
		r.unstoredBytes += len(entry.Bytes)
		r.Wake()
	}
}

// Stats describes what is sent. The source has the figures of the backlog.
func (r *Replicator) Stats(now time.Time) api.ReplicatorStats {
	window := r.options.Window(now)
	r.mu.Lock()
	defer r.mu.Unlock()
	stats := api.ReplicatorStats{
		MsgRateOut:       r.messages.Rate(window),
		MsgOutCount:      r.messages.Total(),
		MsgThroughputOut: r.bytes.Rate(window),
		BytesOutCount:    r.bytes.Total(),
	}
	l := r.link
	if l == nil {
		return stats
	}
	local, other := l.producer.Addresses()
	stats.IsConnected = true
	stats.OutboundConnection = fmt.Sprintf("[L:/%s - R:/%s]", local, other)
	stats.OutboundConnectedSince = api.FormatTime(l.since)
	if len(l.unconfirmed) > 0 {
		stats.DelaySeconds = max(now.UnixMilli()-l.unconfirmed[0].publishTime, 0) / 1000
	}
	return stats
}

// run logs a cause once, however often it meets it.
func (r *Replicator) run(ctx context.Context) {
	logger := r.options.Logger.With("topic", r.topic.String(), "cluster", r.target.name)
	var logged string
	for pause := firstReconnect; ; pause = min(2*pause, slowestReconnect) {
		started := time.Now()
		err := r.replicate(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(started) > slowestReconnect {
			pause = firstReconnect
			logged = ""
		}
		if err.Error() != logged {
			logged = err.Error()
			logger.Warn("replication waits, and keeps its backlog", "cause", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// replicate connects, and sends until that fails.
func (r *Replicator) replicate(ctx context.Context) error {
	if r.target.failure != nil {
		return r.target.failure
	}
	topic, err := r.describeTopic()
	if err != nil {
		return err
	}
	producer, err := r.target.client.NewProducer(ctx, topic, wire.ReplicatorName(r.ownCluster(), r.target.name))
	if err != nil {
		return err
	}
	r.settleDoubts(ctx)
	l := r.openLink(producer)
	defer r.closeLink()
	defer producer.Close()
	for err == nil {
		err = l.step(ctx)
	}
	return err
}

func (r *Replicator) ownCluster() string { return r.options.Catalog.Settings().ClusterName }

func (r *Replicator) describeTopic() (topic remote.Topic, err error) {
	topic.Name = r.topic
	if base := r.topic.Base(); base != r.topic {
		topic.Partitions, err = r.options.Catalog.PartitionCount(base)
		if err != nil {
			return topic, err
		}
	}
	history, err := r.options.Catalog.Schemas(r.topic)
	if len(history) > 0 {
		topic.Schema = &history[len(history)-1].Schema
	}
	return topic, err
}

func (r *Replicator) openLink(producer *peer.Producer) *link {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.link = &link{r: r, producer: producer, since: r.options.Now(), versions: map[string][]byte{}}
	return r.link
}

func (r *Replicator) closeLink() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.source != nil {
		r.doubtful = r.link.unconfirmed
	}
	r.link = nil
	r.unstored = nil
	r.unstoredBytes = 0
}

// settleDoubts moves the cursor past the entries that the other cluster has stored without confirming them.
// Deduplication there is not enough: Apache's broker loses a replicator's latest marks when it is killed, or when the
// topic moves to another broker.
func (r *Replicator) settleDoubts(ctx context.Context) {
	r.mu.Lock()
	doubtful := r.doubtful
	landmark := r.landmark
	r.mu.Unlock()
	if len(doubtful) == 0 || landmark == nil {
		return
	}
	ids := make([]api.MessageID, len(doubtful))
	for i, entry := range doubtful {
		ids[i] = entry.id
	}
	count, searched := r.target.client.CountStored(ctx, r.topic, *landmark, r.ownCluster(), ids)
	r.mu.Lock()
	r.landmark = &searched
	r.mu.Unlock()
	if count > 0 {
		r.advance(ctx, doubtful[count-1].seq+1)
	}
}

func (r *Replicator) advance(ctx context.Context, end storage.Seq) {
	if r.source != nil && ctx.Err() == nil {
		r.source.Advance(end)
	}
}
