package client

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
)

const (
	// maxFlights and maxFlightBytes bound what awaits a receipt, and so the memory of a stream.
	maxFlights     = 4000
	maxFlightBytes = 4 << 20

	batchMessages = 500
	batchBytes    = 64 << 10
	batchDelay    = 2 * time.Millisecond

	defaultMaxMessageSize = 5 << 20
	// metadataRoom is more than a message's metadata takes, apart from its keys and properties.
	metadataRoom = 1 << 10
	// maxChunkedLine keeps an input without line ends from taking all memory.
	maxChunkedLine = 1 << 30
)

// flight is a line that has been handed to the library.
type flight struct {
	line     int64
	size     int
	isLanded bool
	err      error
}

// streaming is a run of produce that reads stdin. It outlives its links, and so does the goroutine that reads.
type streaming struct {
	*producing
	stdin io.Reader
	// reading ends with the command.
	reading context.Context
	groups  chan []line
	queue   []line

	// flights start at the first line that is not known to be stored, and storedUpto is the line before.
	flights              []*flight
	landed               chan *flight
	aloft, bytes         int
	storedUpto           int64
	failed               *flight
	mayBatch, isBatching bool
}

// stream returns an error that says which lines were stored.
func (p *producing) stream(ctx context.Context, s *session) error {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	st := &streaming{producing: p, stdin: s.Stdin, reading: reading}
	// Where a batch ends depends on timing.
	st.mayBatch = !s.isStable && !p.disableBatching.Value && p.options.Schema == nil && !p.needsPlainEntries()
	options := &p.options
	options.MaxPendingMessages, options.BatchingMaxPublishDelay, options.BatchingMaxSize = 2*maxFlights, batchDelay, batchBytes
	if options.BatchingMaxMessages = 1; st.mayBatch {
		options.DisableBatching, options.BatchingMaxMessages = false, batchMessages
	}
	err := s.attend(ctx, st.send)
	if _, ok := errors.AsType[signaled](err); ok && st.groups != nil {
		s.warn("Interrupted: " + st.account())
	} else if err != nil && st.groups != nil {
		return fmt.Errorf("%w; %s", err, st.account())
	}
	return err
}

func (st *streaming) account() string {
	stored := "nothing was stored"
	if st.storedUpto > 0 {
		stored = fmt.Sprintf("the input was stored up to line %d", st.storedUpto)
	}
	switch count := len(st.flights); {
	case count == 0 || count == 1 && isTooLarge(st.flights[0]):
		if st.storedUpto == 0 {
			return stored
		}
		return stored + ", and nothing after it"
	case st.storedUpto == 0:
		stored = ""
	default:
		stored += ", "
	}
	first, last := st.flights[0].line, st.flights[len(st.flights)-1].line
	if first == last {
		return fmt.Sprintf("%sline %d may or may not be stored, and nothing after it was sent", stored, first)
	}
	return fmt.Sprintf("%slines %d to %d may or may not be stored, and nothing after them was sent", stored, first, last)
}

// isTooLarge goes by the text, because the library has two errors for it and exports one.
func isTooLarge(f *flight) bool {
	return f.isLanded && f.err != nil && strings.Contains(f.err.Error(), "exceeds MaxMessageSize")
}

// send waits for every receipt before it returns, unless none can come.
func (st *streaming) send(l *link) error {
	producer, err := st.open(l)
	if err != nil {
		return err
	}
	limit := int(cmp.Or(l.tap.maxMessageSize.Load(), defaultMaxMessageSize))
	if st.landed = make(chan *flight, maxFlights); st.groups == nil {
		reader := lineReader{source: bufio.NewReaderSize(st.stdin, 64<<10), delimiter: st.input.delimiter.Value, maxLength: maxChunkedLine}
		if !st.chunking.Value {
			reader.maxLength = 6*limit + metadataRoom // JSON may spend six bytes on one.
		}
		st.groups = make(chan []line)
		go reader.run(st.reading, st.groups)
	}
	for err == nil && st.failed == nil {
		err = st.sendLine(l, producer, limit)
	}
	cut := st.awaitUntil(l, func() bool { return st.aloft == 0 })
	switch {
	case st.failed != nil && isTooLarge(st.failed):
		return fmt.Errorf("line %d: %w", st.failed.line, errTooLarge)
	case st.failed != nil:
		cut = l.explain(st.failed.err)
	case cut == nil && errors.Is(err, io.EOF):
		return nil
	case cut == nil:
		return err
	}
	if errors.Is(cut, errMoved) {
		return fmt.Errorf("process %d ended while it held the data directory", l.lease.PID)
	}
	return cut
}

