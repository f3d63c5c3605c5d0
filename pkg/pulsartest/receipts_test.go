package pulsartest_test

import (
	"sync"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"

	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

func officialClient(t *testing.T, b *pulsartest.Broker, options pulsar.ClientOptions) pulsar.Client {
	t.Helper()
	options.URL = b.ServiceURL()
	options.Logger = log.DefaultNopLogger()
	official := must(pulsar.NewClient(options))
	t.Cleanup(official.Close)
	return official
}

func TestConcurrentAndDelayedSendsOfTheGoClientAreAllKept(t *testing.T) {
	b := pulsartest.Start(t, pulsartest.WithSetting("brokerDeduplicationEnabled", "true"))
	official := officialClient(t, b, pulsar.ClientOptions{})
	for _, unbatched := range []bool{true, false} {
		producer := must(official.CreateProducer(pulsar.ProducerOptions{Topic: "t", DisableBatching: unbatched}))
		for range 100 { // These show the broker that the producer does not wait for each receipt.
			producer.SendAsync(
				t.Context(),
				new(pulsar.ProducerMessage),
				func(pulsar.MessageID, *pulsar.ProducerMessage, error) {},
			)
		}
		var sends sync.WaitGroup
		for sender := range 16 {
			sends.Go(func() {
				for range 50 {
					message := &pulsar.ProducerMessage{Payload: []byte("x"), DeliverAfter: time.Duration(sender % 2)}
					id, err := producer.Send(t.Context(), message)
					if err != nil || id.EntryID() < 0 {
						t.Errorf("unbatched %t: a new message got the id %v, and the error %v", unbatched, id, err)
						return
					}
				}
			})
		}
		sends.Wait()
		producer.Close()
	}
}

func TestAPlainSendSoonAfterATimedOutTransactionIsNotConfirmedAndDropped(t *testing.T) {
	b := pulsartest.Start(t, pulsartest.WithSetting("transactionCoordinatorEnabled", "true"))
	official := officialClient(t, b, pulsar.ClientOptions{EnableTransaction: true})
	producer := must(official.CreateProducer(pulsar.ProducerOptions{Topic: "t"}))
	txn := must(official.NewTransaction(time.Minute))
	must(producer.Send(t.Context(), &pulsar.ProducerMessage{Payload: []byte("in it"), Transaction: txn}))
	b.Advance(2 * time.Minute)
	if id, err := producer.Send(t.Context(), &pulsar.ProducerMessage{Payload: []byte("plain")}); err == nil {
		t.Errorf("a send that cannot be told from a late part of the transaction was confirmed as %v", id)
	}
}
