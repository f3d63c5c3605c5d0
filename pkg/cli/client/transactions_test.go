package client_test

import (
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"

	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

func TestTheEndIsTheLastCommittedMessageBeforeAnOpenTransaction(t *testing.T) {
	t.Parallel()
	url := pulsartest.Start(t, pulsartest.WithSetting("transactionCoordinatorEnabled", "true")).ServiceURL()
	library := must(
		pulsar.NewClient(pulsar.ClientOptions{URL: url, Logger: log.DefaultNopLogger(), EnableTransaction: true}),
	)
	defer library.Close()
	producer := must(library.CreateProducer(pulsar.ProducerOptions{Topic: "t", DisableBatching: true}))
	begin := func(texts ...string) pulsar.Transaction {
		txn := must(library.NewTransaction(time.Hour))
		for _, text := range texts {
			must(producer.Send(t.Context(), &pulsar.ProducerMessage{Payload: []byte(text), Transaction: txn}))
		}
		return txn
	}
	want := func(all, last, unconsumed []string) {
		t.Helper()
		run(t, "--url", url, "read", "t", "--to-end", "--output", "raw").wantLines(t, all...)
		run(t, "--url", url, "read", "t", "--last", "2", "--output", "raw").wantLines(t, last...)
		for _, kind := range []string{"Exclusive", "Shared"} {
			run(t, "--url", url, "consume", "t", "-s", kind, "-t", kind, "-p", "Earliest", "--to-end", "--output",
				"raw").wantLines(t, unconsumed...)
		}
	}

	must(0, begin("aborted").Abort(t.Context()))
	want(nil, nil, nil)
	must(0, begin("a", "b").Commit(t.Context()))
	must(0, begin("aborted", "aborted").Abort(t.Context()))
	must(0, begin("c").Commit(t.Context()))
	must(0, begin("aborted").Abort(t.Context()))
	open := begin("d")
	run(t, "--url", url, "produce", "t", "-m", "e")
	want([]string{"a", "b", "c"}, []string{"b", "c"}, []string{"a", "b", "c"})
	must(0, open.Commit(t.Context()))
	want([]string{"a", "b", "c", "d", "e"}, []string{"d", "e"}, []string{"d", "e"})
}
