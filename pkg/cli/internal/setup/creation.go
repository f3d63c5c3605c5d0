package setup

import (
	"net/http"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// creation is the request that creates a resource with the values that isInCreation marks.
func (p *planner) creation(r *resource) []rest.Request {
	path := r.path()
	switch r.kind {
	case ResourceGroup:
		return one(http.MethodPut, path, api.ResourceGroup{})
	case Tenant:
		tenant := tenantDocument(r)
		if len(tenant.AllowedClusters) == 0 {
			tenant.AllowedClusters = p.clusters
		}
		return one(http.MethodPut, path, tenant)
	case Namespace:
		return namespaceCreation(r)
	case Topic:
		metadata := api.PartitionedMetadata{
			Partitions: int32(r.values[partitions].Int()),
			Properties: textsIn(r.values[properties]),
		}
		switch {
		case metadata.Partitions == 0:
			return one(http.MethodPut, path, metadata.Properties)
		case len(metadata.Properties) == 0:
			return one(http.MethodPut, path+"/partitions", metadata.Partitions)
		}
		data, _ := api.Marshal(metadata) // It holds only a number and text.
		return one(http.MethodPut, path+"/partitions", rest.Raw{ContentType: api.PartitionedMetadataType, Data: data})
	default:
		position := api.PositionAt(api.Latest())
		if r.values[start].Text == "earliest" {
			position.MessageID = api.Earliest()
		}
		position.Properties = textsIn(r.values[properties])
		return one(http.MethodPut, path, position)
	}
}

func namespaceCreation(r *resource) []rest.Request {
	count := api.Bundles{NumBundles: int32(r.values[bundles].Int())}
	clusters := r.values[policyLabel(policy.ReplicationClusters)].Texts()
	if !r.namespace.IsV1() {
		return one(http.MethodPut, r.path(), struct {
			Clusters []string    `json:"replication_clusters,omitempty"`
			Bundles  api.Bundles `json:"bundles,omitzero"`
		}{clusters, count})
	}
	requests := one(http.MethodPut, r.path(), count)
	if len(clusters) > 0 {
		requests = append(requests, one(http.MethodPost, r.path()+"/replication", clusters)...)
	}
	return requests
}
