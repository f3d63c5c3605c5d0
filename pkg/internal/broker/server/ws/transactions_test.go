package ws_test

import (
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
)

func TestConsumersAndReadersGetOnlyWhatIsCommitted(t *testing.T) {
	r := start(t, map[string]string{"transactionCoordinatorEnabled": "true"})
	library := authtest.Must(
		pulsar.NewClient(
			pulsar.ClientOptions{URL: r.broker.ServiceURL(), Logger: log.DefaultNopLogger(), EnableTransaction: true},
		),
	)
	defer library.Close()
	producer := authtest.Must(library.CreateProducer(pulsar.ProducerOptions{Topic: "t", DisableBatching: true}))
	begin := func(text string) pulsar.Transaction {
		txn := authtest.Must(library.NewTransaction(time.Hour))
		authtest.Must(producer.Send(t.Context(), &pulsar.ProducerMessage{Payload: []byte(text), Transaction: txn}))
		return txn
	}
	// A queue of one would stall if an entry that is held back took its place.
	clients := []client{
		r.open(consumerOf + "t/alone?receiverQueueSize=1"),
		r.open(consumerOf + "t/shared?subscriptionType=Shared"),
		r.open(readerOf + "t?receiverQueueSize=1"),
	}
	want := func(texts ...string) {
		t.Helper()
		for _, c := range clients {
			for _, text := range texts {
				c.ack(c.take(text))
			}
		}
	}
	plain := r.open(producerOf + "t")
	plain.publish("first")
	authtest.Must(0, begin("aborted").Abort(t.Context()))
	abortedLater := begin("aborted later")
	committedLater := begin("committed")
	plain.publish("held back")
	clients = append(clients, r.open(readerOf+"t?messageId=earliest"))
	want("first")

	authtest.Must(0, abortedLater.Abort(t.Context()))
	authtest.Must(0, committedLater.Commit(t.Context()))
	plain.publish("last")
	want("committed", "held back", "last")
	for _, name := range []string{"alone", "shared"} {
		r.await(adminOf+"t/stats", "subscriptions/"+name+"/msgBacklog", "0")
	}
}
