package txn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
)

// This file has the coordinator's goroutine. In each round it saves, in one commit, all that has been asked for since
// the last. It then applies the outcomes that are on disk, and answers.

// roundInterval is how soon a transaction whose time is up is aborted, and how soon a failed round is tried again.
const roundInterval = 100 * time.Millisecond

func (c *Coordinator) run(ctx context.Context) {
	var due <-chan time.Time
	for {
		if due == nil && c.hasTxns() {
			due = time.After(roundInterval)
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
}

func (c *Coordinator) hasTxns() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.txns) > 0
}

func (c *Coordinator) expireAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.nowMillis()
	for _, x := range c.txns {
		c.expireLocked(x, now)
	}
}

// AbortOverdue returns once the transactions whose time is up have been aborted.
func (c *Coordinator) AbortOverdue() error {
	if c.stop == nil {
		return nil
	}
	c.expireAll()
	result := make(chan error, 1)
	c.afterRound(waiter{awaitsOutcomes: true, done: func(err error) { result <- err }})
	return <-result
}

// batch is one round's commit.
type batch struct {
	waiters      []waiter
	participants []Participant
	records      map[*transaction]records.Txn
	counters     map[int64]records.Coordinator
	// finished says of each transaction that has been applied whether its record is deleted.
	finished map[*transaction]bool
}

func (c *Coordinator) round() {
	b := c.take()
	var err error
	if len(b.participants)+len(b.records)+len(b.finished) > 0 {
		err = c.options.Topics.Save(b.participants, b.write)
	}
	decided := c.settle(b, err == nil)
	for _, w := range b.waiters {
		if w.participant != nil && err == nil {
			w.done(w.participant.CheckSaved())
		} else if !w.awaitsOutcomes {
			w.done(err)
		}
	}
	c.apply(decided)
	for _, w := range b.waiters {
		if w.awaitsOutcomes {
			w.done(err)
		}
	}
}

func (c *Coordinator) take() batch {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := batch{
		waiters:  c.waiters,
		records:  map[*transaction]records.Txn{},
		counters: map[int64]records.Coordinator{},
		finished: map[*transaction]bool{},
	}
	for _, w := range c.waiters {
		if w.participant != nil {
			b.participants = append(b.participants, w.participant)
		}
	}
	for x := range c.unsaved {
		b.records[x] = x.Txn
		b.counters[x.id.Coordinator] = c.counters[x.id.Coordinator].Coordinator
	}
	for x := range c.ending {
		if x.appliedTo != nil {
			b.participants = append(b.participants, x.appliedTo...)
			b.finished[x] = false
		}
	}
	c.waiters = nil
	clear(c.unsaved)
	return b
}

// write runs after the participants' changes have been taken.
func (b batch) write(tx *storage.Tx) (err error) {
	for x, record := range b.records {
		err = errors.Join(err, records.Txns.Put(tx, x.id.String(), record))
	}
	for number, record := range b.counters {
		err = errors.Join(err, records.Coordinators.Put(tx, strconv.FormatInt(number, 10), record))
	}
	for x := range b.finished {
		// A topic that has left memory meanwhile may have failed to save, so its successor is told again.
		if !slices.ContainsFunc(x.appliedTo, Participant.IsRetired) {
			b.finished[x] = true
			err = errors.Join(err, records.Txns.Delete(tx, x.id.String()))
		}
	}
	return err
}

// settle returns the transactions whose outcomes are to be applied.
func (c *Coordinator) settle(b batch, isSaved bool) (decided []*transaction) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for x, record := range b.records {
		if isSaved {
			x.noteSaved(record)
		} else {
			c.unsaved[x] = true
		}
	}
	for x, isDeleted := range b.finished {
		if isSaved && isDeleted {
			delete(c.txns, x.id)
			delete(c.ending, x)
			delete(c.unsaved, x)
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

// apply gives each participant its transaction's outcome. One that cannot be loaded is tried again in the next round,
// and does not hold up the others. A transaction's outcome and parts no longer change by now.
func (c *Coordinator) apply(decided []*transaction) {
	var applying sync.WaitGroup
	failures := make([]error, len(decided))
	reached := make([][]Participant, len(decided))
	for i, x := range decided {
		reached[i] = []Participant{}
		ending := c.endingOf(x)
		for p := range x.parts {
			err := c.options.Topics.Visit(p.topic, func(participant Participant) {
				applying.Add(1)
				participant.EndTxn(ending, p.subscription, applying.Done)
				reached[i] = append(reached[i], participant)
			})
			failures[i] = cmp.Or(failures[i], err)
		}
	}
	applying.Wait()

	c.mu.Lock()
	defer c.mu.Unlock()
	for i, x := range decided {
		if !x.isApplied {
			x.isApplied = true
			c.counters[x.id.Coordinator].open--
		}
		if failures[i] == nil {
			x.appliedTo = reached[i]
		} else if !x.isReported {
			x.isReported = true
			c.options.Logger.Error("a transaction's outcome has not reached all of its topics, and is kept for them",
				"transaction", x.id.String(), "error", failures[i])
		}
	}
}

func (c *Coordinator) endingOf(x *transaction) Ending {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Ending{ID: x.id, Outcome: x.Outcome, Deadline: max(x.OpenedAt+x.TimeoutMillis, c.latestClientTime())}
}
