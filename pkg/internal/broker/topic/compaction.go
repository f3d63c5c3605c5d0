package topic

import (
	"errors"
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// errUnloaded ends a compaction whose topic has been closed.
var errUnloaded = errors.New("the topic was unloaded")

// viewFlushBytes is how much of a view is written at a time. The publishes of other topics share those syncs.
const viewFlushBytes = 128 << 10

// compaction builds a topic's compacted view, and has the state of its last run since the topic was loaded.
type compaction struct {
	t *Topic

	// Topic.mu guards the rest. Done is nil unless one is running, and is closed when that ends.
	done              chan struct{}
	failure           error
	stats             api.CompactionStats
	succeeded, failed int64
}

func (c *compaction) isIdleLocked() bool { return c.done == nil && c.failure == nil }

func (c *compaction) counters() []*int64 {
	s := &c.stats
	return []*int64{
		&s.RemovedEvents,
		&s.SucceedTimestamp,
		&s.FailedTimestamp,
		&s.DurationMillis,
		&c.succeeded,
		&c.failed,
	}
}

// Compactions counts a topic's since it was last unloaded, and measures its compacted view.
type Compactions struct {
	Succeeded, Failed      int64
	ViewEntries, ViewBytes int64
}

func (c *compaction) countLocked() Compactions {
	counts := Compactions{Succeeded: c.succeeded, Failed: c.failed}
	if view := c.t.log.view.Load(); view != nil {
		counts.ViewEntries = view.stream.End()
		counts.ViewBytes = view.stream.TotalBytes() - counts.ViewEntries*records.ViewHeadSize
	}
	return counts
}

// Compacting returns a channel that is closed when the running compaction ends, or nil if none runs.
func (t *Topic) Compacting() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.compaction.done
}

// CompactionStatus says how the topic's last compaction went.
func (t *Topic) CompactionStatus() api.Progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := &t.compaction
	switch {
	case c.done != nil:
		return api.Progress{Status: api.Running}
	case c.failure != nil:
		return api.Progress{Status: api.Failed, LastError: c.failure.Error()}
	case c.stats.SucceedTimestamp != 0 || t.env.Ephemeral && t.log.view.Load() != nil:
		return api.Progress{Status: api.Success}
	}
	return api.Progress{Status: api.NotRun}
}

// Compact starts to compact a persistent topic. The channel is closed when that has ended.
func (t *Topic) Compact() (done <-chan struct{}, err error) {
	t.adminMu.Lock()
	defer t.adminMu.Unlock()
	return t.compaction.startAdminLocked()
}

// keepAdminLocked adds the subscription that keeps retention from taking what compaction has not seen.
func (c *compaction) keepAdminLocked() error {
	t := c.t
	options := subscriptionOptions{start: max(t.log.first(), t.record.Horizon), isDurable: true, by: "compaction"}
	_, err := t.subs.ensureAdminLocked(records.CompactionSubscription, options)
	return err
}

// startAdminLocked records the new view's stream first, so that a crash cannot leak it.
func (c *compaction) startAdminLocked() (<-chan struct{}, error) {
	t := c.t
	if t.Compacting() != nil {
		return nil, api.Conflict("Compaction already in progress")
	}
	if err := c.keepAdminLocked(); err != nil {
		return nil, err
	}
	err := t.changeRecordAdminLocked(func(tx *storage.Tx, record *records.Topic) (err error) {
		if err := records.DeleteStreams(tx, record.Draft); err != nil {
			return err
		}
		record.Draft, err = tx.CreateStream(records.ViewOwner + t.name.String())
		return err
	})
	if err != nil {
		return nil, err
	}
	draft, err := t.env.Store.Stream(t.record.Draft)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	next := &compactedView{stream: draft, horizon: t.readableEndLocked()}
	c.done = make(chan struct{})
	t.env.workers.Go(func() { c.run(next) })
	return c.done, nil
}

