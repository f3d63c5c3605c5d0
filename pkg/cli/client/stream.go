package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
)

const (
	batchMessages = 1000
	batchBytes    = 64 << 10

	// maxChunkedLine keeps an input without line ends from taking all memory.
	maxChunkedLine = 1 << 30
	// inputPatience is how long stdin may be silent before the receipts are waited for, by which a failure is noticed.
	inputPatience = 2 * time.Millisecond
)

// streamBatching keeps a stream as short as --messages in plain entries, since backlogs count entries.
// It is told how many messages have gone before.
func (s *session) streamBatching(isDisabled bool, sent int64) messaging.Batching {
	if isDisabled || s.isStable { // Where a batch ends depends on timing.
		return messaging.Batching{}
	}
	return messaging.Batching{MaxMessages: batchMessages, MaxBytes: batchBytes, After: maxMessages - sent}
}

// flights are the messages of a stream from the first that is not known to be stored. Each has its count among all as
// its tag.
type flights struct {
	lines    []int64
	isStored []bool
	// first is the tag of the first, and storedUpto is the line of the message before.
	first, storedUpto int64
}

func (f *flights) add(line int64) (tag int64) {
	f.lines = append(f.lines, line)
	f.isStored = append(f.isStored, false)
	return f.first + int64(len(f.lines)) - 1
}

// dropLast is for a message that the sender has not taken.
func (f *flights) dropLast() {
	f.lines = f.lines[:len(f.lines)-1]
	f.isStored = f.isStored[:len(f.lines)]
}

func (f *flights) confirm(tags []int64) {
	for _, tag := range tags {
		f.isStored[tag-f.first] = true
	}
	done := 0
	for done < len(f.lines) && f.isStored[done] {
		f.storedUpto = f.lines[done]
		done++
	}
	f.first += int64(done)
	f.lines = f.lines[done:]
	f.isStored = f.isStored[done:]
}

func (f *flights) account() string {
	stored := fmt.Sprintf("the input was stored up to line %d, ", f.storedUpto)
	switch {
	case len(f.lines) == 0 && f.storedUpto == 0:
		return "nothing was stored"
	case len(f.lines) == 0:
		return stored + "and nothing after it"
	case f.storedUpto == 0:
		stored = ""
	}
	first := f.lines[0]
	last := f.lines[len(f.lines)-1]
	if first == last {
		return fmt.Sprintf("%sline %d may or may not be stored, and nothing after it was sent", stored, first)
	}
	return fmt.Sprintf("%slines %d to %d may or may not be stored, and nothing after them was sent",
		stored, first, last)
}

// streaming is a run of produce that reads stdin. It outlives its links, and so does the goroutine that reads.
type streaming struct {
	*producing
	// reading ends with the command.
	reading context.Context
	lines   *lineReader
	flights flights
	message messaging.Message
}

// stream returns an error that says which lines were stored.
func (p *producing) stream(ctx context.Context) error {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	st := &streaming{producing: p, reading: reading}
	p.options.IsCautious = true
	p.options.Confirmed = func(tags []int64) {
		p.sent += int64(len(tags))
		st.flights.confirm(tags)
	}
	err := p.broker.attend(ctx, st.send)
	if err == nil || st.lines == nil {
		return err
	}
	if _, ok := errors.AsType[signaled](err); ok {
		p.warn("Interrupted: " + st.flights.account())
		return err
	}
	return fmt.Errorf("%w; %s", err, st.flights.account())
}

// send waits for every receipt before it returns, unless none can come.
func (st *streaming) send(l *link) error {
	st.options.Batching = st.streamBatching(st.disableBatching.Value, st.sent)
	sender, err := st.open(l)
	if err != nil {
		return err
	}
	defer l.closeSender(sender)
	if st.lines == nil {
		maxLength := maxChunkedLine
		if !st.chunking.Value {
			maxLength = 6*sender.MaxMessageSize() + 1024 // JSON may spend six bytes on one.
		}
		st.lines = readLines(st.reading, st.Stdin, st.input.delimiter.Value, maxLength)
	}
	for err == nil {
		err = st.sendLine(l, sender)
	}
	cut := sender.Flush(l.usable)
	switch {
	case errors.Is(cut, errMoved) && len(st.flights.lines) > 0:
		return l.holderEnded()
	case cut != nil && !errors.Is(cut, errMoved):
		return cut
	case errors.Is(err, io.EOF):
		return nil
	}
	return err
}

func (st *streaming) sendLine(l *link, sender messaging.Sender) error {
	lines := st.lines
	for lines.isDry() {
		if err := st.awaitBlock(l, sender); err != nil {
			return err
		}
	}
	text, size, err := lines.peek()
	if errors.Is(err, io.EOF) {
		return err
	} else if err != nil {
		return fmt.Errorf("line %d: %w", lines.number, err)
	}
	if err := awaitTurn(l, sender, &st.pace); err != nil {
		return err
	}
	st.begin(&st.message)
	isMessage, err := st.input.fill(&st.message, text, st.encoder)
	if err != nil {
		return fmt.Errorf("line %d: %w", lines.number, err)
	}
	if isMessage {
		err = sender.Send(l.usable, &st.message, st.flights.add(lines.number))
	}
	if errors.Is(err, messaging.ErrNotSent) {
		st.flights.dropLast()
		return fmt.Errorf("line %d: %w", lines.number, err)
	}
	lines.advance(size)
	return err
}

// awaitBlock sends what is waiting first, so that a line leaves as soon as it has been read.
func (st *streaming) awaitBlock(l *link, sender messaging.Sender) error {
	if err := sender.Pause(l.usable, time.Time{}); err != nil {
		return err
	}
	silence := time.After(inputPatience)
	for {
		select {
		case st.lines.current = <-st.lines.blocks:
			return nil
		case <-l.welcome.Done():
			return context.Cause(l.welcome)
		case <-silence:
			if err := sender.Flush(l.usable); err != nil {
				return err
			}
		}
	}
}
