package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apache/pulsar-client-go/pulsar"
	"google.golang.org/protobuf/proto"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// maxResends is how often a message that the broker could not store is sent again.
const maxResends = 3

var errTooLarge = errors.New("the message is larger than the broker's maxMessageSize: send it with --chunking")

// tap learns from pulsar-client-go's log what its API leaves out: why a connection failed, the text of a refusal, and
// some of a message's metadata. It relies on the wording of that log, so the tests cover each line that it looks for.
type tap struct {
	options  pulsar.ClientOptions
	breakOff context.CancelCauseFunc
	warn     func(string)
	// isOpening makes a connection that fails final. Later the library reconnects, as Pulsar's tool does.
	isOpening atomic.Bool
	// isDeaf leaves out the metadata of messages, which would slow a load down.
	isDeaf atomic.Bool
	// wasCut is set when a producer has lost its connection.
	wasCut atomic.Bool
	// maxMessageSize is that of the broker that last accepted a connection, if it named one.
	maxMessageSize atomic.Int32
	entries        entryLog
	// warnOfRefusal is for a connection that is refused later, most likely because its token has expired.
	warnOfRefusal sync.Once

	mu sync.Mutex
	// broker is the address that last accepted a connection.
	broker *url.URL
	// refusal is the broker's last, and unreachable is why the last connection failed, unless one was made since.
	refusal, unreachable error
	failedResends        int
	// answers says of each address whether its last connection was made.
	answers map[string]bool
}

func newTap(options pulsar.ClientOptions, breakOff context.CancelCauseFunc, warn func(string)) *tap {
	return &tap{options: options, breakOff: breakOff, warn: warn, answers: map[string]bool{}}
}

func (t *tap) hear(from logger, format string, args []any) {
	switch format {
	case "Received command: %s -- payload: %v":
		t.received(args[0], args[1])
	case "Got MaxMessageSize from handshake response:":
		size, _ := args[0].(int32)
		t.maxMessageSize.Store(size)
	case "Connection is ready":
		t.mu.Lock()
		defer t.mu.Unlock()
		t.broker, t.unreachable, t.answers[from.address.String()] = from.address, nil, true
	case "connection closed and send to connectClosedCh":
		t.entries.forgetDelivered() // The library empties its queue, and they will come again.
	case "Connection was closed":
		t.wasCut.Store(true)
	case "Failed to connect to broker.", "Failed to configure TLS ":
		t.cannotConnect(from.address, connectionError(from.address.String(), from.cause))
	case "Failed to perform initial handshake":
		t.cannotConnect(from.address, cmp.Or(rest.Distrust(from.address.String(), from.cause),
			fmt.Errorf("%s does not answer as a Pulsar broker does; check the port, and whether it wants TLS: %w", from.address, from.cause)))
	case "Failed to load auth credentials":
		t.cannotConnect(from.address, fmt.Errorf("load the credentials: %w", from.cause))
	case "Failed to establish connection with broker: '%s'":
		cause := fmt.Errorf("the broker at %s refused the connection: %v", from.address, args[0])
		if t.cannotConnect(from.address, cause); !t.isOpening.Load() {
			t.warnOfRefusal.Do(func() { t.warn(fmt.Sprintf("Trying again, because %v", cause)) })
		}
	case "Retrying httpRequest in {%v} with timeout in {%v}":
		if err := t.tryHTTP(); err != nil {
			t.cannotConnect(nil, err)
		}
	case "consuming message failed due to decryption err: %v":
		t.warn("An encrypted message stays unacknowledged: give its private key with --encryption-key-value, or see --crypto-failure-action")
	case "Discarding corrupted message":
		t.warn("A message that cannot be decoded or decrypted was discarded")
	}
}

func connectionError(address string, cause error) error {
	address = rest.WithoutPassword(address)
	if op, ok := errors.AsType[*net.OpError](cause); ok && op.Op == "dial" {
		return fmt.Errorf("no broker answers at %s (%w): %s", address, op.Err, connect.HowToGetABroker)
	}
	return fmt.Errorf("cannot connect to %s: %w", address, cause)
}

