package engine

import (
	"math"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// limiter holds messages and bytes to so many a period. The zero value has no limits.
//
// It charges after the fact and may go into debt, because a batch can be larger than a whole period's allowance.
type limiter struct {
	messages, bytes bucket
	period          time.Duration
	// isRelative adds what is published to the allowance.
	isRelative bool
	// isStepped refills once a period, and not bit by bit.
	isStepped bool
	filledAt  time.Time
}

type bucket struct {
	size, tokens float64
	// emptied counts the times that it ran out.
	emptied int64
}

func (l *limiter) set(messages, bytes int64, period time.Duration) {
	l.messages.resize(messages)
	l.bytes.resize(bytes)
	l.period = max(period, time.Second)
}

func (l *limiter) setDispatch(rate api.DispatchRate) {
	l.set(int64(rate.Messages), rate.Bytes, seconds(rate.PeriodSeconds))
	l.isRelative, l.isStepped = rate.RelativeToPublishRate, true
}

func (b *bucket) resize(size int64) {
	if size := float64(max(size, 0)); size != b.size {
		b.size, b.tokens = size, size
	}
}

func (l *limiter) isSet() bool { return l.messages.size > 0 || l.bytes.size > 0 }

func (l *limiter) fill(now time.Time) {
	if now.Before(l.filledAt) {
		l.filledAt = now // The clock has been set back.
	}
	periods := float64(now.Sub(l.filledAt)) / float64(l.period)
	if l.isStepped {
		periods = math.Floor(periods)
	}
	isFull := true
	for _, b := range []*bucket{&l.messages, &l.bytes} {
		b.tokens = max(b.tokens, min(b.tokens+periods*b.size, b.size))
		isFull = isFull && b.tokens >= b.size
	}
	if isFull || !l.isStepped {
		l.filledAt = now // So a period starts with its first message.
	} else {
		l.filledAt = l.filledAt.Add(time.Duration(periods) * l.period)
	}
}

func (l *limiter) charge(now time.Time, messages, bytes int64) {
	if l.isSet() {
		l.fill(now)
		l.messages.take(messages)
		l.bytes.take(bytes)
	}
}

func (b *bucket) take(count int64) {
	if b.size > 0 {
		b.tokens -= float64(count)
		if b.tokens < 1 {
			b.emptied++
		}
	}
}

func (l *limiter) credit(messages, bytes int64) {
	if l.isRelative {
		l.messages.tokens += float64(messages)
		l.bytes.tokens += float64(bytes)
	}
}

// wait is how long it takes until something may pass again.
func (l *limiter) wait(now time.Time) (longest time.Duration) {
	if !l.isSet() {
		return 0
	}
	l.fill(now)
	for _, b := range []bucket{l.messages, l.bytes} {
		if b.size == 0 || b.tokens >= 1 {
			continue
		}
		periods := (1 - b.tokens) / b.size
		if l.isStepped {
			periods = math.Ceil(periods)
		}
		longest = max(longest, time.Duration(math.Ceil(min(periods*float64(l.period)-float64(now.Sub(l.filledAt)), float64(time.Hour)))))
	}
	return longest
}

// allowance is how many of most messages may pass now.
func (l *limiter) allowance(most int) int {
	if l.messages.size == 0 {
		return most
	}
	return int(max(min(l.messages.tokens, float64(most)), 1))
}
