package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/apache/pulsar-client-go/pulsar/auth"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/version"
)

const maxSchemaFrame = 64 << 20

// fetchSchema returns nil if the topic has none. It asks on a connection of its own, because the library hands out no
// schema, knows no key-value schema, and ends the process on a definition that it cannot parse.
func (l *link) fetchSchema(topic string, schemaVersion []byte) (*pb.Schema, error) {
	ctx, cancel := context.WithTimeout(l.usable, operationTimeout)
	defer cancel()
	conn, err := l.dial(ctx)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() }) // It was only read from.

	hello := &pb.CommandConnect{ClientVersion: new("pulsarkit-" + version.Pulsarkit()), ProtocolVersion: new(int32(pb.ProtocolVersion_v20))}
	if provider, ok := l.options.Authentication.(auth.Provider); ok {
		hello.AuthMethodName = new(provider.Name())
		if hello.AuthData, err = provider.GetData(); err != nil {
			return nil, fmt.Errorf("load the credentials: %w", err)
		}
	}
	if _, err := exchange(conn, &pb.BaseCommand{Type: pb.BaseCommand_CONNECT.Enum(), Connect: hello}); err != nil {
		return nil, err
	}
	request := &pb.CommandGetSchema{RequestId: new(uint64(1)), Topic: &topic}
	if len(schemaVersion) > 0 {
		request.SchemaVersion = schemaVersion
	}
	answer, err := exchange(conn, &pb.BaseCommand{Type: pb.BaseCommand_GET_SCHEMA.Enum(), GetSchema: request})
	if err != nil {
		return nil, err
	}
	response := answer.GetGetSchemaResponse()
	if response.GetSchema() == nil && response.GetErrorCode() != pb.ServerError_TopicNotFound {
		return nil, refusal{response.GetErrorCode(), response.GetErrorMessage()}
	}
	return response.GetSchema(), nil
}

func (l *link) dial(ctx context.Context) (net.Conn, error) {
	switch broker := l.tap.lastBroker(); {
	case broker == nil:
		return nil, errors.New("no broker is connected")
	case strings.HasSuffix(broker.Scheme, "+ssl"):
		return (&tls.Dialer{Config: l.options.TLSConfig}).DialContext(ctx, "tcp", broker.Host)
	default:
		return new(net.Dialer).DialContext(ctx, "tcp", broker.Host)
	}
}

func exchange(conn net.Conn, command *pb.BaseCommand) (*pb.BaseCommand, error) {
	data, err := wire.AppendFrame(nil, command, nil)
	if err == nil {
		_, err = conn.Write(data)
	}
	for err == nil {
		var frame wire.Frame
		if frame, err = wire.ReadFrame(conn, maxSchemaFrame); frame.Command.GetError() != nil {
			err = refused(frame.Command.Error)
		} else if err == nil && frame.Command.GetType() != pb.BaseCommand_PING {
			return frame.Command, nil
		}
	}
	return nil, err
}
