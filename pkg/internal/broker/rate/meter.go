package rate

import (
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// Window is one of the equal periods into which the time since a start is divided.
type Window struct {
	number, seconds int64
}

// WindowAt returns the window that a time falls in.
func WindowAt(start, now time.Time, seconds int32) Window {
	length := time.Duration(seconds) * time.Second
	return Window{number: int64(now.Sub(start) / length), seconds: int64(seconds)}
}

// PerSecond turns a count in one window into a rate.
func (w Window) PerSecond(count int64) api.Double { return api.Double(count) / api.Double(w.seconds) }

// Meter is a count, and its rate over the last whole window.
type Meter struct {
	total int64
	// current is the count in the window of that number, and previous the count in the one before.
	number, current, previous int64
}

// Add counts.
func (m *Meter) Add(w Window, count int64) {
	if w.number != m.number {
		m.previous = m.before(w)
		m.number = w.number
		m.current = 0
	}
	m.total += count
	m.current += count
}

// before is the count in the window before the given one.
func (m *Meter) before(w Window) int64 {
	switch w.number {
	case m.number:
		return m.previous
	case m.number + 1:
		return m.current
	}
	return 0
}

// Total is the whole count.
func (m *Meter) Total() int64 { return m.total }

// SetTotal takes over a count from an earlier time. It has no part in any rate.
func (m *Meter) SetTotal(total int64) { m.total = total }

// Rate is the count for each second of the window before the given one.
func (m *Meter) Rate(w Window) api.Double { return w.PerSecond(m.before(w)) }

// Counters points at the meter's whole state, for an owner that stores it and sets it again.
func (m *Meter) Counters() []*int64 { return []*int64{&m.total, &m.number, &m.current, &m.previous} }
