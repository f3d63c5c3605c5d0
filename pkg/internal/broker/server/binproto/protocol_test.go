package binproto_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// client speaks raw frames.
type client struct {
	*testing.T
	net.Conn
}

func dial(t *testing.T, b *pulsartest.Broker) client {
	t.Helper()
	socket := must(net.Dial("tcp", strings.TrimPrefix(b.ServiceURL(), "pulsar://")))
	t.Cleanup(func() { _ = socket.Close() })
	must(0, socket.SetDeadline(time.Now().Add(time.Minute)))
	return client{t, socket}
}

func connect(t *testing.T, b *pulsartest.Broker, version string) client {
	t.Helper()
	c := dial(t, b)
	c.send(
		&pb.BaseCommand{
			Type:    pb.BaseCommand_CONNECT.Enum(),
			Connect: &pb.CommandConnect{ClientVersion: &version, ProtocolVersion: new(int32(21))},
		},
		nil,
	)
	c.expect(pb.BaseCommand_CONNECTED)
	return c
}

func (c client) send(command *pb.BaseCommand, entry []byte) {
	must(c.Write(must(wire.AppendFrame(nil, command, entry))))
}

func (c client) expect(kind pb.BaseCommand_Type) wire.Frame {
	c.Helper()
	frame, err := wire.ReadFrame(c, 8<<20)
	if err != nil || frame.Command.GetType() != kind {
		c.Fatalf("got %v, %v; want %s", frame.Command, err, kind)
	}
	return frame
}

// settle returns once the broker has handled everything sent so far, and has nothing else to say.
func (c client) settle() {
	c.Helper()
	c.send(&pb.BaseCommand{Type: pb.BaseCommand_PING.Enum()}, nil)
	c.expect(pb.BaseCommand_PONG)
}

func (c client) expectClosed() {
	c.Helper()
	if _, err := io.Copy(io.Discard, c); errors.Is(err, os.ErrDeadlineExceeded) {
		c.Fatal("the connection stayed open")
	}
}

func producerCommand(name string) *pb.BaseCommand {
	return &pb.BaseCommand{Type: pb.BaseCommand_PRODUCER.Enum(), Producer: &pb.CommandProducer{
		Topic: new("t"), ProducerId: new(uint64(1)), RequestId: new(uint64(1)), ProducerName: &name,
	}}
}

func (c client) openProducer(name string) {
	c.Helper()
	c.send(producerCommand(name), nil)
	c.expect(pb.BaseCommand_PRODUCER_SUCCESS)
}

func sendCommand(sequence int) *pb.BaseCommand {
	return &pb.BaseCommand{
		Type: pb.BaseCommand_SEND.Enum(),
		Send: &pb.CommandSend{ProducerId: new(uint64(1)), SequenceId: new(uint64(sequence))},
	}
}

func entry(sequence, size int) []byte {
	metadata := &pb.MessageMetadata{
		ProducerName: new("p"),
		SequenceId:   new(uint64(sequence)),
		PublishTime:  new(uint64(1)),
	}
	return must(wire.NewEntry(metadata, make([]byte, size))).Bytes
}

func subscribeCommand(subscription string) *pb.BaseCommand {
	return &pb.BaseCommand{Type: pb.BaseCommand_SUBSCRIBE.Enum(), Subscribe: &pb.CommandSubscribe{
		Topic:           new("t"),
		Subscription:    &subscription,
		SubType:         pb.CommandSubscribe_Exclusive.Enum(),
		ConsumerId:      new(uint64(1)),
		RequestId:       new(uint64(2)),
		InitialPosition: pb.CommandSubscribe_Earliest.Enum(),
	}}
}

func flowCommand(permits uint32) *pb.BaseCommand {
	return &pb.BaseCommand{
		Type: pb.BaseCommand_FLOW.Enum(),
		Flow: &pb.CommandFlow{ConsumerId: new(uint64(1)), MessagePermits: &permits},
	}
}

func (c client) subscribe(subscription string) {
	c.Helper()
	c.send(subscribeCommand(subscription), nil)
	c.expect(pb.BaseCommand_SUCCESS)
	c.send(flowCommand(1<<20), nil)
}

func admin(t *testing.T, b *pulsartest.Broker, method, path string) string {
	t.Helper()
	request := must(
		http.NewRequestWithContext(t.Context(), method, b.AdminURL()+"/admin/v2/persistent/public/default/"+path, nil),
	)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil || response.StatusCode > 299 {
		t.Fatalf("%s %s: %s, %v", method, path, body, err)
	}
	return string(body)
}

