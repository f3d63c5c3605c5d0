package engine

import (
	"fmt"
	"math"
	"strconv"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

const (
	// maxOpenTxns holds for each coordinator while maxActiveTransactionsPerCoordinator is 0.
	maxOpenTxns = 100_000
	// maxParticipants bounds the partitions and subscriptions of one transaction.
	maxParticipants = 10_000
	// otherCoordinators is the key of the counter that one without its own starts from. Only a repair stores it.
	otherCoordinators = "*"
)

// CoordinatorTopic has a partition for each transaction coordinator. Clients only look it up.
func CoordinatorTopic() names.Topic {
	return names.Topic{Domain: names.Persistent, Namespace: names.Namespace{Tenant: "pulsar", Name: "system"}, Local: "transaction_coordinator_assign"}
}

// coordinators is all of a broker's transaction coordinators, which differ only in their numbers.
// An engine has none unless transactions are on, or some are left from when they were.
//
// A transaction is decided by one commit of its record. The outcome is then applied to its participants, which changes nothing
// the second time, and the record is deleted in the commit that saves the last of them. Open does the same for what a crash has left.
type coordinators struct {
	engine   *Engine
	recovery api.Recovery
	woken    chan struct{}
	stop     func()

	mu    sync.Mutex // a leaf
	txns  map[api.TxnID]*txn
	byID  map[int64]*coordinator
	dirty map[*txn]bool
	// ending is the transactions that have an outcome.
	ending  map[*txn]bool
	waiters []waiter
	// damaged transactions hold their participants back until a repair, because either outcome could be wrong.
	damaged map[api.TxnID]bool
	// recovered has the outcomes that Open has applied, for clients that did not hear them and ask again.
	recovered map[api.TxnID]txnRecord
}

type coordinator struct {
	coordinatorRecord
	open                               int
	created, commits, aborts, timeouts int64
}

// waiter is a request that is answered after the next save, which takes in its topic, if it has one.
type waiter struct {
	topic *topic
	// isAnEnd makes it wait also for the outcomes of that round to be applied.
	isAnEnd bool
	done    func(error)
}

func (e *Engine) checkTransactions() error {
	if !e.configured.Transactions {
		return refuse(pb.ServerError_NotAllowedError, "Transactions are not enabled.")
	}
	return nil
}

// CheckCoordinator fails unless the broker runs that transaction coordinator.
func (e *Engine) CheckCoordinator(id int64) error {
	if err := e.checkTransactions(); err != nil {
		return err
	}
	count, err := e.partitionCount(CoordinatorTopic())
	if err == nil && (id < 0 || id >= int64(count)) {
		err = refuse(pb.ServerError_TransactionCoordinatorNotFound, "Transaction coordinator with id %d not found!", id)
	}
	return err
}

// coordinator reads a counter from the store the first time. It takes coordinators.mu.
func (c *coordinators) coordinator(id int64) (*coordinator, error) {
	c.mu.Lock()
	known := c.byID[id]
	c.mu.Unlock()
	if known != nil {
		return known, nil
	}
	record, err := view(c.engine, func(tx *storage.Tx) (coordinatorRecord, error) {
		record, found, err := coordinatorTable.Get(tx, strconv.FormatInt(id, 10))
		if !found && err == nil {
			record, _, err = coordinatorTable.Get(tx, otherCoordinators)
		}
		return record, err
	})
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byID[id] == nil {
		record.Next = max(record.Next, c.engine.store.RestoredAt())
		c.byID[id] = &coordinator{coordinatorRecord: record}
	}
	return c.byID[id], nil
}

// BeginTxn opens a transaction. Here and below, done is called once, when the change is on disk or has failed, and must not block.
func (e *Engine) BeginTxn(coordinatorID int64, owner string, timeoutMillis uint64, done func(api.TxnID, error)) {
	c, id := e.txns, api.TxnID{Coordinator: coordinatorID}
	var by *coordinator
	err := e.CheckCoordinator(coordinatorID)
	if err == nil {
		by, err = c.coordinator(coordinatorID)
	}
	if err != nil {
		done(id, err)
		return
	}
	c.request(waiter{done: func(err error) { done(id, err) }}, func() (*txn, error) {
		limit := int(e.configured.MaxOpenTxns)
		if limit == 0 {
			limit = maxOpenTxns
		}
		if by.open >= limit {
			return nil, refuse(pb.ServerError_NotAllowedError, "Transaction coordinator %d has its limit of %d open transactions", coordinatorID, limit)
		}
		id.Number = by.Next
		by.Next++
		by.created++
		return c.add(id, txnRecord{Owner: owner, OpenedAt: e.now().UnixMilli(), TimeoutMillis: int64(min(timeoutMillis, math.MaxInt64/2))}), nil
	})
}

func (c *coordinators) add(id api.TxnID, record txnRecord) *txn {
	x := &txn{id: id, txnRecord: record, enlisted: map[participant]bool{}}
	c.txns[id] = x
	c.byID[id.Coordinator].open++
	return x
}

// request makes a change under the lock, and has it saved. Without a transaction to save, it answers at once.
func (c *coordinators) request(w waiter, change func() (*txn, error)) {
	c.mu.Lock()
	x, err := change()
	if x != nil {
		c.dirty[x], c.waiters = true, append(c.waiters, w)
	}
	c.mu.Unlock()
	if x == nil {
		w.done(err)
		return
	}
	c.wake()
}

// afterRound starts a round, and has it answer the waiter.
func (c *coordinators) afterRound(w waiter) {
	c.mu.Lock()
	c.waiters = append(c.waiters, w)
	c.mu.Unlock()
	c.wake()
}

func (c *coordinators) wake() { signal(c.woken) }

// find aborts a transaction whose time is up, so that none is committed late for want of a timer.
func (c *coordinators) find(id api.TxnID, who Caller) (*txn, error) {
	x := c.txns[id]
	if x == nil || x.isApplied {
		return nil, txnNotFound(id)
	}
	c.expire(x, c.engine.now().UnixMilli())
	return x, who.mayChange(id, x.txnRecord)
}

func (c *coordinators) expire(x *txn, now int64) {
	x.OpenedAt = min(x.OpenedAt, now) // The clock may have been set back.
	if x.Outcome == undecided && now-x.OpenedAt >= x.TimeoutMillis {
		c.decide(x, forcedAbort)
		c.byID[x.id.Coordinator].timeouts++
		c.wake()
	}
}

func (c *coordinators) decide(x *txn, outcome txnOutcome) {
	x.Outcome, c.dirty[x], c.ending[x] = outcome, true, true
	if by := c.byID[x.id.Coordinator]; outcome == committed {
		by.commits++
	} else {
		by.aborts++
	}
}

// Enlist adds participants to an open transaction. They need not exist.
func (e *Engine) Enlist(id api.TxnID, who Caller, participants []Participant, done func(error)) {
	if err := e.CheckCoordinator(id.Coordinator); err != nil {
		done(err)
		return
	}
	e.txns.request(waiter{done: done}, func() (*txn, error) {
		x, err := e.txns.find(id, who)
		if err != nil {
			return nil, err
		} else if x.Outcome != undecided {
			return nil, wrongStatus(x, undecided)
		}
		if x.Participants, err = withParticipants(x.Participants, participants); err != nil {
			return nil, err
		}
		return x, nil
	})
}

// EndTxn commits or aborts a transaction. It has taken effect everywhere when done is called.
func (e *Engine) EndTxn(id api.TxnID, who Caller, isCommit bool, done func(error)) {
	if isCommit {
		e.endTxn(id, who, committed, done)
	} else {
		e.endTxn(id, who, aborted, done)
	}
}

func (e *Engine) endTxn(id api.TxnID, who Caller, outcome txnOutcome, done func(error)) {
	if err := e.CheckCoordinator(id.Coordinator); err != nil {
		done(err)
		return
	}
	c := e.txns
	c.request(waiter{isAnEnd: true, done: done}, func() (*txn, error) {
		if record, ok := c.recovered[id]; ok && record.Outcome == outcome {
			return nil, who.mayChange(id, record)
		}
		x, err := c.find(id, who)
		switch {
		case err != nil:
			return nil, err
		case x.Outcome == undecided:
			c.decide(x, outcome)
		case x.Outcome.status() != outcome.status():
			return nil, wrongStatus(x, outcome)
		}
		return x, nil
	})
}

// admits reports whether a participant can still do work in a transaction, and if not, how that is ending, if it is known.
func (c *coordinators) admits(id api.TxnID, p participant) (isOpen bool, outcome txnOutcome, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch x := c.txns[id]; {
	case c.damaged[id]:
		return false, undecided, fmt.Errorf("%w: the record of transaction %s", storage.ErrCorrupt, id)
	case x == nil:
		return false, undecided, nil
	case x.Outcome != undecided:
		return false, x.Outcome, nil
	case !x.enlisted[p]:
		return false, undecided, refuse(pb.ServerError_NotAllowedError, "%s has not been added to the transaction %s", p.topic, id)
	}
	return true, undecided, nil
}

func (c *coordinators) knows(id api.TxnID) bool {
	if c == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.txns[id] != nil || c.damaged[id]
}