func (st *streaming) sendLine(l *link, producer pulsar.Producer, limit int) error {
	if err := st.awaitLine(l); err != nil || st.failed != nil {
		return err
	}
	next, message := st.queue[0], st.template
	if errors.Is(next.err, io.EOF) {
		return io.EOF
	}
	isMessage, err := false, next.err
	if err == nil {
		isMessage, err = st.input.fill(&message, next.text, st.codec)
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", next.number, err)
	}
	if isMessage {
		if err := st.launch(l, producer, &message, next.number, limit); err != nil {
			return err
		}
	}
	st.queue[0], st.queue = line{}, st.queue[1:]
	return nil
}

// awaitLine takes receipts meanwhile, so that a failure is noticed while stdin is silent.
func (st *streaming) awaitLine(l *link) error {
	for len(st.queue) == 0 && st.failed == nil {
		select {
		case st.queue = <-st.groups:
		case f := <-st.landed:
			st.settle(f)
		case <-l.welcome.Done():
			return context.Cause(l.welcome)
		}
	}
	return nil
}

func (st *streaming) launch(l *link, producer pulsar.Producer, message *pulsar.ProducerMessage, number int64, limit int) error {
	if err := st.awaitTurn(l); err != nil {
		return err
	}
	size := len(message.Payload) + len(message.Key) + len(message.OrderingKey)
	for key, value := range message.Properties {
		size += len(key) + len(value) + 16
	}
	// A message that may be too large goes alone, so that none after it is stored if it fails.
	isAlone := size+metadataRoom > limit
	wasBatching := st.isBatching
	st.chooseForm(message, limit)
	mustEmpty := isAlone || wasBatching && !st.isBatching // A plain entry would overtake the open batch.
	hasRoom := func() bool {
		return st.aloft == 0 || !mustEmpty && st.failed == nil && len(st.flights) < maxFlights && st.bytes+size <= maxFlightBytes
	}
	if err := st.awaitUntil(l, hasRoom); err != nil || st.failed != nil {
		return err
	}
	f, landed := &flight{line: number, size: size}, st.landed
	st.flights, st.aloft, st.bytes = append(st.flights, f), st.aloft+1, st.bytes+size
	producer.SendAsync(l.usable, message, func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
		f.err = err
		landed <- f
	})
	if isAlone {
		return st.awaitUntil(l, func() bool { return st.aloft == 0 })
	}
	return nil
}

// chooseForm keeps a stream as short as --messages in plain entries, since backlogs count entries and acknowledgements take them whole.
// Key_Shared routes a batch by its first key, so the first key that differs ends batching.
func (st *streaming) chooseForm(message *pulsar.ProducerMessage, limit int) {
	if message.Key != st.template.Key || message.OrderingKey != "" || limit < 2*batchBytes {
		st.mayBatch = false
	}
	st.isBatching = st.mayBatch && st.sent+int64(st.aloft) >= maxMessages
	if !st.isBatching && st.options.BatchingMaxMessages > 1 {
		message.ReplicationClusters = []string{} // The library batches no message that has a list, and an empty one says nothing.
	}
}

// awaitUntil takes the receipts that have come, and waits for more until the condition holds.
func (st *streaming) awaitUntil(l *link, isMet func() bool) error {
	for {
		for len(st.landed) > 0 {
			st.settle(<-st.landed)
		}
		if isMet() {
			return nil
		}
		if l.usable.Err() != nil {
			return context.Cause(l.usable)
		}
		select {
		case f := <-st.landed:
			st.settle(f)
		case <-l.usable.Done():
		}
	}
}

func (st *streaming) settle(f *flight) {
	f.isLanded, st.aloft, st.bytes = true, st.aloft-1, st.bytes-f.size
	if f.err == nil {
		st.sent++
	} else if st.failed == nil {
		st.failed = f
	}
	for len(st.flights) > 0 && st.flights[0].isLanded && st.flights[0].err == nil {
		st.storedUpto, st.flights = st.flights[0].line, st.flights[1:]
	}
}
