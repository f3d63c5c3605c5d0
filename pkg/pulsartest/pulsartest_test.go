package pulsartest_test

import (
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"

	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheOfficialClientFindsItsMessageInTheNextBrokerOnTheDirectory(t *testing.T) {
	options := []pulsartest.Option{
		pulsartest.WithDir(t.TempDir()),
		pulsartest.WithSetting("allowAutoTopicCreationType", "partitioned"),
	}
	first := pulsartest.Start(t, options...)
	client := must(pulsar.NewClient(pulsar.ClientOptions{URL: first.ServiceURL(), Logger: log.DefaultNopLogger()}))
	producer := must(client.CreateProducer(pulsar.ProducerOptions{Topic: "orders"}))
	sent := must(producer.Send(t.Context(), &pulsar.ProducerMessage{Payload: []byte("hello")}))
	client.Close()
	must(0, first.Close())

	client = must(
		pulsar.NewClient(
			pulsar.ClientOptions{URL: pulsartest.Start(t, options...).ServiceURL(), Logger: log.DefaultNopLogger()},
		),
	)
	defer client.Close()
	consumer := must(client.Subscribe(pulsar.ConsumerOptions{
		Topic: "orders", SubscriptionName: "s", SubscriptionInitialPosition: pulsar.SubscriptionPositionEarliest,
	}))
	got := must(consumer.Receive(t.Context()))
	if string(got.Payload()) != "hello" || got.ID().LedgerID() != sent.LedgerID() ||
		got.Topic() != "persistent://public/default/orders-partition-0" {
		t.Errorf("got %q as %s on %s, sent as %s", got.Payload(), got.ID(), got.Topic(), sent)
	}
}
