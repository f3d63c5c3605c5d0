package client

import (
	"math/rand/v2"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// router picks a key's partition as Pulsar's Java client does. Messages without a key take the partitions in turn, or all take one.
type router struct {
	turn     uint64
	isSingle bool
}

// newRouter starts anywhere, so that many short runs fill the partitions evenly.
func newRouter(isSingle, isStable bool) *router {
	if isStable {
		return &router{0, isSingle}
	}
	return &router{uint64(rand.Uint32()), isSingle}
}

func (r *router) route(message *pulsar.ProducerMessage, topic pulsar.TopicMetadata) int {
	if message.Key != "" {
		return int(wire.JavaHash(message.Key) % topic.NumPartitions())
	}
	partition := r.turn % uint64(topic.NumPartitions())
	if !r.isSingle {
		r.turn++
	}
	return int(partition)
}
