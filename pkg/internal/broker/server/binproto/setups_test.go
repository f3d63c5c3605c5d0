package binproto_test

import (
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

func TestAConsumerIsRefusedAReservedNameAndLargeProperties(t *testing.T) {
	c := serveOnPipes(t, nil).dial(t).connect()
	for _, name := range []string{"pulsar.dedup", "pulsar.replay"} {
		c.send(subscribeCommand(name), nil)
		if got := c.expect(pb.BaseCommand_ERROR).Command.GetError().GetMessage(); !strings.Contains(got, "reserved") {
			t.Errorf("%s: %s", name, got)
		}
	}
	withProperty := func(length int) *pb.BaseCommand {
		command := subscribeCommand("s")
		command.Subscribe.Metadata = []*pb.KeyValue{{Key: new("k"), Value: new(strings.Repeat("é", length))}}
		return command
	}
	c.send(withProperty(1024), nil)
	if got := c.expect(pb.BaseCommand_ERROR).Command.GetError(); got.GetError() != pb.ServerError_MetadataError {
		t.Errorf("got %v", got)
	}
	c.send(withProperty(1023), nil)
	c.expect(pb.BaseCommand_SUCCESS)
}

func TestATopicOfAMissingTenantIsNotFound(t *testing.T) {
	c := startSecured(t).connect("stranger")
	for topic, want := range map[string]pb.ServerError{
		"persistent://nobody/nothing/t": pb.ServerError_TopicNotFound,
		"persistent://public/default/t": pb.ServerError_AuthorizationError,
	} {
		c.send(&pb.BaseCommand{
			Type:              pb.BaseCommand_PARTITIONED_METADATA.Enum(),
			PartitionMetadata: &pb.CommandPartitionedTopicMetadata{Topic: &topic, RequestId: new(uint64(1))},
		}, nil)
		got := c.expect(pb.BaseCommand_PARTITIONED_METADATA_RESPONSE).Command.GetPartitionMetadataResponse()
		if got.GetError() != want {
			t.Errorf("%s: got %v, want %v", topic, got, want)
		}
	}
}