func TestBadInputEndsOnlyItsConnectionAndStoresNothing(t *testing.T) {
	b := pulsartest.Start(t)
	bystander := connect(t, b, "test")
	for name, misbehave := range map[string]func(client){
		"an HTTP request":       func(c client) { must(c.Write([]byte("GET / HTTP/1.1\r\n\r\n"))) },
		"a 2 GiB frame":         func(c client) { must(c.Write(must(hex.DecodeString("7fffffff")))) },
		"a second CONNECT":      func(c client) { must(c.Write(must(hex.DecodeString("0000000b00000007080212030a0178")))) },
		"an unknown producer":   func(c client) { c.send(sendCommand(0), entry(0, 1)) },
		"SEND without an entry": func(c client) { c.openProducer("a"); c.send(sendCommand(0), nil) },
		"FLOW of 0":             func(c client) { c.subscribe("s"); c.send(flowCommand(0), nil) },
	} {
		t.Log(name)
		c := connect(t, b, "test")
		misbehave(c)
		c.expectClosed()
	}
	early := dial(t, b)
	early.send(producerCommand("early"), nil)
	early.expectClosed()
	bystander.settle()
	if stats := admin(t, b, http.MethodGet, "t/internalStats"); !strings.Contains(stats, `"numberOfEntries":0`) {
		t.Errorf("something was stored: %s", stats)
	}
}

func TestAnswersToSendsKeepTheirOrder(t *testing.T) {
	c := connect(t, pulsartest.Start(t), "test")
	c.openProducer("p")
	damaged := entry(1, 10)
	damaged[len(damaged)-1] ^= 1
	for i, data := range [][]byte{entry(0, 10), damaged, entry(2, 10)[6:]} {
		c.send(sendCommand(i), data)
	}
	c.send(
		&pb.BaseCommand{
			Type:          pb.BaseCommand_CLOSE_PRODUCER.Enum(),
			CloseProducer: &pb.CommandCloseProducer{ProducerId: new(uint64(1)), RequestId: new(uint64(9))},
		},
		nil,
	)
	first := c.expect(pb.BaseCommand_SEND_RECEIPT).Command.SendReceipt
	failure := c.expect(pb.BaseCommand_SEND_ERROR).Command.SendError
	third := c.expect(pb.BaseCommand_SEND_RECEIPT).Command.SendReceipt
	c.expect(pb.BaseCommand_SUCCESS)
	if int64(first.GetHighestSequenceId()) != -1 || failure.GetError() != pb.ServerError_ChecksumError ||
		third.GetMessageId().GetEntryId() != 1 {
		t.Errorf("the answers were %v, %v and %v", first, failure, third)
	}
	c.subscribe("s")
	for _, sequence := range []int{0, 2} {
		if got := c.expect(pb.BaseCommand_MESSAGE).Entry; !slices.Equal(got, entry(sequence, 10)) {
			t.Errorf("entry %d came back as %x", sequence, got)
		}
	}
}

func TestAClientThatVanishesFreesItsNameAndItsMessages(t *testing.T) {
	b := pulsartest.Start(t)
	first := connect(t, b, "test")
	first.openProducer("p")
	first.send(sendCommand(0), entry(0, 1))
	first.expect(pb.BaseCommand_SEND_RECEIPT)
	first.subscribe("s")
	first.expect(pb.BaseCommand_MESSAGE)

	second := connect(t, b, "test")
	second.send(producerCommand("p"), nil)
	first.expect(pb.BaseCommand_PING)
	first.send(&pb.BaseCommand{Type: pb.BaseCommand_PONG.Enum()}, nil)
	if refusal := second.expect(pb.BaseCommand_ERROR).Command.Error; refusal.GetError() != pb.ServerError_ProducerBusy {
		t.Fatalf("while the holder answers, the second got %v", refusal)
	}
	second.send(producerCommand("p"), nil)
	first.expect(pb.BaseCommand_PING)
	must(0, first.Close())
	second.expect(pb.BaseCommand_PRODUCER_SUCCESS)
	second.subscribe("s")
	second.expect(pb.BaseCommand_MESSAGE)
}

func TestASilentConnectionIsPingedAndThenClosed(t *testing.T) {
	t.Parallel()
	c := connect(t, pulsartest.Start(t, pulsartest.WithSetting("keepAliveIntervalSeconds", "1")), "test")
	c.expect(pb.BaseCommand_PING)
	c.expectClosed()
}

