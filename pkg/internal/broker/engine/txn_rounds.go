package engine

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// This file has the coordinators' goroutine. In each round it saves, in one commit, all that has been asked for since the last,
// applies the outcomes that are then on disk, and answers.

// txnInterval is how soon a transaction whose time is up is aborted, and how soon a failed round is tried again.
const txnInterval = 100 * time.Millisecond

func (c *coordinators) start() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	c.stop = func() {
		cancel()
		running.Wait()
	}
	running.Go(func() {
		var due <-chan time.Time
		for {
			if due == nil && c.hasTxns() {
				due = time.After(txnInterval)
			}
			select {
			case <-ctx.Done():
				c.round()
				c.round() // This deletes what the one before has finished.
				return
			case <-due:
				due = nil
				c.expireAll()
			case <-c.woken:
			}
			c.round()
		}
	})
}

func (c *coordinators) hasTxns() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.txns) > 0
}

func (c *coordinators) expireAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.engine.now().UnixMilli()
	for _, x := range c.txns {
		c.expire(x, now)
	}
}

// abortOverdue returns once the transactions whose time is up have been aborted.
func (c *coordinators) abortOverdue() error {
	if c == nil {
		return nil
	}
	c.expireAll()
	result := make(chan error, 1)
	c.afterRound(waiter{isAnEnd: true, done: func(err error) { result <- err }})
	return <-result
}

// batch is one round's commit.
type batch struct {
	waiters  []waiter
	topics   []*topic
	records  map[*txn]txnRecord
	counters map[int64]coordinatorRecord
	// finished says of each transaction that has been applied whether its record is deleted.
	finished map[*txn]bool
}

func (c *coordinators) round() {
	b := c.take()
	var err error
	if len(b.topics)+len(b.records)+len(b.finished) > 0 {
		err = c.engine.saveWith(b.topics, b.write)
	}
	decided := c.settle(b, err == nil)
	for _, w := range b.waiters {
		if w.topic != nil && err == nil {
			w.done(w.topic.checkNothingLost())
		} else if !w.isAnEnd {
			w.done(err)
		}
	}
	if len(decided) > 0 {
		c.apply(decided)
	}
	for _, w := range b.waiters {
		if w.isAnEnd {
			w.done(err)
		}
	}
}

func (c *coordinators) take() batch {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := batch{waiters: c.waiters, records: map[*txn]txnRecord{}, counters: map[int64]coordinatorRecord{}, finished: map[*txn]bool{}}
	for _, w := range c.waiters {
		if w.topic != nil {
			b.topics = append(b.topics, w.topic)
		}
	}
	for x := range c.dirty {
		b.records[x], b.counters[x.id.Coordinator] = x.txnRecord, c.byID[x.id.Coordinator].coordinatorRecord
	}
	for x := range c.ending {
		if x.appliedTo != nil {
			b.topics, b.finished[x] = append(b.topics, x.appliedTo...), false
		}
	}
	c.waiters = nil
	clear(c.dirty)
	return b
}

// write runs after the topics' changes have been taken.
func (b batch) write(tx *storage.Tx) (err error) {
	for x, record := range b.records {
		err = errors.Join(err, txnTable.Put(tx, x.id.String(), record))
	}
	for id, record := range b.counters {
		err = errors.Join(err, coordinatorTable.Put(tx, strconv.FormatInt(id, 10), record))
	}
	for x := range b.finished {
		// A topic that has been unloaded meanwhile may have failed to save, so its successor is told again.
		if b.finished[x] = !slices.ContainsFunc(x.appliedTo, (*topic).hasRetired); b.finished[x] {
			err = errors.Join(err, txnTable.Delete(tx, x.id.String()))
		}
	}
	return err
}

// settle returns the transactions whose outcomes are to be applied.
func (c *coordinators) settle(b batch, isSaved bool) (decided []*txn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for x, record := range b.records {
		if isSaved {
			x.noteSaved(record)
		} else {
			c.dirty[x] = true
		}
	}
	for x, isDeleted := range b.finished {
		if isSaved && isDeleted {
			delete(c.txns, x.id)
			delete(c.ending, x)
			delete(c.dirty, x)
		} else if isSaved {
			x.appliedTo = nil
		}
	}
	for x := range c.ending {
		if x.isDecided && x.appliedTo == nil {
			decided = append(decided, x)
		}
	}
	return decided
}

// apply gives each participant its transaction's outcome. One that cannot be loaded is tried again, and does not hold up the others.
// A transaction's outcome and participants no longer change by now.
func (c *coordinators) apply(decided []*txn) {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	var marking sync.WaitGroup
	failures, topics := map[*txn]error{}, map[*txn][]*topic{}
	for _, x := range decided {
		topics[x] = []*topic{}
		for p := range x.enlisted {
			t, err := e.load(p.topic)
			if err != nil && api.StatusOf(err) != http.StatusNotFound {
				failures[x] = err
			} else if err == nil && t.stream != nil {
				t.endTxn(x, p.subscription, &marking)
				topics[x] = append(topics[x], t)
			}
		}
	}
	marking.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, x := range decided {
		if !x.isApplied {
			x.isApplied = true
			c.byID[x.id.Coordinator].open--
		}
		if err := failures[x]; err == nil {
			x.appliedTo = topics[x]
		} else if !x.isReported {
			x.isReported = true
			e.logger.Error("a transaction's outcome has not reached all of its topics, and is kept for them", "transaction", x.id.String(), "error", err)
		}
	}
}

// endTxn applies an outcome to a subscription, or else to the topic's entries, after those that are on their way to the disk.
// It does not depend on the marker, so a full disk holds no consumer back.
func (t *topic) endTxn(x *txn, subscription string, marking *sync.WaitGroup) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if subscription != "" {
		if s := t.subscriptions[subscription]; s != nil {
			s.endTxn(x.id, x.Outcome)
		}
		return
	}
	now := t.engine.now()
	var marker wire.Entry
	if _, isOpen := t.needBuffer().Open[x.id]; isOpen && !t.record.Terminated {
		marker, _ = wire.NewTxnMarker(x.id, x.Outcome == committed, now.UnixMilli()) // Its required fields are set.
	}
	marking.Add(1)
	err := t.stream.NewAppender().Append(marker.Bytes, func(at storage.Appended, err error) {
		defer marking.Done()
		t.mu.Lock()
		defer t.mu.Unlock()
		if err == nil && marker.Bytes != nil {
			t.noteStored(at.Seq, marker.Metadata.GetProducerName(), marker, now, false)
		}
		t.txns.end(x.id, x.Outcome, max(x.OpenedAt+x.TimeoutMillis, t.engine.latestClientTime()))
		t.markBufferUnsaved()
		t.wakeReaders()
	})
	if err != nil { // Only a closed store refuses, and that comes after the last round.
		marking.Done()
	}
}
