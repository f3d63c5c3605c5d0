package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

const (
	maxPerfTopics = 100_000
	// perfBatchBytes is the size at which Pulsar's clients end a batch.
	perfBatchBytes = 128 << 10
)

// perfFlags are those that both halves of perf have. The names are those of Pulsar's pulsar-perf.
type perfFlags struct {
	topics           *cmdline.Value[int32]
	messages         *cmdline.Value[int64]
	duration, warmUp *cmdline.Value[time.Duration]
	output           *cmdline.Value[string]
}

func between[T int32 | int64 | float64](least, most T) func(T) error {
	return func(value T) error {
		if value < least || value > most {
			return fmt.Errorf("it must be from %v to %v", least, most)
		}
		return nil
	}
}

func numTopicsFlag() *cmdline.Value[int32] {
	return cmdline.Int32("-t,--num-topics", "With more than one, the topics are NAME-0, NAME-1 and so on").
		Check(between[int32](1, maxPerfTopics)).Default("1")
}

func newPerfFlags() perfFlags {
	return perfFlags{
		topics: numTopicsFlag(),
		messages: cmdline.Int64("-m,--num-messages", "Stop after this many; 0 is no limit").
			Check(between[int64](0, 1e15)).
			Default("0"),
		duration: cmdline.Length(
			"-time,--test-duration",
			"Stop after measuring for this long, such as 10s; without a limit, Ctrl-C stops it",
		),
		warmUp: cmdline.Length("--warmup-time", "Leave this long at the start out of the figures"),
		output: cmdline.Enum("--output", "Print the figures as one line of JSON", "json"),
	}
}

func (f perfFlags) all() []cmdline.Flag {
	return []cmdline.Flag{f.topics, f.messages, f.duration, f.warmUp, f.output}
}

func numberedTopics(base string, count int32) (list []names.Topic, err error) {
	for i := range count {
		name := names.Unquote(base)
		if count > 1 {
			name = fmt.Sprint(name, "-", i)
		}
		topic, err := names.ParseTopic(name)
		if err != nil {
			return nil, err
		}
		list = append(list, topic)
	}
	return list, nil
}

func (s *session) perfCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:  "perf",
		Short: "Measure a broker's throughput and latency",
		Children: func() []*cmdline.Command {
			return []*cmdline.Command{s.perfProduceCommand(), s.perfConsumeCommand()}
		},
	}
}

func (s *session) perfProduceCommand() *cmdline.Command {
	var (
		f    = newPerfFlags()
		size = cmdline.Size("-s,--size", "The bytes of each message, which are random").
			Check(between[int64](1, 1<<30)).
			Default("1024")
		rate = cmdline.Float("-r,--rate", "Messages a second; 0 is as many as the broker takes").
			Check(between(0, 1e9)).
			Default("0")
		outstanding = cmdline.Int32("-o,--max-outstanding", "How many may await their receipts; 1 sends one at a time").
				Check(between[int32](1, 1e6)).Default("10000")
		batchSize = cmdline.Int32("-bm,--batch-max-messages",
			"The most in a batch. Each topic gets this many in its turn").
			Check(between[int32](1, 1e6)).
			Default("100")
		window = cmdline.Length("-b,--batch-time-window", "How long a batch waits to be filled").
			Default("10ms")
		disableBatching = cmdline.Bool("-db,--disable-batching",
			"Make each message an entry of its own, as --max-outstanding 1 does")
		keys = cmdline.Int32("--num-keys",
			"Give the messages this many keys in turn. Only neighbours with one key share a batch").
			Check(between[int32](0, 1e9)).
			Default("0")
	)
	return &cmdline.Command{
		Name:  "produce",
		Short: "Send messages, and report their rate and the time to their receipts",
		Args:  []string{"topic"},
		Example: "pulsar-client perf produce load --test-duration 10s\n" +
			"pulsar-client perf produce load -m 5000 --max-outstanding 1",
		Flags: append(f.all(), size, rate, outstanding, batchSize, window, disableBatching, keys),
		Run: func(ctx context.Context, args []string) error {
			topics, err := numberedTopics(args[0], f.topics.Value)
			if err != nil {
				return err
			}
			load := &producerLoad{
				topics:  topics,
				run:     1,
				limit:   f.messages.Value,
				pace:    pacer{rate: rate.Value},
				payload: randomPayload(size.Value),
				meter:   newLoadMeter(f.warmUp.Value, f.duration.Value),
			}
			if !disableBatching.Value && outstanding.Value > 1 {
				load.run = int64(batchSize.Value)
				load.options.Batching = messaging.Batching{
					MaxMessages: int(batchSize.Value),
					MaxBytes:    perfBatchBytes,
					Linger:      window.Value,
				}
			}
			if keys.Value > 0 {
				load.fill = func(m *messaging.Message, number int64) {
					m.Key = strconv.AppendInt(m.Key[:0], number%int64(keys.Value), 10)
				}
			}
			if err := s.configure(); err != nil {
				return err
			}
			s.broker.limitLoad(int(outstanding.Value))
			return s.measure(ctx, f, load.meter, "produced", "Time to a receipt", load.load)
		},
	}
}

