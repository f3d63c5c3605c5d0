package admin

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	pulsarlog "github.com/apache/pulsar-client-go/pulsar/log"

	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

// withTwoTransactions returns a broker on which (0,0) was aborted, and (0,1) is open. Each has sent one message to out,
// and the open one has acknowledged the second of in's three, after the first was acknowledged plainly.
func withTwoTransactions(t *testing.T) (b *pulsartest.Broker, ledgers *strings.Replacer) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	b = pulsartest.Start(t, pulsartest.WithSetting("transactionCoordinatorEnabled", "true"))
	client, err := pulsar.NewClient(
		pulsar.ClientOptions{URL: b.ServiceURL(), Logger: pulsarlog.DefaultNopLogger(), EnableTransaction: true},
	)
	check(err)
	t.Cleanup(client.Close)
	send := func(topic string, in pulsar.Transaction) (ledger string) {
		producer, err := client.CreateProducer(pulsar.ProducerOptions{Topic: topic, DisableBatching: true})
		check(err)
		defer producer.Close()
		id, err := producer.Send(t.Context(), &pulsar.ProducerMessage{Transaction: in})
		check(err)
		ledger, _, _ = strings.Cut(id.String(), ":")
		return ledger
	}
	consumer, err := client.Subscribe(pulsar.ConsumerOptions{Topic: "in", SubscriptionName: "s", AckWithResponse: true})
	check(err)
	next := func() pulsar.Message {
		send("in", nil)
		message, err := consumer.Receive(t.Context())
		check(err)
		return message
	}
	aborted, err := client.NewTransaction(time.Hour)
	check(err)
	send("out", aborted)
	check(aborted.Abort(t.Context()))
	open, err := client.NewTransaction(time.Hour)
	check(err)
	check(consumer.Ack(next()))
	check(consumer.AckWithTxn(next(), open))
	advertised := strings.Replace(b.ServiceURL(), "127.0.0.1", "localhost", 1)
	return b, strings.NewReplacer("$IN", send("in", nil), "$OUT", send("out", open), "$URL", advertised)
}

// The fields and their order are those of Apache's classes, such as TransactionMetadata and TransactionBufferStats.
func TestEachTransactionsCommandReportsTheBundledBrokersState(t *testing.T) {
	b, values := withTwoTransactions(t)
	const (
		recovery    = `"recoverStartTime" : TIME, "recoverEndTime" : TIME`
		coordinator = "TransactionCoordinatorStats(state=Ready, leastSigBits=1, lowWaterMark=0, ongoingTxnSize=1, recoverStartTime=TIME, recoverEndTime=TIME)"
		in, out     = "persistent://public/default/in", "persistent://public/default/out"
		position    = "position-stats-in-pending-ack -t in -s s -l $IN -e "
		noLedgers   = "no ledgers to describe"
	)
	times := regexp.MustCompile(`\d{13}`)
	for _, c := range []struct{ args, want, failure string }{
		{args: "coordinators-list", want: "0 $URL"},
		{args: "coordinator-stats", want: "0 " + coordinator},
		{args: "coordinator-stats -c 0", want: `{ "state" : "Ready", "leastSigBits" : 1, "lowWaterMark" : 0, "ongoingTxnSize" : 1, ` + recovery + " }"},
		{args: "coordinator-stats -c 1", failure: "Transaction coordinator not found"},
		{args: "transaction-metadata -m 0 -l 1", want: `{ "txnId" : "(0,1)", "status" : "OPEN", "openTimestamp" : TIME, "timeoutAt" : 3600000, ` +
			`"producedPartitions" : { "` + out + `" : { "startPosition" : "$OUT:2", "aborted" : false } }, "ackedPartitions" : { "` + in + `" : { "s" : { } } } }`},
		{args: "transaction-metadata -m 0 -l 0", failure: "not found"},
		{args: "slow-transactions -t 30m"},
		{args: "slow-transactions -t 0s -c 0", want: "(0,1) TransactionMetadata(txnId=(0,1), status=OPEN, openTimestamp=TIME, timeoutAt=3600000, " +
			"producedPartitions={" + out + "=TransactionInBufferStats(startPosition=$OUT:2, aborted=false)}, " +
			"ackedPartitions={" + in + "={s=TransactionInPendingAckStats(cumulativeAckPosition=null)}}, owner=null)"},
		{args: "transaction-buffer-stats -t out -l", want: `{ "state" : "Ready", "maxReadPosition" : "$OUT:1", "lastSnapshotTimestamps" : TIME, ` +
			`"lowWaterMarks" : { "0" : 0 }, "ongoingTxnSize" : 1, ` + recovery + `, "totalAbortedTransactions" : 1, "snapshotType" : "Single" }`},
		{args: "transaction-buffer-stats -t in", want: `{ "state" : "NoSnapshot", "maxReadPosition" : "$IN:2", "lastSnapshotTimestamps" : 0, ` +
			`"ongoingTxnSize" : 0, ` + recovery + `, "totalAbortedTransactions" : 0, "snapshotType" : "Single" }`},
		{args: "transaction-in-buffer-stats -t out -m 0 -l 0", want: `{ "aborted" : true }`},
		{args: "transaction-in-buffer-stats -t out -m 0 -l 1", want: `{ "startPosition" : "$OUT:2", "aborted" : false }`},
		{args: "pending-ack-stats -t in -s s", want: `{ "state" : "Ready", "ongoingTxnSize" : 1, ` + recovery + " }"},
		{args: "pending-ack-stats -t in -s other", failure: "not found"},
		{args: "transaction-in-pending-ack-stats -t in -s s -m 0 -l 1", want: "{ }"},
		{args: position + "0", want: `{ "state" : "MarkDelete" }`},
		{args: position + "1", want: `{ "state" : "PendingAck" }`},
		{args: position + "1 -b 1", want: `{ "state" : "InvalidPosition" }`},
		{args: position + "2", want: `{ "state" : "NotInPendingAck" }`},
		{args: "coordinator-internal-stats -c 0", failure: noLedgers},
		{args: "buffer-snapshot-internal-stats -t out", failure: noLedgers},
		{args: "pending-ack-internal-stats -t in -s s", failure: noLedgers},

		{args: "abort-transaction -m 0 -l 1"},
		{args: "abort-transaction -m 0 -l 1", failure: "not found"},
		{args: "transaction-in-buffer-stats -t out -m 0 -l 1", want: `{ "aborted" : true }`},
		{args: position + "1", want: `{ "state" : "NotInPendingAck" }`},
		{args: "scale-transactionCoordinators -r 2"},
		{args: "scale-transactionCoordinators -r 2", failure: "should be more than the current number"},
		{args: "coordinators-list", want: "0 $URL 1 $URL"},
	} {
		t.Run(c.args, func(t *testing.T) {
			got := run(t, strings.Fields("--admin-url="+b.AdminURL()+" transactions "+values.Replace(c.args))...)
			if c.failure != "" {
				got.wantFailure(t, c.failure)
				return
			}
			got.stdout = times.ReplaceAllString(strings.Join(strings.Fields(got.stdout), " "), "TIME")
			got.wantOutput(t, values.Replace(c.want))
		})
	}
}
