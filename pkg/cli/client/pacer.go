package client

import (
	"context"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

// pacer spaces messages evenly. A rate of 0 is no limit.
type pacer struct {
	rate float64
	next time.Time
}

// isEarly reports whether the next message is not due yet.
func (p *pacer) isEarly() bool { return p.rate > 0 && time.Now().Before(p.next) }

// wait returns when the next message is due, or with the reason why the context ended.
func (p *pacer) wait(ctx context.Context) error { return delay.For(ctx, time.Until(p.next)) }

// count notes that a message was handled. Up to a second that was lost is made up for.
func (p *pacer) count() {
	if p.rate <= 0 {
		return
	}
	if now := time.Now(); now.Sub(p.next) > time.Second {
		p.next = now
	}
	p.next = p.next.Add(p.interval())
}

// countExactly makes up for all that was lost, and returns when the message was due.
func (p *pacer) countExactly(now time.Time) (due time.Time) {
	if p.next.IsZero() {
		p.next = now
	}
	due = p.next
	p.next = due.Add(p.interval())
	return due
}

func (p *pacer) interval() time.Duration {
	const longest = float64(365 * 24 * time.Hour)
	return time.Duration(min(float64(time.Second)/p.rate, longest))
}
