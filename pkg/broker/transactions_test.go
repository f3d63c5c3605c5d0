package broker_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"

	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

func TestOnlyCommittedMessagesAreReadAndReplicated(t *testing.T) {
	b := sites(t, "b")[0]
	a := site{
		t,
		pulsartest.Start(t, pulsartest.WithSetting("clusterName", "a"),
			pulsartest.WithSetting("transactionCoordinatorEnabled", "true")),
		"a",
	}
	a.call(http.MethodPut, "clusters/b", b.record())
	a.call(http.MethodPost, "tenants/public", `{"allowedClusters":["a","b"]}`)
	a.call(http.MethodPut, "namespaces/public/geo", `{"replication_clusters":["a","b"]}`)

	client, err := pulsar.NewClient(
		pulsar.ClientOptions{URL: a.ServiceURL(), Logger: log.DefaultNopLogger(), EnableTransaction: true},
	)
	a.check(err)
	defer client.Close()
	producer, err := client.CreateProducer(pulsar.ProducerOptions{Topic: "public/geo/t", SendTimeout: -1})
	a.check(err)
	send := func(txn pulsar.Transaction, text string) {
		_, err := producer.Send(t.Context(), &pulsar.ProducerMessage{Payload: []byte(text), Transaction: txn})
		a.check(err)
	}
	begin := func(text string) pulsar.Transaction {
		txn, err := client.NewTransaction(time.Hour)
		a.check(err)
		send(txn, text)
		return txn
	}

	send(nil, "first")
	timedOut := begin("timed out")
	a.check(begin("aborted").Abort(t.Context()))
	a.check(begin("committed").Commit(t.Context()))
	send(nil, "last") // Its SEND still names the transaction before.
	a.await("the first has been sent", func() bool { return a.replication("t", "b").Backlog == 6 })
	a.want("first")
	b.want("first")

	a.Advance(time.Hour)
	if err := timedOut.Commit(t.Context()); err == nil {
		t.Error("a transaction was committed after its time")
	}
	a.awaitCaughtUp("t", b)
	a.want("first", "committed", "last")
	b.want("first", "committed", "last")
}