// limitLoad sets how many messages may await their receipts. A --memory-limit stays in force.
func (b *broker) limitLoad(outstanding int) {
	b.messaging.MaxPending = outstanding
	if b.messaging.MaxPendingBytes == 0 {
		b.messaging.MaxPendingBytes = maxLoadBytes
	}
}

func (s *session) perfConsumeCommand() *cmdline.Command {
	var (
		f        = newPerfFlags()
		name     = cmdline.String("-ss,--subscription-name", "The subscription").Default("sub")
		kind     = subscriptionTypeFlag("-st,--subscription-type", "Its type")
		position = cmdline.Enum("-sp,--subscription-position", "Where it starts if it is new", "Latest", "Earliest").
				Default("Latest")
		queueSize = cmdline.Int32("-q,--receiver-queue-size", "How many messages to fetch ahead").
				Check(between[int32](1, 1e6)).
				Default("1000")
	)
	return &cmdline.Command{
		Name: "consume", Args: []string{"topic"},
		Short:   "Receive and acknowledge messages, and report their rate and their age, from the first that comes",
		Example: "pulsar-client perf consume load --subscription-type Shared --test-duration 10s",
		Flags:   append(f.all(), name, kind, position, queueSize),
		Run: func(ctx context.Context, args []string) error {
			topics, err := numberedTopics(args[0], f.topics.Value)
			if err != nil {
				return err
			}
			load := &consumerLoad{
				options: messaging.ReceiverOptions{
					Topics: topics,
					Subscription: &messaging.Subscription{
						Name:      name.Value,
						Type:      subscriptionType(kind.Value),
						IsDurable: true,
					},
					Start:       initialPosition(position.Value),
					QueueSize:   int(queueSize.Value),
					Undecrypted: messaging.CryptoConsume,
					Progress:    messaging.Progress{},
				},
				limit:    f.messages.Value,
				received: new(atomic.Int64),
				meter:    newLoadMeter(f.warmUp.Value, f.duration.Value),
			}
			if err := s.configure(); err != nil {
				return err
			}
			return s.measure(ctx, f, load.meter, "consumed", "Time since the send", load.load)
		},
	}
}

type perfFigures struct {
	Messages           int64         `json:"messages"`
	Seconds            float64       `json:"seconds"`
	MessagesPerSecond  float64       `json:"messagesPerSecond"`
	MegabytesPerSecond float64       `json:"megabytesPerSecond"`
	Latency            perfLatencies `json:"latencyMillis"`
}

type perfLatencies struct {
	Mean float64 `json:"mean"`
	P50  float64 `json:"p50"`
	P95  float64 `json:"p95"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p99.9"`
	Max  float64 `json:"max"`
}

func figuresOf(t *tally) perfFigures {
	return perfFigures{
		Messages:           t.messages,
		Seconds:            t.seconds(),
		MessagesPerSecond:  t.perSecond(t.messages),
		MegabytesPerSecond: t.perSecond(t.bytes) / 1e6,
		Latency: perfLatencies{
			t.latencies.Mean() / 1000,
			t.millisAt(50),
			t.millisAt(95),
			t.millisAt(99),
			t.millisAt(99.9),
			t.millisAt(100),
		},
	}
}

// measure prints the figures however the load ends. Ctrl-C is one of the ways to end it, so that is no failure.
func (s *session) measure(
	ctx context.Context,
	flags perfFlags,
	meter *loadMeter,
	verb, latency string,
	load func(*link) error,
) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	stopReports := meter.reportEvery(loadReportInterval, func(_, total *tally) {
		f := figuresOf(total)
		s.warn(
			fmt.Sprintf("So far: %d messages, %.0f a second, median %.3f ms",
				f.Messages, f.MessagesPerSecond, f.Latency.P50),
		)
	})
	err := s.broker.attend(ctx, load)
	stopReports()
	if _, isSignal := errors.AsType[signaled](err); isSignal {
		err = nil
	}
	_, total := meter.turn(time.Now())
	f := figuresOf(&total)
	l := f.Latency
	text := fmt.Appendf(nil, "%d messages %s in %.2f s: %.0f a second, %.1f MB/s\n",
		f.Messages, verb, f.Seconds, f.MessagesPerSecond, f.MegabytesPerSecond)
	text = fmt.Appendf(text, "%s, in ms: mean %.3f, median %.3f, 95%% %.3f, 99%% %.3f, 99.9%% %.3f, max %.3f",
		latency, l.Mean, l.P50, l.P95, l.P99, l.P999, l.Max)
	if flags.output.Given {
		text, _ = json.Marshal(f) // Its numbers are finite.
	}
	if err == nil || meter.hasStarted {
		err = errors.Join(err, s.print(append(text, '\n')))
	}
	if err != nil {
		return failure{err}
	}
	return nil
}
