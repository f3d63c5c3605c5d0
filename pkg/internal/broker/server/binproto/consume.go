package binproto

import (
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// FLOW, ACK and REDELIVER for an unknown consumer are ignored: they cross a CLOSE_CONSUMER from the broker all the
// time.

func (c *conn) flow(request *pb.CommandFlow) error {
	if consumer := c.consumers[request.GetConsumerId()]; consumer != nil {
		if request.GetMessagePermits() == 0 {
			return fmt.Errorf("%w: FLOW without permits", errViolation)
		}
		consumer.Flow(request.GetMessagePermits())
	}
	return nil
}

func position(id *pb.MessageIdData) topic.Position {
	return topic.Position{
		ID:        messageID(id),
		AckSet:    id.AckSet[:min(len(id.AckSet), wire.MaxBatchMessages/64)],
		BatchSize: int(min(id.GetBatchSize(), wire.MaxBatchMessages)),
	}
}

func (c *conn) ack(request *pb.CommandAck) {
	positions := make([]topic.Position, len(request.MessageId))
	isCumulative := request.GetAckType() == pb.CommandAck_Cumulative
	for i, id := range request.MessageId {
		positions[i] = position(id)
	}
	consumer, err := c.consumer(request.GetConsumerId())
	switch txn := wire.TxnOf(request.TxnidMostBits, request.TxnidLeastBits); {
	case err != nil:
		c.answerAck(request, err)
	case txn == nil:
		c.answerAck(request, consumer.Ack(positions, isCumulative))
	default:
		c.out.addPending(1, 0)
		consumer.AckIn(*txn, positions, isCumulative, func(err error) {
			c.answerAck(request, err)
			c.out.addPending(-1, 0)
		})
	}
}

func (c *conn) answerAck(request *pb.CommandAck, err error) {
	if request.RequestId == nil {
		return
	}
	response := &pb.CommandAckResponse{ConsumerId: request.ConsumerId, RequestId: request.RequestId}
	if err != nil {
		response.Error, response.Message = c.explain(err)
	}
	c.out.send(&pb.BaseCommand{Type: pb.BaseCommand_ACK_RESPONSE.Enum(), AckResponse: response})
}

func (c *conn) redeliver(request *pb.CommandRedeliverUnacknowledgedMessages) {
	if consumer := c.consumers[request.GetConsumerId()]; consumer != nil {
		ids := make([]api.MessageID, len(request.MessageIds))
		for i, id := range request.MessageIds {
			ids[i] = messageID(id)
		}
		consumer.Redeliver(ids, epoch(request.ConsumerEpoch))
	}
}

func (c *conn) seek(request *pb.CommandSeek) {
	consumer, err := c.consumer(request.GetConsumerId())
	switch {
	case err != nil:
	case request.MessageId != nil:
		err = consumer.Seek(position(request.MessageId))
	case request.MessagePublishTime != nil:
		err = consumer.SeekTime(int64(request.GetMessagePublishTime()))
	default:
		err = refusal.New(pb.ServerError_MetadataError, "Message id and message publish time were not present")
	}
	c.reply(request.GetRequestId(), err)
}

func (c *conn) lastMessageID(request *pb.CommandGetLastMessageId) {
	var last topic.LastMessage
	consumer, err := c.consumer(request.GetConsumerId())
	if err == nil {
		last, err = consumer.LastMessage()
	}
	if err != nil {
		c.reply(request.GetRequestId(), err)
		return
	}
	id := wireID(last.ID)
	id.Partition = &last.Partition
	id.BatchIndex = &last.BatchIndex
	c.out.send(&pb.BaseCommand{
		Type: pb.BaseCommand_GET_LAST_MESSAGE_ID_RESPONSE.Enum(),
		GetLastMessageIdResponse: &pb.CommandGetLastMessageIdResponse{
			RequestId: request.RequestId, LastMessageId: id, ConsumerMarkDeletePosition: wireID(last.MarkDelete),
		},
	})
}

func (c *conn) consumerStats(request *pb.CommandConsumerStats) {
	var stats topic.ConsumerStats
	consumer, err := c.consumer(request.GetConsumerId())
	if err == nil {
		stats, err = consumer.Stats()
	}
	response := &pb.CommandConsumerStatsResponse{
		RequestId:                    request.RequestId,
		MsgRateOut:                   new(float64(stats.MsgRateOut)),
		MsgThroughputOut:             new(float64(stats.MsgThroughputOut)),
		MsgRateRedeliver:             new(float64(stats.MsgRateRedeliver)),
		MessageAckRate:               new(float64(stats.MessageAckRate)),
		ConsumerName:                 &stats.ConsumerName,
		AvailablePermits:             new(uint64(stats.AvailablePermits)),
		UnackedMessages:              new(uint64(stats.UnackedMessages)),
		BlockedConsumerOnUnackedMsgs: &stats.BlockedOnUnackedMsgs,
		Address:                      &stats.Address,
		ConnectedSince:               &stats.ConnectedSince,
		Type:                         new(string(stats.Type)),
		MsgRateExpired:               new(float64(stats.MsgRateExpired)),
		MsgBacklog:                   new(uint64(stats.MsgBacklog)),
	}
	if err != nil {
		response = &pb.CommandConsumerStatsResponse{
			RequestId:    request.RequestId,
			ErrorCode:    pb.ServerError_ConsumerNotFound.Enum(),
			ErrorMessage: new(err.Error()),
		}
	}
	c.out.send(&pb.BaseCommand{Type: pb.BaseCommand_CONSUMER_STATS_RESPONSE.Enum(), ConsumerStatsResponse: response})
}
