package binproto

import (
	"math"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/version"
)

// noRequest is -1, the request id of a command that answers none.
const noRequest = math.MaxUint64

func (c *conn) connect(request *pb.CommandConnect) {
	c.isConnected, c.clientVersion = true, request.GetClientVersion()
	c.protocol = min(request.GetProtocolVersion(), int32(pb.ProtocolVersion_v21))
	maxMessageSize := c.Engine.Settings().MaxMessageSize
	c.forReplicator = c.replicators.expects(c.source())
	if c.forReplicator {
		maxMessageSize = sizeForReplicators
	}
	c.out.send(&pb.BaseCommand{Type: pb.BaseCommand_CONNECTED.Enum(), Connected: &pb.CommandConnected{
		ServerVersion:   new("Pulsar Server" + version.Full()),
		ProtocolVersion: &c.protocol,
		MaxMessageSize:  &maxMessageSize,
		FeatureFlags: &pb.FeatureFlags{
			SupportsGetPartitionedMetadataWithoutAutoCreation: new(true),
			SupportsTopicWatchers:                             new(c.Engine.Settings().PatternEvaluation),
			SupportsReplDedupByLidAndEid:                      new(true),
			SupportsScalableTopics:                            new(true),
		},
	}})
}

func (c *conn) isGoClient() bool { return strings.HasPrefix(c.clientVersion, "Pulsar-Go-") }

func properties(pairs []*pb.KeyValue) map[string]string {
	if len(pairs) == 0 {
		return nil
	}
	m := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		m[pair.GetKey()] = pair.GetValue()
	}
	return m
}
