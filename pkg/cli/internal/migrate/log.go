package migrate

import (
	"context"
	"errors"
	"hash/crc32"
	"net/http"
	"sync/atomic"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

const (
	// producerName is the same in every run. A broker admits one producer of a name, so two runs cannot write at once.
	producerName = "pulsar-migrate"
	// After roundBytes the acknowledgements catch up, so that what was consumed long ago does not fill a backlog quota.
	roundBytes = 64 << 20
)

// log is a persistent topic or a partition. One goroutine at a time works on it.
type log struct {
	*Migration
	topic   names.Topic
	pending Pending
	result  Result
	// stored counts the messages that the target has confirmed in this run.
	stored atomic.Int64
}

// pair is the state of both sides.
type pair struct{ source, target state }

func (l *log) states(ctx context.Context) (both pair, err error) {
	both.source, err = l.source.state(ctx, l.topic)
	if err == nil {
		both.target, err = l.target.state(ctx, l.topic)
	}
	return both, err
}

func (l *log) origin(id api.MessageID) wire.Origin {
	return wire.Origin{Broker: crc32.ChecksumIEEE([]byte(l.source.Address)), ID: id}
}

// survey changes nothing.
func (l *log) survey(ctx context.Context) error {
	both, err := l.states(ctx)
	if err != nil {
		return err
	}
	if len(both.target.Replication) > 0 {
		cluster, err := l.sourceCluster(ctx)
		if _, ok := both.target.Replication[cluster]; ok {
			return refuse("the target replicates it to %s, the source's cluster, which would get its messages again",
				cluster)
		} else if err != nil {
			return err
		}
	}
	reached, err := l.reached(ctx, both)
	l.pending = Pending{l.topic, both.source.entriesAfter(reached), both.source.subscriptions()}
	return err
}

// reached returns the source's id of the target's last entry, or api.Earliest.
// It refuses a target that has anything but copies.
func (l *log) reached(ctx context.Context, both pair) (api.MessageID, error) {
	if !both.target.exists {
		return api.Earliest(), nil
	}
	if err := l.target.check(ctx, l.topic); err != nil {
		return api.Earliest(), err
	}
	last, err := l.target.last(ctx, l.topic, both.target.hasView())
	if last == nil {
		return api.Earliest(), err
	}
	origin, isCopy := last.Origin()
	foreign := refuse(
		"the target has messages that were not copied from this source, such as %s: delete the topic there, or migrate to another broker",
		last.ID,
	)
	if !isCopy || !both.source.exists {
		return origin.ID, foreign
	}
	for original, err := range l.source.entries(ctx, l.topic, origin.ID, both.source.hasView()) {
		if err != nil {
			return origin.ID, err
		} else if original.ID != origin.ID {
			break
		} else if !isSame(original, *last) {
			return origin.ID, foreign
		}
		return origin.ID, nil
	}
	// The source no longer has the original, so only its address vouches for it.
	if origin != l.origin(origin.ID) || origin.ID.Compare(both.source.end) > 0 {
		return origin.ID, foreign
	}
	// Trimming takes the oldest first. A source that has anything older was set up again,
	// and that would never be copied.
	for first, err := range l.source.entries(ctx, l.topic, api.Earliest(), false) {
		if err == nil && first.ID.Compare(origin.ID) < 0 {
			err = foreign
		}
		return origin.ID, err
	}
	return origin.ID, nil
}

func (l *log) migrate(ctx context.Context) error {
	both, err := l.states(ctx)
	l.result = (Result{Topic: l.topic})
	if err != nil {
		return err
	}
	if both.source.exists { // A partition may never have been used.
		if err := l.subscribe(ctx, &both); err != nil {
			return err
		}
		reached, err := l.copy(ctx, both)
		if err != nil {
			return err
		}
		if err := l.compare(ctx, both.source.end, reached); err != nil {
			return err
		}
		if err := l.conclude(ctx, both); err != nil {
			return err
		}
	}
	l.result.Copied = l.stored.Load()
	l.finished.Add(1)
	return nil
}

// subscribe adds what the set-up has not: it does not look at each partition, nor at what compaction keeps.
func (l *log) subscribe(ctx context.Context, both *pair) (err error) {
	if !both.target.exists {
		if err := l.target.change(ctx, http.MethodPut, l.topic, "", nil); err != nil {
			return err
		}
	}
	wanted := both.source.subscriptions()
	if both.source.isCompacted() {
		wanted = append(wanted, compaction)
	}
	isChanged := !both.target.exists
	for _, name := range wanted {
		if _, ok := both.target.Subscriptions[name]; !ok {
			isChanged = true
			err := l.target.change(
				ctx, http.MethodPut, l.topic, "/subscription/"+rest.SubscriptionSegment(name),
				api.PositionAt(api.Earliest()),
			)
			if err != nil {
				return err
			}
		}
	}
	if isChanged {
		both.target, err = l.target.state(ctx, l.topic)
	}
	return err
}

// conclude compacts and terminates the target if the source is so.
func (l *log) conclude(ctx context.Context, both pair) error {
	if both.source.hasView() && (l.stored.Load() > 0 || !both.target.hasView()) {
		if err := l.target.change(ctx, http.MethodPut, l.topic, "/compaction", nil); err != nil {
			return err
		}
	}
	if both.source.isTerminated() && !both.target.isTerminated() && len(l.result.Differences) == 0 &&
		!l.result.IsSourceAhead {
		return l.target.change(ctx, http.MethodPost, l.topic, "/terminate", nil)
	}
	return nil
}

// copy returns the source's id of the last entry that the target has.
func (l *log) copy(ctx context.Context, both pair) (reached api.MessageID, err error) {
	reached, err = l.reached(ctx, both)
	if err != nil {
		return reached, err
	}
	var w *writer
	for original, err := range l.source.entries(ctx, l.topic, reached, both.source.hasView()) {
		// The producer is opened only if there is something to copy, since a terminated topic admits none.
		if err == nil && w == nil && original.ID.Compare(reached) > 0 {
			w, err = l.newWriter(ctx)
			if err == nil {
				defer w.Close()
				reached, err = l.reachedAtRest(ctx)
			}
		}
		if err == nil && original.ID.Compare(reached) > 0 {
			reached, err = original.ID, w.write(ctx, original)
		}
		if err != nil {
			return reached, err
		}
	}
	if w == nil {
		return reached, nil
	}
	return reached, l.target.explain(w.Flush(ctx))
}

// reachedAtRest waits for the writes of a run that was killed,
// which a broker goes on with after it has let the next one in.
func (l *log) reachedAtRest(ctx context.Context) (api.MessageID, error) {
	both, err := l.states(ctx)
	if err == nil && both.target.PendingAddEntriesCount > 0 {
		err = errors.New("the target is still storing another producer's entries")
	}
	if err != nil {
		return api.Earliest(), err
	}
	return l.reached(ctx, both)
}

// messagesIn counts a chunked message at its last chunk.
func messagesIn(e entry) int64 {
	if !e.IsLastChunk() {
		return 0
	}
	return int64(e.Messages())
}
