package binproto

import (
	"maps"
	"math"
	"slices"
	"time"
	"unicode/utf16"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// consumerEvents turns what happens to one consumer into frames.
type consumerEvents struct {
	conn      *conn
	id        uint64
	requestID uint64
	partition int32
}

func (e *consumerEvents) Attached() { e.conn.reply(e.requestID, nil) }

func (e *consumerEvents) Writable(isRead bool) bool { return e.conn.out.isWritable(isRead) }

func (e *consumerEvents) Deliver(d subscription.Delivery, source topic.Source) {
	delivery := wire.Delivery{
		ConsumerID:   e.id,
		ID:           d.ID,
		Partition:    e.partition,
		Redeliveries: d.Redeliveries,
		AckSet:       d.AckSet,
		Epoch:        d.Epoch,
		Entry:        d.Bytes,
	}
	e.conn.out.deliver(delivery, d.Seq, source)
}

func (e *consumerEvents) SetActive(isActive bool) {
	if e.conn.protocol >= int32(pb.ProtocolVersion_v12) {
		e.conn.out.send(&pb.BaseCommand{
			Type:                 pb.BaseCommand_ACTIVE_CONSUMER_CHANGE.Enum(),
			ActiveConsumerChange: &pb.CommandActiveConsumerChange{ConsumerId: &e.id, IsActive: &isActive},
		})
	}
}

// ReachedEnd is withheld from pulsar-client-go,
// which drops its connection on this command and subscribes again without pause.
func (e *consumerEvents) ReachedEnd() {
	if e.conn.protocol >= int32(pb.ProtocolVersion_v9) && !e.conn.isGoClient() {
		e.conn.out.send(&pb.BaseCommand{
			Type:              pb.BaseCommand_REACHED_END_OF_TOPIC.Enum(),
			ReachedEndOfTopic: &pb.CommandReachedEndOfTopic{ConsumerId: &e.id},
		})
	}
}

func (e *consumerEvents) Disconnected() {
	e.conn.out.send(&pb.BaseCommand{
		Type:          pb.BaseCommand_CLOSE_CONSUMER.Enum(),
		CloseConsumer: &pb.CommandCloseConsumer{ConsumerId: &e.id, RequestId: new(uint64(noRequest))},
	})
}

func (c *conn) subscribe(request *pb.CommandSubscribe) {
	id := request.GetConsumerId()
	if earlier := c.consumers[id]; earlier != nil && earlier.IsAttached() {
		c.reply(request.GetRequestId(), nil)
		return
	}
	spec, err := c.consumerSpec(request)
	if err != nil {
		c.reply(request.GetRequestId(), err, "topic", request.GetTopic())
		return
	}
	consumer, err := refusal.Displacing(func() (*topic.Consumer, error) { return c.Engine.Subscribe(spec) })
	if err != nil {
		c.reply(request.GetRequestId(), err, "topic", spec.Topic.String(), "subscription", request.GetSubscription())
		return
	}
	if spec.Replicated {
		c.replicatedWarning.Do(func() { c.Logger.Warn(api.ReplicatedIsRecorded) })
	}
	c.consumersMu.Lock()
	defer c.consumersMu.Unlock()
	c.consumers[id] = consumer
}

func (c *conn) consumerSpec(request *pb.CommandSubscribe) (topic.ConsumerSpec, error) {
	name, err := names.ParseTopic(request.GetTopic())
	if err != nil {
		return topic.ConsumerSpec{}, err
	}
	types := api.SubscriptionTypes()
	kind := int(request.GetSubType())
	if kind < 0 || kind >= len(types) {
		return topic.ConsumerSpec{}, api.Invalid("Unknown subscription type %d", kind)
	}
	if limit := c.Engine.Settings().MaxConsumerMetadata; javaLength(request.Metadata) > int(limit) {
		return topic.ConsumerSpec{}, refusal.New(pb.ServerError_MetadataError,
			"metadata has a max size of %d bytes", limit)
	}
	_, partition := name.CutPartition()
	events := &consumerEvents{
		conn:      c,
		id:        request.GetConsumerId(),
		requestID: request.GetRequestId(),
		partition: int32(partition),
	}
	spec := topic.ConsumerSpec{
		Topic:          name,
		Subscription:   request.GetSubscription(),
		Name:           request.GetConsumerName(),
		ID:             int64(request.GetConsumerId()),
		Type:           types[kind],
		Priority:       request.GetPriorityLevel(),
		Keys:           keyPolicy(request.KeySharedMeta),
		Epoch:          epoch(request.ConsumerEpoch),
		Metadata:       properties(request.Metadata),
		Schema:         schema.FromWire(request.Schema),
		ReadCompacted:  request.GetReadCompacted(),
		MayCreateTopic: request.GetForceTopicCreation(),
		Durable:        request.GetDurable(),
		Replicated:     request.GetReplicateSubscriptionState(),
		FromEarliest:   request.GetInitialPosition() == pb.CommandSubscribe_Earliest,
		Properties:     properties(request.SubscriptionProperties),
		Rollback:       time.Duration(min(request.GetStartMessageRollbackDurationSec(), math.MaxUint32)) * time.Second,
		Role:           c.login.client.Role,
		Client:         c,
		Permit:         c.consumerPermit(name, request.GetSubscription()),
		Events:         events,
	}
	if request.StartMessageId != nil {
		spec.Start = new(messageID(request.StartMessageId))
	}
	return spec, nil
}

// javaLength counts the keys and the values in units of UTF-16, as Pulsar does.
func javaLength(pairs []*pb.KeyValue) (length int) {
	for _, pair := range pairs {
		for _, char := range pair.GetKey() + pair.GetValue() {
			length += utf16.RuneLen(char)
		}
	}
	return length
}

func keyPolicy(meta *pb.KeySharedMeta) subscription.KeyPolicy {
	keys := subscription.KeyPolicy{
		Sticky:     meta.GetKeySharedMode() == pb.KeySharedMode_STICKY,
		OutOfOrder: meta.GetAllowOutOfOrderDelivery(),
	}
	for _, r := range meta.GetHashRanges() {
		keys.Ranges = append(keys.Ranges, subscription.Range{Start: int(r.GetStart()), End: int(r.GetEnd())})
	}
	return keys
}

func epoch(given *uint64) int64 {
	if given == nil {
		return subscription.NoEpoch
	}
	return int64(*given)
}

func (c *conn) unsubscribe(request *pb.CommandUnsubscribe) {
	consumer, err := c.consumer(request.GetConsumerId())
	if err == nil {
		if err = consumer.Unsubscribe(request.GetForce()); err == nil {
			c.forgetConsumer(request.GetConsumerId())
		}
	}
	c.reply(request.GetRequestId(), err)
}

func (c *conn) closeConsumer(request *pb.CommandCloseConsumer) {
	if consumer := c.consumers[request.GetConsumerId()]; consumer != nil {
		consumer.Close()
		c.forgetConsumer(request.GetConsumerId())
	}
	c.reply(request.GetRequestId(), nil)
}

func (c *conn) consumer(id uint64) (*topic.Consumer, error) {
	if consumer := c.consumers[id]; consumer != nil {
		return consumer, nil
	}
	return nil, topic.ConsumerNotFound()
}

func (c *conn) forgetConsumer(id uint64) {
	c.consumersMu.Lock()
	defer c.consumersMu.Unlock()
	delete(c.consumers, id)
}

// resumeConsumers runs on the writer.
func (c *conn) resumeConsumers() {
	c.consumersMu.Lock()
	consumers := slices.Collect(maps.Values(c.consumers))
	c.consumersMu.Unlock()
	for _, consumer := range consumers {
		consumer.Resume()
	}
}
