package client

import (
	"fmt"

	"github.com/apache/pulsar-client-go/pulsar"
)

// pipeBuffer is the most that Linux writes to a pipe in one piece, so the lines of commands that share one stay whole.
const pipeBuffer = 4096

// outlet holds the messages that have been formatted and not yet written. None of them is acknowledged.
type outlet struct {
	text    []byte
	waiting []delivery
	// count leaves out the repeats among them.
	count int64
}

// put returns errEnough after the last message that is wanted.
func (r *receiving) put(l *link, d delivery) error {
	facts := l.tap.entries.take(d)
	if d.PublishTime().UnixMilli() > r.lastTime {
		return errEnough
	}
	if !r.progress.isNew(d) || !r.accepts(d) {
		r.out.waiting = append(r.out.waiting, d)
		return r.flushIf(l, len(r.out.waiting) >= pipeBuffer)
	}
	if err := r.pace.wait(l.welcome); err != nil {
		return err
	}
	text, err := r.text(l, d.Message, facts)
	if err != nil {
		return err
	}
	if err := r.flushIf(l, len(r.out.text)+len(text) > pipeBuffer); err != nil {
		return err
	}
	r.out = outlet{append(r.out.text, text...), append(r.out.waiting, d), r.out.count + 1}
	r.last = d.ID()
	r.pace.count()
	r.progress.advance(d)
	if r.received+r.out.count == int64(r.limit.Value) {
		return errEnough
	}
	return r.flushIf(l, !r.output.isWanted() || r.pace.rate > 0 || len(r.out.waiting) >= pipeBuffer)
}

func (r *receiving) text(l *link, message pulsar.Message, facts entryFacts) ([]byte, error) {
	switch {
	case r.output.isWanted():
		return r.output.render(l, r.format, message)
	case r.hideContent.Value && (r.received+1)%1000 == 0:
		return fmt.Appendf(nil, "Received %d messages\n", r.received+1), nil
	case r.hideContent.Value:
		return nil, nil
	}
	if m, ok := message.(*socketMessage); ok && r.hex.Value {
		return []byte(hexDump(m.Payload()) + "\n"), nil
	} else if ok {
		return append(m.text, '\n'), nil
	}
	text, err := r.format.message(l, message)
	if r.showMetadata.Value {
		text = r.format.appendMetadata(text, message, facts)
	}
	return append(text, '\n'), err
}

func (r *receiving) flushIf(l *link, isDue bool) error {
	if !isDue {
		return nil
	}
	return r.flush(l)
}

// flush writes, and only then acknowledges.
func (r *receiving) flush(l *link) error {
	out := r.out
	if r.out = (outlet{}); len(out.text) > 0 {
		// A pipe that nobody reads must not keep a signal from ending the command.
		if err := awaitError(l.running, func() error { return r.print(out.text) }); err != nil {
			return err
		}
		r.out.text = out.text[:0]
	}
	if r.received += out.count; len(out.waiting) == 0 || out.waiting[0].feed.ack == nil {
		return nil
	}
	// While the library reconnects, it takes no more than a few acknowledgements.
	err := awaitError(l.usable, func() error {
		for _, d := range out.waiting {
			if err := d.feed.ack(d.Message); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return l.explain(err)
	}
	return nil
}
