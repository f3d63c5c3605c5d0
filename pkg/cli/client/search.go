package client

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// tailSearch finds the last messages that a filter accepts.
type tailSearch struct {
	link *link
	// options are those of the reader that is going to take the messages. Its Progress gets the result.
	options messaging.ReceiverOptions
	filter  *filter
	want    int
}

// mark is a message that was found.
type mark struct {
	id        messaging.ID
	published int64
}

// skipToLast makes the last messages of all the partitions together due.
func (s *tailSearch) skipToLast(partitions []names.Topic) (err error) {
	tails := make([][]mark, len(partitions))
	for i, topic := range partitions {
		tails[i], err = s.tail(topic)
		if err != nil {
			return err
		}
		place := s.options.Progress.Of(topic)
		place.Start = new(messaging.After(*place.End))
	}
	// This is the receiver's merge, backwards.
	for range s.want {
		var latest *mark
		from := 0
		for i, tail := range tails {
			if len(tail) > 0 &&
				(latest == nil || !s.options.IsMerged || tail[len(tail)-1].published >= latest.published) {
				latest = &tail[len(tail)-1]
				from = i
			}
		}
		if latest == nil {
			break
		}
		s.options.Progress.Of(partitions[from]).Start = &messaging.Start{ID: latest.id, IsInclusive: true}
		tails[from] = tails[from][:len(tails[from])-1]
	}
	return nil
}

// tail finds a partition's last messages. A broker cannot count backwards, so it reads to the end from ever earlier
// places: first in the last ledger, then by ledger ids, for which a broker takes the next that the topic has.
func (s *tailSearch) tail(topic names.Topic) (marks []mark, err error) {
	const growth, firstEntries = 8, 16
	place := s.options.Progress.Of(topic)
	first, _, err := s.scan(topic, place, func(messaging.ID) bool { return false })
	if err != nil || s.want == 0 || first == nil {
		return nil, err
	}
	var (
		end     = *place.End
		entries = int64(min(s.want, firstEntries))
		ledgers int64
		scanned *messaging.ID
	)
	for ; ; entries *= growth {
		from := api.MessageID{Ledger: end.Ledger, Entry: end.Entry - entries + 1}
		if from.Entry <= 0 {
			from = api.MessageID{Ledger: end.Ledger - ledgers}
			entries = end.Entry + 1
			ledgers = max(ledgers*growth, 1)
		}
		start := messaging.Start{ID: messaging.ID{MessageID: from, Index: -1}, IsInclusive: true}
		isAll := from.Compare(first.MessageID) <= 0
		if isAll {
			start.ID = *first
		}
		// A try that starts where the one before did has nothing new.
		isNew := func(id messaging.ID) bool { return scanned == nil || id != *scanned }
		began, found, err := s.scan(topic, &messaging.Place{Start: &start, End: &end}, isNew)
		if err != nil {
			return nil, err
		}
		if began != nil && isNew(*began) {
			marks = found
			scanned = began
		}
		if isAll || len(marks) >= s.want {
			return marks, nil
		}
	}
}

// scan returns the first message from a place and, if that is worth going on from, the last that are accepted.
func (s *tailSearch) scan(
	topic names.Topic,
	from *messaging.Place,
	isWorth func(messaging.ID) bool,
) (first *messaging.ID, marks []mark, err error) {
	l := s.link
	options := s.options
	options.Topics = []names.Topic{topic}
	options.Progress = messaging.Progress{topic: from}
	options.Ending = messaging.StopAtEnd
	options.MustExist = topic == s.options.Topics[0]
	options.IsQuiet = true
	if from.End == nil { // The first look reads one message.
		options.Meter = nil
	}
	reader, err := l.NewReceiver(l.usable, options)
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = l.closeReceiver(reader, err) }()
	for l.welcome.Err() == nil {
		m, err := nextMessage(l, reader, time.Time{})
		if errors.Is(err, io.EOF) {
			return first, marks, nil
		} else if err != nil {
			return nil, nil, err
		}
		if first == nil {
			first = new(m.ID)
			if !isWorth(m.ID) {
				return first, nil, nil
			}
		}
		isWanted, err := s.filter.accepts(l, m)
		if err != nil {
			return nil, nil, err
		}
		if isWanted {
			marks = append(marks, mark{m.ID, m.PublishTime})
			marks = marks[max(len(marks)-s.want, 0):]
		}
	}
	return nil, nil, context.Cause(l.welcome)
}

// nextMessage waits for one, until the deadline unless that is zero.
func nextMessage(l *link, receiver messaging.Receiver, deadline time.Time) (*messaging.Message, error) {
	for {
		if m, err := receiver.Next(); m != nil || err != nil {
			return m, err
		}
		if err := receiver.Wait(l.welcome, deadline); err != nil {
			return nil, err
		}
	}
}
