package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// transactionFlags put the messages of produce or consume into transactions.
type transactionFlags struct {
	isEnabled, aborts *cmdline.Value[bool]
	size              *cmdline.Value[int64]
	timeout           *cmdline.Value[time.Duration]
}

func newTransactionFlags() transactionFlags {
	return transactionFlags{
		isEnabled: cmdline.Bool("-txn,--txn-enable", "Put the messages into transactions, one after the other"),
		aborts:    cmdline.Bool("-abort", "Abort each transaction instead of committing it"),
		size: countFlag(
			"-nmt,--numMessage-perTransaction",
			"How many messages each transaction has",
			1,
		).Default("50"),
		timeout: cmdline.Length("-tto,--txn-timeout", "The seconds after which a transaction times out").
			Default("10"),
	}
}

func (f transactionFlags) all() []cmdline.Flag {
	return []cmdline.Flag{f.isEnabled, f.aborts, f.size, f.timeout}
}

func (f transactionFlags) plan() *transactions {
	if !f.isEnabled.Value {
		return nil
	}
	return &transactions{timeout: f.timeout.Value, size: f.size.Value, aborts: f.aborts.Value, ended: new(atomic.Int64)}
}

func countFlag(names, help string, least int64) *cmdline.Value[int64] {
	return cmdline.Int64(names, help).Check(between(least, 1e15))
}

// workersFlag is for a count of which each takes a goroutine or a connection.
func workersFlag(names, help string) *cmdline.Value[int32] {
	return cmdline.Int32(names, help).Check(between[int32](1, 10_000)).Default("1")
}

// perfProducer is one run of pulsar-perf produce.
type perfProducer struct {
	*perfTool
	topics, producers, threads                  *cmdline.Value[int32]
	messages, size, outstanding                 *cmdline.Value[int64]
	batchMessages, batchBytes                   *cmdline.Value[int64]
	rate, window, warmUp                        *cmdline.Value[float64]
	disableBatching, chunking, setsEventTime    *cmdline.Value[bool]
	compression, accessMode, keyMode, histogram *cmdline.Value[string]
	payloadFile, delimiter, name, separator     *cmdline.Value[string]
	keyName, publicKey                          *cmdline.Value[string]
	delay, sendTimeout                          *cmdline.Value[time.Duration]
	delayRange                                  *cmdline.Value[[2]time.Duration]
	partitions                                  partitionFlags
	transactions                                transactionFlags

	// payloads are those of the file.
	payloads [][]byte
}

func (t *perfTool) newProducer() *perfProducer {
	return &perfProducer{
		perfTool:  t,
		topics:    numTopicsFlag().Formerly("--num-topic"),
		producers: workersFlag("-n,--num-producers", "How many producers each topic has"),
		threads: workersFlag("-threads,--num-test-threads",
			"How many loads run side by side. They share the rate and the count"),
		messages: countFlag("-m,--num-messages", "Stop after this many; 0 is no limit", 0).Default("0"),
		size: cmdline.Size("-s,--size", "The bytes of each message, which are random").
			Check(between[int64](0, 1<<30)).
			Default("1024"),
		outstanding: countFlag("-o,--max-outstanding",
			"How many may await their receipts; 0 means 25000", 0).Default("0"),
		rate: cmdline.Float("-r,--rate", "Messages a second; 0 is no limit").
			Check(between(0, 1e10)).
			Default("100"),
		warmUp: cmdline.Float("--warmup-time", "Leave so many seconds at the start out of the latencies").
			Check(between(0, 1e9)).Default("1.0"),
		window: cmdline.Float("-b,--batch-time-window", "The milliseconds that a batch waits to be filled").
			Check(between(0, 1e9)).Default("1.0"),
		batchMessages:   countFlag("-bm,--batch-max-messages", "The most messages in a batch", 0).Default("1000"),
		batchBytes:      countFlag("-bb,--batch-max-bytes", "The most bytes in a batch", 0).Default("4194304"),
		disableBatching: cmdline.Bool("-db,--disable-batching", "Make each message an entry of its own"),
		chunking:        cmdline.Bool("-ch,--chunking", "Split a message that is larger than the broker allows"),
		setsEventTime: cmdline.Bool("-set,--set-event-time",
			"Give each message the time of its send as its event time"),
		compression: compressionFlag("-z,--compression"),
		accessMode: cmdline.Enum("-am,--access-mode", "Whether other producers may write too",
			"Shared", "Exclusive", "ExclusiveWithFencing").Default("Shared"),
		keyMode: cmdline.Enum("-mk,--message-key-generation-mode",
			"Give each message a key of its own, and so an entry of its own", "random", "autoIncrement"),
		histogram:   histogramFlag(),
		payloadFile: cmdline.Path("-f,--payload-file", "Take each payload at random from the lines of this file"),
		delimiter:   escaped("-e,--payload-delimiter", "What ends a payload there").Default(`\n`),
		name:        cmdline.String("-pn,--producer-name", "The start of each producer's name"),
		separator:   cmdline.String("--separator", "What stands between that and its number").Default("-"),
		keyName: cmdline.String(
			"-k,--encryption-key-name",
			"The name of the public key that encrypts the messages",
		),
		publicKey: cmdline.Path("-v,--encryption-key-value-file", "That key in PEM form"),
		delay:     cmdline.Length("-d,--delay", "Have each message delivered after so many seconds"),
		delayRange: cmdline.New("-dr,--delay-range",
			"from,to", "Likewise, after a random time in this range", parseDelayRange),
		sendTimeout:  cmdline.Length("--send-timeout", "Fail after so many seconds without a receipt; 0 means 30"),
		partitions:   newPartitionFlags(),
		transactions: newTransactionFlags(),
	}
}

