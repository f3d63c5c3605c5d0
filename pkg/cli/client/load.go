package client

import (
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

const (
	// loadReportInterval is how often a load says how it is getting on.
	loadReportInterval = 10 * time.Second
	// Latencies are kept in microseconds, to three digits, and one above an hour counts as that.
	longestLatency = time.Hour
)

// tally is what a load has done in some time.
type tally struct {
	messages, bytes int64
	from, last      time.Time
	latencies       *hdrhistogram.Histogram
}

func newTally(from time.Time) tally {
	return tally{from: from, latencies: hdrhistogram.New(1, longestLatency.Microseconds(), 3)}
}

func (t *tally) seconds() float64 { return max(t.last.Sub(t.from).Seconds(), 0) }

// perSecond is 0 if no time has passed.
func (t *tally) perSecond(count int64) float64 {
	if t.seconds() == 0 {
		return 0
	}
	return float64(count) / t.seconds()
}

// millisAt returns a percentile of the latencies.
func (t *tally) millisAt(percentile float64) float64 {
	return float64(t.latencies.ValueAtPercentile(percentile)) / 1000
}

// loadMeter adds up the messages of a load, from the end of its warm-up. Many goroutines may use it.
type loadMeter struct {
	warmUp, duration time.Duration
	// countsWarmUp leaves only the latencies of the warm-up out, and has the duration include it.
	countsWarmUp bool

	mu         sync.Mutex
	hasStarted bool
	warmAt     time.Time
	// recent is since the last report. Its latencies are added to the total's when the next interval starts.
	total, recent tally
}

func newLoadMeter(warmUp, duration time.Duration) *loadMeter {
	return &loadMeter{warmUp: warmUp, duration: duration, total: newTally(time.Time{}), recent: newTally(time.Now())}
}

// start may be called again, and does nothing then. It returns when the time is up, or zero if there is no limit.
func (m *loadMeter) start() (deadline time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.hasStarted {
		m.hasStarted = true
		m.total.from = time.Now()
		m.warmAt = m.total.from.Add(m.warmUp)
		if !m.countsWarmUp {
			m.total.from = m.warmAt
		}
	}
	if m.duration > 0 {
		return m.total.from.Add(m.duration)
	}
	return time.Time{}
}

// add counts messages of one size that are done now. It is given when each began, in nanoseconds since 1970.
func (m *loadMeter) add(now time.Time, began []int64, bytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	isWarm := !now.Before(m.warmAt)
	if !isWarm && !m.countsWarmUp {
		return
	}
	m.recent.count(now, len(began), bytes)
	m.total.count(now, len(began), bytes)
	if !isWarm {
		return
	}
	for _, at := range began {
		latency := min(max(time.Duration(now.UnixNano()-at), 0), longestLatency).Microseconds()
		_ = m.recent.latencies.RecordValue(latency) // It is within the range.
	}
}

func (t *tally) count(now time.Time, messages, bytes int) {
	t.last = now
	t.messages += int64(messages)
	t.bytes += int64(messages * bytes)
}

// reportEvery calls a function with the tally of each interval and that of the whole, until the returned one is called.
func (m *loadMeter) reportEvery(interval time.Duration, report func(recent, total *tally)) (stop func()) {
	done := make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case now := <-ticker.C:
				recent, total := m.turn(now)
				report(&recent, &total)
			}
		}
	})
	return func() {
		close(done)
		reporter.Wait()
	}
}

// turn starts a new interval. What it returns is the caller's own.
func (m *loadMeter) turn(now time.Time) (recent, total tally) {
	m.mu.Lock()
	defer m.mu.Unlock()
	recent = m.recent
	recent.last = now
	m.recent = newTally(now)
	m.total.latencies.Merge(recent.latencies)
	total = m.total
	total.latencies = hdrhistogram.Import(total.latencies.Export())
	return recent, total
}
