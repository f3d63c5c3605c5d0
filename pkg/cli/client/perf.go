package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

const (
	perfProgressInterval = 10 * time.Second
	maxPerfTopics        = 100_000
	// Latencies are kept in microseconds, to three digits, and one above an hour counts as that.
	longestLatency = time.Hour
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

func newPerfFlags() perfFlags {
	return perfFlags{
		topics:   cmdline.Int32("-t,--num-topics", "With more than one, the topics are NAME-0, NAME-1 and so on").Check(between[int32](1, maxPerfTopics)).Default("1"),
		messages: cmdline.Int64("-m,--num-messages", "Stop after this many; 0 is no limit").Check(between[int64](0, 1e15)).Default("0"),
		duration: cmdline.Length("-time,--test-duration", "Stop after measuring for this long, such as 10s; without a limit, Ctrl-C stops it"),
		warmUp:   cmdline.Length("--warmup-time", "Leave this long at the start out of the figures"),
		output:   cmdline.Enum("--output", "Print the figures as one line of JSON", "json"),
	}
}

func (f perfFlags) all() []cmdline.Flag {
	return []cmdline.Flag{f.topics, f.messages, f.duration, f.warmUp, f.output}
}

func (f perfFlags) topicNames(base string) (list []string, err error) {
	for i := range f.topics.Value {
		name := names.Unquote(base)
		if f.topics.Value > 1 {
			name = fmt.Sprint(name, "-", i)
		}
		topic, err := names.ParseTopic(name)
		if err != nil {
			return nil, err
		}
		list = append(list, topic.String())
	}
	return list, nil
}

func (s *session) perfCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "perf", Short: "Measure a broker's throughput and latency",
		Children: func() []*cmdline.Command { return []*cmdline.Command{s.perfProduceCommand(), s.perfConsumeCommand()} },
	}
}

// meter adds up the messages of a run, from the end of its warm-up.
type meter struct {
	perfFlags
	report func(string)

	mu              sync.Mutex
	from, last      time.Time // zero until it has started
	reportAt        time.Time
	messages, bytes int64
	latencies       *hdrhistogram.Histogram
}

// start returns a context that ends when the time is up.
func (m *meter) start(ctx context.Context, now time.Time) (context.Context, context.CancelFunc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.from.IsZero() {
		m.from = now.Add(m.warmUp.Value)
		m.reportAt = m.from.Add(perfProgressInterval)
	}
	if m.duration.Value > 0 {
		return context.WithDeadline(ctx, m.from.Add(m.duration.Value))
	}
	return context.WithCancel(ctx)
}

func (m *meter) add(since time.Time, bytes int) {
	now := time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	if now.Before(m.from) {
		return
	}
	m.last, m.messages, m.bytes = now, m.messages+1, m.bytes+int64(bytes)
	_ = m.latencies.RecordValue(min(max(now.Sub(since), 0), longestLatency).Microseconds()) // It is within the range.
	if now.After(m.reportAt) {
		m.reportAt = now.Add(perfProgressInterval)
		f := m.figures()
		m.report(fmt.Sprintf("So far: %d messages, %.0f a second, median %.3f ms", f.Messages, f.MessagesPerSecond, f.Latency.P50))
	}
}

type perfFigures struct {
	Messages           int64   `json:"messages"`
	Seconds            float64 `json:"seconds"`
	MessagesPerSecond  float64 `json:"messagesPerSecond"`
	MegabytesPerSecond float64 `json:"megabytesPerSecond"`
	Latency            struct {
		Mean float64 `json:"mean"`
		P50  float64 `json:"p50"`
		P95  float64 `json:"p95"`
		P99  float64 `json:"p99"`
		P999 float64 `json:"p99.9"`
		Max  float64 `json:"max"`
	} `json:"latencyMillis"`
}

func (m *meter) figures() (f perfFigures) {
	if f.Messages = m.messages; m.last.After(m.from) {
		f.Seconds = m.last.Sub(m.from).Seconds()
		f.MessagesPerSecond, f.MegabytesPerSecond = float64(m.messages)/f.Seconds, float64(m.bytes)/1e6/f.Seconds
	}
	at := func(percentile float64) float64 { return float64(m.latencies.ValueAtPercentile(percentile)) / 1000 }
	l := &f.Latency
	l.Mean, l.P50, l.P95, l.P99, l.P999, l.Max = m.latencies.Mean()/1000, at(50), at(95), at(99), at(99.9), at(100)
	return f
}

// measure prints the figures however the load ends. Ctrl-C is one of the ways to end it, so that is no failure.
func (s *session) measure(ctx context.Context, flags perfFlags, verb, latency string, load func(*link, *meter) error) error {
	if err := s.configure(); err != nil {
		return err
	}
	m := &meter{perfFlags: flags, report: s.warn, latencies: hdrhistogram.New(1, longestLatency.Microseconds(), 3)}
	ctx, stop := untilSignal(ctx)
	defer stop()
	err := s.attend(ctx, func(l *link) error { return load(l, m) })
	if _, isSignal := errors.AsType[signaled](err); isSignal {
		err = nil
	}
	m.mu.Lock()
	f, hasStarted := m.figures(), !m.from.IsZero()
	m.mu.Unlock()
	l := f.Latency
	text := fmt.Sprintf("%d messages %s in %.2f s: %.0f a second, %.1f MB/s\n%s, in ms: mean %.3f, median %.3f, 95%% %.3f, 99%% %.3f, 99.9%% %.3f, max %.3f",
		f.Messages, verb, f.Seconds, f.MessagesPerSecond, f.MegabytesPerSecond, latency, l.Mean, l.P50, l.P95, l.P99, l.P999, l.Max)
	if flags.output.Given {
		line, failed := json.Marshal(f)
		text, err = string(line), errors.Join(err, failed)
	}
	if err == nil || hasStarted {
		err = errors.Join(err, s.print([]byte(text+"\n")))
	}
	if err != nil {
		return failure{err}
	}
	return nil
}