func parseDelayRange(text string) (bounds [2]time.Duration, err error) {
	from, to, _ := strings.Cut(text, ",")
	for i, part := range []string{from, to} {
		bounds[i], err = cmdline.ParseLength(strings.TrimSpace(part))
		if err != nil {
			return bounds, err
		}
	}
	if bounds[1] <= bounds[0] {
		return bounds, errors.New("its end must be after its start")
	}
	return bounds, nil
}

func (t *perfTool) produceCommand() *cmdline.Command {
	p := t.newProducer()
	return &cmdline.Command{
		Name:    "produce",
		Short:   "Send messages at a rate, and report the time from when each was due to its receipt",
		Args:    []string{"topic..."},
		Example: "pulsar-perf produce load -r 10000 -time 60\npulsar-perf produce load -t 4 -np 2 -r 0 -m 1000000",
		Flags: slices.Concat([]cmdline.Flag{
			p.topics,
			p.producers,
			p.threads,
			p.messages,
			p.size,
			p.rate,
			p.outstanding,
			p.warmUp,
			p.window,
			p.batchMessages,
			p.batchBytes,
			p.disableBatching,
			p.chunking,
			p.setsEventTime,
			p.compression,
			p.accessMode,
			p.keyMode,
			p.histogram,
			p.payloadFile,
			p.delimiter,
			p.name,
			p.separator,
			p.keyName,
			p.publicKey,
			p.delay,
			p.delayRange,
			p.sendTimeout,
			p.partitions.count,
			p.partitions.adminURL,
			cmdline.Bool("-ef,--exit-on-failure", "End at the first failure, as it always does"),
		}, p.transactions.all(), t.ignoring("-p,--max-outstanding-across-partitions=")),
		Run: p.produce,
	}
}

func (p *perfProducer) produce(ctx context.Context, args []string) error {
	topics, err := perfTopics(args, p.topics)
	if err != nil {
		return err
	}
	if err := p.readPayloads(); err != nil {
		return err
	}
	meter := newLoadMeter(time.Duration(p.warmUp.Value*float64(time.Second)), p.duration.Value)
	meter.countsWarmUp = true
	threads := int64(p.threads.Value)
	if p.messages.Value > 0 {
		threads = min(threads, p.messages.Value)
	}
	var loads []func(*link) error
	for thread := range threads {
		load, err := p.newLoad(topics, thread, threads, meter)
		if err != nil {
			return err
		}
		loads = append(loads, load.load)
	}
	if err := p.begin(); err != nil {
		return err
	}
	p.broker.limitLoad(int(p.outstanding.Value))
	if p.sendTimeout.Value > 0 {
		p.broker.messaging.OperationTimeout = p.sendTimeout.Value
	}
	report := perfReport{
		meter:         meter,
		interval:      producedInterval,
		closing:       producedClosing,
		histogramFile: p.histogram.Value,
	}
	return p.run(ctx, report, func(l *link) error {
		if err := p.createPartitions(l, p.partitions, topics); err != nil {
			return err
		}
		return together(l, false, loads)
	})
}

