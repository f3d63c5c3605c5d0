package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/codec"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/terminal"
)

// hintDelay is how long a command waits for its first message before it says why none may come.
const hintDelay = time.Second

// errEnough ends a command that has all that it was asked for.
var errEnough = errors.New("no more messages are wanted")

// receiving is what a run of consume and a run of read have in common.
type receiving struct {
	*session
	limit, queueSize, maxChunked          *cmdline.Value[int32]
	rate                                  *cmdline.Value[float64]
	hex, hideContent, showMetadata        *cmdline.Value[bool]
	ackOldestChunks, pool                 *cmdline.Value[bool]
	schemaType, privateKey, onUndecrypted *cmdline.Value[string]
	output                                outputFlags
	toEnd                                 *cmdline.Value[bool]
	idleTimeout                           *cmdline.Value[time.Duration]

	options messaging.ReceiverOptions
	format  *formatter
	// render is nil for the form of Pulsar's tool. delimiter follows each message that it writes.
	render    renderer
	delimiter string
	// filter is nil if every message is printed.
	filter *filter
	pace   pacer
	meter  *progressMeter
	// hint is said once if no message comes at first.
	hint string

	out      outlet
	received int64
	// idleSince is when the command began to wait for the next message, or zero.
	idleSince time.Time
}

func (s *session) newReceiving() *receiving {
	return &receiving{
		session: s,
		output:  newOutputFlags(),
		toEnd:   cmdline.Bool("--to-end", "Stop at the message that is the last one now"),
		idleTimeout: cmdline.Length("--idle-timeout",
			"Stop when no message has come for this long, such as 500ms or 5s"),
		limit: cmdline.Int32("-n,--num-messages",
			"How many messages to wait for; 0, the default with another way to stop, is no limit").Default("1"),
		rate:         rateFlag(),
		hex:          cmdline.Bool("--hex", "Print payloads as a hex dump"),
		hideContent:  cmdline.Bool("--hide-content", "Print only a line for each thousand messages"),
		showMetadata: cmdline.Bool("-mp,--print-metadata", "Print each message's id, producer and other metadata too"),
		queueSize: cmdline.Int32("-q,--queue-size",
			"How many messages to fetch ahead; 0 means 1000, or up to 8 MiB for other programs").Default("0"),
		maxChunked: cmdline.Int32("-mc,--max_chunked_msg",
			"How many chunked messages may be incomplete at a time; 0 means 100").
			Default("0"),
		ackOldestChunks: cmdline.Bool("-ac,--auto_ack_chunk_q_full",
			"Beyond that, acknowledge the oldest instead of leaving it"),
		schemaType: cmdline.String("-st,--schema-type", "bytes, or auto_consume to decode each message by its schema").
			Default("bytes"),
		privateKey: cmdline.String(
			"-ekv,--encryption-key-value",
			"The private RSA or EC key in PEM form: a path, a file: URL or a data: URL",
		),
		onUndecrypted: cmdline.Enum("-ca,--crypto-failure-action", "What becomes of a message that cannot be decrypted",
			"FAIL", "DISCARD", "CONSUME").Default("FAIL"),
		pool: cmdline.BoolWithValue("-pm,--pool-messages",
			"Changes nothing: it tunes the memory of Pulsar's Java client").
			Default("true"),
	}
}

func (r *receiving) sharedFlags() []cmdline.Flag {
	return append([]cmdline.Flag{
		r.limit, r.rate, r.hex, r.hideContent, r.showMetadata, r.queueSize, r.maxChunked, r.ackOldestChunks,
		r.schemaType, r.privateKey, r.onUndecrypted, r.pool, r.toEnd, r.idleTimeout,
	}, r.output.all()...)
}

// checkShared is told whether a flag of the command's own says when to stop.
func (r *receiving) checkShared(hasStop bool) error {
	if !r.limit.Given && (hasStop || r.toEnd.Value || r.idleTimeout.Given) {
		r.limit.Value = 0
	}
	r.isStdoutData = r.output.isWanted()
	if r.output.delimiter.Given && !r.isStdoutData {
		return cmdline.Usagef("--delimiter is for --output and --template")
	}
	if r.output.format.Value != "json" {
		if err := exclusive(r.output.format, r.showMetadata); err != nil {
			return err
		}
	}
	return cmp.Or(
		exclusive(r.output.format, r.output.template, r.hex, r.hideContent),
		exclusive(r.output.template, r.hex, r.hideContent, r.showMetadata))
}

// run calls prepare once, and receive on each link.
func (r *receiving) run(ctx context.Context, verb string, prepare func() error, receive func(*link) error) error {
	return r.counting(ctx, verb, func() int64 { return r.received }, func(ctx context.Context) error {
		if err := r.prepareShared(); err != nil {
			return err
		}
		if err := prepare(); err != nil {
			return err
		}
		defer r.meter.hide()
		return r.broker.attend(ctx, receive)
	})
}

