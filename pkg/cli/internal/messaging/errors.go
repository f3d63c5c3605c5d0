package messaging

import (
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// MissingError is a topic that does not exist, and was not to be created.
type MissingError struct{ Topic names.Topic }

func (e *MissingError) Error() string {
	return fmt.Sprintf("TopicNotFound: the topic %s does not exist", e.Topic)
}

func missing(err error, topic names.Topic, mustExist bool) error {
	if mustExist && peer.IsRefusal(err, pb.ServerError_TopicNotFound) {
		return &MissingError{topic}
	}
	return err
}

// refusal is a broker's error, without the words of the layers that it came through.
type refusal struct{ cause *peer.Error }

func (r refusal) Unwrap() error { return r.cause }

func (r refusal) Error() string {
	if r.cause.Message == "" && r.cause.Code == pb.ServerError_TopicNotFound {
		return "TopicNotFound: the topic does not exist, and the broker does not create it on first use"
	}
	return strings.TrimSuffix(r.cause.Error(), ": ")
}

// IsRefusal reports whether it was a broker that said no, rather than a connection that failed.
func IsRefusal(err error) bool {
	_, isMissing := errors.AsType[*MissingError](err)
	_, isRefused := errors.AsType[refusal](err)
	return isMissing || isRefused
}

// explain returns the one line that a user needs.
func (c *Client) explain(err error) error {
	if failed, ok := errors.AsType[*peer.ConnectError](err); ok {
		return c.explainConnect(failed)
	}
	if unreachable, ok := errors.AsType[*rest.UnreachableError](err); ok {
		return fmt.Errorf("%w: %s", unreachable, c.config.Advice)
	}
	if refused, ok := errors.AsType[*peer.Error](err); ok {
		return refusal{refused}
	}
	return err
}

func (c *Client) explainConnect(failed *peer.ConnectError) error {
	cause := failed.Cause
	if credentials, ok := errors.AsType[peer.CredentialsError](cause); ok {
		return fmt.Errorf("load the credentials: %w", credentials)
	}
	if op, ok := errors.AsType[*net.OpError](cause); ok && op.Op == "dial" {
		return fmt.Errorf("no broker answers at %s (%w): %s", failed.URL, op.Err, c.config.Advice)
	}
	if refused, ok := errors.AsType[*peer.Error](cause); ok {
		return fmt.Errorf("the broker at %s refused the connection: %s", failed.URL, refused.Message)
	}
	if distrust := rest.Distrust(failed.URL, cause); distrust != nil {
		return distrust
	}
	return fmt.Errorf("%s does not answer as a Pulsar broker does; check the port, and whether it wants TLS: %w",
		failed.URL, cause)
}

// isFinal reports whether a producer or a consumer that has lost its broker should stop asking.
// A name that is busy may be its own, on a connection that the broker has not missed yet.
func isFinal(err error) bool {
	refused, ok := errors.AsType[*peer.Error](err)
	if _, isConnect := errors.AsType[*peer.ConnectError](err); !ok || isConnect || isPassing(err) {
		return false
	}
	switch refused.Code {
	case pb.ServerError_UnknownError, pb.ServerError_MetadataError, pb.ServerError_PersistenceError,
		pb.ServerError_ConsumerBusy, pb.ServerError_ProducerBusy:
		return false
	}
	return true
}

func migrated(command *pb.CommandTopicMigrated, topic names.Topic) error {
	return fmt.Errorf("%s has moved to the cluster at %s: give that as --url", topic, command.GetBrokerServiceUrl())
}
