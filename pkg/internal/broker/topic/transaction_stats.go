package topic

import (
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/txn"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// TxnStats describes the transactions of a persistent topic.
type TxnStats struct{ t *Topic }

// TxnStats returns that.
func (t *Topic) TxnStats() TxnStats { return TxnStats{t} }

// InBuffer describes a transaction's part in the topic's entries.
func (ts TxnStats) InBuffer(id api.TxnID) (stats api.TxnInBuffer) {
	t := ts.t
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.txns == nil {
		return stats
	}
	if first, ok := t.txns.FirstEntry(id); ok {
		stats.StartPosition = t.log.stream.ID(first).String()
	}
	stats.Aborted = t.txns.IsAborted(id)
	return stats
}

// InPendingAck describes a transaction's part in a subscription.
func (ts TxnStats) InPendingAck(subscription string, id api.TxnID) (stats api.TxnInPendingAck, err error) {
	t := ts.t
	s, err := t.NeedSubscription(subscription)
	if err != nil {
		return stats, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	part := s.core.ClaimedThrough(id)
	if part == nil {
		return stats, nil
	}
	stats.CumulativeAckPosition = t.log.stream.ID(part.Seq).String()
	for i := range 64 * len(part.Set) {
		if part.Set.Has(i) {
			stats.CumulativeAckPosition += fmt.Sprint(":", i-1)
			break
		}
	}
	return stats, nil
}

func (ts TxnStats) recoveryLocked() api.Recovery {
	return api.Recovery{Start: ts.t.times.loaded, End: ts.t.times.restored}
}

// Buffer describes the transactions among the topic's entries, but for the coordinators' low-water marks.
func (ts TxnStats) Buffer() api.TxnBufferStats {
	t := ts.t
	t.mu.Lock()
	defer t.mu.Unlock()
	stats := api.TxnBufferStats{
		State:           "NoSnapshot",
		MaxReadPosition: t.log.stream.ID(t.readableEndLocked() - 1).String(),
		Recovery:        ts.recoveryLocked(),
		SnapshotType:    "Single",
	}
	if t.txns != nil {
		own := t.txns.Stats()
		stats.State = txn.StateReady
		stats.LastSnapshotAt = own.SavedAt
		stats.Ongoing = own.Open
		stats.Aborted = own.Hidden
	}
	return stats
}

// PendingAcks describes the transactions of a subscription, but for the coordinators' low-water marks.
func (ts TxnStats) PendingAcks(subscription string) (api.PendingAckStats, error) {
	s, err := ts.t.NeedSubscription(subscription)
	if err != nil {
		return api.PendingAckStats{}, err
	}
	ts.t.mu.Lock()
	defer ts.t.mu.Unlock()
	return api.PendingAckStats{State: txn.StateReady, Ongoing: len(s.core.Txns()), Recovery: ts.recoveryLocked()}, nil
}

// Position says whether a transaction has acknowledged a message of a batch or, for a negative index, any of the entry.
func (ts TxnStats) Position(subscription string, id api.MessageID, index int) (api.PositionInPendingAck, error) {
	t := ts.t
	s, err := t.NeedSubscription(subscription)
	if err != nil {
		return api.PositionInPendingAck{}, err
	}
	var size int
	if entry, err := t.Messages().ByID(id); err == nil {
		size = entry.Messages()
	}
	seq, exact := t.log.stream.Find(id)
	t.mu.Lock()
	defer t.mu.Unlock()
	state := "NotInPendingAck"
	switch {
	case id.Compare(t.log.stream.ID(s.core.Cursor().Start()-1)) <= 0:
		state = "MarkDelete"
	case !exact || !s.core.HasClaim(seq, -1):
	case index >= size:
		state = "InvalidPosition"
	case s.core.HasClaim(seq, index):
		state = "PendingAck"
	}
	return api.PositionInPendingAck{State: state}, nil
}
