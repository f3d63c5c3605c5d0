package client

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/apache/pulsar-client-go/pulsar"
)

// probe opens a subscription that leaves nothing behind, for the time of one question.
func probe(l *link, options pulsar.ConsumerOptions, ask func(pulsar.Consumer) error) error {
	options.SubscriptionName, options.SubscriptionMode, options.ReceiverQueueSize = "reader-"+strings.ToLower(rand.Text()[:10]), pulsar.NonDurable, 1
	consumer, err := open(l, func() (pulsar.Consumer, error) { return l.Subscribe(options) })
	if err != nil {
		return err
	}
	defer l.tap.entries.forgetDelivered()
	defer l.finish(consumer.Close)
	return ask(consumer)
}

// skipToSince has the broker search by time. A reader's own seek may drop messages when it reconnects, so a probe seeks instead.
func (r *reading) skipToSince(l *link, topic string) error {
	// Acknowledging what cannot be decrypted would move the cursor.
	options := pulsar.ConsumerOptions{Topic: topic, Decryption: undecrypted()}
	return probe(l, options, func(consumer pulsar.Consumer) error {
		if err := seekByTime(l, consumer, r.selection.since.Value); err != nil {
			return err
		}
		_, before, err := consumerFeed(topic, consumer).bounds(l)
		if at := (position{ledger: before.ledger, entry: before.entry + 1}); err == nil && before.ledger >= 0 && r.progress.due(topic).isBefore(at) {
			r.progress.next[topic] = at
		}
		return err
	})
}

// mark is where a message starts.
type mark struct {
	at        position
	published int64
}

// skipToLast makes the last messages of all the partitions together due.
func (r *reading) skipToLast(l *link, topics []string) (err error) {
	tails, starts := make([][]mark, len(topics)), make([]position, len(topics))
	for i, topic := range topics {
		if tails[i], err = r.tail(l, topic); err != nil {
			return err
		}
		starts[i] = r.ends[topic]
	}
	// This is catchUp backwards.
	for range r.selection.last.Value {
		var latest *mark
		from := 0
		for i, tail := range tails {
			if len(tail) > 0 && (latest == nil || !r.isMerged || tail[len(tail)-1].published >= latest.published) {
				latest, from = &tail[len(tail)-1], i
			}
		}
		if latest == nil {
			break
		}
		starts[from], tails[from] = latest.at, tails[from][:len(tails[from])-1]
	}
	for i, topic := range topics {
		r.progress.next[topic] = starts[i]
	}
	return nil
}

// tail finds a partition's last messages. A broker cannot count backwards, so it reads to the end from ever earlier places:
// first in the last ledger, then by ledger ids, for which a broker takes the next that the topic has.
func (r *reading) tail(l *link, topic string) (marks []mark, err error) {
	const growth = 8
	want, floor := int(r.selection.last.Value), r.progress.due(topic)
	first, _, err := r.scan(l, topic, floor, func(position) bool { return false })
	if err != nil || want == 0 || first == nil {
		return nil, err
	}
	end, scanned := r.ends[topic], position{ledger: -2}
	for entries, ledgers := int64(min(want, 16)), int64(0); ; entries *= growth {
		from := position{ledger: end.ledger, entry: end.entry - entries + 1}
		if from.entry <= 0 {
			from, entries, ledgers = position{ledger: end.ledger - ledgers}, end.entry+1, max(ledgers*growth, 1)
		}
		isAll := !first.isBefore(from)
		if isAll {
			from = floor
		}
		// A try that starts where the one before did has nothing new.
		began, found, err := r.scan(l, topic, from, func(start position) bool { return start != scanned })
		if err != nil {
			return nil, err
		}
		if began != nil && *began != scanned {
			marks, scanned = found, *began
		}
		if isAll || len(marks) >= want {
			return marks, nil
		}
	}
}

// scan returns where the first message from a place is and, if that is worth going on from, the last that are accepted.
func (r *reading) scan(l *link, topic string, from position, isWorth func(position) bool) (first *position, marks []mark, err error) {
	f, closeIt, err := r.open(l, topic, startAt(from))
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(l.welcome)
	defer l.tap.entries.forgetDelivered()
	defer l.finish(closeIt)
	defer cancel()
	if err := r.findEnd(l, f); err != nil {
		return nil, nil, err
	}
	for f.start(ctx, fetchAhead); ; {
		if head, err := r.peek(l, f); head == nil {
			return first, marks, err
		}
		d := f.pop()
		l.tap.entries.take(d)
		at := startOf(d.ID())
		if first == nil {
			if first = &at; !isWorth(at) {
				return first, nil, nil
			}
		}
		if r.progress.isNew(d) && r.accepts(d) {
			marks = append(marks, mark{at, d.PublishTime().UnixMilli()})
			marks = marks[max(len(marks)-int(r.selection.last.Value), 0):]
		}
	}
}

// startOf is a chunked message's first chunk, which the library tells only in the id's text.
func startOf(id pulsar.MessageID) position {
	at := positionOf(id)
	if id.BatchIdx() < 0 {
		_, _ = fmt.Sscanf(id.String(), "%d:%d:", &at.ledger, &at.entry) // Any other id starts with its own.
	}
	return at
}
