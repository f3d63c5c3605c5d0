package messaging

import (
	"context"
	"fmt"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// coordinatorsTopic has a partition for each coordinator, which is on the broker that owns that.
const coordinatorsTopic = "persistent://pulsar/system/transaction_coordinator_assign"

// coordinators are those of a cluster, which a client takes in turn.
type coordinators struct {
	topics []names.Topic
	// conns has the connection on which each has been greeted.
	conns map[int]*peer.Conn
	turn  int
}

// Transaction is an open transaction of the binary protocol. It does not outlive its coordinator's connection.
type Transaction struct {
	id     api.TxnID
	client *Client
	conn   *peer.Conn
	// known has the topics and subscriptions that the coordinator has been told of. A topic has no subscription's name.
	known   map[[2]string]bool
	tickets []Ticket
}

// outcome is what the answers about a transaction have in common.
type outcome interface {
	GetError() pb.ServerError
	GetMessage() string
}

func refusalOf(answer outcome, code *pb.ServerError) error {
	if code == nil {
		return nil
	}
	return &peer.Error{Code: answer.GetError(), Message: answer.GetMessage()}
}

// Begin opens a transaction, which the broker aborts after the timeout.
func (c *Client) Begin(ctx context.Context, timeout time.Duration) (*Transaction, error) {
	t := &Transaction{client: c, known: map[[2]string]bool{}}
	number, err := c.nextCoordinator(ctx)
	if err == nil {
		err = c.persist(ctx, func() error { return t.begin(ctx, number, timeout) })
	}
	if err != nil {
		return nil, fmt.Errorf("open a transaction, which needs transactionCoordinatorEnabled: %w", err)
	}
	return t, nil
}

func (c *Client) nextCoordinator(ctx context.Context) (number int, err error) {
	all := &c.coordinators
	if all.topics == nil {
		topic, err := names.ParseTopic(coordinatorsTopic)
		if err != nil {
			return 0, err
		}
		all.topics, err = c.Partitions(ctx, topic, true)
		if err != nil {
			return 0, err
		}
		all.conns = map[int]*peer.Conn{}
	}
	all.turn++
	return all.turn % len(all.topics), nil
}

func (c *Client) coordinator(ctx context.Context, number int) (*peer.Conn, error) {
	all := &c.coordinators
	if conn := all.conns[number]; conn != nil {
		return conn, nil
	}
	conn, err := c.peer.Owner(ctx, all.topics[number])
	if err != nil {
		return nil, err
	}
	id := conn.NewID()
	answer, err := conn.Ask(ctx, id, &pb.BaseCommand{
		Type:                   pb.BaseCommand_TC_CLIENT_CONNECT_REQUEST.Enum(),
		TcClientConnectRequest: &pb.CommandTcClientConnectRequest{RequestId: &id, TcId: new(uint64(number))},
	})
	if response := answer.GetTcClientConnectResponse(); response != nil {
		err = refusalOf(response, response.Error)
	}
	if err == nil {
		all.conns[number] = conn
	}
	return conn, err
}

func (t *Transaction) begin(ctx context.Context, number int, timeout time.Duration) (err error) {
	t.conn, err = t.client.coordinator(ctx, number)
	if err != nil {
		return err
	}
	id := t.conn.NewID()
	answer, err := t.conn.Ask(ctx, id, &pb.BaseCommand{
		Type: pb.BaseCommand_NEW_TXN.Enum(),
		// Whatever the field's name says, brokers read milliseconds.
		NewTxn: &pb.CommandNewTxn{
			RequestId:     &id,
			TcId:          new(uint64(number)),
			TxnTtlSeconds: new(uint64(timeout.Milliseconds())),
		},
	})
	if response := answer.GetNewTxnResponse(); response != nil {
		t.id = api.TxnID{Coordinator: int64(response.GetTxnidMostBits()), Number: int64(response.GetTxnidLeastBits())}
		err = refusalOf(response, response.Error)
	}
	if err != nil {
		delete(t.client.coordinators.conns, number)
	}
	return err
}

// wireID may be called on nil, which is no transaction.
func (t *Transaction) wireID() *api.TxnID {
	if t == nil {
		return nil
	}
	return &t.id
}

func (t *Transaction) bits() (most, least *uint64) {
	return new(uint64(t.id.Coordinator)), new(uint64(t.id.Number))
}

// enlist tells the coordinator of a topic that is written to, or of a subscription on it.
func (t *Transaction) enlist(ctx context.Context, topic, subscription string) error {
	if t.known[[2]string{topic, subscription}] {
		return nil
	}
	t.known[[2]string{topic, subscription}] = true
	id := t.conn.NewID()
	most, least := t.bits()
	request := &pb.BaseCommand{
		Type: pb.BaseCommand_ADD_PARTITION_TO_TXN.Enum(),
		AddPartitionToTxn: &pb.CommandAddPartitionToTxn{
			RequestId: &id, TxnidMostBits: most, TxnidLeastBits: least, Partitions: []string{topic},
		},
	}
	if subscription != "" {
		request = &pb.BaseCommand{
			Type: pb.BaseCommand_ADD_SUBSCRIPTION_TO_TXN.Enum(),
			AddSubscriptionToTxn: &pb.CommandAddSubscriptionToTxn{
				RequestId: &id, TxnidMostBits: most, TxnidLeastBits: least,
				Subscription: []*pb.Subscription{{Topic: &topic, Subscription: &subscription}},
			},
		}
	}
	return t.ask(ctx, t.conn, id, request)
}

func (t *Transaction) ask(ctx context.Context, conn *peer.Conn, id uint64, request *pb.BaseCommand) error {
	return t.client.persist(ctx, func() error {
		answer, err := conn.Ask(ctx, id, request)
		switch {
		case err != nil:
			return err
		case answer.AddPartitionToTxnResponse != nil:
			return refusalOf(answer.AddPartitionToTxnResponse, answer.AddPartitionToTxnResponse.Error)
		case answer.AddSubscriptionToTxnResponse != nil:
			return refusalOf(answer.AddSubscriptionToTxnResponse, answer.AddSubscriptionToTxnResponse.Error)
		case answer.AckResponse != nil:
			return refusalOf(answer.AckResponse, answer.AckResponse.Error)
		case answer.EndTxnResponse != nil:
			return refusalOf(answer.EndTxnResponse, answer.EndTxnResponse.Error)
		}
		return fmt.Errorf("the broker answered with %s", answer.GetType())
	})
}

// Ack acknowledges a message of a subscription as part of the transaction, and waits for the broker's answer.
func (t *Transaction) Ack(ctx context.Context, ticket Ticket) error {
	f := ticket.feed
	g := ticket.group
	if err := t.enlist(ctx, f.source.Name, f.subscription); err != nil {
		return err
	}
	ids := []*pb.MessageIdData{peer.WireID(ticket.id.MessageID)}
	if g != nil && g.chunks != nil {
		ids = nil
		for _, chunk := range g.chunks {
			ids = append(ids, peer.WireID(chunk))
		}
	} else if g != nil {
		others := newGroup(g.entry, g.size)
		others.clear(ticket.id.Index)
		ids[0].AckSet = others.unacknowledged
		ids[0].BatchSize = &g.size
	}
	id := f.link.conn.NewID()
	most, least := t.bits()
	t.tickets = append(t.tickets, ticket)
	return t.ask(ctx, f.link.conn, id, &pb.BaseCommand{Type: pb.BaseCommand_ACK.Enum(), Ack: &pb.CommandAck{
		ConsumerId: &f.id, RequestId: &id, AckType: pb.CommandAck_Individual.Enum(), MessageId: ids,
		TxnidMostBits: most, TxnidLeastBits: least,
	}})
}

// End commits or aborts. The senders of its messages must have been flushed.
func (t *Transaction) End(ctx context.Context, commits bool) error {
	action := pb.TxnAction_ABORT
	if commits {
		action = pb.TxnAction_COMMIT
	}
	id := t.conn.NewID()
	most, least := t.bits()
	err := t.ask(ctx, t.conn, id, &pb.BaseCommand{
		Type:   pb.BaseCommand_END_TXN.Enum(),
		EndTxn: &pb.CommandEndTxn{RequestId: &id, TxnidMostBits: most, TxnidLeastBits: least, TxnAction: &action},
	})
	if err != nil || !commits {
		return err
	}
	// The broker has the acknowledgements, so the receiver only forgets their batches.
	for _, ticket := range t.tickets {
		if ticket.group == nil || ticket.group.chunks != nil {
			continue
		}
		ticket.group.clear(ticket.id.Index)
		if ticket.group.left == 0 {
			delete(ticket.feed.place.batches, ticket.group.entry)
		}
	}
	return nil
}
