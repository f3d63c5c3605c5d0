package engine

import (
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// txnOutcome is stored.
type txnOutcome string

const (
	undecided txnOutcome = ""
	committed txnOutcome = "committed"
	aborted   txnOutcome = "aborted"
	// forcedAbort is one that the client did not ask for, and may not know of.
	forcedAbort txnOutcome = "forced-abort"
)

func (o txnOutcome) status() string {
	switch o {
	case undecided:
		return "OPEN"
	case committed:
		return "COMMITTING"
	default:
		return "ABORTING"
	}
}

// Participant is a partition that a transaction publishes to or, with a subscription, acknowledges on. The topic is as the client wrote it.
type Participant struct {
	Topic        string `json:"topic"`
	Subscription string `json:"subscription,omitzero"`
}

type participant struct {
	topic        names.Topic
	subscription string
}

// withParticipants adds those that are new, however their topics are written.
func withParticipants(old, more []Participant) ([]Participant, error) {
	var all []Participant
	seen := map[participant]bool{}
	for _, p := range slices.Concat(old, more) {
		name, err := names.ParseTopic(p.Topic)
		if err == nil && p.Subscription != "" {
			err = checkSubscriptionName(p.Subscription)
		}
		if err != nil {
			return old, err
		}
		if key := (participant{name, p.Subscription}); !seen[key] {
			all, seen[key] = append(all, p), true
		}
	}
	if len(all) > maxParticipants {
		return old, refuse(pb.ServerError_NotAllowedError, "A transaction has at most %d partitions and subscriptions", maxParticipants)
	}
	return all, nil
}

// Caller is who asks for a change to a transaction. Only its owner and a super user may.
type Caller struct {
	Role        string
	IsSuperUser bool
}

func (who Caller) mayChange(id api.TxnID, record txnRecord) error {
	if record.Owner == "" || record.Owner == who.Role || who.IsSuperUser {
		return nil
	}
	return refuse(pb.ServerError_TransactionNotFound, "Client (%s) is neither the owner of the transaction %s nor a super user", who.Role, id)
}

// txn is a transaction whose record is stored, or about to be.
type txn struct {
	id api.TxnID
	txnRecord
	// Nothing acts on a participant or an outcome before it is on disk, which these are.
	enlisted   map[participant]bool
	isDecided  bool
	isApplied  bool
	isReported bool // A failure to apply it has been logged.
	// appliedTo is the topics that must be saved before its record goes. It is nil while the outcome has yet to reach some.
	appliedTo []*topic
}

func (x *txn) noteSaved(record txnRecord) {
	x.isDecided = record.Outcome != undecided
	for _, p := range record.Participants[len(x.enlisted):] {
		name, _ := names.ParseTopic(p.Topic) // Enlist has parsed it.
		x.enlisted[participant{name, p.Subscription}] = true
	}
}

func txnNotFound(id api.TxnID) error {
	return refuse(pb.ServerError_TransactionNotFound, "The transaction with this txdID `%s`not found ", id)
}

func wrongStatus(x *txn, expected txnOutcome) error {
	return refuse(pb.ServerError_InvalidTxnStatus, "Expect Txn `%s` to be in %s status but it is in %s status", x.id, expected.status(), x.Outcome.status())
}
