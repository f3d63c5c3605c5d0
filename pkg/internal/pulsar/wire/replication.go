package wire

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

const (
	// ReplicatorPrefix starts the names of a replicator's cursor and of its producer.
	ReplicatorPrefix = "pulsar.repl."
	// sourceProperty has a replicated entry's id in the cluster that it came from, by which the receiver deduplicates.
	sourceProperty = "__MSG_PROP_REPL_SOURCE_POSITION"
)

// ReplicatorName is the name of the producer that replicates from one cluster to another.
func ReplicatorName(from, to string) string { return ReplicatorPrefix + from + "-->" + to }

// ReplicatorOrigin returns the cluster for which a producer replicates, or "" if it is no replicator.
func ReplicatorOrigin(producer string) string {
	clusters, isReplicator := strings.CutPrefix(producer, ReplicatorPrefix)
	if from, _, _ := strings.Cut(clusters, "-->"); isReplicator {
		return from
	}
	return ""
}

// IsFor reports whether the entry should be replicated to a cluster.
// One that came from another never is, so there are no loops.
func (e Entry) IsFor(cluster string) bool {
	m := e.Metadata
	return m != nil && m.ReplicatedFrom == nil && m.MarkerType == nil &&
		(len(m.ReplicateTo) == 0 || slices.Contains(m.ReplicateTo, cluster))
}

// Replica returns the entry as another cluster gets it, whose number for its schema may differ.
func (e Entry) Replica(from string, id api.MessageID, schemaVersion []byte) (Entry, error) {
	m := proto.CloneOf(e.Metadata)
	m.ReplicatedFrom = &from
	m.SchemaVersion = schemaVersion
	m.TxnidMostBits = nil
	m.TxnidLeastBits = nil
	m.Properties = slices.DeleteFunc(
		m.Properties,
		func(pair *pb.KeyValue) bool { return pair.GetKey() == sourceProperty },
	)
	m.Properties = append(
		m.Properties,
		&pb.KeyValue{Key: new(sourceProperty), Value: new(fmt.Sprintf("%d:%d", id.Ledger, id.Entry))},
	)
	return NewEntry(m, e.Payload)
}

// SourceID returns the id that a replicated entry has where it came from. Older releases of Pulsar do not send it.
func (e Entry) SourceID() (id api.MessageID, ok bool) {
	if e.Metadata.ReplicatedFrom == nil {
		return id, false
	}
	for _, pair := range e.Metadata.Properties {
		if pair.GetKey() == sourceProperty {
			_, err := fmt.Sscanf(pair.GetValue(), "%d:%d", &id.Ledger, &id.Entry)
			return id, err == nil
		}
	}
	return id, false
}
