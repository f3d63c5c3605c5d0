package pulsartest_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"

	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

// application is a producer and a consumer that live through what a test does to the broker.
type application struct {
	t        *testing.T
	ctx      context.Context
	producer pulsar.Producer
	consumer pulsar.Consumer
}

func connect(t *testing.T, b *pulsartest.Broker) application {
	t.Helper()
	client := must(pulsar.NewClient(pulsar.ClientOptions{URL: b.ServiceURL(), Logger: log.DefaultNopLogger()}))
	t.Cleanup(client.Close)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	return application{
		t,
		ctx,
		must(client.CreateProducer(pulsar.ProducerOptions{Topic: "orders"})),
		must(
			client.Subscribe(
				pulsar.ConsumerOptions{
					Topic:            "orders",
					SubscriptionName: "s",
					Type:             pulsar.Shared,
					AckWithResponse:  true,
				},
			),
		),
	}
}

func (a application) send(text string, delay time.Duration) error {
	_, err := a.producer.Send(a.ctx, &pulsar.ProducerMessage{Payload: []byte(text), DeliverAfter: delay})
	return err
}

func (a application) want(text string) pulsar.Message {
	a.t.Helper()
	message, err := a.consumer.Receive(a.ctx)
	if err != nil || string(message.Payload()) != text {
		a.t.Fatalf("got %v, %v; want %s", message, err, text)
	}
	return message
}

func TestADelayCountsFromItsSendOnTheBrokersClock(t *testing.T) {
	t.Parallel()
	b := pulsartest.Start(t)
	app := connect(t, b)
	for range 2 {
		must(0, app.send("later", time.Hour))
		b.Advance(59 * time.Minute)
		must(0, app.send("now", 0))
		app.want("now")
		b.Advance(time.Minute)
		app.want("later")
	}
}

func TestAFailedPublishReachesItsSenderAndIsNotStored(t *testing.T) {
	t.Parallel()
	b := pulsartest.Start(t)
	app := connect(t, b)
	b.FailPublishes(2)
	for range 2 {
		if err := app.send("lost", 0); !errors.Is(err, pulsar.ErrProducerBlockedQuotaExceeded) {
			t.Fatalf("the send ended with %v", err)
		}
	}
	must(0, app.send("kept", 0))
	app.want("kept")
}

func TestClientsComeBackForWhatTheyHadNotAcknowledged(t *testing.T) {
	t.Parallel()
	for name, cut := range map[string]func(*pulsartest.Broker){"drop": (*pulsartest.Broker).DropConnections, "restart": (*pulsartest.Broker).Restart} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := pulsartest.Start(t)
			app := connect(t, b)
			must(0, errors.Join(app.send("done", 0), app.send("open", 0)))
			must(0, app.consumer.Ack(app.want("done")))
			app.want("open")
			cut(b)
			app.want("open")
			must(0, app.send("new", 0))
			app.want("new")
		})
	}
}

// complaints is a test that only notes its errors.
type complaints struct {
	testing.TB
	count int
}

func (c *complaints) Errorf(string, ...any) { c.count++ }

func TestAControlThatCannotWorkFailsTheTest(t *testing.T) {
	tb := &complaints{TB: t}
	b := pulsartest.Start(tb)
	b.Advance(-time.Second)
	b.FailPublishes(-1)
	must(0, b.Close())
	b.Restart()
	if tb.count != 3 {
		t.Errorf("%d complaints, want 3", tb.count)
	}
	// Close has released the port.
	must(0, must(net.Listen("tcp", strings.TrimPrefix(b.AdminURL(), "http://"))).Close())
}
