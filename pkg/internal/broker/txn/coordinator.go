package txn

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// defaultMaxOpen holds for each coordinator while maxActiveTransactionsPerCoordinator is 0.
const defaultMaxOpen = 100_000

// Options configures a Coordinator.
type Options struct {
	Store  *storage.Store
	Logger *slog.Logger
	Now    func() time.Time
	Topics Topics
	// Enabled lets clients use transactions. Without it, the coordinator only ends those that are left.
	Enabled bool
	MaxOpen int
	// Count returns how many coordinators clients are told of.
	Count func() (int, error)
}

// Coordinator is all of a broker's transaction coordinators, which differ only in their numbers.
type Coordinator struct {
	options  Options
	recovery api.Recovery
	// opened is on the monotonic clock, which is never set.
	opened time.Time
	woken  chan struct{}
	// stop is nil while there is no goroutine.
	stop func()

	mu       sync.Mutex
	txns     map[api.TxnID]*transaction
	counters map[int64]*counter
	unsaved  map[*transaction]bool
	// ending is the transactions that have an outcome.
	ending  map[*transaction]bool
	waiters []waiter
	// damaged transactions hold their participants back until a repair, because either outcome could be wrong.
	damaged map[api.TxnID]bool
	// recovered has the outcomes that were found at the start, for clients that did not hear them and ask again.
	recovered map[api.TxnID]records.Txn
}

// counter is what one coordinator has of its own.
type counter struct {
	records.Coordinator
	open                               int
	created, commits, aborts, timeouts int64
}

// waiter is a request that is answered after the next save, which takes in its participant, if it has one.
type waiter struct {
	participant Participant
	// awaitsOutcomes makes it wait also for the outcomes of that round to be applied.
	awaitsOutcomes bool
	done           func(error)
}

// CheckEnabled fails unless clients may use transactions.
func (c *Coordinator) CheckEnabled() error {
	if !c.options.Enabled {
		return refusal.NotAllowed("Transactions are not enabled.")
	}
	return nil
}

// Check fails unless the broker runs the coordinator of that number.
func (c *Coordinator) Check(number int64) error {
	if err := c.CheckEnabled(); err != nil {
		return err
	}
	count, err := c.options.Count()
	if err != nil {
		return err
	}
	if number < 0 || number >= int64(count) {
		return refusal.New(pb.ServerError_TransactionCoordinatorNotFound,
			"Transaction coordinator with id %d not found!", number)
	}
	return nil
}

// counter reads a coordinator's record the first time.
func (c *Coordinator) counter(number int64) (*counter, error) {
	c.mu.Lock()
	known := c.counters[number]
	c.mu.Unlock()
	if known != nil {
		return known, nil
	}
	record, err := records.View(c.options.Store, func(tx *storage.Tx) (records.Coordinator, error) {
		record, found, err := records.Coordinators.Get(tx, strconv.FormatInt(number, 10))
		if !found && err == nil {
			record, _, err = records.Coordinators.Get(tx, records.OtherCoordinators)
		}
		return record, err
	})
	if err != nil {
		return nil, err
	}
	record.Next = max(record.Next, c.options.Store.RestoredAt())
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counters[number] == nil {
		c.counters[number] = &counter{Coordinator: record}
	}
	return c.counters[number], nil
}

func (c *Coordinator) nowMillis() int64 { return c.options.Now().UnixMilli() }

// latestClientTime is what a client's clock may show now, in milliseconds, even if the broker's has been set back.
// A deadline is compared with publish times, so one that is too early lets an aborted message pass for a plain one.
func (c *Coordinator) latestClientTime() int64 {
	return max(c.nowMillis(), c.recovery.Start+time.Since(c.opened).Milliseconds())
}

// Begin opens a transaction. Here and below, done is called once, when the change is on disk or has failed.
// It must not block.
func (c *Coordinator) Begin(number int64, owner string, timeoutMillis uint64, done func(api.TxnID, error)) {
	id := api.TxnID{Coordinator: number}
	if err := c.Check(number); err != nil {
		done(id, err)
		return
	}
	own, err := c.counter(number)
	if err != nil {
		done(id, err)
		return
	}
	c.request(waiter{done: func(err error) { done(id, err) }}, func() (*transaction, error) {
		if limit := cmp.Or(c.options.MaxOpen, defaultMaxOpen); own.open >= limit {
			return nil, refusal.NotAllowed("Transaction coordinator %d has its limit of %d open transactions",
				number, limit)
		}
		id.Number = own.Next
		own.Next++
		own.created++
		timeout := int64(min(timeoutMillis, math.MaxInt64/2))
		return c.addLocked(id, records.Txn{Owner: owner, OpenedAt: c.nowMillis(), TimeoutMillis: timeout}), nil
	})
}

