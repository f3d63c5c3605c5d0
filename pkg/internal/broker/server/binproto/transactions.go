package binproto

import (
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/txn"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// txnRequest is what the commands about one transaction have in common.
type txnRequest interface {
	GetRequestId() uint64
	GetTxnidMostBits() uint64
	GetTxnidLeastBits() uint64
}

// txnAnswer is what their responses have in common.
type txnAnswer struct {
	requestID, most, least *uint64
	code                   *pb.ServerError
	message                *string
}

func txnOf(request txnRequest) api.TxnID {
	return api.TxnID{Coordinator: int64(request.GetTxnidMostBits()), Number: int64(request.GetTxnidLeastBits())}
}

// coordinate takes the commands for a transaction coordinator.
// END_TXN_ON_* pass between brokers, so they are unknown here like any other.
func (c *conn) coordinate(command *pb.BaseCommand) error {
	switch command.GetType() {
	case pb.BaseCommand_TC_CLIENT_CONNECT_REQUEST:
		c.connectCoordinator(command.TcClientConnectRequest)
	case pb.BaseCommand_NEW_TXN:
		c.beginTxn(command.NewTxn)
	case pb.BaseCommand_ADD_PARTITION_TO_TXN:
		c.addPartitions(command.AddPartitionToTxn)
	case pb.BaseCommand_ADD_SUBSCRIPTION_TO_TXN:
		c.addSubscriptions(command.AddSubscriptionToTxn)
	case pb.BaseCommand_END_TXN:
		c.endTxn(command.EndTxn)
	default:
		return fmt.Errorf("%w: the broker does not take %s", errViolation, command.GetType())
	}
	return nil
}

// answerLater counts the request against the connection's pending ones until its answer is sent.
func (c *conn) answerLater(requestID uint64, response func(txnAnswer) *pb.BaseCommand) func(api.TxnID, error) {
	c.out.addPending(1, 0)
	return func(id api.TxnID, err error) {
		defer c.out.addPending(-1, 0)
		if !c.Engine.Settings().Transactions {
			c.reply(requestID, err) // Pulsar says this one in an ERROR.
			return
		}
		a := txnAnswer{requestID: &requestID}
		a.most, a.least = wire.TxnBits(&id)
		if err != nil {
			a.code, a.message = c.explain(err)
		}
		c.out.send(response(a))
	}
}

// mayCoordinate asks for the grant that a client needs anyway, to find a coordinator.
func (c *conn) mayCoordinate() error {
	if !c.Engine.Settings().Transactions {
		return nil // The engine has the better reason.
	}
	return c.authorize(auth.Lookup, auth.OnTopic(catalog.CoordinatorTopic(), ""), "use transactions")
}

func (c *conn) caller() txn.Caller {
	return txn.Caller{
		Role:        c.login.client.Role,
		IsSuperUser: c.Guard.Check(c.login.client, auth.SuperUser, auth.Resource{}) == nil,
	}
}

func (c *conn) connectCoordinator(request *pb.CommandTcClientConnectRequest) {
	err := c.mayCoordinate()
	if err == nil {
		err = c.Engine.Txns.Check(int64(request.GetTcId()))
	}
	c.answerLater(request.GetRequestId(), func(a txnAnswer) *pb.BaseCommand {
		return &pb.BaseCommand{
			Type: pb.BaseCommand_TC_CLIENT_CONNECT_RESPONSE.Enum(),
			TcClientConnectResponse: &pb.CommandTcClientConnectResponse{
				RequestId: a.requestID,
				Error:     a.code,
				Message:   a.message,
			},
		}
	})(api.TxnID{}, err)
}

func (c *conn) beginTxn(request *pb.CommandNewTxn) {
	answer := c.answerLater(request.GetRequestId(), func(a txnAnswer) *pb.BaseCommand {
		return &pb.BaseCommand{Type: pb.BaseCommand_NEW_TXN_RESPONSE.Enum(), NewTxnResponse: &pb.CommandNewTxnResponse{
			RequestId: a.requestID, TxnidMostBits: a.most, TxnidLeastBits: a.least, Error: a.code, Message: a.message,
		}}
	})
	if err := c.mayCoordinate(); err != nil {
		// The Java client finds its request by the coordinator.
		answer(api.TxnID{Coordinator: int64(request.GetTcId())}, err)
		return
	}
	// The field is named for seconds, and holds milliseconds.
	c.Engine.Txns.Begin(int64(request.GetTcId()), c.login.client.Role, request.GetTxnTtlSeconds(), answer)
}

func (c *conn) addPartitions(request *pb.CommandAddPartitionToTxn) {
	var participants []records.TxnPart
	for _, topic := range request.Partitions {
		participants = append(participants, records.TxnPart{Topic: topic})
	}
	c.enlist(request, participants, auth.Produce, func(a txnAnswer) *pb.BaseCommand {
		return &pb.BaseCommand{
			Type: pb.BaseCommand_ADD_PARTITION_TO_TXN_RESPONSE.Enum(),
			AddPartitionToTxnResponse: &pb.CommandAddPartitionToTxnResponse{
				RequestId:      a.requestID,
				TxnidMostBits:  a.most,
				TxnidLeastBits: a.least,
				Error:          a.code,
				Message:        a.message,
			},
		}
	})
}

func (c *conn) addSubscriptions(request *pb.CommandAddSubscriptionToTxn) {
	var participants []records.TxnPart
	for _, s := range request.Subscription {
		participants = append(participants, records.TxnPart{Topic: s.GetTopic(), Subscription: s.GetSubscription()})
	}
	c.enlist(request, participants, auth.Consume, func(a txnAnswer) *pb.BaseCommand {
		return &pb.BaseCommand{
			Type: pb.BaseCommand_ADD_SUBSCRIPTION_TO_TXN_RESPONSE.Enum(),
			AddSubscriptionToTxnResponse: &pb.CommandAddSubscriptionToTxnResponse{
				RequestId:      a.requestID,
				TxnidMostBits:  a.most,
				TxnidLeastBits: a.least,
				Error:          a.code,
				Message:        a.message,
			},
		}
	})
}

func (c *conn) enlist(
	request txnRequest,
	participants []records.TxnPart,
	rule auth.TopicOperation,
	response func(txnAnswer) *pb.BaseCommand,
) {
	id := txnOf(request)
	answer := c.answerLater(request.GetRequestId(), response)
	for _, p := range participants {
		topic, err := names.ParseTopic(p.Topic)
		if err == nil && rule == auth.Consume && p.Subscription == "" {
			err = refusal.NotAllowed("Empty subscription name")
		}
		if err == nil {
			err = c.authorize(rule, auth.OnTopic(topic, p.Subscription), "add that topic to a transaction")
		}
		if err != nil {
			answer(id, err)
			return
		}
	}
	c.Engine.Txns.Enlist(id, c.caller(), participants, func(err error) { answer(id, err) })
}

func (c *conn) endTxn(request *pb.CommandEndTxn) {
	id := txnOf(request)
	answer := c.answerLater(request.GetRequestId(), func(a txnAnswer) *pb.BaseCommand {
		return &pb.BaseCommand{Type: pb.BaseCommand_END_TXN_RESPONSE.Enum(), EndTxnResponse: &pb.CommandEndTxnResponse{
			RequestId: a.requestID, TxnidMostBits: a.most, TxnidLeastBits: a.least, Error: a.code, Message: a.message,
		}}
	})
	if request.TxnAction == nil { // That is also how an action of an unknown number arrives, and the default would commit.
		answer(id, refusal.NotAllowed("END_TXN names neither COMMIT nor ABORT"))
		return
	}
	outcome := records.Aborted
	if request.GetTxnAction() == pb.TxnAction_COMMIT {
		outcome = records.Committed
	}
	c.Engine.Txns.End(id, c.caller(), outcome, func(err error) { answer(id, err) })
}
