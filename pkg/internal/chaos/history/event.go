// Package history checks what clients saw of a broker against what the broker promises.
//
// It imports only the standard library, so that a fault of the broker cannot be repeated here and hide itself.
// Clients in any language write a history as JSON, an Event on each line. A client writes an event before the act
// that it announces (Send, Commit), and after the answer that it reports (all others). It writes Receive before it
// acknowledges the message.
package history

import (
	"cmp"
	"fmt"
	"strings"
)

// Kind says what happened.
type Kind string

// The kinds of event, each with the fields that it sets.
const (
	// Send announces a message: Producer, Number, Key, Sum, and Txn if it is part of a transaction.
	Send Kind = "send"
	// Confirm is a receipt: Producer, Number, and ID unless the broker took the message for a duplicate.
	Confirm Kind = "confirm"
	// Fail is a send that ended in an error, so that its message may or may not be stored: Producer, Number, Note.
	Fail Kind = "fail"
	// Commit announces the request to commit Txn. A transaction without one was aborted, or left to time out.
	Commit Kind = "commit"
	// Committed is the success of that request: Txn.
	Committed Kind = "committed"
	// Receive is a delivery: Subscription, Producer, Number, Key, Sum, ID.
	Receive Kind = "receive"
	// Rewind is a successful seek: Subscription is owed all messages after ID again, or all of them without an ID.
	Rewind Kind = "rewind"
	// Finish says that Producer has had an answer to each of its sends, and sends no more.
	Finish Kind = "finish"
	// Disturb is something that was done to the brokers or the network: Note.
	Disturb Kind = "disturb"
	// Heal says that the disturbances have ended.
	Heal Kind = "heal"
	// Remark is for the reader of a history, and is not checked: Note.
	Remark Kind = "remark"
)

// Event is one line of a history.
type Event struct {
	// Millis is the time since the history began.
	Millis       int64  `json:"millis"`
	Kind         Kind   `json:"kind"`
	Subscription string `json:"subscription,omitempty"`
	Producer     string `json:"producer,omitempty"`
	// Number counts a producer's messages from 1.
	Number int    `json:"number,omitempty"`
	Key    string `json:"key,omitempty"`
	// Sum is the CRC-32 of the payload.
	Sum  uint32 `json:"sum,omitempty"`
	ID   *ID    `json:"id,omitempty"`
	Txn  string `json:"txn,omitempty"`
	Note string `json:"note,omitempty"`
}

func (e Event) String() string {
	words := []string{fmt.Sprintf("%6d ms  %s", e.Millis, e.Kind)}
	if e.Number > 0 {
		words = append(words, e.message().String())
	} else if e.Producer != "" {
		words = append(words, e.Producer)
	}
	if e.ID != nil {
		words = append(words, "at", e.ID.String())
	}
	if e.Subscription != "" {
		words = append(words, "on", e.Subscription)
	}
	if e.Txn != "" {
		words = append(words, "transaction", e.Txn)
	}
	if e.Note != "" {
		words = append(words, e.Note)
	}
	return strings.Join(words, " ")
}

func (e Event) message() messageName { return messageName{e.Producer, e.Number} }

type messageName struct {
	producer string
	number   int
}

func (m messageName) String() string { return fmt.Sprintf("%s#%d", m.producer, m.number) }

// ID is a message id. Partition is 0 on a topic without partitions, and Batch is 0 outside a batch.
// A chunked message has the id of its last chunk.
type ID struct {
	Partition int   `json:"partition"`
	Ledger    int64 `json:"ledger"`
	Entry     int64 `json:"entry"`
	Batch     int   `json:"batch"`
}

func (id ID) String() string {
	return fmt.Sprintf("%d:%d:%d:%d", id.Ledger, id.Entry, id.Partition, id.Batch)
}

// isAfter compares two ids of one partition.
func (id ID) isAfter(other ID) bool {
	order := cmp.Or(
		cmp.Compare(id.Ledger, other.Ledger),
		cmp.Compare(id.Entry, other.Entry),
		cmp.Compare(id.Batch, other.Batch),
	)
	return order > 0
}

// Order is the order of delivery that a subscription promises within a partition.
type Order int

// The orders.
const (
	Unordered Order = iota
	ByKey
	ByProducer
)

// Producer describes a producer whose name no other has.
type Producer struct {
	Name, Cluster, Topic string
	// Deduplicated is true if the topic stores each message once.
	Deduplicated bool
}

// Subscription describes a subscription or a reader whose name no other has.
// It is owed the messages of every producer on its topic, whatever the producer's cluster.
type Subscription struct {
	Name, Cluster, Topic string
	Order                Order
	// Compacted is true if it is owed only the last message of each key. No two producers may share a key.
	Compacted bool
}
