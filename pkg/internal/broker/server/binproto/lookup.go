package binproto

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// Both lookups report failure inside their own responses, not as ERROR.

func (c *conn) partitionedMetadata(request *pb.CommandPartitionedTopicMetadata) {
	var metadata api.PartitionedMetadata
	topic, err := c.authorizedTopic(request.GetTopic(), auth.Lookup, "Get Partition Metadata")
	if err == nil {
		metadata, err = c.Engine.Catalog.Topics.MetadataFor(topic, catalog.FirstUse{
			MayCreate: request.GetMetadataAutoCreationEnabled(),
			Refusal:   catalog.TopicNotFound(topic),
			By:        c.who(),
		})
	}
	response := &pb.CommandPartitionedTopicMetadataResponse{RequestId: request.RequestId}
	if err == nil {
		response.Response, response.Partitions = pb.CommandPartitionedTopicMetadataResponse_Success.Enum(), new(uint32(metadata.Partitions))
	} else {
		response.Response = pb.CommandPartitionedTopicMetadataResponse_Failed.Enum()
		response.Error, response.Message = c.explain(err)
	}
	c.out.send(&pb.BaseCommand{Type: pb.BaseCommand_PARTITIONED_METADATA_RESPONSE.Enum(), PartitionMetadataResponse: response})
}

func (c *conn) lookup(request *pb.CommandLookupTopic) {
	topic, err := c.authorizedTopic(request.GetTopic(), auth.Lookup, "Lookup")
	if err == nil {
		_, err = c.Engine.Catalog.Policies.Bundle(topic)
	}
	if listener := request.GetAdvertisedListenerName(); err == nil && listener != "" {
		err = api.Invalid("the broker do not have %s listener", listener)
	}
	c.Engine.Clients.CountLookup(err)
	response := &pb.CommandLookupTopicResponse{RequestId: request.RequestId}
	if err == nil {
		response.Response = pb.CommandLookupTopicResponse_Connect.Enum()
		response.BrokerServiceUrl, response.BrokerServiceUrlTls = unlessEmpty(c.URL), unlessEmpty(c.TLSURL)
		isLocal := c.login.client.IsGuest || c.login.client.Function != nil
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
