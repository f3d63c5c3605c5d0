// Package records declares the tables of the metadata. Their names, their keys and their records' JSON are part of the
// stored format, which docs/durability.md describes. The rules for changing them are in catalog, topic and txn.
package records

import (
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// The catalog's tables.
const (
	Clusters        = storage.Table[Cluster]("clusters")                  // by name
	Tenants         = storage.Table[Tenant]("tenants")                    // by name
	Namespaces      = storage.Table[Namespace]("namespaces")              // by name
	Topics          = storage.Table[Topic]("topics")                      // by TopicKey
	Partitioned     = storage.Table[PartitionedTopic]("partitioned")      // by TopicKey
	TopicPolicies   = storage.Table[OwnPolicies]("topic-policies")        // by TopicKey of the base name
	Schemas         = storage.Table[SchemaHistory]("schemas")             // by SchemaKey
	ResourceGroups  = storage.Table[api.ResourceGroup]("resource-groups") // by name; each has all four limits
	DynamicSettings = storage.Table[string]("dynamic-settings")           // by Pulsar's name for the setting
	Placements      = storage.Table[BrokerPlacement]("broker-placement")  // under PlacementKey alone
)

// The tables about a topic's entries. Their keys start with its StreamKey.
const (
	Subscriptions = storage.Table[Subscription]("subscriptions") // and then the name
	Deduplication = storage.Table[DedupMarks]("deduplication")   // alone
	TxnBuffers    = storage.Table[TxnBuffer]("txn-buffers")      // alone
	AbortedTxns   = storage.Table[AbortedTxn]("txn-aborted")     // and then the transaction
)

// The transaction coordinators' tables.
const (
	Txns         = storage.Table[Txn]("transactions")             // by transaction
	Coordinators = storage.Table[Coordinator]("txn-coordinators") // by number, or OtherCoordinators
)

// The journals, which spare a small change the rewriting of a large record. A clean stop folds them into those records.
const (
	// GrantChanges has, by NamespacePrefix and topic, grants that replace those in the namespace's record.
	GrantChanges = storage.Table[api.Grants]("grant-changes")
	// CursorChanges has, by CursorChangeKey, acknowledgements that add to those in a subscription's record.
	CursorChanges = storage.Table[CursorChange]("cursor-changes")
)

const (
	// PlacementKey is the only key in Placements.
	PlacementKey = "broker"
	// OtherCoordinators has the counter that a coordinator without its own starts from. Only a repair stores it.
	OtherCoordinators = "*"
)

// Need returns a record, or the given error if it is missing.
func Need[T any](tx *storage.Tx, table storage.Table[T], key string, missing error) (T, error) {
	record, found, err := table.Get(tx, key)
	if err == nil && !found {
		err = missing
	}
	return record, err
}

// View returns what read finds in the metadata.
func View[T any](store *storage.Store, read func(*storage.Tx) (T, error)) (result T, err error) {
	err = store.View(func(tx *storage.Tx) error {
		result, err = read(tx)
		return err
	})
	return result, err
}

// Get returns a record, or the zero value if it is missing.
func Get[T any](store *storage.Store, table storage.Table[T], key string) (T, error) {
	return View(store, func(tx *storage.Tx) (T, error) { return Need(tx, table, key, nil) })
}

// Keys lists a table's keys in order. The list is never nil, so it is written as an array.
func Keys[T any](store *storage.Store, table storage.Table[T]) ([]string, error) {
	return View(store, func(tx *storage.Tx) ([]string, error) {
		return slices.AppendSeq([]string{}, table.Keys(tx, "")), nil
	})
}

// HasPrefix reports whether any key of the table starts so.
func HasPrefix[T any](tx *storage.Tx, table storage.Table[T], prefix string) bool {
	for range table.Keys(tx, prefix) {
		return true
	}
	return false
}

// IsEmpty reports whether the table has no records.
func IsEmpty[T any](store *storage.Store, table storage.Table[T]) (bool, error) {
	return View(store, func(tx *storage.Tx) (bool, error) { return !HasPrefix(tx, table, ""), nil })
}
