package binproto

import (
	"net/http"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// Both lookups report failure inside their own responses, not as ERROR.

func (c *conn) partitionedMetadata(request *pb.CommandPartitionedTopicMetadata) {
	var metadata api.PartitionedMetadata
	topic, err := c.authorizedTopic(request.GetTopic(), auth.Lookup, "Get Partition Metadata")
	if refusal.Is(err) && c.isMissingTenant(topic.Namespace.Tenant) {
		err = api.NotFound("Tenant or namespace or topic does not exist: %s", topic.Namespace)
	}
	if err == nil {
		metadata, err = c.Engine.Catalog.Topics.MetadataFor(topic, catalog.FirstUse{
			MayCreate: request.GetMetadataAutoCreationEnabled(),
			Refusal:   catalog.TopicNotFound(topic),
			By:        c.who(),
		})
	}
	response := &pb.CommandPartitionedTopicMetadataResponse{RequestId: request.RequestId}
	if err == nil {
		response.Response = pb.CommandPartitionedTopicMetadataResponse_Success.Enum()
		response.Partitions = new(uint32(metadata.Partitions))
	} else {
		response.Response = pb.CommandPartitionedTopicMetadataResponse_Failed.Enum()
		response.Error, response.Message = c.explain(err)
	}
	c.out.send(
		&pb.BaseCommand{Type: pb.BaseCommand_PARTITIONED_METADATA_RESPONSE.Enum(), PartitionMetadataResponse: response},
	)
}

func (c *conn) isMissingTenant(name string) bool {
	_, err := c.Engine.Catalog.Tenants.Get(name)
	return api.StatusOf(err) == http.StatusNotFound
}

func (c *conn) lookup(request *pb.CommandLookupTopic) {
	topic, err := c.authorizedTopic(request.GetTopic(), auth.Lookup, "Lookup")
	if err == nil {
		_, err = c.Engine.Catalog.Policies.Bundle(topic)
	}
	addresses := api.Lookup{BrokerURL: c.URL, BrokerURLTLS: c.TLSURL}
	if err == nil {
		addresses, err = c.Listeners.Lookup(request.GetAdvertisedListenerName(), addresses)
	}
	c.Engine.Clients.CountLookup(err)
	response := &pb.CommandLookupTopicResponse{RequestId: request.RequestId}
	if err == nil {
		response.Response = pb.CommandLookupTopicResponse_Connect.Enum()
		isLocal := c.login.client.IsGuest || c.login.client.Function != nil
		if isLocal { // A listener's address may be one that only other machines reach, and may lack the client's scheme.
			addresses = api.Lookup{BrokerURL: c.URL, BrokerURLTLS: c.TLSURL}
		}
		response.BrokerServiceUrl = unlessEmpty(addresses.BrokerURL)
		response.BrokerServiceUrlTls = unlessEmpty(addresses.BrokerURLTLS)
		response.Authoritative = new(true)
		response.ProxyThroughServiceUrl = new(c.ProxyThrough || isLocal)
	} else {
		response.Response = pb.CommandLookupTopicResponse_Failed.Enum()
		response.Error, response.Message = c.explain(err)
	}
	c.out.send(&pb.BaseCommand{Type: pb.BaseCommand_LOOKUP_RESPONSE.Enum(), LookupTopicResponse: response})
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
