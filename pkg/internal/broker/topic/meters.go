package topic

import (
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/rate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

func (t *Topic) window(now time.Time) rate.Window {
	return rate.WindowAt(t.env.OpenedAt, now, t.layers().Broker.StatsSeconds)
}

type topicMeters struct {
	in      inMeters
	out     outMeters
	dropped rate.Meter
	// storage is nil until an entry is stored or delivered.
	// Only the metrics show it, and it is lost if the topic leaves memory.
	storage *storageMeters
}

type storageMeters struct {
	writeMicros, entrySizes rate.Histogram
	reads                   rate.Meter
}

// StorageActivity is a topic's use of the log in the last whole period of the statistics. The buckets are Pulsar's.
type StorageActivity struct {
	WriteMicros, EntrySizes rate.Buckets
	// The rates are entries a second.
	WriteRate, ReadRate api.Double
}

func (m *topicMeters) needStorage() *storageMeters {
	if m.storage == nil {
		m.storage = new(storageMeters)
	}
	return m.storage
}

func (m *topicMeters) addWrite(w rate.Window, size int, latency time.Duration) {
	latencyBounds := [...]int64{500, 1_000, 5_000, 10_000, 20_000, 50_000, 100_000, 200_000, 1_000_000}
	sizeBounds := [...]int64{128, 512, 1 << 10, 2 << 10, 4 << 10, 16 << 10, 100 << 10, 1 << 20}
	m.needStorage().writeMicros.Add(w, latencyBounds[:], latency.Microseconds())
	m.storage.entrySizes.Add(w, sizeBounds[:], int64(size))
}

func (m *topicMeters) storageActivity(w rate.Window) StorageActivity {
	if m.storage == nil {
		return StorageActivity{}
	}
	sizes := m.storage.entrySizes.Before(w)
	return StorageActivity{
		WriteMicros: m.storage.writeMicros.Before(w),
		EntrySizes:  sizes,
		WriteRate:   w.PerSecond(sizes.Total()),
		ReadRate:    m.storage.reads.Rate(w),
	}
}

func (m *topicMeters) counters() []*int64 {
	return slices.Concat(m.in.counters(), m.out.counters(), m.dropped.Counters())
}

// inMeters measures what a producer or a topic takes in.
type inMeters struct {
	messages, bytes, chunks rate.Meter
	entries                 int64
}

func (m *inMeters) add(w rate.Window, entry wire.Entry) {
	m.entries++
	m.messages.Add(w, int64(entry.Messages()))
	m.bytes.Add(w, int64(len(entry.Bytes)))
	if entry.IsChunk() {
		m.chunks.Add(w, 1)
	}
}

func (m *inMeters) averageSize(w rate.Window) api.Double {
	if m.messages.Rate(w) == 0 {
		return 0
	}
	return m.bytes.Rate(w) / m.messages.Rate(w)
}

func (m *inMeters) counters() []*int64 {
	return slices.Concat(m.messages.Counters(), m.bytes.Counters(), m.chunks.Counters(), []*int64{&m.entries})
}

// outMeters measures what a consumer, a subscription or a topic is sent.
type outMeters struct {
	messages, bytes, chunks, redelivered, acked rate.Meter
	entries                                     int64
	// The times are in milliseconds.
	lastFlow, lastSent, lastAcked int64
}

func (m *outMeters) addDelivery(w rate.Window, now time.Time, d subscription.Delivery) {
	m.entries++
	m.lastSent = now.UnixMilli()
	m.messages.Add(w, int64(d.Unacked()))
	m.bytes.Add(w, int64(len(d.Bytes)))
	if d.IsChunk() {
		m.chunks.Add(w, 1)
	}
}

func (m *outMeters) stats(w rate.Window) api.DeliveryStats {
	return api.DeliveryStats{
		MsgRateOut:         m.messages.Rate(w),
		MsgThroughputOut:   m.bytes.Rate(w),
		BytesOutCounter:    m.bytes.Total(),
		MsgOutCounter:      m.messages.Total(),
		MsgRateRedeliver:   m.redelivered.Rate(w),
		MessageAckRate:     m.acked.Rate(w),
		ChunkedMessageRate: m.chunks.Rate(w),
	}
}

func (m *outMeters) counters() []*int64 {
	return slices.Concat(
		m.messages.Counters(), m.bytes.Counters(), m.chunks.Counters(), m.redelivered.Counters(), m.acked.Counters(),
		[]*int64{&m.entries, &m.lastFlow, &m.lastSent, &m.lastAcked},
	)
}
