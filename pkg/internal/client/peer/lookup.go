package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// maxRedirects is what Pulsar's client allows a lookup.
const maxRedirects = 20

// Partitions returns 0 for a topic that is not partitioned, and the refusal TopicNotFound for one that does not exist.
func (c *Client) Partitions(ctx context.Context, topic names.Topic) (int, error) {
	return c.partitions(ctx, topic, false)
}

// PartitionsOnFirstUse is Partitions for a client that is about to use the topic, which the broker may create for it.
func (c *Client) PartitionsOnFirstUse(ctx context.Context, topic names.Topic) (int, error) {
	return c.partitions(ctx, topic, true)
}

func (c *Client) partitions(ctx context.Context, topic names.Topic, mayCreate bool) (int, error) {
	if c.config.Web != nil {
		path := rest.TopicPath(topic) + "/partitions?checkAllowAutoCreation=" + strconv.FormatBool(mayCreate)
		metadata, err := getFromWeb[struct{ Partitions int }](ctx, c, path)
		return metadata.Partitions, err
	}
	conn, err := c.anyBroker(ctx)
	if err != nil {
		return 0, err
	}
	id := c.NewID()
	answer, err := conn.Ask(ctx, id, &pb.BaseCommand{
		Type: pb.BaseCommand_PARTITIONED_METADATA.Enum(),
		PartitionMetadata: &pb.CommandPartitionedTopicMetadata{
			Topic: new(topic.String()), RequestId: &id, MetadataAutoCreationEnabled: &mayCreate,
		},
	})
	response := answer.GetPartitionMetadataResponse()
	if err == nil && response.GetResponse() == pb.CommandPartitionedTopicMetadataResponse_Failed {
		err = &Error{response.GetError(), response.GetMessage()}
	}
	return int(response.GetPartitions()), err
}

// Owner returns a connection to the broker that serves a topic.
func (c *Client) Owner(ctx context.Context, topic names.Topic) (*Conn, error) {
	find := c.lookUp
	if c.config.Web != nil {
		find = c.lookUpOnWeb
	}
	conn, err := find(ctx, topic)
	if err != nil {
		return nil, fmt.Errorf("look up %s: %w", topic, err)
	}
	return conn, nil
}

func (c *Client) lookUp(ctx context.Context, topic names.Topic) (*Conn, error) {
	first, err := c.anyBroker(ctx)
	if err != nil {
		return nil, err
	}
	request := &pb.CommandLookupTopic{Topic: new(topic.String())}
	if c.config.Listener != "" {
		request.AdvertisedListenerName = &c.config.Listener
	}
	conn := first
	for range maxRedirects {
		request.RequestId = new(c.NewID())
		answer, err := conn.Ask(ctx,
			*request.RequestId, &pb.BaseCommand{Type: pb.BaseCommand_LOOKUP.Enum(), LookupTopic: request})
		if err != nil {
			return nil, err
		}
		response := answer.GetLookupTopicResponse()
		conn, err = c.follow(ctx, first, response)
		if err != nil || response.GetResponse() == pb.CommandLookupTopicResponse_Connect {
			return conn, err
		}
		request.Authoritative = response.Authoritative
	}
	return nil, errors.New("the brokers keep redirecting it")
}

func (c *Client) follow(ctx context.Context, first *Conn, response *pb.CommandLookupTopicResponse) (*Conn, error) {
	if response.GetResponse() == pb.CommandLookupTopicResponse_Failed {
		return nil, &Error{response.GetError(), response.GetMessage()}
	}
	address, err := c.chooseAddress(response.GetBrokerServiceUrl(), response.GetBrokerServiceUrlTls())
	if err != nil {
		return nil, err
	}
	if response.GetProxyThroughServiceUrl() {
		return c.connect(ctx, route{address: first.route.address, behind: address})
	}
	return c.connect(ctx, route{address: address})
}

