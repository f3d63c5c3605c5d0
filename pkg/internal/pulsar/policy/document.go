package policy

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// All lists the policies. Those with a Field stand in the order of a namespace's document.
func All() []Descriptor {
	return []Descriptor{
		Grants,
		ReplicationClusters,
		AllowedClusters,
		Bundles,
		BacklogQuotas,
		olderDispatchRate,
		DispatchRate,
		SubscriptionDispatchRate,
		ReplicatorDispatchRate,
		SubscribeRate,
		Persistence,
		Deduplication,
		AutoTopicCreation,
		AutoSubscriptionCreation,
		PublishRate,
		constant("latency_stats_sample_rate", "{}"),
		MessageTTL,
		SubscriptionExpiry,
		Retention,
		constant("deleted", "false"),
		EncryptionRequired,
		DelayedDelivery,
		InactiveTopics,
		SubscriptionAuthMode,
		MaxProducers,
		MaxConsumers,
		MaxConsumersPerSubscription,
		MaxUnackedPerConsumer,
		MaxUnackedPerSubscription,
		MaxSubscriptions,
		CompactionThreshold,
		OffloadBytes,
		OffloadSeconds,
		OffloadLag,
		MaxTopics,
		AutoUpdateStrategy,
		SchemaStrategy,
		SchemaAutoUpdate,
		SchemaValidation,
		Offload,
		DeduplicationSnapshotInterval,
		SubscriptionTypes,
		Properties,
		ResourceGroup,
		Migrated,
		DispatcherPause,
		EntryFilters,
		MaxMessageSize,
		OwnDispatchRates,
		AntiAffinity,
		BookieAffinity,
		ResourceQuotas,
	}
}

// constant is a field of the document that nothing changes.
func constant(field, value string) Descriptor {
	return &Policy[json.RawMessage]{Spec: Spec{Field: field, Unset: value}}
}

// Document writes a namespace's policies as Pulsar's REST API shows them.
func Document(l Layers) json.RawMessage {
	set := SchemaAutoUpdate.Put(l.Namespace, SchemaAutoUpdate.Effective(l))
	cluster := l.Broker.ClusterName
	doc := bytes.NewBufferString("{")
	for _, policy := range All() {
		spec := policy.Describe()
		value, ok := set[spec.Name]
		switch {
		case spec.Field == "" || !ok && spec.Unset == "":
		case !ok:
			fmt.Fprintf(doc, `"%s":%s,`, spec.Field, spec.Unset)
		case spec.PerCluster:
			fmt.Fprintf(doc, `"%s":{"%s":%s},`, spec.Field, cluster, value) // A cluster's name needs no escapes.
		default:
			fmt.Fprintf(doc, `"%s":%s,`, spec.Field, value)
		}
	}
	fmt.Fprintf(doc, `"clusterThatCanDeleteNamespace":"%s"}`, cluster)
	return doc.Bytes()
}

// ParseDocument checks the policies with which a namespace is created.
func ParseDocument(body []byte, layers Layers) (Set, error) {
	var fields map[string]json.RawMessage
	if err := api.Unmarshal(body, &fields); err != nil {
		return nil, err
	}
	for _, policy := range All() {
		spec := policy.Describe()
		value := fields[spec.Field]
		if spec.PerCluster && value != nil {
			var byCluster map[string]json.RawMessage
			if err := api.Unmarshal(value, &byCluster); err != nil {
				return nil, err
			}
			value = byCluster[layers.Broker.ClusterName]
		}
		if spec.Name == "" || spec.Field == "" || value == nil || string(value) == "null" {
			continue
		}
		accepted, err := policy.Accept(value, Change{Layers: layers})
		if err != nil {
			return nil, err
		}
		layers.Namespace = layers.Namespace.With(spec.Name, accepted)
	}
	return layers.Namespace, nil
}
