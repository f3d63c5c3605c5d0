package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// errUnloaded ends a compaction whose topic has been closed.
var errUnloaded = errors.New("the topic was unloaded")

// compaction is the state of a topic's last compaction since it was loaded. topic.mu guards it.
type compaction struct {
	status api.Progress
	stats  api.CompactionStats
	// done is closed when it has ended.
	done chan struct{}
}

// Compact starts to compact a topic, or each of its partitions. It waits for a moment, within which a small topic is done.
func (e *Engine) Compact(name names.Topic) error {
	var running []chan struct{}
	err := e.withPersistent(name, "Compaction", func(t *topic) error {
		done, err := t.startCompaction()
		running = append(running, done)
		return err
	})
	if err != nil {
		return err
	}
	patience := time.After(time.Second)
	for _, done := range running {
		select {
		case <-done:
		case <-patience:
			return nil
		}
	}
	return nil
}

// CompactionStatus says how the last compaction of a topic went.
func (e *Engine) CompactionStatus(name names.Topic) (api.Progress, error) {
	return withTopic(e, name, func(t *topic) (api.Progress, error) {
		t.mu.Lock()
		defer t.mu.Unlock()
		switch {
		case t.compaction.done != nil:
			return t.compaction.status, nil
		case e.isBrief && t.view.Load() != nil:
			return api.Progress{Status: api.Success}, nil
		}
		return api.Progress{Status: api.NotRun}, nil
	})
}

// FinishCompactions starts those that are due on loaded topics, and waits for all to end. Close would abandon them.
func (e *Engine) FinishCompactions() {
	var running []chan struct{}
	e.mu.Lock()
	for _, t := range e.topics {
		if err := t.compactIfDue(e.now()); err != nil {
			e.logger.Error("a compaction did not start", "topic", t.name.String(), "error", err)
		}
		if t.isCompacting() {
			running = append(running, t.compaction.done) // It changes only under Engine.mu.
		}
	}
	e.mu.Unlock()
	for _, done := range running {
		<-done
	}
}

func (t *topic) isCompacting() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.compaction.status.Status == api.Running
}

func (t *topic) compactIfDue(time.Time) error {
	threshold := policy.CompactionThreshold.Effective(t.rules.Layers)
	if threshold == 0 || t.stream == nil || t.isCompacting() || t.lockedReadableEnd() <= t.record.Horizon {
		return nil
	}
	size, err := t.stream.BytesFrom(t.record.Horizon)
	if err == nil && size > threshold {
		_, err = t.startCompaction()
	}
	return err
}

// keepForCompaction adds the subscription that keeps retention from taking what compaction has not seen.
func (t *topic) keepForCompaction() error {
	if t.sub(compactionSubscription) != nil {
		return nil
	}
	first, _ := t.bounds()
	_, err := t.createSub(compactionSubscription, max(first, t.record.Horizon), subOptions{isDurable: true})
	return err
}

