package client

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/output"
)

// receiving is what a run of consume and a run of read have in common.
type receiving struct {
	*session
	limit, queueSize, maxChunked          *cmdline.Value[int32]
	rate                                  *cmdline.Value[float64]
	hex, hideContent, showMetadata        *cmdline.Value[bool]
	ackOldestChunks, pool                 *cmdline.Value[bool]
	schemaType, privateKey, onUndecrypted *cmdline.Value[string]

	decryption *pulsar.MessageDecryptionInfo
	format     formatter
	progress   progress
	pace       pacer
	// lastTime is the latest publish time that is wanted, in milliseconds.
	lastTime int64
	received int64
}

func (s *session) newReceiving() *receiving {
	return &receiving{
		session: s, lastTime: math.MaxInt64,
		limit:           cmdline.Int32("-n,--num-messages", "How many messages to wait for; 0 never ends").Default("1"),
		rate:            cmdline.Float("-r,--rate", "Messages a second; 0 is no limit").Default("0"),
		hex:             cmdline.Bool("--hex", "Print payloads as a hex dump"),
		hideContent:     cmdline.Bool("--hide-content", "Print only a line for each thousand messages"),
		showMetadata:    cmdline.Bool("-mp,--print-metadata", "Print each message's id, producer and other metadata too"),
		queueSize:       cmdline.Int32("-q,--queue-size", "How many messages to fetch ahead; 0 means 1000").Default("0"),
		maxChunked:      cmdline.Int32("-mc,--max_chunked_msg", "How many chunked messages may be incomplete at a time; 0 means 100").Default("0"),
		ackOldestChunks: cmdline.Bool("-ac,--auto_ack_chunk_q_full", "Beyond that, acknowledge the oldest instead of having it sent again"),
		schemaType:      cmdline.String("-st,--schema-type", "bytes, or auto_consume to decode each message by its schema").Default("bytes"),
		privateKey:      cmdline.String("-ekv,--encryption-key-value", "The private RSA key in PEM form: a path, a file: URL or a data: URL"),
		onUndecrypted: cmdline.Enum("-ca,--crypto-failure-action", "What becomes of a message that cannot be decrypted",
			"FAIL", "DISCARD", "CONSUME").Default("FAIL"),
		pool: cmdline.BoolWithValue("-pm,--pool-messages", "Changes nothing: it tunes the memory of Pulsar's Java client").Default("true"),
	}
}

func (r *receiving) sharedFlags() []cmdline.Flag {
	return []cmdline.Flag{
		r.limit, r.rate, r.hex, r.hideContent, r.showMetadata, r.queueSize, r.maxChunked, r.ackOldestChunks,
		r.schemaType, r.privateKey, r.onUndecrypted, r.pool,
	}
}

// run calls prepare once, and receive on each link.
func (r *receiving) run(ctx context.Context, verb string, prepare func() error, receive func(*link) error) error {
	return r.counting(ctx, verb, func() int64 { return r.received }, func(ctx context.Context) (err error) {
		r.pace.rate = r.rate.Value
		r.format = formatter{hasTimes: output.Printer{Compat: r.config.Compat}.HasMessageTimes(), asHex: r.hex.Value}
		switch r.schemaType.Value {
		case "auto_consume":
			r.format.schemas = schemaCache{}
		case "bytes":
		default:
			return errors.New("schema type must be 'bytes' or 'auto_consume'")
		}
		if r.decryption, err = decryption(r.privateKey.Value, r.onUndecrypted.Value); err != nil {
			return err
		}
		if err := prepare(); err != nil {
			return err
		}
		return r.attend(ctx, func(l *link) error {
			l.tap.entries.isWanted.Store(r.showMetadata.Value)
			r.progress.resume()
			return receive(l)
		})
	})
}

// drain prints messages until there are enough. A message is acknowledged only after it was written out.
func (r *receiving) drain(l *link, next func(context.Context) (pulsar.Message, error), ack func(pulsar.Message) error) error {
	for r.limit.Value == 0 || r.received < int64(r.limit.Value) {
		if err := r.pace.wait(l.welcome); err != nil {
			return err
		}
		message, err := next(l.welcome)
		if err != nil {
			if l.welcome.Err() != nil {
				return context.Cause(l.welcome)
			}
			return l.explain(err)
		}
		if message.PublishTime().UnixMilli() > r.lastTime {
			return nil
		}
		if err := r.show(l, message); err != nil {
			return err
		}
		if err := ack(message); err != nil {
			return l.explain(err)
		}
	}
	return nil
}

func (r *receiving) show(l *link, message pulsar.Message) (err error) {
	facts := l.tap.entries.take(message)
	if !r.progress.isNew(message) {
		return nil
	}
	var text []byte
	if !r.hideContent.Value {
		if text, err = r.format.message(l, message); err != nil {
			return err
		}
		if r.showMetadata.Value {
			text = appendMetadata(text, message, facts)
		}
		text = append(text, '\n')
	} else if (r.received+1)%1000 == 0 {
		text = fmt.Appendf(nil, "Received %d messages\n", r.received+1)
	}
	if len(text) > 0 {
		// A pipe that nobody reads must not keep a signal from ending the command.
		if _, err := await(l.running, func() (struct{}, error) { return struct{}{}, r.print(text) }); err != nil {
			return err
		}
	}
	r.received++
	r.pace.count()
	r.progress.advance(message)
	return nil
}

// queueLength has a ceiling because the library allocates the whole queue at once.
func (r *receiving) queueLength() int { return int(min(r.queueSize.Value, 1<<20)) }
