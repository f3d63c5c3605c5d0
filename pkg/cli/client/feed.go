package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
)

// silenceStep is how long a feed may be silent before the broker is asked whether more is to come.
const silenceStep = 100 * time.Millisecond

// errEnough ends a command that has all that it was asked for.
var errEnough = errors.New("no more messages are wanted")

// feed is a consumer or a reader. One that stops at an end is on a single partition.
type feed struct {
	topic  string
	next   func(context.Context) (pulsar.Message, error)
	lastID func() (pulsar.MessageID, error)
	// ack is nil for a reader.
	ack func(pulsar.Message) error
	// patience, if it is set, is the silence that counts as the end, because messages before the end may never come.
	patience time.Duration

	messages chan delivery
	// head has been received and not yet printed.
	head    *delivery
	end     position
	isOver  bool
	heardAt time.Time
}

// delivery is a message, or the error that ends its feed.
type delivery struct {
	pulsar.Message
	feed *feed
	err  error
}

// start fetches until the context ends, so that a command can wait for a message and for other things at once.
func (f *feed) start(ctx context.Context, ahead int) {
	f.messages, f.heardAt = make(chan delivery, ahead), time.Now()
	go func() {
		for err := error(nil); err == nil; {
			var message pulsar.Message
			if message, err = f.next(ctx); err == nil {
				message = unmarked(message)
			}
			select {
			case f.messages <- delivery{message, f, err}:
			case <-ctx.Done():
				return
			}
		}
	}()
}

// bounds asks for the topic's last entry, and for the one through which the subscription has acknowledged everything.
func (f *feed) bounds(l *link) (last, acknowledged position, err error) {
	id, err := await(l.welcome, f.lastID)
	if err != nil {
		return last, acknowledged, fmt.Errorf("find the end of %s: %w", f.topic, l.explain(err))
	}
	return afterEntry(id.LedgerID(), id.EntryID()), l.tap.entries.markDelete(), nil
}

// findEnd keeps to the end that the topic had when it was first asked, on whichever link.
func (r *receiving) findEnd(l *link, f *feed) error {
	last, acknowledged, err := f.bounds(l)
	if err != nil {
		return err
	}
	if _, ok := r.ends[f.topic]; !ok {
		r.ends[f.topic] = last
	}
	f.end = r.ends[f.topic]
	f.isOver = f.end.entry < 0 || !acknowledged.isBefore(f.end)
	return nil
}

// receive returns false if nothing came within the time, where 0 is no limit. It writes out what is pending before it waits.
func (r *receiving) receive(l *link, messages <-chan delivery, within time.Duration) (d delivery, ok bool, err error) {
	select {
	case d = <-messages:
	default:
		if err := r.flush(l); err != nil {
			return d, false, err
		}
		if left := r.idleTimeout.Value - r.idle; r.idleTimeout.Value > 0 && (within == 0 || left < within) {
			within = left
		}
		var timeout <-chan time.Time
		if within > 0 {
			timeout = time.After(within)
		}
		select {
		case d = <-messages:
		case <-l.welcome.Done():
		case <-timeout:
			if r.idle += within; r.idle == r.idleTimeout.Value {
				return d, false, cmp.Or(l.tap.outage(), errEnough)
			}
			return d, false, nil
		}
	}
	if r.idle = 0; l.welcome.Err() != nil {
		return d, false, context.Cause(l.welcome)
	}
	if d.err != nil {
		return d, false, l.explain(d.err)
	}
	return d, true, nil
}

// peek returns the next message up to the feed's end, or nil.
func (r *receiving) peek(l *link, f *feed) (*delivery, error) {
	for seemsOver := false; f.head == nil && !f.isOver; {
		d, ok, err := r.receive(l, f.messages, silenceStep)
		switch {
		case err != nil:
			return nil, err
		case ok:
			f.head, f.heardAt = &d, time.Now()
		case seemsOver: // A step later, no message is on its way through the library either.
			f.isOver = true
		default:
			// The last entry may never become a message: it is acknowledged already, has expired, cannot be decrypted, or is a lone chunk.
			_, acknowledged, err := f.bounds(l)
			if err != nil {
				return nil, err
			}
			seemsOver = !acknowledged.isBefore(f.end) || l.tap.entries.wasDelivered(f.end) || f.patience > 0 && time.Since(f.heardAt) > f.patience
		}
	}
	if f.head == nil || f.end.isBefore(positionOf(f.head.ID())) || f.head.PublishTime().UnixMilli() > r.lastTime {
		f.isOver = true
		return nil, nil
	}
	return f.head, nil
}

func (f *feed) pop() delivery {
	d, id := *f.head, f.head.ID()
	if f.head = nil; afterEntry(id.LedgerID(), id.EntryID()) == f.end && id.BatchIdx()+1 >= id.BatchSize() {
		f.isOver = true
	}
	return d
}

// catchUp prints the feeds up to their ends: merged by publish time, or else one after the other.
func (r *receiving) catchUp(l *link, feeds []*feed) error {
	for {
		var first *delivery
		for _, f := range feeds {
			head, err := r.peek(l, f)
			if err != nil {
				return err
			}
			if head != nil && (first == nil || head.PublishTime().Before(first.PublishTime())) {
				if first = head; !r.isMerged {
					break
				}
			}
		}
		if first == nil {
			return nil
		}
		if err := r.put(l, first.feed.pop()); err != nil {
			return err
		}
	}
}

// follow prints messages as they come.
func (r *receiving) follow(l *link, feeds []*feed) error {
	messages := feeds[0].messages
	if len(feeds) > 1 || feeds[0].head != nil {
		messages = make(chan delivery, cap(messages))
		for _, f := range feeds {
			go f.forward(l.welcome, messages)
		}
	}
	for {
		d, _, err := r.receive(l, messages, 0)
		if err == nil {
			err = r.put(l, d)
		}
		if err != nil {
			return err
		}
	}
}

func (f *feed) forward(ctx context.Context, all chan<- delivery) {
	for head := f.head; ; head = nil {
		if head == nil {
			select {
			case d := <-f.messages:
				head = &d
			case <-ctx.Done():
				return
			}
		}
		select {
		case all <- *head:
		case <-ctx.Done():
			return
		}
	}
}
