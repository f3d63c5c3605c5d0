package admin

import (
	"cmp"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

const transactionsRoot = "/admin/v3/transactions"

func transactionCommands() []command {
	return slices.Concat(coordinatorCommands(), topicTransactionCommands())
}

func transactionID() flags {
	return flags{
		cmdline.Int64("-m,--most-sig-bits", "The first part of the transaction's id, which is its coordinator").
			Required(),
		cmdline.Int64("-l,--least-sig-bits", "The second part").Required(),
	}
}

func coordinatorCommands() []command {
	const get, post = "GET " + transactionsRoot, "POST " + transactionsRoot
	only := cmdline.Int32("-c,--coordinator-id", "Only this coordinator")
	coordinator := cmdline.Int32("-c,--coordinator-id", "The coordinator").Required()
	metadata := cmdline.Bool("-m,--metadata", "Add each ledger's metadata")
	age := cmdline.Millis("-t,--time", "How long a transaction must have been open").Required()
	count := cmdline.Int32("-r,--replicas", "The new number, which cannot be smaller").
		Required().
		Check(positive[int32]("Number of transaction coordinators"))
	return []command{
		{
			Name: "coordinators-list", Short: "List the coordinators and their brokers", Call: get + "/coordinators",
			Print: parsed(func(out output.Printer, list output.Value) error {
				for i, item := range list.Items {
					list.Items[i].Key = item.Field("id").Text
				}
				return printByNumber(
					out,
					list,
					func(item output.Value) string { return item.Field("brokerServiceUrl").Java() },
				)
			}),
		},
		{
			Name:  "coordinator-stats",
			Short: "Show the state of each coordinator",
			Flags: flags{only},
			Call:  get + "/coordinatorStats?coordinatorId={-c}",
			Print: parsed(func(out output.Printer, stats output.Value) error {
				if only.Given {
					return out.JSON(stats)
				}
				return printByNumber(
					out,
					stats,
					func(one output.Value) string { return one.JavaObject("TransactionCoordinatorStats") },
				)
			}),
		},
		{
			Name:  "coordinator-internal-stats",
			Short: "Show the ledgers of a coordinator's log",
			Flags: flags{coordinator, metadata},
			Call:  get + "/coordinatorInternalStats/{-c}?metadata={--metadata}",
			Print: asJSON,
		},
		{
			Name: "scale-transactionCoordinators", Short: "Raise the number of coordinators", Flags: flags{count},
			Call: post + "/transactionCoordinator/replicas", Body: valueOf(count),
		},
		{
			Name:    "slow-transactions",
			Short:   "List the transactions that have been open for long",
			Flags:   flags{age, only},
			Example: "pulsar-admin transactions slow-transactions --time 5m",
			Call:    get + "/slowTransactions/{--time}?coordinatorId={-c}",
			Print:   asMapOf(describeTransaction),
		},
		{
			Name: "transaction-metadata", Short: "Show a transaction's state and topics", Flags: transactionID(),
			Call: get + "/transactionMetadata/{-m}/{-l}", Print: asJSON,
		},
		{
			Name:  "abort-transaction",
			Short: "Abort a transaction",
			Flags: transactionID(),
			Call:  post + "/abortTransaction/{-m}/{-l}",
		},
	}
}

// printByNumber prints a map whose keys are numbers, so that 10 follows 9.
func printByNumber(out output.Printer, entries output.Value, format func(output.Value) string) error {
	slices.SortFunc(
		entries.Items,
		func(a, b output.Value) int { return cmp.Or(len(a.Key)-len(b.Key), cmp.Compare(a.Key, b.Key)) },
	)
	return out.Entries(entries, format)
}

func describeTransaction(txn output.Value) string {
	object := func(class string, fields ...string) func(output.Value) output.Value {
		return func(v output.Value) output.Value { return output.Text(v.Pick(fields...).JavaObject(class)) }
	}
	produced := txn.Field("producedPartitions").Each(object("TransactionInBufferStats", "startPosition", "aborted"))
	acked := txn.Field("ackedPartitions").Each(func(subscriptions output.Value) output.Value {
		return subscriptions.Each(object("TransactionInPendingAckStats", "cumulativeAckPosition"))
	})
	return txn.With("producedPartitions", produced).With("ackedPartitions", acked).
		Pick("txnId", "status", "openTimestamp", "timeoutAt", "producedPartitions", "ackedPartitions", "owner").
		JavaObject("TransactionMetadata")
}

// topicTransactionCommands show what transactions have left in a topic's buffer,
// or among a subscription's pending acknowledgements.
func topicTransactionCommands() []command {
	topic := cmdline.New("-t,--topic", "topic", "The topic", parseTopic).Required()
	under := func(route string) target {
		return target{resolve: func(c *call) error {
			c.path = transactionsRoot + "/" + route + "/" + rest.BarePath(topic.Value)
			return nil
		}}
	}
	subscription := cmdline.String("-s,--sub-name,--subscription-name", "The subscription").Required()
	metadata := cmdline.Bool("-m,--metadata", "Add each ledger's metadata")
	lowWater := cmdline.Bool("-l,--low-water-mark", "Add each coordinator's oldest open transaction")
	segments := cmdline.Bool("-s,--segment-stats", "Add the segments of the snapshot")
	position := flags{
		cmdline.Int64("-l,--ledger-id", "The first part of the message's id").Required(),
		cmdline.Int64("-e,--entry-id", "The second part").Required(),
		cmdline.Int32("-b,--batch-index", "Its place in its batch"),
	}
	return []command{
		{
			Name:  "transaction-buffer-stats",
			Short: "Show a topic's transaction buffer",
			On:    under("transactionBufferStats"),
			Flags: flags{topic, lowWater, segments},
			Call:  "GET ~?lowWaterMarks={-l}&segmentStats={-s}",
			Print: asJSON,
		},
		{
			Name:  "buffer-snapshot-internal-stats",
			Short: "Show the ledgers of a topic's transaction snapshots",
			On:    under("transactionBufferInternalStats"),
			Flags: flags{topic, metadata},
			Call:  "GET ~?metadata={--metadata}",
			Print: asJSON,
		},
		{
			Name:  "transaction-in-buffer-stats",
			Short: "Show a transaction's part in a topic",
			On:    under("transactionInBufferStats"),
			Flags: append(transactionID(), topic),
			Call:  "GET ~/{-m}/{-l}",
			Print: asJSON,
		},
		{
			Name:  "pending-ack-stats",
			Short: "Show a subscription's pending acknowledgements",
			On:    under("pendingAckStats"),
			Flags: flags{topic, subscription, lowWater},
			Call:  "GET ~/{-s}?lowWaterMarks={-l}",
			Print: asJSON,
		},
		{
			Name:  "pending-ack-internal-stats",
			Short: "Show the ledgers of a subscription's pending acknowledgements",
			On:    under("pendingAckInternalStats"),
			Flags: flags{topic, subscription, metadata},
			Call:  "GET ~/{-s}?metadata={--metadata}",
			Print: asJSON,
		},
		{
			Name:  "transaction-in-pending-ack-stats",
			Short: "Show a transaction's part in a subscription",
			On:    under("transactionInPendingAckStats"),
			Flags: append(transactionID(), topic, subscription),
			Call:  "GET ~/{-s}/{-m}/{-l}",
			Print: asJSON,
		},
		{
			Name:  "position-stats-in-pending-ack",
			Short: "Show whether a message's acknowledgement is pending",
			On:    under("positionStatsInPendingAck"),
			Flags: append(
				flags{topic, subscription},
				position...),
			Call:  "GET ~/{-s}/{-l}/{-e}?batchIndex={-b}",
			Print: asJSON,
		},
	}
}
