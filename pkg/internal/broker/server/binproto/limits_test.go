package binproto_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/server/binproto"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/faultfs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// pipes is a listener without a network, so that it works on a fake clock.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p); return nil }
func (pipes) Addr() net.Addr { return nil }

func (p pipes) dial(t *testing.T) client {
	t.Helper()
	ours, theirs := net.Pipe()
	t.Cleanup(func() { _ = ours.Close() })
	p <- theirs
	return client{t, ours}
}

// serveOnPipes fails the test if the server logs a panic.
func serveOnPipes(t *testing.T, values map[string]string) pipes {
	t.Helper()
	listener, _ := serveEngine(t, values)
	return listener
}

func serveEngine(t *testing.T, values map[string]string) (pipes, *engine.Engine) {
	t.Helper()
	parsed, _, err := settings.Default().With(values)
	must(0, err)
	var log strings.Builder
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError}))
	e := must(
		engine.Open(
			t.TempDir(),
			engine.Options{
				Settings: parsed,
				Logger:   logger,
				Now:      time.Now,
				Storage:  storage.Options{FS: faultfs.New(), SegmentSize: 64 << 10, SkipSync: true},
			},
		),
	)
	listener := make(pipes)
	server := binproto.Serve(
		listener,
		binproto.Options{Engine: e, Logger: logger, Guard: &auth.Guard{Directory: e.Catalog}},
	)
	t.Cleanup(func() {
		if err := errors.Join(server.Close(), e.Close()); err != nil || strings.Contains(log.String(), "panicked") {
			t.Error(err, log.String())
		}
	})
	return listener, e
}

func connectCommand() *pb.BaseCommand {
	return &pb.BaseCommand{
		Type:    pb.BaseCommand_CONNECT.Enum(),
		Connect: &pb.CommandConnect{ClientVersion: new("test"), ProtocolVersion: new(int32(21))},
	}
}

func (c client) connect() client {
	c.Helper()
	c.send(connectCommand(), nil)
	c.expect(pb.BaseCommand_CONNECTED)
	return c
}

func TestAClientHasTenSecondsToConnect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := serveOnPipes(t, map[string]string{"keepAliveIntervalSeconds": "0"})
		silent := listener.dial(t)
		dripping := listener.dial(t)
		connected := listener.dial(t).connect()
		start := time.Now()
		for _, b := range must(wire.AppendFrame(nil, connectCommand(), nil))[:9] {
			must(dripping.Write([]byte{b}))
			time.Sleep(time.Second)
		}
		silent.expectClosed()
		dripping.expectClosed()
		if waited := time.Since(start); waited != 10*time.Second {
			t.Errorf("they were closed after %s", waited)
		}
		connected.settle()
	})
}

func TestOneConnectionTooManyIsToldSo(t *testing.T) {
	for _, key := range []string{"brokerMaxConnections", "brokerMaxConnectionsPerIp"} {
		synctest.Test(t, func(t *testing.T) {
			listener := serveOnPipes(t, map[string]string{key: "2"})
			first := listener.dial(t).connect()
			second := listener.dial(t).connect()
			third := listener.dial(t)
			if got := third.expect(
				pb.BaseCommand_ERROR,
			).Command.Error; !strings.HasPrefix(got.GetMessage(), "Reached the maximum number of connections") {
				t.Errorf("with %s it was told %v", key, got)
			}
			third.expectClosed()
			must(0, first.Close())
			synctest.Wait()
			listener.dial(t).connect().settle()
			second.settle()
		})
	}
}

func TestAnEntryThatClaimsGigabytesIsRefused(t *testing.T) {
	c := serveOnPipes(t, nil).dial(t).connect()
	c.openProducer("p")
	c.send(sendCommand(0), must(wire.NewEntry(&pb.MessageMetadata{
		ProducerName:       new("p"),
		SequenceId:         new(uint64(0)),
		PublishTime:        new(uint64(1)),
		NumMessagesInBatch: new(int32(2)),
		Compression:        pb.CompressionType_ZSTD.Enum(),
		UncompressedSize:   new(uint32(3 << 30)),
	}, []byte("small"))).Bytes)
	if got := c.expect(pb.BaseCommand_SEND_ERROR).Command.SendError; got.GetError() != pb.ServerError_NotAllowedError {
		t.Errorf("it was told %v", got)
	}
	c.send(sendCommand(1), entry(1, 1))
	c.expect(pb.BaseCommand_SEND_RECEIPT)
}

