// Package rate limits and measures flows of messages. It reads no clock and starts no timer: callers pass in the time.
//
// A Limiter and a Meter belong to whoever guards them. A Shared has a lock of its own, which is a leaf.
package rate

import (
	"math"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// longestWait bounds what Wait returns, so that a huge debt cannot overflow a Duration.
const longestWait = time.Hour

// Limiter holds messages and bytes to so many in a period. The zero value has no limits.
//
// It charges after the fact and may go into debt, because a batch can be larger than a whole period's allowance.
type Limiter struct {
	messages, bytes bucket
	period          time.Duration
	filledAt        time.Time
	// stepped refills once a period, and not bit by bit.
	stepped bool
	// relative adds what is published to the allowance.
	relative bool
}

type bucket struct {
	size, tokens float64
	// emptied counts the times that it ran out.
	emptied int64
	// credited is the total that Credit was last given.
	credited int64
}

// Set changes the limits. One that is 0 or less is no limit.
func (l *Limiter) Set(messages, bytes int64, period time.Duration) {
	l.messages.resize(messages)
	l.bytes.resize(bytes)
	l.period = max(period, time.Second)
}

// SetDispatch is Set for a dispatch rate, which refills once a period.
func (l *Limiter) SetDispatch(limit api.DispatchRate) {
	l.Set(int64(limit.Messages), limit.Bytes, time.Duration(limit.PeriodSeconds)*time.Second)
	l.relative = limit.RelativeToPublishRate
	l.stepped = true
}

func (b *bucket) resize(limit int64) {
	size := float64(max(limit, 0))
	if size != b.size {
		b.size = size
		b.tokens = size
	}
}

// IsSet reports whether there is any limit.
func (l *Limiter) IsSet() bool { return l.messages.size > 0 || l.bytes.size > 0 }

// IsRelative reports whether a publish raises the limits.
func (l *Limiter) IsRelative() bool { return l.relative && l.IsSet() }

// IsUnused reports whether a whole period has passed since the limiter was last asked or charged.
func (l *Limiter) IsUnused(now time.Time) bool { return now.Sub(l.filledAt).Abs() > l.period }

func (l *Limiter) fill(now time.Time) {
	if now.Before(l.filledAt) {
		l.filledAt = now // The clock has been set back.
	}
	periods := float64(now.Sub(l.filledAt)) / float64(l.period)
	if l.stepped {
		periods = math.Floor(periods)
	}
	l.messages.fill(periods)
	l.bytes.fill(periods)
	isFull := l.messages.isFull() && l.bytes.isFull()
	if l.stepped && !isFull {
		l.filledAt = l.filledAt.Add(time.Duration(periods) * l.period)
		return
	}
	l.filledAt = now // So a period starts with its first message.
}

func (b *bucket) fill(periods float64) {
	b.tokens = max(b.tokens, min(b.tokens+periods*b.size, b.size))
}

func (b *bucket) isFull() bool { return b.tokens >= b.size }

// Charge takes from the allowance.
func (l *Limiter) Charge(now time.Time, messages, bytes int64) {
	if l.IsSet() {
		l.fill(now)
		l.messages.take(messages)
		l.bytes.take(bytes)
	}
}

func (b *bucket) take(count int64) {
	if b.size == 0 {
		return
	}
	b.tokens -= float64(count)
	if b.tokens < 1 {
		b.emptied++
	}
}

// Credit is given the totals that have been published so far. A relative limit grows by what is new in them.
func (l *Limiter) Credit(messages, bytes int64) {
	if l.relative {
		l.messages.tokens += float64(messages - l.messages.credited)
		l.bytes.tokens += float64(bytes - l.bytes.credited)
	}
	l.messages.credited = messages
	l.bytes.credited = bytes
}

// Wait is how long it takes until something may pass again.
func (l *Limiter) Wait(now time.Time) time.Duration {
	if !l.IsSet() {
		return 0
	}
	l.fill(now)
	return max(l.waitFor(l.messages, now), l.waitFor(l.bytes, now))
}

func (l *Limiter) waitFor(b bucket, now time.Time) time.Duration {
	if b.size == 0 || b.tokens >= 1 {
		return 0
	}
	periods := (1 - b.tokens) / b.size
	if l.stepped {
		periods = math.Ceil(periods)
	}
	nanos := periods*float64(l.period) - float64(now.Sub(l.filledAt))
	return time.Duration(math.Ceil(min(nanos, float64(longestWait))))
}

// Allowance is how many of most messages may pass now. It is at least 1.
func (l *Limiter) Allowance(most int) int {
	if l.messages.size == 0 {
		return most
	}
	return int(max(min(l.messages.tokens, float64(most)), 1))
}

// Throttled returns how often each of the two limits has been reached.
func (l *Limiter) Throttled() (byMessages, byBytes int64) { return l.messages.emptied, l.bytes.emptied }

// Counters points at the counts behind Throttled, for an owner that stores them and sets them again.
func (l *Limiter) Counters() []*int64 { return []*int64{&l.messages.emptied, &l.bytes.emptied} }
