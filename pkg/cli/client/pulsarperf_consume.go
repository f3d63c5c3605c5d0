package client

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// subscriptionFlags are those of consume and transaction.
type subscriptionFlags struct {
	names          *cmdline.Value[[]string]
	count, queue   *cmdline.Value[int32]
	kind, position *cmdline.Value[string]
	isReplicated   *cmdline.Value[bool]
}

func queueSizeFlag() *cmdline.Value[int32] {
	return cmdline.Int32("-q,--receiver-queue-size", "How many messages to fetch ahead").
		Check(between[int32](0, 1e6)).
		Default("1000")
}

func newSubscriptionFlags(kind, position string) subscriptionFlags {
	return subscriptionFlags{
		names: cmdline.List("-ss,--subscriptions", "The subscriptions; else sub"),
		count: workersFlag("-ns,--num-subscriptions",
			"With more than one, the subscriptions are NAME-0, NAME-1 and so on"),
		queue: queueSizeFlag(),
		kind:  subscriptionTypeFlag("-st,--subscription-type", "Their type").Default(kind),
		position: cmdline.Enum("-sp,--subscription-position", "Where they start if they are new", "Latest", "Earliest").
			Default(position),
		isReplicated: cmdline.Bool("-rs,--replicated", "Keep their positions in step across clusters"),
	}
}

func (f subscriptionFlags) all() []cmdline.Flag {
	return []cmdline.Flag{f.names, f.count, f.queue, f.kind, f.position, f.isReplicated}
}

// receivers has the options for each subscription.
func (f subscriptionFlags) receivers(topics []names.Topic) (all []messaging.ReceiverOptions, err error) {
	list := f.names.Value
	count := int(f.count.Value)
	if len(list) == 0 {
		list = []string{"sub"}
	}
	if base := list[0]; len(list) == 1 && count > 1 {
		list = nil
		for i := range count {
			list = append(list, fmt.Sprint(base, "-", i))
		}
	} else if f.count.Given && count != len(list) {
		return nil, cmdline.Usagef("--num-subscriptions is %d, but %d subscriptions are named", count, len(list))
	}
	for _, name := range list {
		all = append(all, messaging.ReceiverOptions{
			Topics: topics,
			Subscription: &messaging.Subscription{
				Name: name, Type: subscriptionType(f.kind.Value), IsDurable: true, IsReplicated: f.isReplicated.Value,
			},
			Start:       initialPosition(f.position.Value),
			QueueSize:   max(int(f.queue.Value), 1),
			Undecrypted: messaging.CryptoConsume,
		})
	}
	return all, nil
}

// perfConsumer is one run of pulsar-perf consume.
type perfConsumer struct {
	*perfTool
	topics, consumers, maxChunked *cmdline.Value[int32]
	messages, maxTransactions     *cmdline.Value[int64]
	rate                          *cmdline.Value[float64]
	privateKey, histogram         *cmdline.Value[string]
	acksOldestChunk               *cmdline.Value[bool]
	subscriptions                 subscriptionFlags
	transactions                  transactionFlags
}

