package peer

import (
	"context"
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// Bounds are how far a consumer's topic and its subscription have got.
type Bounds struct {
	// Last is the last entry that can be delivered. Its Entry is negative if there is none.
	Last api.MessageID
	// LastIndex is that of the last message in it, or -1 if it is no batch.
	LastIndex int32
	// MarkDelete is the entry through which the subscription has acknowledged everything.
	MarkDelete api.MessageID
}

// Bounds asks about a consumer of this connection.
func (c *Conn) Bounds(ctx context.Context, consumerID uint64) (Bounds, error) {
	id := c.NewID()
	answer, err := c.Ask(ctx, id, &pb.BaseCommand{
		Type:             pb.BaseCommand_GET_LAST_MESSAGE_ID.Enum(),
		GetLastMessageId: &pb.CommandGetLastMessageId{ConsumerId: &consumerID, RequestId: &id},
	})
	if err != nil {
		return Bounds{}, err
	}
	response := answer.GetGetLastMessageIdResponse()
	last := response.GetLastMessageId()
	bounds := Bounds{Last: messageID(last), LastIndex: last.GetBatchIndex(), MarkDelete: api.Earliest()}
	if response.GetConsumerMarkDeletePosition() != nil {
		bounds.MarkDelete = messageID(response.ConsumerMarkDeletePosition)
	}
	return bounds, nil
}

// Backlog returns how many entries a consumer's subscription has not acknowledged.
func (c *Conn) Backlog(ctx context.Context, consumerID uint64) (int64, error) {
	id := c.NewID()
	answer, err := c.Ask(ctx, id, &pb.BaseCommand{
		Type:          pb.BaseCommand_CONSUMER_STATS.Enum(),
		ConsumerStats: &pb.CommandConsumerStats{ConsumerId: &consumerID, RequestId: &id},
	})
	response := answer.GetConsumerStatsResponse()
	if response != nil && response.ErrorCode != nil {
		err = &Error{response.GetErrorCode(), response.GetErrorMessage()}
	}
	return int64(response.GetMsgBacklog()), err
}

// SeekTime moves a consumer's subscription to a publish time. The broker closes all of its consumers for that.
func (c *Conn) SeekTime(ctx context.Context, consumerID uint64, millis int64) error {
	id := c.NewID()
	_, err := c.Ask(ctx, id, &pb.BaseCommand{
		Type: pb.BaseCommand_SEEK.Enum(),
		Seek: &pb.CommandSeek{ConsumerId: &consumerID, RequestId: &id, MessagePublishTime: new(uint64(millis))},
	})
	return err
}

// CloseConsumer returns once the broker has dealt with all that the consumer sent before.
func (c *Conn) CloseConsumer(ctx context.Context, consumerID uint64) error {
	id := c.NewID()
	_, err := c.Ask(ctx, id, &pb.BaseCommand{
		Type:          pb.BaseCommand_CLOSE_CONSUMER.Enum(),
		CloseConsumer: &pb.CommandCloseConsumer{ConsumerId: &consumerID, RequestId: &id},
	})
	return err
}

// CloseProducer returns once the broker has freed the producer's name.
func (c *Conn) CloseProducer(ctx context.Context, producerID uint64) error {
	id := c.NewID()
	_, err := c.Ask(ctx, id, &pb.BaseCommand{
		Type:          pb.BaseCommand_CLOSE_PRODUCER.Enum(),
		CloseProducer: &pb.CommandCloseProducer{ProducerId: &producerID, RequestId: &id},
	})
	return err
}

// SchemaVersion adds a schema to a topic's unless it is there, and returns what an entry's metadata says for it.
func (c *Conn) SchemaVersion(ctx context.Context, topic names.Topic, s schema.Schema) ([]byte, error) {
	id := c.NewID()
	answer, err := c.Ask(ctx, id, &pb.BaseCommand{
		Type: pb.BaseCommand_GET_OR_CREATE_SCHEMA.Enum(),
		GetOrCreateSchema: &pb.CommandGetOrCreateSchema{
			RequestId: &id, Topic: new(topic.String()), Schema: s.Wire(topic.Base().Local),
		},
	})
	response := answer.GetGetOrCreateSchemaResponse()
	if response != nil && response.ErrorCode != nil {
		err = &Error{response.GetErrorCode(), response.GetErrorMessage()}
	}
	if err != nil {
		return nil, fmt.Errorf("add a schema to %s: %w", topic, err)
	}
	return response.GetSchemaVersion(), nil
}
