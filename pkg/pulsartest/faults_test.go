package pulsartest_test

import (
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

// sendAsync returns where the outcome will come.
func (a application) sendAsync(text string) <-chan error {
	outcome := make(chan error, 1)
	message := &pulsar.ProducerMessage{Payload: []byte(text)}
	a.producer.SendAsync(
		a.ctx,
		message,
		func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) { outcome <- err },
	)
	return outcome
}

// wantUnconfirmed is for a message that has been delivered. An acknowledgement goes to and fro on the connection that
// the producer shares, so a receipt that was not held back would have come by then.
func (a application) wantUnconfirmed(message pulsar.Message, outcome <-chan error) {
	a.t.Helper()
	must(0, a.consumer.Ack(message))
	select {
	case err := <-outcome:
		a.t.Fatalf("the send has ended, with %v", err)
	default:
	}
}

func (a application) wantConfirmed(outcome <-chan error) {
	a.t.Helper()
	select {
	case err := <-outcome:
		must(0, err)
	case <-a.ctx.Done():
		a.t.Fatal("the send was not confirmed")
	}
}

func TestADelayedReceiptComesWhenItsDelayEnds(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*pulsartest.Broker){
		"advance": func(b *pulsartest.Broker) { b.Advance(time.Minute) },
		"timer":   func(b *pulsartest.Broker) { b.Advance(time.Minute - 2*time.Second) },
		"zero":    func(b *pulsartest.Broker) { b.DelayReceipts(0) },
		"restart": (*pulsartest.Broker).Restart,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := pulsartest.Start(t)
			app := connect(t, b)
			b.Topic("orders").DelayReceipts(time.Hour)
			outcome := app.sendAsync("slow")
			message := app.want("slow")
			b.Advance(59 * time.Minute)
			app.wantUnconfirmed(message, outcome)
			end(b)
			app.wantConfirmed(outcome)
		})
	}
}

func TestALostReceiptMakesADuplicateUnlessTheBrokerDeduplicates(t *testing.T) {
	t.Parallel()
	for _, deduplicates := range []bool{false, true} {
		b := pulsartest.Start(t, pulsartest.WithSetting("brokerDeduplicationEnabled", strconv.FormatBool(deduplicates)))
		app := connect(t, b)
		b.LoseReceipts(1)
		outcome := app.sendAsync("once")
		app.wantUnconfirmed(app.want("once"), outcome)
		b.DropConnections()
		app.wantConfirmed(outcome)
		must(0, app.send("next", 0))
		if !deduplicates {
			app.want("once")
		}
		app.want("next")
	}
}

func TestAConnectionThatWaitsForDelayedReceiptsCanBeDropped(t *testing.T) {
	t.Parallel()
	// With one send on its way, the broker reads no more from the connection.
	b := pulsartest.Start(t, pulsartest.WithSetting("maxPendingPublishRequestsPerConnection", "1"))
	app := connect(t, b)
	must(0, app.send("first", 0))
	app.want("first")
	b.DelayReceipts(time.Hour)
	outcome := app.sendAsync("held")
	app.want("held")
	b.DropConnections()
	b.DelayReceipts(0)
	app.wantConfirmed(outcome)
}

func TestAFaultOnOneTopicSparesTheOthers(t *testing.T) {
	t.Parallel()
	b := pulsartest.Start(t)
	app := connect(t, b)
	other := b.Topic("invoices")
	other.FailPublishes(1)
	other.LoseReceipts(1)
	other.DelayReceipts(time.Hour)
	must(0, app.send("open", 0))
	app.want("open")
	other.DropConnections()
	must(0, app.send("next", 0))
	app.want("next")
	b.Topic("orders").DropConnections()
	app.want("open")
}

func TestControlsThatComeAtOnceAllEnd(t *testing.T) {
	t.Parallel()
	b := pulsartest.Start(t, pulsartest.WithSetting("testControlsEnabled", "true"))
	post := func(control string) (int, error) {
		request := must(http.NewRequest(http.MethodPost, b.AdminURL()+"/pulsarkit/v1/test/"+control, nil))
		response, err := new(http.Transport).RoundTrip(request)
		if err != nil {
			return 0, err
		}
		return response.StatusCode, response.Body.Close()
	}
	var callers sync.WaitGroup
	for _, control := range []string{"reset", "restart", "advance?length=1h", "drop-connections"} {
		callers.Go(func() {
			for range 5 {
				// A request that has not been read when the server stops is cut off.
				if status, err := post(control); err == nil && status >= 300 {
					t.Errorf("%s: status %d", control, status)
				}
			}
		})
	}
	b.Reset()
	callers.Wait()
	if status, err := post("reset"); err != nil || status != http.StatusOK {
		t.Errorf("the last reset: status %d, %v", status, err)
	}
}
