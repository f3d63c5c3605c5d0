package pulsarscript_test

// These are the examples of docs/testing.md, word for word.

import (
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest/pulsarscript"
)

func TestReminder(t *testing.T) {
	b := pulsartest.Start(t, pulsartest.WithSetting("brokerDeleteInactiveTopicsEnabled", "false"))
	client, _ := pulsar.NewClient(pulsar.ClientOptions{URL: b.ServiceURL()})
	defer client.Close()
	options := pulsar.ConsumerOptions{Topic: "reminders", SubscriptionName: "s", Type: pulsar.Shared}
	consumer, _ := client.Subscribe(options)
	producer, _ := client.CreateProducer(pulsar.ProducerOptions{Topic: "reminders"})
	reminder := &pulsar.ProducerMessage{Payload: []byte("pay"), DeliverAfter: 24 * time.Hour}

	b.FailPublishes(1)
	if _, err := producer.Send(t.Context(), reminder); err == nil {
		t.Fatal("the first send succeeded")
	}
	if _, err := producer.Send(t.Context(), reminder); err != nil {
		t.Fatal(err)
	}
	b.Advance(24 * time.Hour)
	if _, err := consumer.Receive(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestMain(m *testing.M) { testscript.Main(m, pulsarscript.Programs()) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: pulsarscript.Setup, Cmds: pulsarscript.Commands()})
}
