package ws_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/coder/websocket"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

func TestAClientThatDoesNotReadIsSentLittleAndLosesNothing(t *testing.T) {
	const count, size = 160, 256 << 10 // That is 40 MiB, well within the window of 1000 messages.
	r := start(t, nil)
	slow := r.open(consumerOf + "t/slow")
	binary := r.binary()
	quick := authtest.Must(binary.Subscribe(pulsar.ConsumerOptions{Topic: "t", SubscriptionName: "quick"}))
	producer := authtest.Must(binary.CreateProducer(pulsar.ProducerOptions{Topic: "t", DisableBatching: true}))
	for i := range count {
		authtest.Must(
			producer.Send(t.Context(), &pulsar.ProducerMessage{Payload: make([]byte, size), Key: fmt.Sprint(i)}),
		)
		authtest.Must(quick.Receive(t.Context()))
	}
	// Most of what has left the log is in the kernel's buffers.
	if sent, _ := r.lookUp(adminOf+"t/stats", "subscriptions/slow/msgOutCounter").(float64); sent == 0 ||
		sent > count/2 {
		t.Errorf("%v of %d messages left the log for a client that reads none", sent, count)
	}
	for i := range count {
		if text := authtest.Must(slow.read()); len(text) < size ||
			!bytes.HasSuffix(text, fmt.Appendf(nil, `"key":"%d"}`, i)) {
			t.Fatalf("message %d ends in %s", i, text[len(text)-20:])
		}
	}
}

func TestAMessageOverALimitIsRefusedAfterTheEarlierReceipts(t *testing.T) {
	r := start(t, map[string]string{"webSocketMaxTextFrameSize": "1000", "maxMessageSize": "300"})
	p := r.open(producerOf + "t")
	p.send(withPayload("small"))
	p.send(withPayload(strings.Repeat("x", 400)))
	p.send(withPayload(strings.Repeat("x", 100_000)))
	if first, second := next[wsapi.Receipt](p), next[wsapi.Receipt](p); first.Result != wsapi.OK ||
		!strings.Contains(second.Error, "maxMessageSize is 300") {
		t.Errorf("%+v, %+v", first, second)
	}
	p.wantClosed(websocket.StatusMessageTooBig, "webSocketMaxTextFrameSize")

	p = r.open(producerOf + "t")
	authtest.Must(0, p.conn.Write(t.Context(), websocket.MessageBinary, []byte(withPayload("a"))))
	p.wantClosed(websocket.StatusUnsupportedData, "text messages")
	r.await(adminOf+"t/stats", "msgInCounter", "1")
}

func TestConnectionsAreCounted(t *testing.T) {
	for _, key := range []string{"brokerMaxConnections", "brokerMaxConnectionsPerIp"} {
		r := start(t, map[string]string{key: "1"})
		r.open(producerOf + "t")
		if _, status := r.dial(readerOf + "t"); status != http.StatusTooManyRequests {
			t.Error(key, status)
		}
	}
}

func TestTheServiceCanBeTurnedOff(t *testing.T) {
	if _, status := start(
		t, map[string]string{"webSocketServiceEnabled": "false"},
	).dial(producerOf + "t"); status != http.StatusNotFound {
		t.Error(status)
	}
}

func TestAnIdleConnectionIsClosedUnlessItAnswersPings(t *testing.T) {
	t.Parallel()
	start(t, map[string]string{"webSocketSessionIdleTimeoutMillis": "50"}).open(readerOf+"t").
		wantClosed(websocket.StatusGoingAway, "Idle timeout")

	r := start(t, map[string]string{"webSocketSessionIdleTimeoutMillis": "2900", "webSocketPingDurationSeconds": "1"})
	pings := make(chan struct{}, 100)
	//nolint:bodyclose // Dial does.
	conn, _, err := websocket.Dial(
		t.Context(),
		r.broker.AdminURL()+readerOf+"t",
		&websocket.DialOptions{
			OnPingReceived: func(context.Context, []byte) bool { pings <- struct{}{}; return true },
		},
	)
	authtest.Must(0, err)
	closed := conn.CloseRead(t.Context())
	for range 4 {
		select {
		case <-pings:
		case <-closed.Done():
			t.Fatal("it was closed")
		}
	}
}