func TestAPanicEndsOnlyItsConnectionOrRequest(t *testing.T) {
	b := must(
		broker.Start(t.Context(), broker.Config{Authenticate: func(_ context.Context, _, token string) (string, error) {
			if token == "bad" {
				panic("a fault in the user's function")
			}
			return "role", nil
		}}),
	)
	defer func() { must(0, b.Close()) }()
	login := func(token string) client {
		c := client{t, must(net.Dial("tcp", strings.TrimPrefix(b.ServiceURL(), "pulsar://")))}
		command := connectCommand()
		t.Cleanup(func() { _ = c.Close() })
		command.Connect.AuthMethodName, command.Connect.AuthData = new("token"), []byte(token)
		c.send(command, nil)
		return c
	}
	bystander := login("good")
	bystander.expect(pb.BaseCommand_CONNECTED)
	login("bad").expectClosed()
	for _, c := range []struct {
		token  string
		status int
	}{{"bad", http.StatusInternalServerError}, {"good", http.StatusOK}} {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, b.AdminURL()+"/admin/v2/clusters", nil))
		request.Close = true
		request.Header = http.Header{"Authorization": {"Bearer " + c.token}}
		response, err := http.DefaultClient.Do(request)
		must(0, err)
		if response.Body.Close() != nil || response.StatusCode != c.status {
			t.Errorf("the %s token got %s", c.token, response.Status)
		}
	}
	bystander.settle()
}

// Whatever a producer and consumer sends, nothing panics, the connection ends when it hangs up, and the next is served.
func FuzzAConnectionCannotHarmTheBroker(f *testing.F) {
	id := &pb.MessageIdData{LedgerId: new(uint64(0)), EntryId: new(uint64(0)), AckSet: []int64{1}}
	one := new(uint64(1))
	request := new(uint64(9))
	for _, command := range []*pb.BaseCommand{
		producerCommand("other"), subscribeCommand("other"), flowCommand(3),
		{Type: pb.BaseCommand_ACK.Enum(), Ack: &pb.CommandAck{ConsumerId: one, AckType: pb.CommandAck_Cumulative.Enum(), MessageId: []*pb.MessageIdData{id}}},
		{Type: pb.BaseCommand_SEEK.Enum(), Seek: &pb.CommandSeek{ConsumerId: one, RequestId: request, MessageId: id}},
		{Type: pb.BaseCommand_GET_LAST_MESSAGE_ID.Enum(), GetLastMessageId: &pb.CommandGetLastMessageId{ConsumerId: one, RequestId: request}},
		{Type: pb.BaseCommand_LOOKUP.Enum(), LookupTopic: &pb.CommandLookupTopic{Topic: new("a/b/c"), RequestId: request}},
		{Type: pb.BaseCommand_GET_SCHEMA.Enum(), GetSchema: &pb.CommandGetSchema{Topic: new("t"), RequestId: request, SchemaVersion: make([]byte, 8)}},
	} {
		f.Add(must(wire.AppendFrame(must(wire.AppendFrame(nil, sendCommand(1), entry(1, 3)[6:])), command, nil)))
	}
	f.Fuzz(func(t *testing.T, frames []byte) {
		listener := serveOnPipes(t, nil)
		c := listener.dial(t).connect()
		c.openProducer("p")
		c.subscribe("s")
		drained := make(chan struct{})
		go func() {
			defer close(drained)
			_, _ = io.Copy(io.Discard, c)
		}()
		_, _ = c.Write(frames) // The broker may hang up first.
		must(0, c.Close())
		<-drained
		listener.dial(t).connect().settle()
	})
}
