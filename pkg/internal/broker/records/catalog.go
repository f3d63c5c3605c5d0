package records

import (
	"errors"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

// Cluster is a record of Clusters.
type Cluster struct {
	Cluster api.Cluster `json:"cluster"`
	// Automatic is true while the broker's own cluster has the addresses that the broker listens on, whatever they are.
	Automatic bool `json:"automatic,omitzero"`
	ClusterPlacement
}

// ClusterPlacement is what is recorded about the brokers of a cluster. Nothing acts on it.
type ClusterPlacement struct {
	Migration      *api.Migration               `json:"migration,omitzero"`
	FailureDomains map[string]api.FailureDomain `json:"failureDomains,omitempty"`
	// Isolation is nil until it is first changed, which Pulsar tells from empty.
	Isolation map[string]api.IsolationPolicy `json:"isolation,omitzero"`
}

// BrokerPlacement is what is recorded for a load manager and for bookies. Nothing acts on it.
type BrokerPlacement struct {
	DefaultQuota *api.ResourceQuota `json:"defaultResourceQuota,omitzero"`
	// Racks is by group, and then by bookie.
	Racks map[string]map[string]api.BookieRack `json:"racks,omitempty"`
}

// Tenant is a record of Tenants.
type Tenant struct {
	api.Tenant
	// BuiltIn is true while it is as the broker has made it.
	BuiltIn bool `json:"builtIn,omitzero"`
}

// Namespace is a record of Namespaces.
type Namespace struct {
	Policies policy.Set `json:"policies"`
	// BuiltIn is true while it is as the broker has made it.
	BuiltIn bool `json:"builtIn,omitzero"`
}

// Topic is a record of Topics.
type Topic struct {
	// Stream is 0 if the topic is non-persistent.
	Stream     storage.StreamID  `json:"stream,omitzero"`
	Properties map[string]string `json:"properties,omitempty"`
	Terminated bool              `json:"terminated,omitzero"`
	// Epoch counts the producers that have held the topic exclusively.
	Epoch *int64 `json:"epoch,omitzero"`
	// View is the compacted view of the entries before Horizon. Draft is one that is being written, or is obsolete.
	View    storage.StreamID `json:"view,omitzero"`
	Horizon storage.Seq      `json:"horizon,omitzero"`
	Draft   storage.StreamID `json:"draft,omitzero"`
	Tally   Tally            `json:"tally,omitzero"`
}

// Tally is the counts in a topic's statistics that one in-process broker hands on to the next.
// No other broker reads it.
type Tally struct {
	Messages      int64                        `json:"messages,omitzero"`
	Entries       int64                        `json:"entries,omitzero"`
	Subscriptions map[string]SubscriptionTally `json:"subscriptions,omitempty"`
}

// SubscriptionTally is a subscription's part of a Tally.
type SubscriptionTally struct {
	// Type is 1 plus the place of the last consumer's type in api.SubscriptionTypes, or 0.
	Type    int64 `json:"type,omitzero"`
	Expired int64 `json:"expired,omitzero"`
}

// PartitionedTopic is a record of Partitioned.
type PartitionedTopic struct {
	Partitions int32             `json:"partitions"`
	Properties map[string]string `json:"properties,omitempty"`
}

// OwnPolicies is a topic's own policies. The global ones are meant for every cluster, and the local ones beat them.
type OwnPolicies struct {
	Local  policy.Set `json:"local,omitzero"`
	Global policy.Set `json:"global,omitzero"`
}

// SchemaHistory is a record of Schemas.
type SchemaHistory struct {
	History schema.History `json:"history,omitempty"`
	// Next outlives a deletion, so that a version in an old message never names a new schema.
	Next int64 `json:"next"`
}

// DeleteStreams deletes those whose id is not 0.
func DeleteStreams(tx *storage.Tx, ids ...storage.StreamID) (err error) {
	for _, id := range ids {
		if id != 0 {
			err = errors.Join(err, tx.DeleteStream(id))
		}
	}
	return err
}

// DeleteTopics removes the records of the topics that exist, with their entries and all that is stored about those.
func DeleteTopics(tx *storage.Tx, list []names.Topic) error {
	// All keys are found first, because bbolt passes over every page that a transaction has emptied on each search.
	var deletions []func() error
	for _, name := range list {
		record, _, err := Topics.Get(tx, TopicKey(name))
		if err != nil {
			return err
		}
		deletions = append(deletions, func() error { return Topics.Delete(tx, TopicKey(name)) })
		if record.Stream != 0 {
			deletions = append(deletions, streamDeletion(tx, record))
		}
	}
	for _, deletion := range deletions {
		if err := deletion(); err != nil {
			return err
		}
	}
	return nil
}

func streamDeletion(tx *storage.Tx, record Topic) func() error {
	key := StreamKey(record.Stream)
	subscriptions := slices.Collect(Subscriptions.Keys(tx, key))
	changes := slices.Collect(CursorChanges.Keys(tx, key))
	aborted := slices.Collect(AbortedTxns.Keys(tx, key))
	return func() error {
		return errors.Join(
			DeleteStreams(tx, record.Stream, record.View, record.Draft),
			Subscriptions.Delete(tx, subscriptions...),
			CursorChanges.Delete(tx, changes...),
			AbortedTxns.Delete(tx, aborted...),
			Deduplication.Delete(tx, key),
			TxnBuffers.Delete(tx, key),
		)
	}
}
