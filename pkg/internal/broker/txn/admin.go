package txn

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// This file has the admin operations on transactions. Their caller has checked that transactions are on.

// StateReady is the state of a coordinator, a buffer or a subscription's acknowledgements, once it is loaded.
const StateReady = "Ready"

// Stats is a coordinator's statistics, and its counts since the broker started.
type Stats struct {
	api.CoordinatorStats
	Created, Committed, Aborted, TimedOut int64
}

// Stats describes the coordinator of that number.
func (c *Coordinator) Stats(number int64) (Stats, error) {
	err := c.Check(number)
	if refusal.Is(err) {
		return Stats{}, api.NotFound("Transaction coordinator not found! coordinator id : %d", number)
	}
	if err != nil {
		return Stats{}, err
	}
	own, err := c.counter(number)
	if err != nil {
		return Stats{}, err
	}
	lowWaterMark := c.LowWaterMarks()[number]
	c.mu.Lock()
	defer c.mu.Unlock()
	return Stats{
		CoordinatorStats: api.CoordinatorStats{
			State:        StateReady,
			LastNumber:   own.Next - 1,
			LowWaterMark: lowWaterMark,
			Ongoing:      own.open,
			Recovery:     c.recovery,
		},
		Created:   own.created,
		Committed: own.commits,
		Aborted:   own.aborts,
		TimedOut:  own.timeouts,
	}, nil
}

// LowWaterMarks returns, for each coordinator, the number up to which all its transactions have ended.
func (c *Coordinator) LowWaterMarks() map[int64]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	marks := map[int64]int64{}
	for number, own := range c.counters {
		marks[number] = max(own.Next-1, 0)
	}
	for id, x := range c.txns {
		if !x.isApplied {
			marks[id.Coordinator] = min(marks[id.Coordinator], max(id.Number-1, 0))
		}
	}
	return marks
}

// Ongoing returns the transactions that have not ended and that pass a test, which is given their ages in milliseconds.
func (c *Coordinator) Ongoing(isWanted func(id api.TxnID, age int64) bool) map[api.TxnID]records.Txn {
	found := map[api.TxnID]records.Txn{}
	now := c.nowMillis()
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, x := range c.txns {
		if !x.isApplied && isWanted(id, now-x.OpenedAt) {
			found[id] = x.Txn
		}
	}
	return found
}

// Get returns a transaction that has not ended.
func (c *Coordinator) Get(id api.TxnID) (records.Txn, error) {
	if err := c.Check(id.Coordinator); err != nil {
		return records.Txn{}, asAdminRefusal(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	x := c.txns[id]
	if x == nil || x.isApplied {
		return records.Txn{}, asAdminRefusal(NotFound(id))
	}
	return x.Txn, nil
}

// Abort aborts a transaction without its client.
func (c *Coordinator) Abort(id api.TxnID) error {
	result := make(chan error, 1)
	c.End(id, Caller{IsSuperUser: true}, records.ForcedAbort, func(err error) { result <- err })
	return asAdminRefusal(<-result)
}

// asAdminRefusal turns a refusal on the binary protocol into one on the admin API.
func asAdminRefusal(err error) error {
	if !refusal.Is(err) {
		return err
	}
	if refusal.Of(err).Code == pb.ServerError_InvalidTxnStatus {
		return api.Conflict("%s", err)
	}
	return api.NotFound("%s", err)
}
