package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

// The tables' names, their keys and the records' JSON are part of the stored format.
const (
	clusterTable         = storage.Table[clusterRecord]("clusters")             // by name
	tenantTable          = storage.Table[api.Tenant]("tenants")                 // by name
	namespaceTable       = storage.Table[namespaceRecord]("namespaces")         // by name
	topicTable           = storage.Table[topicRecord]("topics")                 // by topicKey
	partitionedTable     = storage.Table[partitionedRecord]("partitioned")      // by topicKey
	topicPolicyTable     = storage.Table[TopicPolicies]("topic-policies")       // by topicKey of the base name
	subscriptionTable    = storage.Table[subscriptionRecord]("subscriptions")   // by streamKey and name
	dedupTable           = storage.Table[dedupRecord]("deduplication")          // by streamKey
	bufferTable          = storage.Table[bufferRecord]("txn-buffers")           // by streamKey
	abortedTable         = storage.Table[abortedRecord]("txn-aborted")          // by streamKey and transaction
	txnTable             = storage.Table[txnRecord]("transactions")             // by transaction
	coordinatorTable     = storage.Table[coordinatorRecord]("txn-coordinators") // by number
	schemaTable          = storage.Table[schemaRecord]("schemas")               // by schemaKey
	resourceGroupTable   = storage.Table[api.ResourceGroup]("resource-groups")  // by name; each has all four limits
	dynamicTable         = storage.Table[string]("dynamic-settings")            // by Pulsar's name for the setting
	brokerPlacementTable = storage.Table[BrokerPlacement]("broker-placement")   // under brokerPlacementKey alone
)

const brokerPlacementKey = "broker"

type clusterRecord struct {
	Cluster api.Cluster `json:"cluster"`
	// Automatic is true while the broker's own cluster has the addresses that the broker listens on, whatever they are.
	Automatic bool `json:"automatic,omitzero"`
	ClusterPlacement
}

type namespaceRecord struct {
	Policies policy.Set `json:"policies"`
}

type topicRecord struct {
	Stream     storage.StreamID  `json:"stream,omitzero"` // 0 if it is non-persistent
	Properties map[string]string `json:"properties,omitempty"`
	Terminated bool              `json:"terminated,omitzero"`
	// Epoch counts the producers that have held the topic exclusively.
	Epoch *int64 `json:"epoch,omitzero"`
	// View is the compacted view of the entries before Horizon. Draft is one that is being written, or that is obsolete.
	View    storage.StreamID `json:"view,omitzero"`
	Horizon storage.Seq      `json:"horizon,omitzero"`
	Draft   storage.StreamID `json:"draft,omitzero"`
}

type partitionedRecord struct {
	Partitions int32             `json:"partitions"`
	Properties map[string]string `json:"properties,omitempty"`
}

// TopicPolicies is a topic's own policies. The global ones are meant for every cluster, and the local ones beat them.
type TopicPolicies struct {
	Local  policy.Set `json:"local,omitzero"`
	Global policy.Set `json:"global,omitzero"`
}

type subscriptionRecord struct {
	Cursor     subscription.SavedCursor              `json:"cursor"`
	Properties map[string]string                     `json:"properties,omitempty"`
	Replicated bool                                  `json:"replicated,omitzero"`
	Claims     map[api.TxnID]subscription.SavedClaim `json:"claims,omitempty"`
}

type dedupRecord struct {
	// The marks cover the entries before Upto.
	Upto  storage.Seq          `json:"upto"`
	Marks map[string]dedupMark `json:"marks"`
}

type bufferRecord struct {
	// Open has the first entry of each transaction that has entries before Upto and has not ended.
	Upto storage.Seq               `json:"upto"`
	Open map[api.TxnID]storage.Seq `json:"open,omitempty"`
	// IsRepaired says that entries before Upto may be of aborted transactions that have no record.
	IsRepaired bool `json:"repaired,omitzero"`
}

type abortedRecord struct {
	// The transaction's entries are all before this one. Deadline is when its time was up, or would have been, in milliseconds.
	Before   storage.Seq `json:"before"`
	Deadline int64       `json:"deadline"`
	IsForced bool        `json:"forced,omitzero"`
}

type txnRecord struct {
	Owner         string     `json:"owner,omitzero"`
	OpenedAt      int64      `json:"openedAt"`
	TimeoutMillis int64      `json:"timeoutMillis"`
	Outcome       txnOutcome `json:"outcome,omitzero"`
	// Participants is replaced by a longer list, never changed.
	Participants []Participant `json:"participants,omitempty"`
}

type coordinatorRecord struct {
	Next int64 `json:"next"`
}

type schemaRecord struct {
	History schema.History `json:"history,omitempty"`
	// Next outlives a deletion, so that a version in an old message never names a new schema.
	Next int64 `json:"next"`
}

// separator joins the parts of a key. No namespace or domain holds it.
const separator = "\x00"

func namespacePrefix(ns names.Namespace) string { return ns.String() + separator }

func domainPrefix(ns names.Namespace, domain names.Domain) string {
	return namespacePrefix(ns) + string(domain) + separator
}

func topicKey(name names.Topic) string { return domainPrefix(name.Namespace, name.Domain) + name.Local }

func parseTopicKey(key string) (names.Topic, error) {
	parts := strings.SplitN(key, separator, 3)
	ns, err := names.ParseNamespace(parts[0])
	if err != nil || len(parts) != 3 {
		return names.Topic{}, fmt.Errorf("%w: the topic key %q", storage.ErrCorrupt, key)
	}
	return names.Topic{Domain: names.Domain(parts[1]), Namespace: ns, Local: parts[2]}, nil
}

// schemaKey is shared by a topic's partitions and, as in Pulsar, by its namesake in the other domain.
func schemaKey(name names.Topic) string { return namespacePrefix(name.Namespace) + name.Base().Local }

const streamKeySize = 16

func streamKey(id storage.StreamID) string { return fmt.Sprintf("%0*x", streamKeySize, uint64(id)) }

// need returns a record, or the refusal if it is missing.
func need[T any](tx *storage.Tx, table storage.Table[T], key string, missing error) (T, error) {
	record, found, err := table.Get(tx, key)
	if err == nil && !found {
		err = missing
	}
	return record, err
}

// recordOf returns a record, or the zero value if it is missing.
func recordOf[T any](e *Engine, table storage.Table[T], key string) (T, error) {
	return view(e, func(tx *storage.Tx) (T, error) {
		record, _, err := table.Get(tx, key)
		return record, err
	})
}

// keysOf lists a table's keys in order. It is never nil, so it is written as an array.
func keysOf[T any](e *Engine, table storage.Table[T]) ([]string, error) {
	return view(e, func(tx *storage.Tx) ([]string, error) { return slices.AppendSeq([]string{}, table.Keys(tx, "")), nil })
}
