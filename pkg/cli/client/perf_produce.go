package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// A payload that has room starts with this mark and the time of its send in nanoseconds, since a publish time has only milliseconds.
const (
	perfMark      = "perf"
	perfStampSize = len(perfMark) + 8
)

// perfProducing is one run of perf produce.
type perfProducing struct {
	perfFlags
	size                         *cmdline.Value[int64]
	rate                         *cmdline.Value[float64]
	outstanding, batchSize, keys *cmdline.Value[int32]
	window                       *cmdline.Value[time.Duration]
	disableBatching              *cmdline.Value[bool]

	sent int64
}

// perfSlot is a message on its way. Only as many exist as may be outstanding, and each is used again after its receipt.
type perfSlot struct {
	message pulsar.ProducerMessage
	sentAt  time.Time
	done    func(pulsar.MessageID, *pulsar.ProducerMessage, error)
}

func (s *session) perfProduceCommand() *cmdline.Command {
	p := &perfProducing{
		perfFlags:       newPerfFlags(),
		size:            cmdline.Size("-s,--size", "The bytes of each message, which are random").Check(between[int64](1, 1<<30)).Default("1024"),
		rate:            cmdline.Float("-r,--rate", "Messages a second; 0 is as many as the broker takes").Check(between(0, 1e9)).Default("0"),
		outstanding:     cmdline.Int32("-o,--max-outstanding", "How many may await their receipts; 1 sends one at a time").Check(between[int32](1, 1e6)).Default("10000"),
		batchSize:       cmdline.Int32("-bm,--batch-max-messages", "The most in a batch. Each topic gets this many in its turn").Check(between[int32](1, 1e6)).Default("100"),
		window:          cmdline.Length("-b,--batch-time-window", "How long a batch waits to be filled").Default("10ms"),
		disableBatching: cmdline.Bool("-db,--disable-batching", "Make each message an entry of its own, as --max-outstanding 1 does"),
		keys:            cmdline.Int32("--num-keys", "Give the messages this many keys in turn").Check(between[int32](0, 1e9)).Default("0"),
	}
	return &cmdline.Command{
		Name: "produce", Short: "Send messages, and report their rate and the time to their receipts", Args: []string{"topic"},
		Example: "pulsar-client perf produce load --test-duration 10s\npulsar-client perf produce load -m 5000 --max-outstanding 1",
		Flags:   append(p.all(), p.size, p.rate, p.outstanding, p.batchSize, p.window, p.disableBatching, p.keys),
		Run: func(ctx context.Context, args []string) error {
			topics, err := p.topicNames(args[0])
			if err != nil {
				return err
			}
			return s.measure(ctx, p.perfFlags, "produced", "Time to a receipt", func(l *link, m *meter) error { return p.load(l, m, topics) })
		},
	}
}

func (p *perfProducing) open(l *link, topics []string) (producers []pulsar.Producer, run int64, err error) {
	options := pulsar.ProducerOptions{
		MaxPendingMessages: int(p.outstanding.Value), SendTimeout: operationTimeout,
		BatchingMaxMessages: uint(p.batchSize.Value), BatchingMaxPublishDelay: p.window.Value,
	}
	if len(topics) > 1 { // The library allocates each producer's queue whole.
		options.MaxPendingMessages = min(options.MaxPendingMessages, max(int(p.batchSize.Value)*2, 2*options.MaxPendingMessages/len(topics)))
	}
	if run = int64(p.batchSize.Value); p.disableBatching.Value || p.outstanding.Value == 1 {
		run, options.DisableBatching, options.BatchingMaxPublishDelay = 1, true, time.Hour // Its timer runs even so.
	}
	for _, options.Topic = range topics {
		producer, err := open(l, func() (pulsar.Producer, error) { return l.CreateProducer(options) })
		if err != nil {
			return nil, 0, err
		}
		producers = append(producers, producer)
	}
	return producers, run, nil
}

func (p *perfProducing) load(l *link, m *meter, topics []string) error {
	producers, run, err := p.open(l, topics)
	if err != nil {
		return err
	}
	failed, fail := context.WithCancelCause(l.welcome)
	defer fail(nil)
	ctx, cancel := m.start(failed, time.Now())
	defer cancel()

	const mostBytes = 256 << 20
	random, pace := make([]byte, p.size.Value), pacer{rate: p.rate.Value}
	_, _ = rand.Read(random) // It never fails.
	free, made := make(chan *perfSlot, min(int64(p.outstanding.Value), max(mostBytes/p.size.Value, 1))), 0
	for ; (p.messages.Value == 0 || p.sent < p.messages.Value) && pace.wait(ctx) == nil; p.sent++ {
		if len(free) == 0 && made < cap(free) {
			free <- newPerfSlot(slices.Clone(random), m, free, fail)
			made++
		}
		slot, ok := takeSlot(ctx, free)
		if !ok {
			break
		}
		pace.count()
		p.fill(slot)
		producers[p.sent/run%int64(len(producers))].SendAsync(l.usable, &slot.message, slot.done)
	}
	for ; made > 0; made-- {
		if _, ok := takeSlot(l.usable, free); !ok {
			break
		}
	}
	if err := cmp.Or(context.Cause(l.usable), context.Cause(failed)); err != nil {
		return l.explain(err)
	}
	return nil
}

func newPerfSlot(payload []byte, m *meter, free chan<- *perfSlot, fail context.CancelCauseFunc) *perfSlot {
	slot := &perfSlot{message: pulsar.ProducerMessage{Payload: payload}}
	slot.done = func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
		if err != nil {
			fail(err)
		} else {
			m.add(slot.sentAt, len(payload))
		}
		free <- slot
	}
	return slot
}

func takeSlot(ctx context.Context, free <-chan *perfSlot) (*perfSlot, bool) {
	if len(free) > 0 { // That is much cheaper than the select, and there is one taker.
		return <-free, true
	}
	select {
	case slot := <-free:
		return slot, true
	case <-ctx.Done():
		return nil, false
	}
}

func (p *perfProducing) fill(slot *perfSlot) {
	if slot.sentAt = time.Now(); len(slot.message.Payload) >= perfStampSize {
		binary.BigEndian.PutUint64(slot.message.Payload[copy(slot.message.Payload, perfMark):], uint64(slot.sentAt.UnixNano()))
	}
	if p.keys.Value > 0 {
		slot.message.Key = strconv.FormatInt(p.sent%int64(p.keys.Value), 10)
	}
}