func TestAStuckConsumerHoldsUpNobodyAndIsNotBufferedFor(t *testing.T) {
	const count, size = 400, 32 << 10
	b := pulsartest.Start(t)
	stuck := connect(t, b, "test")
	healthy := connect(t, b, "test")
	producer := connect(t, b, "test")
	must(0, stuck.Conn.(*net.TCPConn).SetReadBuffer(256<<10))
	stuck.subscribe("stuck")
	healthy.subscribe("healthy")
	producer.openProducer("p")
	for i := range count {
		producer.send(sendCommand(i), entry(i, size))
		producer.expect(pb.BaseCommand_SEND_RECEIPT)
		healthy.expect(pb.BaseCommand_MESSAGE)
	}
	// 12 MiB is far more than the sockets and the outbox hold.
	if _, own, _ := strings.Cut(
		admin(t, b, http.MethodGet, "t/stats"), `"stuck":`,
	); strings.Contains(own, `"msgOutCounter":400`) {
		t.Error("everything was queued for a consumer that reads nothing")
	}
	for i := range count {
		if got := stuck.expect(pb.BaseCommand_MESSAGE).Command.Message.GetMessageId().GetEntryId(); got != uint64(i) {
			t.Fatalf("when it went on, it got entry %d for %d", got, i)
		}
	}
}

func TestASeekClosesTheConsumerBeforeItSucceeds(t *testing.T) {
	c := connect(t, pulsartest.Start(t), "test")
	c.subscribe("s")
	c.send(
		&pb.BaseCommand{
			Type: pb.BaseCommand_SEEK.Enum(),
			Seek: &pb.CommandSeek{
				ConsumerId:         new(uint64(1)),
				RequestId:          new(uint64(3)),
				MessagePublishTime: new(uint64(0)),
			},
		},
		nil,
	)
	c.expect(pb.BaseCommand_CLOSE_CONSUMER)
	c.expect(pb.BaseCommand_SUCCESS)
}

func TestTheEndOfATopicIsWithheldFromTheGoClient(t *testing.T) {
	b := pulsartest.Start(t)
	java := connect(t, b, "Pulsar-Java-v4.0.8")
	golang := connect(t, b, "Pulsar-Go-v0.20.0")
	java.subscribe("java")
	golang.subscribe("go")
	admin(t, b, http.MethodPost, "t/terminate")
	java.expect(pb.BaseCommand_REACHED_END_OF_TOPIC)
	golang.settle()
}

func TestAWatcherHearsOfMatchingTopics(t *testing.T) {
	b := pulsartest.Start(t)
	admin(t, b, http.MethodPut, "logs-a")
	c := connect(t, b, "test")
	c.send(&pb.BaseCommand{Type: pb.BaseCommand_WATCH_TOPIC_LIST.Enum(), WatchTopicList: &pb.CommandWatchTopicList{
		RequestId:     new(uint64(1)),
		WatcherId:     new(uint64(1)),
		Namespace:     new("public/default"),
		TopicsPattern: new("persistent://public/default/logs-."),
	}}, nil)
	listed := c.expect(pb.BaseCommand_WATCH_TOPIC_LIST_SUCCESS).Command.WatchTopicListSuccess.Topic
	admin(t, b, http.MethodPut, "logs-too-long")
	admin(t, b, http.MethodPut, "logs-b")
	added := c.expect(pb.BaseCommand_WATCH_TOPIC_UPDATE).Command.WatchTopicUpdate.NewTopics
	admin(t, b, http.MethodDelete, "logs-a")
	deleted := c.expect(pb.BaseCommand_WATCH_TOPIC_UPDATE).Command.WatchTopicUpdate.DeletedTopics
	const prefix = "persistent://public/default/logs-"
	if got := slices.Concat(
		listed,
		added,
		deleted,
	); !slices.Equal(got, []string{prefix + "a", prefix + "b", prefix + "a"}) {
		t.Errorf("listed, added and deleted were %q", got)
	}
}

func TestClosingAnswersEverySendThatWasStored(t *testing.T) {
	dir := t.TempDir()
	b := pulsartest.Start(t, pulsartest.WithDir(dir))
	c := connect(t, b, "test")
	c.openProducer("p")
	for i := range 500 {
		c.send(sendCommand(i), entry(i, 100))
	}
	c.expect(pb.BaseCommand_SEND_RECEIPT)
	closed := make(chan error)
	go func() { closed <- b.Close() }()
	receipts := 1
	for _, err := wire.ReadFrame(c, 1000); err == nil; _, err = wire.ReadFrame(c, 1000) {
		receipts++
	}
	must(0, errors.Join(c.Close(), <-closed))
	if stats := admin(
		t, pulsartest.Start(t, pulsartest.WithDir(dir)), http.MethodGet, "t/internalStats",
	); !strings.Contains(stats, fmt.Sprintf(`"numberOfEntries":%d,`, receipts)) {
		t.Errorf("%d sends had receipts, and the topic has %s", receipts, stats)
	}
}
