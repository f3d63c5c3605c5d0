package api

import "fmt"

// TxnID names a transaction. Pulsar calls its parts the most and the least significant bits.
type TxnID struct {
	Coordinator, Number int64
}

func (id TxnID) String() string { return fmt.Sprintf("(%d,%d)", id.Coordinator, id.Number) }

// MarshalText lets an id be a key in JSON.
func (id TxnID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what String returns.
func (id *TxnID) UnmarshalText(text []byte) error {
	if _, err := fmt.Sscanf(string(text), "(%d,%d)", &id.Coordinator, &id.Number); err != nil {
		return fmt.Errorf("the transaction id %q: %w", text, err)
	}
	return nil
}

// Coordinator says where a transaction coordinator runs.
type Coordinator struct {
	ID        int    `json:"id"`
	BrokerURL string `json:"brokerServiceUrl"`
}

// Recovery is when a part of the broker read its transactions from the disk, in milliseconds.
type Recovery struct {
	Start int64 `json:"recoverStartTime"`
	End   int64 `json:"recoverEndTime"`
}

// CoordinatorStats describes a transaction coordinator.
type CoordinatorStats struct {
	State string `json:"state"`
	// LastNumber is that of the newest transaction, and LowWaterMark the one up to which all have ended.
	LastNumber   int64 `json:"leastSigBits"`
	LowWaterMark int64 `json:"lowWaterMark"`
	Ongoing      int   `json:"ongoingTxnSize"`
	Recovery
}

// TxnMetadata describes a transaction that has not ended.
type TxnMetadata struct {
	ID       TxnID  `json:"txnId"`
	Status   string `json:"status"`
	OpenedAt int64  `json:"openTimestamp"`
	// TimeoutMillis is a duration, despite its name in JSON.
	TimeoutMillis int64                                 `json:"timeoutAt"`
	Produced      map[string]TxnInBuffer                `json:"producedPartitions"`
	Acked         map[string]map[string]TxnInPendingAck `json:"ackedPartitions"`
	Owner         string                                `json:"owner,omitzero"`
}

// TxnInBuffer is a transaction's part in a topic.
type TxnInBuffer struct {
	StartPosition string `json:"startPosition,omitzero"`
	Aborted       bool   `json:"aborted"`
}

// TxnInPendingAck is a transaction's part in a subscription.
type TxnInPendingAck struct {
	CumulativeAckPosition string `json:"cumulativeAckPosition,omitzero"`
}

// TxnBufferStats describes the transactions of a topic.
type TxnBufferStats struct {
	State           string          `json:"state"`
	MaxReadPosition string          `json:"maxReadPosition"`
	LastSnapshotAt  int64           `json:"lastSnapshotTimestamps"`
	LowWaterMarks   map[int64]int64 `json:"lowWaterMarks,omitzero"`
	Ongoing         int             `json:"ongoingTxnSize"`
	Recovery
	Aborted      int    `json:"totalAbortedTransactions"`
	SnapshotType string `json:"snapshotType"`
}

// PendingAckStats describes the transactions of a subscription.
type PendingAckStats struct {
	State         string          `json:"state"`
	LowWaterMarks map[int64]int64 `json:"lowWaterMarks,omitzero"`
	Ongoing       int             `json:"ongoingTxnSize"`
	Recovery
}

// PositionInPendingAck says whether a transaction has acknowledged a message.
type PositionInPendingAck struct {
	State string `json:"state"`
}

// CoordinatorsPath is the bundled broker's own route. A PUT of a number sees to it that there are at least so many
// transaction coordinators, even while transactions are off.
const CoordinatorsPath = "/admin/v3/transaction-coordinators"