func (t *perfTool) consumeCommand() *cmdline.Command {
	c := &perfConsumer{
		perfTool:        t,
		topics:          numTopicsFlag().Formerly("--num-topic"),
		consumers:       workersFlag("-n,--num-consumers", "How many consumers each subscription has"),
		messages:        countFlag("-m,--num-messages", "Stop after this many; 0 is no limit", 0).Default("0"),
		maxTransactions: countFlag("-ntxn", "Stop after this many transactions; 0 is no limit", 0).Default("0"),
		rate:            rateFlag().Check(between(0, 1e10)),
		privateKey: cmdline.Path("-v,--encryption-key-value-file",
			"The private key that decrypts the messages, in PEM form"),
		histogram: histogramFlag(),
		maxChunked: cmdline.Int32("-mc,--max_chunked_msg", "How many chunked messages may be incomplete; 0 means 100").
			Default("0"),
		acksOldestChunk: cmdline.Bool("-ac,--auto_ack_chunk_q_full",
			"Beyond that, acknowledge the oldest instead of leaving it"),
		subscriptions: newSubscriptionFlags("Exclusive", "Latest"),
		transactions:  newTransactionFlags(),
	}
	c.subscriptions.names.Formerly("-s").Formerly("--subscriber-name")
	return &cmdline.Command{
		Name:    "consume",
		Short:   "Receive and acknowledge messages, and report their rate and their age",
		Args:    []string{"topic..."},
		Example: "pulsar-perf consume load -time 60\npulsar-perf consume load -st Shared -n 4 -sp Earliest -m 1000000",
		Flags: slices.Concat(
			[]cmdline.Flag{
				c.topics,
				c.consumers,
				c.messages,
				c.maxTransactions,
				c.rate,
				c.privateKey,
				c.histogram,
				c.maxChunked,
				c.acksOldestChunk,
				cmdline.Bool("--batch-index-ack", "Acknowledge each message of a batch, as it always does"),
			},
			c.subscriptions.all(),
			c.transactions.all(),
			t.ignoring("--acks-delay-millis=", "-p,--receiver-queue-size-across-partitions=",
				"-aq,--auto-scaled-receiver-queue-size", "-pm,--pool-messages=",
				"-e,--expire_time_incomplete_chunked_messages="),
		),
		Run: c.consume,
	}
}

func (c *perfConsumer) consume(ctx context.Context, args []string) error {
	topics, err := perfTopics(args, c.topics)
	if err != nil {
		return err
	}
	receivers, err := c.subscriptions.receivers(topics)
	if err != nil {
		return err
	}
	if c.consumers.Value > 1 && c.subscriptions.kind.Value == "Exclusive" {
		return cmdline.Usagef("An Exclusive subscription has only one consumer: give another --subscription-type")
	}
	receivers = slices.Repeat(receivers, int(c.consumers.Value))
	meter := newLoadMeter(0, c.duration.Value)
	received := new(atomic.Int64)
	plan := c.transactions.plan()
	if plan != nil {
		plan.limit = c.maxTransactions.Value
	}
	var loads []func(*link) error
	for _, options := range receivers {
		options.MaxChunked = int(max(c.maxChunked.Value, 0))
		options.AcksOldestChunk = c.acksOldestChunk.Value
		options.Decryptor, err = newDecryptor(c.privateKey.Value)
		if err != nil {
			return err
		}
		load := &consumerLoad{
			options:      options,
			limit:        c.messages.Value,
			received:     received,
			pace:         pacer{rate: c.rate.Value / float64(len(receivers))},
			meter:        meter,
			startsAtOnce: true,
			transactions: plan.copy(),
		}
		loads = append(loads, load.load)
	}
	if err := c.begin(); err != nil {
		return err
	}
	report := perfReport{
		meter:         meter,
		histogramFile: c.histogram.Value,
		interval:      receivedInterval("Throughput received"),
	}
	report.closing = func(total *tally) string {
		return receivedClosing(
			total,
			fmt.Sprintf(" --- AckRate: %.1f msg/s --- ack failed 0 msg", total.perSecond(total.messages)),
		)
	}
	return c.run(ctx, report, func(l *link) error { return together(l, true, loads) })
}

func receivedInterval(title string) func(recent, total *tally) string {
	return func(recent, total *tally) string {
		return fmt.Sprintf("%s: %7d msg --- %.3f  msg/s --- %.3f Mbit/s  --- %s",
			title, total.messages, recent.perSecond(recent.messages), megabits(recent), latencyFigures(recent, false))
	}
}

func receivedClosing(total *tally, more string) string {
	return fmt.Sprintf(
		"Aggregated throughput stats --- %d records received --- %.3f msg/s --- %.3f Mbit/s%s\n"+
			"Aggregated latency stats --- %s",
		total.messages,
		total.perSecond(total.messages),
		megabits(total),
		more,
		latencyFigures(total, true),
	)
}

