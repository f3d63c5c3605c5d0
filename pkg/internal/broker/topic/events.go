package topic

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
)

// This file has what a topic says in the broker's log.

// maxQueuedEvents bounds the events that wait for a log that is not being written.
const maxQueuedEvents = 10_000

// eventQueue keeps the writing of the log from under the topics' locks. A goroutine drains it while isDraining is set.
type eventQueue struct {
	mu         sync.Mutex
	records    []slog.Record
	isDraining bool
}

// logEvent takes only a leaf lock.
func (t *Topic) logEvent(message string, args ...any) {
	env := t.env
	if !env.Logger.Enabled(context.Background(), slog.LevelInfo) {
		return
	}
	record := slog.NewRecord(time.Now(), slog.LevelInfo, message, 0)
	record.Add("topic", t.name.String())
	record.Add(args...)
	q := &env.events
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.records) < maxQueuedEvents {
		q.records = append(q.records, record)
	}
	if !q.isDraining {
		q.isDraining = true
		env.workers.Go(func() { q.drain(env.Logger.Handler()) })
	}
}

func (q *eventQueue) drain(handler slog.Handler) {
	for {
		q.mu.Lock()
		records := q.records
		q.records = nil
		q.isDraining = len(records) > 0
		q.mu.Unlock()
		if len(records) == 0 {
			return
		}
		for _, record := range records {
			_ = handler.Handle(context.Background(), record) // There is nowhere else to report a log that fails.
		}
	}
}

// Who names a client in the log: its role, if it has one, and its address.
func Who(role, address string) string {
	if role == "" {
		return address
	}
	return role + "@" + address
}

// Who names the client that asks for the producer.
func (spec ProducerSpec) Who() string { return Who(spec.Role, spec.Client.Address()) }

// Who names the client that asks for the consumer.
func (spec ConsumerSpec) Who() string { return Who(spec.Role, spec.Client.Address()) }

func (p *Producer) logEvent(message string, args ...any) {
	p.t.logEvent(message, append([]any{"producer", p.spec.Name, "client", p.spec.Who()}, args...)...)
}

func (c *Consumer) logEvent(message string, args ...any) {
	c.sub.logEvent(message, append([]any{"consumer", c.spec.Name, "client", c.spec.Who()}, args...)...)
}

func (s *Subscription) logEvent(message string, args ...any) {
	s.t.logEvent(message, append([]any{"subscription", s.name}, args...)...)
}

// leavingCause says why a client has let go of its own producer or consumer.
func leavingCause(client Client) string {
	if c, ok := client.(interface{ HasEnded() bool }); ok && c.HasEnded() {
		return "its connection has ended"
	}
	return "its client has closed it"
}

// noteBlockLocked logs when a limit on unacknowledged messages starts to hold delivery back, and when that ends.
func (s *Subscription) noteBlockLocked() {
	isBlocked := s.core.IsBlocked()
	if isBlocked == s.isBlocked {
		return
	}
	s.isBlocked = isBlocked
	if isBlocked {
		s.logEvent("a limit on unacknowledged messages holds delivery back")
	} else {
		s.logEvent("the limit on unacknowledged messages no longer holds delivery back")
	}
}

// noteQuota logs when a backlog quota starts to hold producers back, and when that ends.
func (t *Topic) noteQuota(isExceeded bool) {
	switch wasExceeded := t.isOverQuota.Swap(isExceeded); {
	case isExceeded && !wasExceeded:
		t.logEvent("a backlog quota holds producers back")
	case wasExceeded && !isExceeded:
		t.logEvent("the backlog quota no longer holds producers back")
	}
}

// logRemoval is called before the entries up to an end are taken from the backlog.
func (s *Subscription) logRemoval(message string, end storage.Seq) {
	if s.start() >= end || !s.t.env.Logger.Enabled(context.Background(), slog.LevelInfo) {
		return
	}
	if messages, _, err := s.unackedMessages(end); err == nil && messages > 0 {
		s.logEvent(message, "messages", messages)
	}
}
