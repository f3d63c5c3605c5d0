package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// acksInRequest keeps a request well within the smallest frame that a broker may be set to.
const acksInRequest = 500

// consumer is attached to a subscription, and is sent nothing until it gives permits.
type consumer struct {
	conn  *Conn
	id    uint64
	topic names.Topic
	// ctx ends, with the cause, when the consumer does.
	ctx           context.Context
	fail          context.CancelCauseFunc
	stopListening func()
}

// subscribe takes the first of the types that the topic's policy allows. It never creates the topic.
func (c *Client) subscribe(
	ctx context.Context,
	topic names.Topic,
	request *pb.CommandSubscribe,
	deliver func(wire.Delivery),
	types ...pb.CommandSubscribe_SubType,
) (*consumer, error) {
	conn, err := c.Owner(ctx, topic)
	if err != nil {
		return nil, err
	}
	s := &consumer{conn: conn, id: conn.NewID(), topic: topic}
	s.ctx, s.fail = context.WithCancelCause(conn.ctx)
	s.stopListening = conn.Listen(s.id, func(answer *wire.Answer) {
		switch answer.Type {
		case pb.BaseCommand_CLOSE_CONSUMER:
			s.fail(fmt.Errorf("the broker has closed the consumer of %s", topic))
		case pb.BaseCommand_MESSAGE:
			deliver(answer.Delivery)
		}
	})
	request.Topic = new(topic.String())
	request.ConsumerId = &s.id
	request.ConsumerName = new("pulsarkit")
	request.ForceTopicCreation, request.InitialPosition = new(false), pb.CommandSubscribe_Earliest.Enum()
	for _, kind := range types {
		request.SubType, request.RequestId = &kind, new(conn.NewID())
		if kind == pb.CommandSubscribe_Key_Shared {
			request.KeySharedMeta = &pb.KeySharedMeta{KeySharedMode: pb.KeySharedMode_AUTO_SPLIT.Enum()}
		}
		_, err = conn.Ask(ctx,
			*request.RequestId, &pb.BaseCommand{Type: pb.BaseCommand_SUBSCRIBE.Enum(), Subscribe: request})
		if !IsRefusal(err, pb.ServerError_NotAllowedError) {
			break
		}
	}
	if err != nil {
		s.close(ctx)
		return nil, fmt.Errorf("subscribe to %s: %w", topic, err)
	}
	return s, nil
}

// close waits for the broker, so that the next consumer does not find this one in its way.
func (s *consumer) close(ctx context.Context) {
	s.fail(net.ErrClosed)
	s.stopListening()
	_ = s.conn.CloseConsumer(ctx, s.id) // If this fails the connection has ended, and the consumer with it.
}

func (s *consumer) ack(ctx context.Context, kind pb.CommandAck_AckType, ids []api.MessageID) error {
	request := &pb.CommandAck{ConsumerId: &s.id, AckType: &kind, RequestId: new(s.conn.NewID())}
	for _, id := range ids {
		request.MessageId = append(request.MessageId, WireID(id))
	}
	answer, err := s.conn.Ask(ctx, *request.RequestId, &pb.BaseCommand{Type: pb.BaseCommand_ACK.Enum(), Ack: request})
	if response := answer.GetAckResponse(); response != nil && response.Error != nil {
		err = &Error{response.GetError(), response.GetMessage()}
	}
	return err
}

// Ack acknowledges whole entries on a durable subscription that has no consumer, without receiving any.
func (c *Client) Ack(ctx context.Context, topic names.Topic, subscription string, ids []api.MessageID) error {
	s, err := c.subscribe(
		ctx,
		topic,
		&pb.CommandSubscribe{Subscription: &subscription},
		func(wire.Delivery) {},
		pb.CommandSubscribe_Exclusive,
		pb.CommandSubscribe_Shared,
		pb.CommandSubscribe_Failover,
		pb.CommandSubscribe_Key_Shared,
	)
	if err != nil {
		return err
	}
	defer s.close(ctx)
	for some := range slices.Chunk(ids, acksInRequest) {
		if err := s.ack(ctx, pb.CommandAck_Individual, some); err != nil {
			return errors.Join(fmt.Errorf("acknowledge on %s: %w", topic, err), context.Cause(s.ctx))
		}
	}
	return nil
}

// WireID returns an id as commands have it: unsigned, though it is signed in use.
func WireID(id api.MessageID) *pb.MessageIdData {
	return &pb.MessageIdData{LedgerId: new(uint64(id.Ledger)), EntryId: new(uint64(id.Entry))}
}

func messageID(id *pb.MessageIdData) api.MessageID {
	return api.MessageID{Ledger: int64(id.GetLedgerId()), Entry: int64(id.GetEntryId())}
}