func TestAStoppingBrokerAnswersAllThatItStores(t *testing.T) {
	dir := t.TempDir()
	r := startIn(t, dir, nil)
	r.do("PUT", adminOf+"t/subscription/s", "")
	p := r.open(producerOf + "t")
	for range 500 {
		p.send(withPayload("a"))
	}
	receipts := make(chan int)
	go func() {
		count := 0
		for text, err := p.read(); err == nil; text, err = p.read() {
			count += strings.Count(string(text), `"ok"`)
		}
		receipts <- count
	}()
	authtest.Must(0, r.broker.Close())
	startIn(t, dir, nil).await(adminOf+"t/stats", "subscriptions/s/msgBacklog", fmt.Sprint(<-receipts))
}

func TestASendWaitsForTheRateUntilItsTimeOut(t *testing.T) {
	r := start(t, nil)
	r.do("POST", "/admin/v2/namespaces/public/default/publishRate",
		`{"publishThrottlingRateInMsg":-1,"publishThrottlingRateInByte":1}`)
	impatient := r.open(producerOf + "t?sendTimeoutMillis=1")
	impatient.publish(strings.Repeat("x", 10_000))
	impatient.send(withPayload("late"))
	if receipt := next[wsapi.Receipt](impatient); receipt.Result != wsapi.NotPublished ||
		!strings.Contains(receipt.Error, "publish rate") {
		t.Errorf("%+v", receipt)
	}
	patient := r.open(producerOf + "t")
	patient.send(withPayload("waits"))
	r.do("DELETE", "/admin/v2/namespaces/public/default/publishRate", "")
	if receipt := next[wsapi.Receipt](patient); receipt.Result != wsapi.OK {
		t.Errorf("%+v", receipt)
	}
}

func TestAParameterThatWouldDoNothingIsRefusedOrNamed(t *testing.T) {
	r := start(t, nil)
	r.do("PUT", adminOf+"p/partitions", "2")
	for _, path := range []string{
		producerOf + "t?messageRoutingMode=CustomPartition", producerOf + "t?batchingEnabled=maybe", producerOf + "t?x=%zz", producerOf + "a/b",
		consumerOf + "t/s?maxRedeliverCount=1", consumerOf + "t/s?cryptoFailureAction=IGNORE", consumerOf + "t/s?pullMode=1",
		consumerOf + "t/s?subscriptionType=Shared&maxRedeliverCount=1&deadLetterTopic=t",
		readerOf + "p?messageId=CAMQADAA", "/ws/v3/consumer/s", "/ws/v3/consumer/s?topics=t&topicsPattern=t", "/ws/v3/consumer/s?topicsPattern=a)(b",
		"/ws/v2/producer/durable/public/default/t",
	} {
		if _, status := r.dial(path); status != http.StatusBadRequest {
			t.Error(path, status)
		}
	}
	r.await("/admin/v2/persistent/public/default/t/stats", "subscriptions", "null")
	//nolint:bodyclose // Dial does.
	conn, response, err := websocket.Dial(t.Context(), r.broker.AdminURL()+readerOf+"t?pullMode=true&token=secret", nil)
	authtest.Must(0, err)
	authtest.Must(0, conn.CloseNow())
	if got := response.Header.Get(api.WarningHeader); got != `unknown query parameters have no effect: ["pullMode"]` {
		t.Error(got)
	}
	if status, _ := r.request("GET", producerOf+"t", ""); status != http.StatusMethodNotAllowed {
		t.Error("without an upgrade:", status)
	}
}
