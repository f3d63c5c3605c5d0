package binproto

import (
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// Pulsar 5.0's V5 API sees a topic as segments, each with a range of a 16-bit key hash. An ordinary topic has a segment
// for each partition. The client then produces to and consumes from the partitions with the usual commands.

const hashSlots = 1 << 16

// layout is an ordinary topic's segments. With no partitions, the topic itself is the only one.
type layout struct {
	topic      names.Topic
	partitions int
}

func (l layout) size() int { return max(l.partitions, 1) }

// segment has a range only because the protocol wants one: the client routes a key as it does among partitions.
func (l layout) segment(index int) *pb.ScalableAssignedSegment {
	name := l.topic
	if l.partitions > 0 {
		name = name.Partition(index)
	}
	width := max(hashSlots/l.size(), 1)
	start := min(index*width, hashSlots-1)
	end := start + width - 1
	if index == l.size()-1 {
		end = hashSlots - 1
	}
	return &pb.ScalableAssignedSegment{
		SegmentId:    new(uint64(index)),
		HashStart:    new(uint32(start)),
		HashEnd:      new(uint32(end)),
		SegmentTopic: new(name.String()),
	}
}

func (l layout) dag() *pb.ScalableTopicDAG {
	dag := &pb.ScalableTopicDAG{Epoch: new(uint64)}
	for index := range l.size() {
		segment := l.segment(index)
		dag.Segments = append(dag.Segments, &pb.SegmentInfo{
			SegmentId:       segment.SegmentId,
			HashStart:       segment.HashStart,
			HashEnd:         segment.HashEnd,
			State:           pb.SegmentInfo_ACTIVE.Enum(),
			CreatedAtEpoch:  new(uint64),
			CreatedAtMs:     new(uint64),
			LegacyTopicName: segment.SegmentTopic,
		})
	}
	return dag
}

func (c *conn) layoutOf(topic names.Topic, mayCreate bool) (layout, error) {
	if !topic.IsPersistent() {
		return layout{}, refusal.NotAllowed("Scalable topics do not support non-persistent:// topics")
	}
	if topic.Base() != topic {
		return layout{}, refusal.New(pb.ServerError_TopicNotFound,
			"The V5 API does not take a single partition: use the topic's name, %s", topic.Base())
	}
	metadata, err := c.Engine.Catalog.Topics.Metadata(topic, mayCreate)
	return layout{topic, int(metadata.Partitions)}, err
}

// lookupLayout answers once. Like Pulsar, it sends no update when an ordinary topic gains partitions.
func (c *conn) lookupLayout(request *pb.CommandScalableTopicLookup) {
	var found layout
	topic, err := c.authorizedTopic(request.GetTopic(), auth.Lookup, "ScalableTopicLookup")
	if err == nil {
		found, err = c.layoutOf(topic, request.GetCreateIfMissing())
	}
	update := &pb.CommandScalableTopicUpdate{SessionId: request.SessionId}
	if err == nil {
		update.Dag = found.dag()
		// The client derives its segments' own names from this one, and takes no other domain for that.
		update.ResolvedTopicName = new("topic" + strings.TrimPrefix(topic.String(), string(names.Persistent)))
	} else {
		update.Error, update.Message = c.explain(err)
	}
	c.out.send(&pb.BaseCommand{Type: pb.BaseCommand_SCALABLE_TOPIC_UPDATE.Enum(), ScalableTopicUpdate: update})
}

// refuseNamespaceWatch keeps a consumer of a namespace's topic:// topics from waiting for ever.
func (c *conn) refuseNamespaceWatch(request *pb.CommandWatchScalableTopics) {
	c.out.send(&pb.BaseCommand{
		Type: pb.BaseCommand_WATCH_SCALABLE_TOPICS_UPDATE.Enum(),
		WatchScalableTopicsUpdate: &pb.CommandWatchScalableTopicsUpdate{
			WatchId: request.WatchId,
			Error:   pb.ServerError_NotAllowedError.Enum(),
			Message: new("A V5 consumer of a namespace reads only scalable topics, " +
				"which are not enabled on the bundled broker: name a persistent:// topic"),
		},
	})
}

// joinGroup tells a stream consumer, or a checkpoint consumer with a group, which partitions are its own.
func (c *conn) joinGroup(request *pb.CommandScalableTopicSubscribe) {
	var found layout
	topic, err := names.ParseTopic(request.GetTopic())
	if err == nil {
		err = c.authorize(auth.Consume, auth.OnTopic(topic, request.GetSubscription()), "ScalableTopicSubscribe")
	}
	if err == nil {
		found, err = c.layoutOf(topic, true)
	}
	if err != nil {
		response := &pb.CommandScalableTopicSubscribeResponse{RequestId: request.RequestId}
		response.Error, response.Message = c.explain(err)
		c.answerJoin(response)
		return
	}
	c.leaveGroup(request.GetConsumerId())
	m := &member{
		conn:  c,
		id:    request.GetConsumerId(),
		name:  request.GetConsumerName(),
		group: groupKey{topic, request.GetSubscription(), request.GetConsumerType()},
	}
	c.members[m.id] = m
	c.groups.join(m, found, request.GetRequestId())
}

func (c *conn) answerJoin(response *pb.CommandScalableTopicSubscribeResponse) {
	c.out.send(&pb.BaseCommand{
		Type:                           pb.BaseCommand_SCALABLE_TOPIC_SUBSCRIBE_RESPONSE.Enum(),
		ScalableTopicSubscribeResponse: response,
	})
}

func (c *conn) leaveGroup(id uint64) {
	if m := c.members[id]; m != nil {
		c.groups.leave(m)
		delete(c.members, id)
	}
}
