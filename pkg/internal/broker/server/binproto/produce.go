package binproto

import (
	"errors"
	"fmt"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// throttleStep is how soon a connection that waits for its publish rate notices that the limit was lifted.
const throttleStep = 100 * time.Millisecond

// producer stays in its connection's table after the broker has disconnected it,
// so that sends on their way are dropped.
type producer struct {
	*topic.Producer
	events producerEvents
	epoch  uint64
	// namesSources is true for a replicator whose receipts name each entry by its id in the cluster that it came from.
	namesSources bool
	// isStored is false on a non-persistent topic, whose consumers may hold an entry beyond its receipt.
	isStored bool
	hasSent  bool
	// dropped is what this producer has dropped, and toRepeat what earlier ones with its id did.
	dropped, toRepeat droppedSends
	// failure is the answer to the next attempt to reopen the producer.
	failure error
}

// producerEvents answers one PRODUCER request.
type producerEvents struct {
	conn                  *conn
	producerID, requestID uint64
	topic                 string
}

func (e producerEvents) Admitted(grant topic.Grant, isReady bool) {
	success := &pb.CommandProducerSuccess{
		RequestId: &e.requestID, ProducerName: &grant.Name, LastSequenceId: &grant.LastSequence,
		SchemaVersion: versionBytes(grant.SchemaVersion), ProducerReady: &isReady,
	}
	if grant.TopicEpoch != nil {
		success.TopicEpoch = new(uint64(*grant.TopicEpoch))
	}
	e.conn.out.send(&pb.BaseCommand{Type: pb.BaseCommand_PRODUCER_SUCCESS.Enum(), ProducerSuccess: success})
}

func (e producerEvents) Refused(err error) { e.conn.reply(e.requestID, err, "topic", e.topic) }

func (e producerEvents) Disconnected() {
	e.conn.out.send(&pb.BaseCommand{Type: pb.BaseCommand_CLOSE_PRODUCER.Enum(), CloseProducer: &pb.CommandCloseProducer{
		ProducerId: &e.producerID, RequestId: new(uint64(noRequest)),
	}})
}

func (c *conn) openProducer(request *pb.CommandProducer) error {
	id := request.GetProducerId()
	events := producerEvents{c, id, request.GetRequestId(), request.GetTopic()}
	earlier := c.producers[id]
	if earlier != nil {
		// A client that gave up waiting asks again.
		// With a higher epoch it has given up its sends too, and will repeat them.
		grant, isActive := earlier.Grant()
		if isActive && request.GetEpoch() <= earlier.epoch {
			events.Admitted(grant, true)
			return nil
		}
		earlier.Close(func() {})
		if earlier.failure != nil {
			earlier.refuseReopening(events, earlier.failure)
			return nil
		}
	}
	if err := c.checkAnnouncedSize(request.GetProducerName()); err != nil {
		return err
	}
	opened, err := c.newProducer(request, events)
	switch {
	case err != nil && earlier != nil:
		earlier.refuseReopening(events, err)
		return nil
	case err != nil:
		events.Refused(err)
		return nil
	case earlier != nil:
		opened.toRepeat = earlier.toRepeat.and(earlier.dropped)
	}
	c.producers[id] = opened
	return nil
}

func (c *conn) newProducer(request *pb.CommandProducer, events producerEvents) (*producer, error) {
	name, err := names.ParseTopic(request.GetTopic())
	if err != nil {
		return nil, err
	}
	spec := topic.ProducerSpec{
		Topic:               name,
		Name:                request.GetProducerName(),
		ID:                  int64(request.GetProducerId()),
		Mode:                request.GetProducerAccessMode(),
		Encrypted:           request.GetEncrypted(),
		Metadata:            properties(request.Metadata),
		InitialSubscription: request.GetInitialSubscriptionName(),
		Schema:              schema.FromWire(request.Schema),
		MayReorder:          c.isGoClient(),
		Reconnects:          request.GetEpoch() > 0,
		Role:                c.login.client.Role,
		Client:              c,
		Events:              events,
		Permit:              c.producerPermit(name, request.GetInitialSubscriptionName()),
	}
	if request.TopicEpoch != nil {
		spec.TopicEpoch = new(int64(request.GetTopicEpoch()))
	}
	opened, err := refusal.Displacing(func() (*topic.Producer, error) { return c.Engine.OpenProducer(spec) })
	if err != nil {
		return nil, err
	}
	isReplicator := name.IsPersistent() && wire.ReplicatorOrigin(spec.Name) != ""
	return &producer{
		Producer:     opened,
		events:       events,
		epoch:        request.GetEpoch(),
		namesSources: isReplicator && c.login.hello.GetFeatureFlags().GetSupportsReplDedupByLidAndEid(),
		isStored:     name.IsPersistent(),
	}, nil
}

// refuseReopening forgets the dropped sends if the refusal makes the client fail them,
// since it will not repeat them then.
func (p *producer) refuseReopening(events producerEvents, reason error) {
	p.failure = nil
	if refusal.Of(reason).Code == pb.ServerError_ProducerBlockedQuotaExceededException {
		p.dropped = droppedSends{}
		p.toRepeat = droppedSends{}
	}
	events.Refused(reason)
}

// failPending makes the client fail every send that has no receipt yet.
//
// pulsar-client-go passes no SEND_ERROR on to its caller. So the producer is disconnected, and refused once with the
// one code on which every official client fails its pending sends and then connects again.
func (p *producer) failPending(reason error) {
	p.failure = &refusal.Error{Code: pb.ServerError_ProducerBlockedQuotaExceededException, Message: reason.Error()}
	p.Close(p.events.Disconnected)
}

func (c *conn) closeProducer(request *pb.CommandCloseProducer) {
	answer := func() { c.reply(request.GetRequestId(), nil) }
	p := c.producers[request.GetProducerId()]
	if p == nil {
		answer()
		return
	}
	delete(c.producers, request.GetProducerId())
	c.lastProducer = nil
	c.out.addPending(1, 0)
	p.Close(func() {
		answer()
		c.out.addPending(-1, 0)
	})
}

// publish gives the frame's memory back once the send has been answered or dropped.
func (c *conn) publish(request wire.Request, held reservation) error {
	send := request.Send
	p := c.producers[send.ProducerID]
	if p == nil {
		held.release()
		return fmt.Errorf("%w: SEND for the unknown producer %d", errViolation, send.ProducerID)
	}
	entry, entryErr := wire.AcceptEntry(request.Entry)
	at := positionOf(send, entry)
	if err := p.checkSend(at, entryErr); err != nil {
		held.release()
		return err
	}
	if err := c.checkFirstSend(p, entry); err != nil {
		held.release()
		return p.drop(at, err)
	}
	c.lastProducer = p
	c.throttle(p)

	answered := send
	if p.namesSources && entry.Metadata != nil {
		answered = namedBySource(send, entry)
	}
	buffer := request.Buffer
	receipt := func(id api.MessageID, err error) {
		c.answerSend(answered, id, err)
		held.release()
		c.out.addPending(-1, -held.bytes)
		if p.isStored {
			buffer.Release()
		}
	}
	c.out.addPending(1, held.bytes)
	var err error
	switch {
	case entryErr != nil:
		p.Reject(refusal.New(pb.ServerError_ChecksumError, "Checksum failed on the broker"), receipt)
	case send.Txn != nil:
		err = p.PublishIn(*send.Txn, entry, receipt)
	default:
		err = p.Publish(entry, receipt)
	}
	if err == nil {
		return nil
	}
	held.release()
	c.out.addPending(-1, -held.bytes)
	return p.drop(at, err)
}

// checkSend fails if the connection must be closed. A wrong checksum only has that send rejected.
func (p *producer) checkSend(at sendPosition, entryErr error) error {
	if entryErr != nil && !errors.Is(entryErr, wire.ErrChecksum) {
		return entryErr
	}
	return p.toRepeat.checkNext(at)
}

// checkFirstSend keeps pulsar-client-go from confirming a message that lacks a chunk. When that client fails its
// pending sends, it may fail a message's first chunks, send the others, and report the receipt of the last.
func (c *conn) checkFirstSend(p *producer, entry wire.Entry) error {
	isFirst := !p.hasSent
	p.hasSent = true
	if !isFirst || entry.Metadata == nil || !c.isGoClient() {
		return nil
	}
	return p.CheckResumedChunk(entry)
}

// drop notes a send that gets no answer. It fails if the connection must be closed.
func (p *producer) drop(at sendPosition, cause error) error {
	switch {
	case errors.Is(cause, topic.ErrMaybeInEndedTxn), errors.Is(cause, topic.ErrChunkMissing):
		p.failPending(cause)
	case !errors.Is(cause, topic.ErrDisconnected):
		return cause
	}
	p.dropped.add(at)
	return nil
}

// namedBySource changes the numbers that the receipt repeats. A marker has no id at its source, and is flagged instead.
func namedBySource(send wire.Send, entry wire.Entry) wire.Send {
	if entry.Metadata.MarkerType != nil {
		send.HighestSequenceID = 1 << 63
	} else if id, ok := entry.SourceID(); ok {
		send.SequenceID = uint64(id.Ledger)
		send.HighestSequenceID = uint64(id.Entry)
	}
	return send
}

func (c *conn) answerSend(send wire.Send, id api.MessageID, err error) {
	if errors.Is(err, topic.ErrReceiptLost) {
		return
	}
	if err != nil {
		failure := &pb.CommandSendError{ProducerId: new(send.ProducerID), SequenceId: new(send.SequenceID)}
		refused := refusal.Of(err)
		failure.Error = &refused.Code
		failure.Message = &refused.Message
		if !refusal.Is(err) { // The topic has logged a refusal.
			c.explain(err)
		}
		isBatch := int64(send.HighestSequenceID) > int64(send.SequenceID) // It is -1 if the client left it out.
		if isBatch && failure.GetError() == pb.ServerError_NotAllowedError {
			// The Java client fails a batch only if this is its last sequence id, and else sends it again for ever.
			failure.SequenceId = new(send.HighestSequenceID)
		}
		c.out.send(&pb.BaseCommand{Type: pb.BaseCommand_SEND_ERROR.Enum(), SendError: failure})
		return
	}
	c.out.sendReceipt(wire.Receipt{
		ProducerID:        send.ProducerID,
		SequenceID:        send.SequenceID,
		HighestSequenceID: send.HighestSequenceID,
		ID:                id,
	})
}

// Ids are unsigned on the wire and signed in use.

func wireID(id api.MessageID) *pb.MessageIdData {
	return &pb.MessageIdData{LedgerId: new(uint64(id.Ledger)), EntryId: new(uint64(id.Entry))}
}

func messageID(id *pb.MessageIdData) api.MessageID {
	return api.MessageID{Ledger: int64(id.GetLedgerId()), Entry: int64(id.GetEntryId())}
}
