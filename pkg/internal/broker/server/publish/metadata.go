package publish

import (
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

// Metadata takes from a message all but its payload and its encryption.
// Its event time is passed in, because that has two forms.
func Metadata(message wsapi.ProducerMessage, eventTime int64) (*pb.MessageMetadata, error) {
	now := time.Now().UnixMilli()
	switch {
	case message.KeySchema != "" || message.ValueSchema != "":
		return nil, errors.New(
			"a message cannot have a keySchema or a valueSchema: only a whole request to /topics can",
		)
	case eventTime < 0:
		return nil, errors.New("the eventTime is before 1970")
	case message.SequenceID < 0 || message.SequenceID == math.MaxInt64:
		return nil, errors.New("the sequenceId is out of range")
	case message.DeliverAfterMillis > math.MaxInt64-now:
		return nil, errors.New("deliverAfterMs is too long")
	}
	m := &pb.MessageMetadata{
		PartitionKey: message.Key,
		Properties:   Pairs(message.Properties),
		ReplicateTo:  message.ReplicationClusters,
	}
	if message.DisableReplication {
		m.ReplicateTo = []string{wsapi.LocalOnly}
	}
	if eventTime > 0 {
		m.EventTime = new(uint64(eventTime))
	}
	if message.SequenceID > 0 { // Java's clients write 0 for none.
		m.SequenceId = new(uint64(message.SequenceID))
	}
	if message.DeliverAfterMillis > 0 {
		m.DeliverAtTime = new(now + message.DeliverAfterMillis)
	} else if message.DeliverAt > 0 {
		m.DeliverAtTime = &message.DeliverAt
	}
	return m, nil
}

// Pairs is sorted by key.
func Pairs(properties map[string]string) (pairs []*pb.KeyValue) {
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		pairs = append(pairs, &pb.KeyValue{Key: &key, Value: new(properties[key])})
	}
	return pairs
}