func (p *perfProducer) readPayloads() error {
	if !p.payloadFile.Given {
		return nil
	}
	text, err := readText(p.payloadFile.Value)
	if err != nil {
		return err
	}
	if p.delimiter.Value == "\n" {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	}
	p.payloads = slices.DeleteFunc(
		bytes.Split(text, []byte(p.delimiter.Value)),
		func(line []byte) bool { return len(line) == 0 },
	)
	if len(p.payloads) == 0 {
		return fmt.Errorf("%s has no payloads", p.payloadFile.Value)
	}
	return nil
}

// newLoad gives a thread its share of the rate and of the count.
func (p *perfProducer) newLoad(
	topics []names.Topic, thread, threads int64, meter *loadMeter,
) (load *producerLoad, err error) {
	load = &producerLoad{
		topics:        slices.Repeat(topics, int(p.producers.Value)),
		run:           1,
		limit:         (p.messages.Value + thread) / threads,
		pace:          pacer{rate: p.rate.Value / float64(threads)},
		countsFromDue: true,
		payload:       randomPayload(p.size.Value),
		fill:          p.fill,
		meter:         meter,
		transactions:  p.transactions.plan(),
		options: messaging.SenderOptions{
			Compression: compressionOf(p.compression),
			Chunking:    p.chunking.Value,
			AccessMode:  pb.ProducerAccessMode(pb.ProducerAccessMode_value[p.accessMode.Value]),
		},
	}
	if p.payloads != nil { // Only its size is used, which is their average.
		load.payload = make([]byte, len(slices.Concat(p.payloads...))/len(p.payloads))
	}
	if p.name.Given {
		load.nameOf = func(sender int) string {
			number := thread*int64(p.producers.Value) + int64(sender/len(topics))
			return fmt.Sprint(p.name.Value, p.separator.Value, number)
		}
	}
	if !p.disableBatching.Value && p.window.Value > 0 {
		load.options.Batching = messaging.Batching{
			MaxMessages: int(p.batchMessages.Value),
			MaxBytes:    int(p.batchBytes.Value),
			Linger:      time.Duration(p.window.Value * float64(time.Millisecond)),
		}
	}
	load.options.Encryptor, err = newEncryptor(p.keyName.Value, p.publicKey.Value)
	return load, err
}

func (p *perfProducer) fill(m *messaging.Message, number int64) {
	if p.payloads != nil {
		m.Payload = p.payloads[rand.IntN(len(p.payloads))]
	}
	if p.keyMode.Value == "random" {
		number = int64(rand.Int32())
	}
	if p.keyMode.Given {
		m.Key = strconv.AppendInt(m.Key[:0], number, 10)
	}
	if p.setsEventTime.Value {
		m.EventTime = time.Now().UnixMilli()
	}
	delay := p.delay.Value
	if bounds := p.delayRange.Value; delay == 0 && p.delayRange.Given {
		delay = bounds[0] + rand.N(bounds[1]-bounds[0])
	}
	if delay > 0 {
		m.DeliverAt = time.Now().Add(delay).UnixMilli()
	}
}

// producedInterval has no failures to count, since the first ends the run.
func producedInterval(recent, total *tally) string {
	return fmt.Sprintf("Throughput produced: %7d msg --- %8.1f msg/s --- %8.1f Mbit/s  --- failure %8.1f msg/s --- %s",
		total.messages, recent.perSecond(recent.messages), megabits(recent), 0.0, latencyFigures(recent, false))
}

func producedClosing(total *tally) string {
	return fmt.Sprintf(
		"Aggregated throughput stats --- %d records sent --- %.3f msg/s --- %.3f Mbit/s\n"+
			"Aggregated latency stats --- %s",
		total.messages,
		total.perSecond(total.messages),
		megabits(total),
		latencyFigures(total, true),
	)
}