func (r *receiving) prepareShared() (err error) {
	r.pace.rate = r.rate.Value
	r.format = &formatter{
		hasTimes:      r.broker.config.Compat.HasMessageTimes(),
		asHex:         r.hex.Value,
		isStable:      r.isStable,
		showsMetadata: r.showMetadata.Value,
	}
	switch r.schemaType.Value {
	case "auto_consume":
		r.format.decoders = newDecoders(codec.Form{IsJSON: r.output.isWanted(), Bytes: r.format.bytes})
	case "bytes":
	default:
		return errors.New("schema type must be 'bytes' or 'auto_consume'")
	}
	if r.output.isWanted() {
		r.render = r.format.renderer(r.output)
		r.delimiter = "\n"
		r.out.pieceSize = pipeBuffer
	}
	if r.output.delimiter.Given {
		r.delimiter = r.output.delimiter.Value
	}
	r.options = messaging.ReceiverOptions{
		QueueSize:       int(max(r.queueSize.Value, 0)),
		IsBulk:          r.output.isWanted() || r.toEnd.Value,
		Name:            r.consumerName(),
		Undecrypted:     messaging.CryptoAction(r.onUndecrypted.Value),
		MaxChunked:      int(max(r.maxChunked.Value, 0)),
		AcksOldestChunk: r.ackOldestChunks.Value,
		Progress:        messaging.Progress{},
	}
	r.options.Decryptor, err = newDecryptor(r.privateKey.Value)
	return err
}

// drain prints messages until there are enough.
func (r *receiving) drain(l *link) error {
	receiver, err := l.NewReceiver(l.usable, r.options)
	if err != nil {
		return l.orMoved(err)
	}
	for err == nil {
		err = r.step(l, receiver)
	}
	if errors.Is(err, errEnough) || errors.Is(err, io.EOF) || errors.Is(err, messaging.ErrIdle) {
		err = nil
	}
	return l.closeReceiver(receiver, cmp.Or(r.flush(l, receiver), err))
}

func (r *receiving) step(l *link, receiver messaging.Receiver) error {
	m, err := receiver.Next()
	switch {
	case err != nil:
		return err
	case m == nil:
		return r.await(l, receiver)
	}
	r.idleSince = time.Time{}
	r.hint = ""
	isWanted, err := r.filter.accepts(l, m)
	if err != nil {
		return err
	}
	if isWanted {
		if err := r.put(l, m); err != nil {
			return err
		}
	}
	r.out.add(m.Ticket, isWanted)
	switch {
	case isWanted && r.received+r.out.count == int64(r.limit.Value):
		return errEnough
	case r.out.isFull(), isWanted && r.pace.rate > 0:
		return cmp.Or(r.flush(l, receiver), context.Cause(l.welcome))
	}
	return nil
}

// await writes out what is pending before it waits.
func (r *receiving) await(l *link, receiver messaging.Receiver) error {
	if err := r.flush(l, receiver); err != nil {
		return err
	}
	if r.idleSince.IsZero() {
		r.idleSince = time.Now()
	}
	var deadline time.Time
	if r.idleTimeout.Value > 0 {
		deadline = r.idleSince.Add(r.idleTimeout.Value)
	}
	if hintAt := r.idleSince.Add(hintDelay); r.hint != "" && (deadline.IsZero() || hintAt.Before(deadline)) {
		err := receiver.Wait(l.welcome, hintAt)
		if errors.Is(err, messaging.ErrIdle) {
			r.warn(r.hint)
		}
		if err != nil {
			r.hint = ""
		}
		return context.Cause(l.welcome)
	}
	return cmp.Or(receiver.Wait(l.welcome, deadline), context.Cause(l.welcome))
}

// put formats a message once it is due.
func (r *receiving) put(l *link, m *messaging.Message) error {
	if r.pace.isEarly() {
		if err := r.pace.wait(l.welcome); err != nil {
			return err
		}
	}
	text, err := r.appendText(l, r.out.text, m)
	if err != nil {
		return err
	}
	r.out.text = text
	r.pace.count()
	return nil
}

func (r *receiving) appendText(l *link, text []byte, m *messaging.Message) (_ []byte, err error) {
	switch number := r.received + r.out.count + 1; {
	case r.render != nil:
	case r.hideContent.Value && number%1000 == 0:
		return fmt.Appendf(text, "Received %d messages\n", number), nil
	case r.hideContent.Value:
		return text, nil
	case m.SocketText != nil && r.hex.Value:
		return append(text, hexDump(m.Payload)+"\n"...), nil
	case m.SocketText != nil:
		return append(append(text, m.SocketText...), '\n'), nil
	default:
		return r.format.appendMessage(l, text, m)
	}
	var decoded string
	if r.format.decoders != nil {
		decoded, err = r.format.decoders.decode(l, m)
		if err != nil {
			return nil, err
		}
	}
	text, err = r.render(text, m, decoded)
	if err != nil {
		return nil, fmt.Errorf("the message %s: %w", shownID(m), err)
	}
	return append(text, r.delimiter...), nil
}

func (r *receiving) flush(l *link, receiver messaging.Receiver) error {
	if r.meter != nil && len(r.out.text) > 0 && terminal.Is(r.Stdout) {
		r.meter.hide()
	}
	count, err := r.out.flush(l.running, r.print, receiver)
	r.received += count
	return err
}