// tryHTTP repeats a lookup's connection, because the library logs no cause for those over HTTP. A URL may name several hosts.
func (t *tap) tryHTTP() (err error) {
	transport := &http.Transport{TLSClientConfig: t.options.TLSConfig, DisableKeepAlives: true}
	client := http.Client{Transport: transport, Timeout: connectTimeout}
	for _, address := range addresses(t.options.URL) {
		response, failed := client.Head(address)
		if failed == nil {
			return response.Body.Close()
		}
		err = connectionError(address, cmp.Or(errors.Unwrap(failed), failed))
	}
	return err
}

func (t *tap) hasSeveralBrokers() bool { return len(addresses(t.options.URL)) > 1 }

// cannotConnect takes nil for every address. Of several, the library asks each in turn, so one that is down fails again and again.
func (t *tap) cannotConnect(address *url.URL, cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.unreachable = cause; address != nil {
		t.answers[address.String()] = false
	}
	areAllDown := len(t.answers) >= len(addresses(t.options.URL)) && !slices.Contains(slices.Collect(maps.Values(t.answers)), true)
	if t.isOpening.Load() && (address == nil || !t.hasSeveralBrokers() || areAllDown) {
		t.breakOff(cause)
	}
}

// received sees each command before the library acts on it. Its type is internal to the library, but its encoding is the protocol's.
func (t *tap) received(theirs, payload any) {
	message, ok := theirs.(proto.Message)
	if !ok {
		return
	}
	// Copying a command into types that can be named is too slow for every receipt.
	fields := message.ProtoReflect()
	switch pb.BaseCommand_Type(fields.Get(fields.Descriptor().Fields().ByNumber(1)).Enum()) {
	case pb.BaseCommand_SEND_RECEIPT:
		t.mu.Lock()
		defer t.mu.Unlock()
		t.refusal, t.failedResends = nil, 0
		return
	case pb.BaseCommand_MESSAGE:
		if t.isDeaf.Load() {
			return
		}
	}
	var command pb.BaseCommand
	if data, err := proto.Marshal(message); err != nil || proto.Unmarshal(data, &command) != nil {
		return
	}
	if buffer, ok := payload.(entryBuffer); ok && command.Message != nil {
		t.entries.inspect(command.Message.GetMessageId(), buffer)
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch lookup, metadata := command.GetLookupTopicResponse(), command.GetPartitionMetadataResponse(); {
	case command.GetLastMessageIdResponse != nil:
		t.entries.noteMarkDelete(command.GetLastMessageIdResponse.GetConsumerMarkDeletePosition())
	case command.Error != nil:
		t.refusal = refused(command.Error)
	case lookup.GetResponse() == pb.CommandLookupTopicResponse_Failed:
		t.refusal = refused(lookup)
	case metadata.GetResponse() == pb.CommandPartitionedTopicMetadataResponse_Failed:
		t.refusal = refused(metadata)
	case command.SendError != nil:
		code := command.SendError.GetError()
		mayPass := code == pb.ServerError_PersistenceError || code == pb.ServerError_ChecksumError || code == pb.ServerError_ServiceNotReady
		if t.failedResends++; !mayPass || t.failedResends > maxResends {
			t.breakOff(refused(command.SendError))
		}
	}
	// The library would ask again until its timeout.
	if last, ok := errors.AsType[refusal](t.refusal); ok && last.code == pb.ServerError_AuthorizationError {
		t.breakOff(last)
	}
}

// lastBroker is nil until a connection has been made.
func (t *tap) lastBroker() *url.URL {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.broker
}

// outage returns why the broker cannot be reached, if the library is trying to.
func (t *tap) outage() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.unreachable
}

func (t *tap) explain(err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last, ok := errors.AsType[refusal](t.refusal); ok && strings.Contains(err.Error(), last.code.String()) {
		return last
	}
	failed, ok := errors.AsType[*pulsar.Error](err)
	gaveUp := ok && (failed.Result() == pulsar.ProducerClosed || failed.Result() == pulsar.ConsumerClosed)
	switch cause := cmp.Or(t.unreachable, t.refusal); {
	case errors.Is(err, pulsar.ErrMessageTooLarge):
		return errTooLarge
	case errors.Is(err, pulsar.ErrSendTimeout):
		return errors.Join(fmt.Errorf("no receipt came within %s, so it is unknown whether the message was stored", operationTimeout), cause)
	case cause != nil && (gaveUp || errors.Is(err, context.DeadlineExceeded)):
		return cause
	}
	return err
}
