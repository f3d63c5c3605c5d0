package binproto

import (
	"math"

	"github.com/pulsarkit/pulsarkit/pkg/internal/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/version"
	"github.com/pulsarkit/pulsarkit/pkg/internal/wire/pb"
)

// noRequest is -1, the request id of a command that answers none.
const noRequest = math.MaxUint64

func (c *conn) connect(request *pb.CommandConnect) {
	c.isConnected, c.clientVersion = true, request.GetClientVersion()
	c.protocol = min(request.GetProtocolVersion(), int32(pb.ProtocolVersion_v21))
	c.out.send(&pb.BaseCommand{Type: pb.BaseCommand_CONNECTED.Enum(), Connected: &pb.CommandConnected{
		ServerVersion:   new("Pulsar Server" + version.Full()),
		ProtocolVersion: &c.protocol,
		MaxMessageSize:  new(c.Engine.Settings().MaxMessageSize),
		FeatureFlags: &pb.FeatureFlags{
			SupportsGetPartitionedMetadataWithoutAutoCreation: new(true), SupportsTopicWatchers: new(c.Engine.Settings().PatternEvaluation),
			SupportsReplDedupByLidAndEid: new(true),
		},
	}})
}

// displacing tries once more if the attempt was refused for a client that turns out to be gone.
func displacing[T any](attempt func() (T, error)) (T, error) {
	result, err := attempt()
	if err == nil {
		return result, nil
	}
	for _, holder := range engine.AsRefusal(err).Holders {
		if !holder.Probe() {
			return attempt()
		}
	}
	return result, err
}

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
