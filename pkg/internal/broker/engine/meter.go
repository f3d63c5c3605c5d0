package engine

import (
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// window is one period of statsUpdateFrequencyInSecs, counted from the broker's start.
type window struct {
	number, seconds int64
}

func (t *topic) window(now time.Time) window {
	length := t.rules.Broker.StatsSeconds
	return window{int64(now.Sub(t.engine.openedAt) / seconds(length)), int64(length)}
}

// meter is a count, and its rate over the last whole window. It needs no timer.
type meter struct {
	total             int64
	number            int64
	current, previous int64
}

func (m *meter) add(w window, count int64) {
	if w.number != m.number {
		if m.previous = 0; w.number == m.number+1 {
			m.previous = m.current
		}
		m.number, m.current = w.number, 0
	}
	m.total += count
	m.current += count
}

func (m *meter) rate(w window) api.Double {
	m.add(w, 0)
	return api.Double(m.previous) / api.Double(w.seconds)
}

type inMeters struct {
	messages, bytes, chunked meter
	entries                  int64
}

func (m *inMeters) add(w window, entry wire.Entry) {
	m.entries++
	m.messages.add(w, int64(entry.Messages()))
	m.bytes.add(w, int64(len(entry.Bytes)))
	if entry.IsChunk() {
		m.chunked.add(w, 1)
	}
}

func (m *inMeters) averageSize(w window) api.Double {
	if m.messages.rate(w) == 0 {
		return 0
	}
	return m.bytes.rate(w) / m.messages.rate(w)
}

type outMeters struct {
	messages, bytes, chunked, redelivered, acked meter
	entries                                      int64
	// The times are in milliseconds.
	lastFlow, lastSent, lastAcked int64
}

func (m *outMeters) stats(w window) api.DeliveryStats {
	return api.DeliveryStats{
		MsgRateOut: m.messages.rate(w), MsgThroughputOut: m.bytes.rate(w), BytesOutCounter: m.bytes.total, MsgOutCounter: m.messages.total,
		MsgRateRedeliver: m.redelivered.rate(w), MessageAckRate: m.acked.rate(w), ChunkedMessageRate: m.chunked.rate(w),
	}
}

type topicMeters struct {
	in      inMeters
	out     outMeters
	dropped meter
}