func (t *perfTool) readCommand() *cmdline.Command {
	var (
		count = numTopicsFlag().Formerly("--num-topic")
		start = cmdline.String("-m,--start-message-id", "Start after this: earliest, latest or ledgerId:entryId").
			Default("earliest")
		messages = countFlag("-n,--num-messages", "Stop after this many; 0 is no limit", 0).Default("0")
		rate     = rateFlag().Check(between(0, 1e10))
		queue    = queueSizeFlag()
	)
	return &cmdline.Command{
		Name:    "read",
		Short:   "Read messages without a subscription, and report their rate and their age",
		Args:    []string{"topic..."},
		Example: "pulsar-perf read load -n 1000000",
		Flags:   []cmdline.Flag{count, start, messages, rate, queue},
		Run: func(ctx context.Context, args []string) error {
			topics, err := perfTopics(args, count)
			if err != nil {
				return err
			}
			from, err := parseStart(start.Value, false)
			if err != nil {
				return err
			}
			load := &consumerLoad{
				options: messaging.ReceiverOptions{
					Topics:      topics,
					Start:       from,
					QueueSize:   max(int(queue.Value), 1),
					Undecrypted: messaging.CryptoConsume,
					Progress:    messaging.Progress{},
				},
				limit:        messages.Value,
				received:     new(atomic.Int64),
				pace:         pacer{rate: rate.Value},
				meter:        newLoadMeter(0, t.duration.Value),
				startsAtOnce: true,
			}
			if err := t.begin(); err != nil {
				return err
			}
			closing := func(total *tally) string { return receivedClosing(total, "") }
			return t.run(
				ctx,
				perfReport{meter: load.meter, interval: receivedInterval("Read throughput"), closing: closing},
				load.load,
			)
		},
	}
}

// perfTransactor is one run of pulsar-perf transaction.
type perfTransactor struct {
	*perfTool
	sources, targets           *cmdline.Value[[]string]
	threads                    *cmdline.Value[int32]
	limit, produced, consumed  *cmdline.Value[int64]
	rate                       *cmdline.Value[float64]
	timeout                    *cmdline.Value[time.Duration]
	aborts, usesNoTransactions *cmdline.Value[bool]
	subscriptions              subscriptionFlags
	partitions                 partitionFlags
}

func (t *perfTool) transactionCommand() *cmdline.Command {
	x := &perfTransactor{
		perfTool: t,
		sources:  cmdline.List("--topics-c", "The topics that each transaction consumes from").Required(),
		targets:  cmdline.List("--topics-p", "The topics that it produces to").Required(),
		threads:  workersFlag("-threads,--num-test-threads", "How many transactions run side by side"),
		limit:    countFlag("-ntxn,--number-txn", "Stop after this many; 0 is no limit", 0).Default("0"),
		produced: countFlag("-nmp,--numMessage-perTransaction-produce",
			"How many messages it sends to each topic", 0).Default("1"),
		consumed: countFlag("-nmc,--numMessage-perTransaction-consume",
			"How many it takes from each subscription", 0).Default("1"),
		rate: cmdline.Float("-txnRate", "Transactions a second; 0 is no limit").
			Check(between(0, 1e10)).
			Default("0"),
		timeout: cmdline.Length("-tto,--txn-timeout", "The seconds after which a transaction times out").
			Default("5"),
		aborts:             cmdline.Bool("-abort", "Abort each transaction instead of committing it"),
		usesNoTransactions: cmdline.Bool("--txn-disable", "Do the same without transactions, to compare"),
		subscriptions:      newSubscriptionFlags("Shared", "Earliest"),
		partitions:         newPartitionFlags(),
	}
	return &cmdline.Command{
		Name: "transaction", Short: "Consume and produce in transactions, and report their rate",
		Example: "pulsar-perf transaction --topics-c load --topics-p sink -ntxn 1000",
		Flags: append([]cmdline.Flag{
			x.sources,
			x.targets,
			x.threads,
			x.limit,
			x.produced,
			x.consumed,
			x.rate,
			x.timeout,
			x.aborts,
			x.usesNoTransactions,
			x.partitions.count,
			x.partitions.adminURL,
		}, x.subscriptions.all()...),
		Run: func(ctx context.Context, _ []string) error { return x.transact(ctx) },
	}
}

