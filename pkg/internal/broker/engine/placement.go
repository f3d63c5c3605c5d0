package engine

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// This file has what is recorded for a cluster of brokers and bookies. Nothing acts on it.

// ClusterPlacement is what is recorded about the brokers of a cluster.
type ClusterPlacement struct {
	Migration      *api.Migration               `json:"migration,omitzero"`
	FailureDomains map[string]api.FailureDomain `json:"failureDomains,omitempty"`
	// Isolation is nil until it is first changed, which Pulsar tells from empty.
	Isolation map[string]api.IsolationPolicy `json:"isolation,omitzero"`
}

// Placement returns what is recorded about the brokers of a cluster.
func (e *Engine) Placement(cluster string) (ClusterPlacement, error) {
	return view(e, func(tx *storage.Tx) (ClusterPlacement, error) {
		record, err := need(tx, clusterTable, cluster, clusterDoesNotExist())
		return record.ClusterPlacement, err
	})
}

// ChangePlacement stores what change leaves.
func (e *Engine) ChangePlacement(cluster string, change func(*ClusterPlacement) error) error {
	return e.changeCluster(cluster, func(_ *storage.Tx, record *clusterRecord) error { return change(&record.ClusterPlacement) })
}

// BrokerPlacement is what is recorded for a load manager and for bookies.
type BrokerPlacement struct {
	DefaultQuota *api.ResourceQuota `json:"defaultResourceQuota,omitzero"`
	// Racks is by group, and then by bookie.
	Racks map[string]map[string]api.BookieRack `json:"racks,omitempty"`
}

// BrokerPlacement returns what is recorded for a load manager and for bookies.
func (e *Engine) BrokerPlacement() (BrokerPlacement, error) {
	return recordOf(e, brokerPlacementTable, brokerPlacementKey)
}

// ChangeBrokerPlacement stores what change leaves.
func (e *Engine) ChangeBrokerPlacement(change func(*BrokerPlacement) error) error {
	return e.update(func(tx *storage.Tx) error {
		record, _, err := brokerPlacementTable.Get(tx, brokerPlacementKey)
		if err == nil {
			err = change(&record)
		}
		if err != nil {
			return err
		}
		return brokerPlacementTable.Put(tx, brokerPlacementKey, record)
	})
}