func (c *Coordinator) addLocked(id api.TxnID, record records.Txn) *transaction {
	x := &transaction{id: id, Txn: record, parts: map[part]bool{}}
	c.txns[id] = x
	c.counters[id.Coordinator].open++
	return x
}

// request makes a change under the lock, and has it saved. Without a transaction to save, it answers at once.
func (c *Coordinator) request(w waiter, change func() (*transaction, error)) {
	c.mu.Lock()
	x, err := change()
	if x != nil {
		c.unsaved[x] = true
		c.waiters = append(c.waiters, w)
	}
	c.mu.Unlock()
	if x == nil {
		w.done(err)
		return
	}
	c.wake()
}

// AfterSaving calls done once what has changed in the participant so far is on disk.
func (c *Coordinator) AfterSaving(participant Participant, done func(error)) {
	c.afterRound(waiter{participant: participant, done: done})
}

func (c *Coordinator) afterRound(w waiter) {
	c.mu.Lock()
	c.waiters = append(c.waiters, w)
	c.mu.Unlock()
	c.wake()
}

func (c *Coordinator) wake() {
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

// findLocked aborts a transaction whose time is up, so that none is committed late for want of a timer.
func (c *Coordinator) findLocked(id api.TxnID, who Caller) (*transaction, error) {
	x := c.txns[id]
	if x == nil || x.isApplied {
		return nil, NotFound(id)
	}
	c.expireLocked(x, c.nowMillis())
	return x, who.mayChange(id, x.Txn)
}

func (c *Coordinator) expireLocked(x *transaction, now int64) {
	x.OpenedAt = min(x.OpenedAt, now) // The clock may have been set back.
	if x.Outcome == records.Undecided && now-x.OpenedAt >= x.TimeoutMillis {
		c.decideLocked(x, records.ForcedAbort)
		c.counters[x.id.Coordinator].timeouts++
		c.wake()
	}
}

func (c *Coordinator) decideLocked(x *transaction, outcome records.Outcome) {
	x.Outcome = outcome
	c.unsaved[x] = true
	c.ending[x] = true
	if outcome == records.Committed {
		c.counters[x.id.Coordinator].commits++
	} else {
		c.counters[x.id.Coordinator].aborts++
	}
}

// Enlist adds partitions and subscriptions to an open transaction. They need not exist.
func (c *Coordinator) Enlist(id api.TxnID, who Caller, parts []records.TxnPart, done func(error)) {
	if err := c.Check(id.Coordinator); err != nil {
		done(err)
		return
	}
	c.request(waiter{done: done}, func() (*transaction, error) {
		x, err := c.findLocked(id, who)
		if err != nil {
			return nil, err
		}
		if x.Outcome != records.Undecided {
			return nil, wrongStatus(x, records.Undecided)
		}
		if err := x.enlist(parts); err != nil {
			return nil, err
		}
		return x, nil
	})
}

// End commits or aborts a transaction. It has taken effect everywhere when done is called.
func (c *Coordinator) End(id api.TxnID, who Caller, outcome records.Outcome, done func(error)) {
	if err := c.Check(id.Coordinator); err != nil {
		done(err)
		return
	}
	c.request(waiter{awaitsOutcomes: true, done: done}, func() (*transaction, error) {
		if record, ok := c.recovered[id]; ok && record.Outcome == outcome {
			return nil, who.mayChange(id, record)
		}
		x, err := c.findLocked(id, who)
		switch {
		case err != nil:
			return nil, err
		case x.Outcome == records.Undecided:
			c.decideLocked(x, outcome)
		case Status(x.Outcome) != Status(outcome):
			return nil, wrongStatus(x, outcome)
		}
		return x, nil
	})
}

// Admits reports whether a topic or its subscription can still do work in a transaction.
// If not, it says how that is ending, or Undecided if it has ended.
func (c *Coordinator) Admits(id api.TxnID, topic names.Topic, subscription string) (bool, records.Outcome, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch x := c.txns[id]; {
	case c.damaged[id]:
		return false, records.Undecided, fmt.Errorf("%w: the record of transaction %s", storage.ErrCorrupt, id)
	case x == nil:
		return false, records.Undecided, nil
	case x.Outcome != records.Undecided:
		return false, x.Outcome, nil
	case !x.parts[part{topic, subscription}]:
		return false, records.Undecided, refusal.NotAllowed("%s has not been added to the transaction %s", topic, id)
	}
	return true, records.Undecided, nil
}

// Knows reports whether the transaction has a record.
func (c *Coordinator) Knows(id api.TxnID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.txns[id] != nil || c.damaged[id]
}