func (x *perfTransactor) newLoad(sources, targets []names.Topic) (*transactionLoad, error) {
	const payloadSize = 1024
	load := &transactionLoad{
		consumed: x.consumed.Value,
		produced: x.produced.Value,
		begun:    new(atomic.Int64),
		done:     new(atomic.Int64),
		limit:    x.limit.Value,
		pace:     pacer{rate: x.rate.Value / float64(x.threads.Value)},
		acks:     newLoadMeter(0, x.duration.Value),
		sends:    newLoadMeter(0, 0),
		payload:  randomPayload(payloadSize),
	}
	clear(load.payload[:loadStampSize]) // It has no time of its send.
	if !x.usesNoTransactions.Value {
		load.plan = &transactions{timeout: x.timeout.Value, aborts: x.aborts.Value, ended: new(atomic.Int64)}
	}
	for _, topic := range sources {
		receivers, err := x.subscriptions.receivers([]names.Topic{topic})
		if err != nil {
			return nil, err
		}
		load.receivers = append(load.receivers, receivers...)
	}
	for _, topic := range targets {
		batching := messaging.Batching{MaxMessages: batchMessages, MaxBytes: perfBatchBytes}
		load.senders = append(load.senders, messaging.SenderOptions{Topic: topic, Batching: batching})
	}
	return load, nil
}

func (x *perfTransactor) transact(ctx context.Context) error {
	sources, err := parseTopics(x.sources.Value)
	if err != nil {
		return err
	}
	targets, err := parseTopics(x.targets.Value)
	if err != nil {
		return err
	}
	shared, err := x.newLoad(sources, targets)
	if err != nil {
		return err
	}
	var loads []func(*link) error
	for range x.threads.Value {
		load := *shared
		load.plan = shared.plan.copy()
		loads = append(loads, load.load)
	}
	if err := x.begin(); err != nil {
		return err
	}
	report := perfReport{meter: shared.acks, interval: shared.intervalLine(), closing: shared.closingLines}
	return x.run(ctx, report, func(l *link) error {
		if err := x.createPartitions(l, x.partitions, targets); err != nil {
			return err
		}
		return together(l, false, loads)
	})
}

func (t *transactionLoad) intervalLine() func(recent, total *tally) string {
	var before int64
	return func(acks, _ *tally) string {
		done := t.done.Load()
		rate := acks.perSecond(done - before)
		before = done
		sends, _ := t.sends.turn(acks.last)
		return fmt.Sprintf(
			"Throughput transaction: %d transaction executes --- %.3f transaction/s ---send %s --- ack %s",
			done, rate, latencyFigures(&sends, false), latencyFigures(acks, false),
		)
	}
}

// closingLines has no failures to count, since the first ends the run.
func (t *transactionLoad) closingLines(acks *tally) string {
	done := t.done.Load()
	_, sends := t.sends.turn(acks.last)
	counts := fmt.Sprintf("%d task executed --- %.3f task/s", done, acks.perSecond(done))
	if t.plan != nil {
		counts = fmt.Sprintf("%d transaction executed --- %.3f transaction/s --- %[1]d transaction open successfully"+
			" --- 0 transaction open failed --- %[1]d transaction end successfully --- 0 transaction end failed",
			done, acks.perSecond(done))
	}
	return fmt.Sprintf("Aggregated throughput stats --- %s --- 0 message ack failed --- 0 message send failed"+
		" --- %d message ack success --- %d message send success\n"+
		"Messages ack aggregated latency stats --- %s\nMessages send aggregated latency stats --- %s",
		counts, acks.messages, sends.messages, latencyFigures(acks, true), latencyFigures(&sends, true))
}
