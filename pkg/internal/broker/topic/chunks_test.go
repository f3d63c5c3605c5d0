package topic_test

import (
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// sendChunks sends chunks of a message of four on a new connection, and says which of them were stored.
func (r *rig) sendChunks(publishTime uint64, indexes ...int32) (stored []int32) {
	c := new(client)
	p := must(r.OpenProducer(topic.ProducerSpec{Topic: topicName(), Name: "p", Client: c, Events: c}))
	defer p.Close(func() {})
	for _, index := range indexes {
		metadata := &pb.MessageMetadata{
			ProducerName:     new("p"),
			SequenceId:       new(uint64(0)),
			PublishTime:      &publishTime,
			Uuid:             new("p-0"),
			ChunkId:          &index,
			NumChunksFromMsg: new(int32(4)),
		}
		answered := make(chan api.MessageID, 1)
		r.check(p.Publish(must(wire.NewEntry(metadata, nil)), func(id api.MessageID, _ error) { answered <- id }))
		if <-answered != api.Earliest() {
			stored = append(stored, index)
		}
	}
	return stored
}

func TestAResentChunkIsStoredOnce(t *testing.T) {
	for name, c := range map[string]struct {
		pause       time.Duration
		publishTime uint64
		resent      []int32
		want        []int32
	}{
		"from the middle":             {0, 1, []int32{1, 2, 3}, []int32{2, 3}},
		"from the start":              {0, 1, []int32{0, 1, 2, 3}, []int32{2, 3}},
		"from the middle, much later": {time.Hour, 1, []int32{1, 2, 3}, []int32{2, 3}},
		"from the start, much later":  {time.Hour, 1, []int32{0, 1, 2, 3}, []int32{0, 1, 2, 3}},
		"another run's message":       {0, 2, []int32{0, 1, 2, 3}, []int32{0, 1, 2, 3}},
	} {
		inBubble(t, func(r *rig) {
			r.sendChunks(1, 0, 1)
			r.reload(topic.Past{})
			time.Sleep(c.pause)
			r.want(name, r.sendChunks(c.publishTime, c.resent...), c.want)
		}, "brokerDeduplicationEnabled=true")
	}
}
