package engine

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// This file has the admin operations on transactions. Their caller has checked that transactions are on.

const stateReady = "Ready"

// CoordinatorCount is how many transaction coordinators there are.
func (e *Engine) CoordinatorCount() (int, error) { return e.partitionCount(CoordinatorTopic()) }

// ScaleCoordinators raises that number. Clients use the new ones once they start again.
func (e *Engine) ScaleCoordinators(count int32) error {
	name := CoordinatorTopic()
	return e.update(func(tx *storage.Tx) error {
		record, _, err := partitionedTable.Get(tx, topicKey(name))
		if err == nil && count <= record.Partitions {
			err = api.Refuse(http.StatusNotAcceptable, "Number of transaction coordinators should be more than the current number of transaction coordinator")
		}
		if err == nil {
			err = e.checkPartitionCount(name, count)
		}
		if err != nil {
			return err
		}
		record.Partitions = count
		return partitionedTable.Put(tx, topicKey(name), record)
	})
}

// CoordinatorStats is a coordinator's statistics, and its counts since the broker started.
type CoordinatorStats struct {
	api.CoordinatorStats
	Created, Committed, Aborted, TimedOut int64
}

// CoordinatorStats describes one coordinator.
func (e *Engine) CoordinatorStats(id int64) (CoordinatorStats, error) {
	if err := e.CheckCoordinator(id); is[*Refusal](err) {
		return CoordinatorStats{}, api.NotFound("Transaction coordinator not found! coordinator id : %d", id)
	} else if err != nil {
		return CoordinatorStats{}, err
	}
	c := e.txns
	by, err := c.coordinator(id)
	if err != nil {
		return CoordinatorStats{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return CoordinatorStats{
		CoordinatorStats: api.CoordinatorStats{
			State: stateReady, LastNumber: by.Next - 1, LowWaterMark: c.lowWaterMarks()[id], Ongoing: by.open, Recovery: c.recovery,
		},
		Created: by.created, Committed: by.commits, Aborted: by.aborts, TimedOut: by.timeouts,
	}, nil
}

// lowWaterMarks is called with coordinators.mu held.
func (c *coordinators) lowWaterMarks() map[int64]int64 {
	marks := map[int64]int64{}
	for id, by := range c.byID {
		marks[id] = max(by.Next-1, 0)
	}
	for id, x := range c.txns {
		if !x.isApplied {
			marks[id.Coordinator] = min(marks[id.Coordinator], max(id.Number-1, 0))
		}
	}
	return marks
}

func (c *coordinators) lowWaterMarksIf(isWanted bool) map[int64]int64 {
	if !isWanted {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lowWaterMarks()
}

// Transactions describes those that have not ended and that pass a test, which is given each one's age in milliseconds.
func (e *Engine) Transactions(isWanted func(id api.TxnID, age int64) bool) (map[api.TxnID]api.TxnMetadata, error) {
	records, now := map[api.TxnID]txnRecord{}, e.now().UnixMilli()
	e.txns.mu.Lock()
	for id, x := range e.txns.txns {
		if !x.isApplied && isWanted(id, now-x.OpenedAt) {
			records[id] = x.txnRecord
		}
	}
	e.txns.mu.Unlock()
	all := map[api.TxnID]api.TxnMetadata{}
	for id, record := range records {
		var err error
		if all[id], err = e.describeTxn(id, record); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Transaction describes one.
func (e *Engine) Transaction(id api.TxnID) (api.TxnMetadata, error) {
	if err := e.CheckCoordinator(id.Coordinator); err != nil {
		return api.TxnMetadata{}, asAdminRefusal(err)
	}
	all, err := e.Transactions(func(other api.TxnID, _ int64) bool { return other == id })
	if _, found := all[id]; err == nil && !found {
		err = asAdminRefusal(txnNotFound(id))
	}
	return all[id], err
}

// asAdminRefusal turns a refusal on the binary protocol into one on the admin API.
func asAdminRefusal(err error) error {
	refusal, ok := errors.AsType[*Refusal](err)
	if ok && refusal.Code == pb.ServerError_InvalidTxnStatus {
		return api.Conflict("%s", refusal.Message)
	} else if ok {
		return api.NotFound("%s", refusal.Message)
	}
	return err
}

func (e *Engine) describeTxn(id api.TxnID, record txnRecord) (api.TxnMetadata, error) {
	m := api.TxnMetadata{
		ID: id, Status: record.Outcome.status(), OpenedAt: record.OpenedAt, TimeoutMillis: record.TimeoutMillis, Owner: record.Owner,
		Produced: map[string]api.TxnInBuffer{}, Acked: map[string]map[string]api.TxnInPendingAck{},
	}
	for _, p := range record.Participants {
		name, err := names.ParseTopic(p.Topic)
		if err == nil && p.Subscription == "" {
			m.Produced[p.Topic], err = e.TxnInBuffer(name, id)
		} else if err == nil {
			if m.Acked[p.Topic] == nil {
				m.Acked[p.Topic] = map[string]api.TxnInPendingAck{}
			}
			m.Acked[p.Topic][p.Subscription], err = e.TxnInPendingAck(name, p.Subscription, id)
		}
		if err != nil && api.StatusOf(err) == 0 { // A participant that does not exist has no part in it.
			return m, err
		}
	}
	return m, nil
}

// AbortTxn aborts a transaction without its client.
func (e *Engine) AbortTxn(id api.TxnID) error {
	result := make(chan error, 1)
	e.endTxn(id, Caller{IsSuperUser: true}, forcedAbort, func(err error) { result <- err })
	return asAdminRefusal(<-result)
}

// TxnInBuffer describes a transaction's part in a topic.
func (e *Engine) TxnInBuffer(name names.Topic, id api.TxnID) (api.TxnInBuffer, error) {
	return inTopic(e, name, func(t *topic) (stats api.TxnInBuffer, err error) {
		if b := t.txns; b != nil {
			if first, isOpen := b.Open[id]; isOpen && first != notYetStored {
				stats.StartPosition = t.stream.ID(first).String()
			}
			_, stats.Aborted = b.aborted[id]
		}
		return stats, nil
	})
}

// TxnInPendingAck describes a transaction's part in a subscription.
func (e *Engine) TxnInPendingAck(name names.Topic, subscription string, id api.TxnID) (api.TxnInPendingAck, error) {
	return inSub(e, name, subscription, func(s *sub) (stats api.TxnInPendingAck) {
		part := s.core.ClaimedThrough(id)
		if part == nil {
			return stats
		}
		stats.CumulativeAckPosition = s.topic.stream.ID(part.Seq).String()
		for i := range 64 * len(part.Set) {
			if part.Set.Has(i) {
				stats.CumulativeAckPosition += fmt.Sprint(":", i-1)
				break
			}
		}
		return stats
	})
}

func (t *topic) recovery() api.Recovery {
	return api.Recovery{Start: t.loadedAt.UnixMilli(), End: t.restoredAt.UnixMilli()}
}

// TxnBufferStats describes the transactions of a topic.
func (e *Engine) TxnBufferStats(name names.Topic, withLowWaterMarks bool) (api.TxnBufferStats, error) {
	return inTopic(e, name, func(t *topic) (api.TxnBufferStats, error) {
		stats := api.TxnBufferStats{
			State: "NoSnapshot", MaxReadPosition: t.stream.ID(t.readableEnd() - 1).String(), Recovery: t.recovery(), SnapshotType: "Single",
			LowWaterMarks: e.txns.lowWaterMarksIf(withLowWaterMarks),
		}
		if b := t.txns; b != nil {
			stats.State, stats.LastSnapshotAt, stats.Ongoing, stats.Aborted = stateReady, b.savedAt, len(b.Open), len(b.aborted)
		}
		return stats, nil
	})
}

// PendingAckStats describes the transactions of a subscription.
func (e *Engine) PendingAckStats(name names.Topic, subscription string, withLowWaterMarks bool) (api.PendingAckStats, error) {
	return inSub(e, name, subscription, func(s *sub) api.PendingAckStats {
		return api.PendingAckStats{
			State: stateReady, LowWaterMarks: e.txns.lowWaterMarksIf(withLowWaterMarks), Ongoing: len(s.core.Txns()), Recovery: s.topic.recovery(),
		}
	})
}

// PositionInPendingAck says whether a transaction has acknowledged a message of a batch or, for a negative index, any of the entry.
func (e *Engine) PositionInPendingAck(name names.Topic, subscription string, id api.MessageID, index int) (api.PositionInPendingAck, error) {
	var size int
	if entry, err := e.EntryByID(name, id); err == nil {
		size = entry.Messages()
	}
	return inSub(e, name, subscription, func(s *sub) api.PositionInPendingAck {
		state := "NotInPendingAck"
		switch seq, exact := s.topic.stream.Find(id); {
		case id.Compare(s.topic.stream.ID(s.core.Cursor().Start()-1)) <= 0:
			state = "MarkDelete"
		case !exact || !s.core.HasClaim(seq, -1):
		case index >= size:
			state = "InvalidPosition"
		case s.core.HasClaim(seq, index):
			state = "PendingAck"
		}
		return api.PositionInPendingAck{State: state}
	})
}

// Visibility reports whether an entry belongs to an aborted transaction, and whether consumers wait for an open one before it.
func (e *Engine) Visibility(name names.Topic, entry Entry) (isAborted, isUncommitted bool, err error) {
	isAborted, err = inTopic(e, name, func(t *topic) (bool, error) {
		isUncommitted = entry.Seq >= t.readableEnd()
		return t.isAborted(entry.Entry), nil
	})
	return isAborted, isUncommitted, err
}