// startCompaction is called with Engine.mu held. The new view's stream is recorded first, so that a crash cannot leak it.
func (t *topic) startCompaction() (done chan struct{}, err error) {
	e := t.engine
	if t.isCompacting() {
		return nil, api.Conflict("Compaction already in progress")
	}
	if err := t.keepForCompaction(); err != nil {
		return nil, err
	}
	err = t.changeRecordIn(func(tx *storage.Tx, r *topicRecord) (err error) {
		if err = deleteStreams(tx, r.Draft); err == nil {
			r.Draft, err = tx.CreateStream(viewOwner + t.name.String())
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	draft, err := e.store.Stream(t.record.Draft)
	if err != nil {
		return nil, err
	}
	next := &compactedView{stream: draft, horizon: t.lockedReadableEnd()}
	started, done := e.now(), make(chan struct{})
	c := &compactor{keepsKeyless: e.Settings().CompactionKeepsNull, latest: map[keyDigest]messageRef{}, unfinished: map[keyDigest]bool{}}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.compaction.status, t.compaction.done = api.Progress{Status: api.Running}, done
	e.workers.Go(func() {
		defer close(done)
		err := t.buildView(c, next)
		if err == nil {
			err = t.installView(next)
		}
		t.endCompaction(started, c.removed, err)
	})
	return done, nil
}

func (t *topic) buildView(c *compactor, next *compactedView) error {
	if err := t.scanCompacted(next.horizon, c.note); err != nil {
		return err
	}
	appender, unflushed := next.stream.NewAppender(), 0
	err := t.scanCompacted(next.horizon, func(entry subscription.Entry) error {
		entry, isKept, err := c.filter(entry)
		if err != nil || !isKept {
			return err
		}
		unflushed += len(entry.Bytes)
		if unflushed > maxReadBytes {
			unflushed = 0
			if err := appender.Flush(); err != nil {
				return err
			}
		}
		return appender.Append(encodeForView(entry), func(storage.Appended, error) {}) // Flush reports a failure.
	})
	return errors.Join(err, appender.Flush())
}

// scanCompacted visits the current view, and then the entries from its horizon up to the end.
func (t *topic) scanCompacted(end storage.Seq, visit func(subscription.Entry) error) error {
	for from := storage.Seq(0); from < end; {
		entries, err := t.onlyCommitted(t.readCompacted(from, 1024))
		if t.isClosed() {
			return errUnloaded
		}
		if err != nil || len(entries) == 0 {
			return err
		}
		for _, entry := range entries {
			from = entry.Seq + 1
			if entry.Seq < end && entry.Metadata != nil {
				if err := visit(entry); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (t *topic) isClosed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.closed
}

func (t *topic) installView(next *compactedView) error {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	if t.isClosed() {
		return errUnloaded
	}
	// The old view is deleted by a second commit, when readers can no longer take it for the current one.
	err := t.changeRecord(func(r *topicRecord) { r.View, r.Horizon, r.Draft = r.Draft, next.horizon, r.View })
	if err != nil {
		return err
	}
	t.view.Store(next)
	t.engine.reclaimDue.Store(true)
	if s := t.sub(compactionSubscription); s != nil {
		s.skipTo(next.horizon)
	}
	return t.dropDraft()
}

func (t *topic) dropDraft() error {
	if t.record.Draft == 0 {
		return nil
	}
	t.engine.reclaimDue.Store(true)
	return t.changeRecordIn(func(tx *storage.Tx, r *topicRecord) error {
		draft := r.Draft
		r.Draft = 0
		return deleteStreams(tx, draft)
	})
}

// dropView goes with the deletion of compaction's subscription. The caller holds Engine.mu.
func (t *topic) dropView() error {
	if t.isCompacting() {
		return api.Conflict("Compaction is in progress")
	}
	if t.record.View == 0 {
		return nil
	}
	if err := t.dropDraft(); err != nil {
		return err
	}
	if err := t.changeRecord(func(r *topicRecord) { r.View, r.Horizon, r.Draft = 0, 0, r.View }); err != nil {
		return err
	}
	t.view.Store(nil)
	return t.dropDraft()
}

func (t *topic) endCompaction(started time.Time, removed int64, err error) {
	now := t.engine.now()
	t.mu.Lock()
	defer t.mu.Unlock()
	c := &t.compaction
	c.stats.DurationMillis = now.Sub(started).Milliseconds()
	if err == nil {
		c.status, c.stats.SucceedTimestamp, c.stats.RemovedEvents = api.Progress{Status: api.Success}, now.UnixMilli(), removed
		return
	}
	c.status, c.stats.FailedTimestamp = api.Progress{Status: api.Failed, LastError: err.Error()}, now.UnixMilli()
	t.engine.logger.Warn("a compaction did not finish", "topic", t.name.String(), "error", err)
}

func (t *topic) restoreView() error {
	if t.record.View != 0 {
		stream, err := t.engine.store.Stream(t.record.View)
		if err != nil {
			return fmt.Errorf("compacted view: %w", err)
		}
		t.view.Store(&compactedView{stream: stream, horizon: t.record.Horizon})
	}
	return t.dropDraft()
}

// deleteStreams passes over the id 0.
func deleteStreams(tx *storage.Tx, ids ...storage.StreamID) (err error) {
	for _, id := range ids {
		if id != 0 {
			err = errors.Join(err, tx.DeleteStream(id))
		}
	}
	return err
}