func (c *compaction) run(next *compactedView) {
	t := c.t
	started := t.env.Now()
	picker := newCompactor(t.layers().Broker.CompactionKeepsNull)
	err := c.build(picker, next)
	if err == nil {
		err = c.install(next)
	}
	if t.log.view.Load() != next {
		next.stream.Close()
	}

	now := t.env.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	close(c.done)
	c.done = nil
	c.failure = err
	c.stats.DurationMillis = now.Sub(started).Milliseconds()
	if err != nil {
		c.failed++
		c.stats.FailedTimestamp = now.UnixMilli()
		t.env.Logger.Warn("a compaction did not finish", "topic", t.name.String(), "error", err)
		return
	}
	c.succeeded++
	c.stats.SucceedTimestamp = now.UnixMilli()
	c.stats.RemovedEvents = picker.removed
}

func (c *compaction) build(picker *compactor, next *compactedView) error {
	err := c.scan(next.horizon, func(entry Entry) error {
		picker.note(entry)
		return nil
	})
	if err != nil {
		return err
	}
	appender := next.stream.NewAppender()
	unflushed := 0
	err = c.scan(next.horizon, func(entry Entry) error {
		left, isKept, err := picker.filter(entry)
		if err != nil || !isKept {
			return err
		}
		unflushed += len(left.Bytes)
		if unflushed > viewFlushBytes {
			unflushed = 0
			if err := appender.Flush(); err != nil {
				return err
			}
		}
		// Flush reports a failure.
		return appender.Append(records.EncodeForView(left), func(storage.Appended, error) {})
	})
	return errors.Join(err, appender.Flush())
}

// scan visits the current view, and then the committed entries from its horizon up to the end.
func (c *compaction) scan(end storage.Seq, visit func(Entry) error) error {
	t := c.t
	for from := storage.Seq(0); from < end; {
		entries, err := t.log.readCompacted(from, readLimits{entries: scanEntries, bytes: maxReadBytes})
		if t.hasClosed() {
			return errUnloaded
		}
		entries = t.committedOf(entries)
		if err != nil || len(entries) == 0 {
			return err
		}
		for _, entry := range entries {
			from = entry.Seq + 1
			if entry.Seq >= end || entry.Metadata == nil {
				continue
			}
			if err := visit(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// install deletes the old view in a second commit, when readers can no longer take it for the current one.
func (c *compaction) install(next *compactedView) error {
	t := c.t
	t.adminMu.Lock()
	defer t.adminMu.Unlock()
	if t.hasClosed() {
		return errUnloaded
	}
	err := t.changeRecordAdminLocked(func(_ *storage.Tx, record *records.Topic) error {
		record.View, record.Draft = record.Draft, record.View
		record.Horizon = next.horizon
		return nil
	})
	if err != nil {
		return err
	}
	t.log.view.Store(next)
	if s := t.Subscription(records.CompactionSubscription); s != nil {
		s.skipBefore(next.horizon)
	}
	return c.dropDraftAdminLocked()
}

func (c *compaction) dropDraftAdminLocked() error {
	draft := c.t.record.Draft
	if draft == 0 {
		return nil
	}
	return c.t.changeRecordAdminLocked(func(tx *storage.Tx, record *records.Topic) error {
		record.Draft = 0
		return tx.DeleteStream(draft)
	})
}

// dropViewAdminLocked goes with the deletion of compaction's subscription, or of all entries.
func (c *compaction) dropViewAdminLocked() error {
	t := c.t
	if t.Compacting() != nil {
		return api.Conflict("Compaction is in progress")
	}
	if t.record.View == 0 {
		return nil
	}
	if err := c.dropDraftAdminLocked(); err != nil {
		return err
	}
	err := t.changeRecordAdminLocked(func(_ *storage.Tx, record *records.Topic) error {
		record.Draft = record.View
		record.View = 0
		record.Horizon = 0
		return nil
	})
	if err != nil {
		return err
	}
	t.log.view.Store(nil)
	return c.dropDraftAdminLocked()
}

func (c *compaction) restoreViewAdminLocked() error {
	t := c.t
	if t.record.View != 0 {
		stream, err := t.env.Store.Stream(t.record.View)
		if err != nil {
			return fmt.Errorf("compacted view: %w", err)
		}
		t.log.view.Store(&compactedView{stream: stream, horizon: t.record.Horizon})
	}
	return c.dropDraftAdminLocked()
}
