package binproto

import (
	"encoding/binary"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// versionBytes is present but empty for no schema.
func versionBytes(number int64) []byte {
	if number == schema.NoVersion {
		return []byte{}
	}
	return binary.BigEndian.AppendUint64(nil, uint64(number))
}

func (c *conn) getSchema(request *pb.CommandGetSchema) {
	response := &pb.CommandGetSchemaResponse{RequestId: request.RequestId}
	if topic, version, err := c.findSchema(request); err != nil {
		response.ErrorCode, response.ErrorMessage = c.explain(err)
	} else {
		response.Schema, response.SchemaVersion = version.Wire(topic.Base().Local), versionBytes(version.Number)
	}
	c.out.send(&pb.BaseCommand{Type: pb.BaseCommand_GET_SCHEMA_RESPONSE.Enum(), GetSchemaResponse: response})
}

// findSchema takes the latest if the request names no version. Clients read TopicNotFound as "raw bytes".
func (c *conn) findSchema(request *pb.CommandGetSchema) (topic names.Topic, found schema.Version, err error) {
	topic, err = c.authorizedTopic(request.GetTopic(), auth.GetMetadata, "Get Schema")
	if err != nil {
		return topic, found, err
	}
	if request.SchemaVersion != nil && len(request.SchemaVersion) == 0 {
		return topic, found, schema.IncompatibleError("Empty schema version")
	}
	history, err := c.Engine.Catalog.Schemas.History(topic)
	if err != nil {
		return topic, found, err
	}
	for _, version := range slices.Backward(history) {
		if request.SchemaVersion == nil || slices.Equal(request.SchemaVersion, versionBytes(version.Number)) {
			return topic, version, nil
		}
	}
	return topic, found, api.NotFound("Topic not found or no-schema %s", request.GetTopic())
}

func (c *conn) getOrCreateSchema(request *pb.CommandGetOrCreateSchema) {
	given := schema.FromWire(request.Schema)
	if given.Type == schema.None {
		given = nil
	}
	var number int64
	name, err := c.authorizedTopic(request.GetTopic(), auth.Produce, "Get Or Create Schema")
	if err == nil {
		number, err = engine.OnTopic(
			c.Engine,
			name,
			func(t *topic.Topic) (int64, error) { return t.AcceptProducerSchema(given) },
		)
	}
	response := &pb.CommandGetOrCreateSchemaResponse{RequestId: request.RequestId}
	if err != nil {
		response.ErrorCode, response.ErrorMessage = c.explain(err)
	} else {
		response.SchemaVersion = versionBytes(number)
	}
	c.out.send(
		&pb.BaseCommand{Type: pb.BaseCommand_GET_OR_CREATE_SCHEMA_RESPONSE.Enum(), GetOrCreateSchemaResponse: response},
	)
}
