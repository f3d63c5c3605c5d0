package records

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// Outcome is how a transaction ends.
type Outcome string

// The outcomes.
const (
	Undecided Outcome = ""
	Committed Outcome = "committed"
	Aborted   Outcome = "aborted"
	// ForcedAbort is one that the client did not ask for, and may not know of.
	ForcedAbort Outcome = "forced-abort"
)

// Txn is a record of Txns. Its times are in milliseconds.
type Txn struct {
	Owner         string  `json:"owner,omitzero"`
	OpenedAt      int64   `json:"openedAt"`
	TimeoutMillis int64   `json:"timeoutMillis"`
	Outcome       Outcome `json:"outcome,omitzero"`
	// Participants only grows.
	Participants []TxnPart `json:"participants,omitempty"`
}

// TxnPart is a partition that a transaction publishes to or, with a subscription, acknowledges on.
type TxnPart struct {
	// Topic is as the client wrote it.
	Topic        string `json:"topic"`
	Subscription string `json:"subscription,omitzero"`
}

// Coordinator is a record of Coordinators.
type Coordinator struct {
	// Next is the number of the next transaction.
	Next int64 `json:"next"`
}

// TxnBuffer is a record of TxnBuffers.
type TxnBuffer struct {
	// Open has the first entry of each transaction that has entries before Upto and has not ended.
	Upto storage.Seq               `json:"upto"`
	Open map[api.TxnID]storage.Seq `json:"open,omitempty"`
	// IsRepaired says that entries before Upto may be of aborted transactions that have no record.
	IsRepaired bool `json:"repaired,omitzero"`
}

// AbortedTxn is a record of AbortedTxns.
type AbortedTxn struct {
	// Before follows all of the transaction's entries.
	Before storage.Seq `json:"before"`
	// Deadline is when its time was up, or would have been, in milliseconds.
	Deadline int64 `json:"deadline"`
	IsForced bool  `json:"forced,omitzero"`
}
