// Package logfold keeps a repeated event from filling a log.
//
// Events are alike if they have the same message, topic and subscription. In each minute a few that are alike are
// logged, and then one line says how many more there were. Debug records are not folded.
package logfold

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	period = time.Minute
	// maxAlike is how many events that are alike are logged in a period.
	maxAlike = 20
	// maxKinds is how many topics and subscriptions are told apart in a period. Beyond that, the message alone counts.
	maxKinds = 500
)

// Handler is a slog.Handler that folds. Close ends its timer.
type Handler struct {
	next slog.Handler
	*tally
}

// tally is shared by a handler and those that are derived from it.
type tally struct {
	root slog.Handler

	mu     sync.Mutex
	counts map[kind]int
	// timer is nil while nothing has been logged in this period.
	timer *time.Timer
}

type kind struct {
	level                        slog.Level
	message, topic, subscription string
}

// New returns a handler that passes records on to another.
func New(next slog.Handler) *Handler {
	return &Handler{next: next, tally: &tally{root: next, counts: map[kind]int{}}}
}

// Enabled implements slog.Handler.
func (h *Handler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.next.Enabled(ctx, level)
}

// WithAttrs implements slog.Handler.
func (h *Handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &Handler{next: h.next.WithAttrs(attrs), tally: h.tally}
}

// WithGroup implements slog.Handler.
func (h *Handler) WithGroup(name string) slog.Handler {
	return &Handler{next: h.next.WithGroup(name), tally: h.tally}
}

// Handle implements slog.Handler.
func (h *Handler) Handle(ctx context.Context, record slog.Record) error {
	if record.Level > slog.LevelDebug && !h.admit(kindOf(record)) {
		return nil
	}
	return h.next.Handle(ctx, record)
}

func kindOf(record slog.Record) kind {
	k := kind{level: record.Level, message: record.Message}
	record.Attrs(func(attr slog.Attr) bool {
		switch attr.Key {
		case "topic":
			k.topic = attr.Value.String()
		case "subscription":
			k.subscription = attr.Value.String()
		}
		return true
	})
	return k
}

func (t *tally) admit(k kind) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer == nil {
		t.timer = time.AfterFunc(period, t.Close)
	}
	if t.counts[k] == 0 && len(t.counts) >= maxKinds {
		k = kind{level: k.level, message: k.message}
	}
	t.counts[k]++
	return t.counts[k] <= maxAlike
}

// Close logs how many events have been left out, and ends the period. The next event starts another.
func (t *tally) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer != nil {
		t.timer.Stop()
		t.timer = nil
	}
	for k, count := range t.counts {
		if count <= maxAlike {
			continue
		}
		record := slog.NewRecord(time.Now(), k.level, "more events like this were left out", 0)
		record.Add("event", k.message, "count", count-maxAlike)
		if k.topic != "" {
			record.Add("topic", k.topic)
		}
		if k.subscription != "" {
			record.Add("subscription", k.subscription)
		}
		_ = t.root.Handle(context.Background(), record) // There is nowhere else to report a log that fails.
	}
	t.counts = map[kind]int{}
}
