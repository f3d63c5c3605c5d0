package client

import (
	"context"
	"sync/atomic"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
)

const (
	// pipeBuffer is the most that Linux writes to a pipe in one piece, so the lines of commands that share one stay
	// whole.
	pipeBuffer = 4096
	// outletBytes and outletMessages are how much is formatted before it is written.
	outletBytes    = 128 << 10
	outletMessages = 4096
)

// outlet holds the messages that have been formatted and not yet written. None of them is acknowledged.
type outlet struct {
	// pieceSize is the most that is written at a time, unless that is one message.
	pieceSize int

	text    []byte
	waiting []waitingMessage
	// count leaves out those that are passed over.
	count int64
}

type waitingMessage struct {
	ticket messaging.Ticket
	// end is where its text ends.
	end       int
	isCounted bool
}

// add follows the appending of a message's text.
func (o *outlet) add(ticket messaging.Ticket, isCounted bool) {
	o.waiting = append(o.waiting, waitingMessage{ticket, len(o.text), isCounted})
	if isCounted {
		o.count++
	}
}

func (o *outlet) isFull() bool { return len(o.text) >= outletBytes || len(o.waiting) >= outletMessages }

// flush writes, and only then acknowledges. It returns how many of the messages that count it has written, after a
// failure too. A pipe that nobody reads must not keep a signal from ending the command, so it gives up with the
// context.
func (o *outlet) flush(
	ctx context.Context,
	write func([]byte) error,
	receiver messaging.Receiver,
) (count int64, err error) {
	text := o.text
	waiting := o.waiting
	size := o.pieceSize
	*o = outlet{pieceSize: size, text: text[:0], waiting: waiting[:0]}
	written := len(waiting)
	if len(text) > 0 {
		var progress atomic.Int64
		done := make(chan error, 1)
		go func() { done <- writeInPieces(text, waiting, size, write, &progress) }()
		select {
		case err = <-done:
		case <-ctx.Done():
			err = context.Cause(ctx)
			*o = outlet{pieceSize: size} // The write still has that memory.
		}
		written = int(progress.Load())
	}
	for _, message := range waiting[:written] {
		receiver.Ack(message.ticket)
		if message.isCounted {
			count++
		}
	}
	receiver.Commit()
	return count, err
}

// writeInPieces cuts between messages, and counts those that are written.
func writeInPieces(
	text []byte,
	messages []waitingMessage,
	size int,
	write func([]byte) error,
	progress *atomic.Int64,
) error {
	start := 0
	for i, message := range messages {
		if i+1 < len(messages) && messages[i+1].end-start <= size {
			continue
		}
		if message.end > start {
			if err := write(text[start:message.end]); err != nil {
				return err
			}
		}
		start = message.end
		progress.Store(int64(i + 1))
	}
	return nil
}
