package client

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/terminal"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
)

const (
	// meterDelay keeps a short run from showing a bar at all.
	meterDelay    = 500 * time.Millisecond
	meterInterval = 100 * time.Millisecond
)

// progressMeter draws how many entries of a backlog have been read. All its methods may be called on nil.
type progressMeter struct {
	out   io.Writer
	doing string
	now   func() time.Time

	total, done int64
	nextDraw    time.Time
	// bar is nil while none is on the screen.
	bar *progressbar.ProgressBar
}

// newMeter returns nil unless stderr is a terminal.
func (s *session) newMeter(doing string) *progressMeter {
	if !terminal.Is(s.Stderr) {
		return nil
	}
	return &progressMeter{out: s.Stderr, doing: doing, now: time.Now, nextDraw: time.Now().Add(meterDelay)}
}

// forReceiver keeps a nil pointer out of the interface.
func (m *progressMeter) forReceiver() messaging.Meter {
	if m == nil {
		return nil
	}
	return m
}

func (m *progressMeter) Expect(entries int64) { m.total += entries }

func (m *progressMeter) Advance() {
	m.done++
	now := m.now()
	if now.Before(m.nextDraw) || m.done >= m.total {
		return
	}
	m.nextDraw = now.Add(meterInterval)
	if m.bar == nil {
		m.bar = progressbar.NewOptions64(m.total, progressbar.OptionSetWriter(m.out),
			progressbar.OptionSetDescription(m.doing), progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetElapsedTime(false), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	m.bar.ChangeMax64(m.total)
	_ = m.bar.Set64(m.done) // There is nowhere else to draw it.
}

// hide comes before anything else is written to the terminal.
func (m *progressMeter) hide() {
	if m == nil {
		return
	}
	if m.bar != nil {
		_ = m.bar.Clear() // There is nowhere else to draw it.
		m.bar = nil
	}
	m.nextDraw = m.now().Add(meterDelay)
}