func (c *Client) chooseAddress(plain, secure string) (string, error) {
	if !c.usesTLS {
		return c.address(plain)
	}
	if secure == "" {
		return "", errors.New("its broker has no pulsar+ssl:// address")
	}
	return c.address(secure)
}

func (c *Client) lookUpOnWeb(ctx context.Context, topic names.Topic) (*Conn, error) {
	path := rest.LookupPath(topic)
	if c.config.Listener != "" {
		path += "?listenerName=" + url.QueryEscape(c.config.Listener)
	}
	found, err := getFromWeb[struct{ BrokerURL, NativeURL, BrokerURLTLS string }](ctx, c, path)
	if err != nil {
		return nil, err
	}
	address, err := c.chooseAddress(cmp.Or(found.BrokerURL, found.NativeURL), found.BrokerURLTLS)
	if err != nil {
		return nil, err
	}
	return c.connect(ctx, route{address: address})
}

// getFromWeb gives a refusal the code that it has in the binary protocol.
func getFromWeb[T any](ctx context.Context, c *Client, path string) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, c.config.AnswerTimeout)
	defer cancel()
	result, err := rest.Get[T](ctx, c.config.Web, path)
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok {
		return result, err
	}
	codes := map[int]pb.ServerError{
		http.StatusUnauthorized:       pb.ServerError_AuthorizationError,
		http.StatusForbidden:          pb.ServerError_AuthorizationError,
		http.StatusNotFound:           pb.ServerError_TopicNotFound,
		http.StatusTooManyRequests:    pb.ServerError_TooManyRequests,
		http.StatusServiceUnavailable: pb.ServerError_ServiceNotReady,
	}
	return result, &Error{codes[refusal.Status], refusal.Reason}
}

// Topics lists a namespace's topics in one domain. A partitioned topic is there as its partitions.
func (c *Client) Topics(ctx context.Context, namespace names.Namespace, domain names.Domain) ([]string, error) {
	mode := pb.CommandGetTopicsOfNamespace_PERSISTENT
	if domain == names.NonPersistent {
		mode = pb.CommandGetTopicsOfNamespace_NON_PERSISTENT
	}
	if c.config.Web != nil {
		route := "/topics"
		if namespace.IsV1() {
			route = "/destinations"
		}
		return getFromWeb[[]string](ctx, c, rest.NamespacePath(namespace)+route+"?mode="+mode.String())
	}
	conn, err := c.anyBroker(ctx)
	if err != nil {
		return nil, err
	}
	id := c.NewID()
	answer, err := conn.Ask(ctx, id, &pb.BaseCommand{
		Type: pb.BaseCommand_GET_TOPICS_OF_NAMESPACE.Enum(),
		GetTopicsOfNamespace: &pb.CommandGetTopicsOfNamespace{
			RequestId: &id,
			Namespace: new(namespace.String()),
			Mode:      &mode,
		},
	})
	return answer.GetGetTopicsOfNamespaceResponse().GetTopics(), err
}

// Schema returns a version of a topic's schema, or the latest for an empty version. It returns nil if there is no such
// schema.
func (c *Client) Schema(ctx context.Context, topic names.Topic, version []byte) (*schema.Schema, error) {
	conn, err := c.Owner(ctx, topic)
	if err != nil {
		return nil, err
	}
	request := &pb.CommandGetSchema{RequestId: new(c.NewID()), Topic: new(topic.String())}
	if len(version) > 0 {
		request.SchemaVersion = version
	}
	answer, err := conn.Ask(
		ctx,
		*request.RequestId,
		&pb.BaseCommand{Type: pb.BaseCommand_GET_SCHEMA.Enum(), GetSchema: request},
	)
	if err != nil {
		return nil, err
	}
	response := answer.GetGetSchemaResponse()
	if response.GetSchema() == nil && response.GetErrorCode() != pb.ServerError_TopicNotFound {
		return nil, &Error{response.GetErrorCode(), response.GetErrorMessage()}
	}
	return schema.FromWire(response.GetSchema()), nil
}
