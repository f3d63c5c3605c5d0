// Package txn coordinates transactions, and has the buffer by which a topic hides their entries until they commit.
//
// A transaction is decided by one commit of its record. The outcome is then applied to its participants, which changes
// nothing the second time, and the record is deleted in the commit that saves the last of them. Start does the same
// for what a crash has left. So a transaction that a topic has open, and that has no record, was aborted.
//
// The Coordinator owns one goroutine, which Stop ends. Its lock is a leaf. A Buffer is guarded by its topic.
package txn

import (
	"maps"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// Participant is a topic, as a transaction sees it.
type Participant interface {
	// EndTxn applies an outcome to a subscription or, if that is "", to the topic's entries. It calls done once it has.
	EndTxn(ending Ending, subscription string, done func())
	// IsRetired reports whether the topic has left memory, and saves nothing more.
	IsRetired() bool
	// CheckSaved fails if it was retired with changes that had not been saved.
	CheckSaved() error
}

// Topics is how the coordinator reaches its participants.
type Topics interface {
	// Visit loads a persistent topic, and keeps it loaded during the call. It does nothing for any other name.
	Visit(name names.Topic, visit func(Participant)) error
	// Save writes what has changed in the participants, in one commit with more.
	Save(participants []Participant, more func(*storage.Tx) error) error
}

// Ending is a decided transaction.
type Ending struct {
	ID      api.TxnID
	Outcome records.Outcome
	// Deadline is when its time was up, or would have been, in milliseconds.
	Deadline int64
}

// Caller is who asks for a change to a transaction. Only its owner and a super user may.
type Caller struct {
	Role        string
	IsSuperUser bool
}

func (who Caller) mayChange(id api.TxnID, record records.Txn) error {
	if record.Owner == "" || record.Owner == who.Role || who.IsSuperUser {
		return nil
	}
	return refusal.New(pb.ServerError_TransactionNotFound,
		"Client (%s) is neither the owner of the transaction %s nor a super user", who.Role, id)
}

// part is a records.TxnPart, however its topic was written.
type part struct {
	topic        names.Topic
	subscription string
}

// maxParts bounds the partitions and subscriptions of one transaction.
const maxParts = 10_000

// transaction is one whose record is stored, or about to be.
type transaction struct {
	id api.TxnID
	records.Txn
	// parts is true for those that are on disk. Nothing acts on a part or on an outcome before it is.
	parts      map[part]bool
	savedParts int
	isDecided  bool
	isApplied  bool
	// isReported says that a failure to apply it has been logged.
	isReported bool
	// appliedTo is the topics that must be saved before its record goes.
	// It is nil until the outcome has reached them all.
	appliedTo []Participant
}

func parsePart(p records.TxnPart) (part, error) {
	name, err := names.ParseTopic(p.Topic)
	if err == nil && p.Subscription != "" {
		err = subscription.CheckName(p.Subscription)
	}
	return part{name, p.Subscription}, err
}

// enlist adds all of the parts that are new, or none.
func (x *transaction) enlist(given []records.TxnPart) error {
	added := map[part]bool{}
	list := x.Participants
	for _, p := range given {
		parsed, err := parsePart(p)
		if err != nil {
			return err
		}
		_, isOld := x.parts[parsed]
		_, isRepeated := added[parsed]
		if !isOld && !isRepeated {
			added[parsed] = false
			list = append(list, p)
		}
	}
	if len(list) > maxParts {
		return refusal.NotAllowed("A transaction has at most %d partitions and subscriptions", maxParts)
	}
	maps.Copy(x.parts, added)
	x.Participants = list
	return nil
}

func (x *transaction) noteSaved(record records.Txn) {
	x.isDecided = record.Outcome != records.Undecided
	for _, p := range record.Participants[x.savedParts:] {
		parsed, _ := parsePart(p) // It was parsed when it was enlisted.
		x.parts[parsed] = true
	}
	x.savedParts = len(record.Participants)
}

// Status is Pulsar's word for the state of a transaction that has the outcome.
func Status(outcome records.Outcome) string {
	switch outcome {
	case records.Undecided:
		return "OPEN"
	case records.Committed:
		return "COMMITTING"
	default:
		return "ABORTING"
	}
}

// NotFound is the refusal of a transaction that has ended, or never began.
func NotFound(id api.TxnID) error {
	return refusal.New(pb.ServerError_TransactionNotFound, "The transaction with this txdID `%s`not found ", id)
}

func wrongStatus(x *transaction, expected records.Outcome) error {
	return refusal.New(pb.ServerError_InvalidTxnStatus,
		"Expect Txn `%s` to be in %s status but it is in %s status", x.id, Status(expected), Status(x.Outcome))
}
