package client

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// fetchAhead is how many messages wait between the library and stdout, so that they are written together.
const fetchAhead = 128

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

	decryption *pulsar.MessageDecryptionInfo
	format     formatter
	progress   progress
	pace       pacer
	// lastTime is the latest publish time that is wanted, in milliseconds.
	lastTime int64
	accepts  func(pulsar.Message) bool
	// isMerged orders the partitions' messages by publish time.
	stopsAtEnd, isMerged bool
	ends                 map[string]position

	out outlet
	// idle is how long the command has waited since the last message.
	idle     time.Duration
	received int64
	last     pulsar.MessageID
}

func (s *session) newReceiving() *receiving {
	return &receiving{
		session: s, lastTime: math.MaxInt64, accepts: func(pulsar.Message) bool { return true }, ends: map[string]position{},
		output:          newOutputFlags(),
		toEnd:           cmdline.Bool("--to-end", "Stop at the message that is the last one now"),
		idleTimeout:     cmdline.Length("--idle-timeout", "Stop when no message has come for this long, such as 500ms or 5s"),
		limit:           cmdline.Int32("-n,--num-messages", "How many messages to wait for; 0, the default with another way to stop, is no limit").Default("1"),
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
	if r.isStdoutData = r.output.isWanted(); r.output.delimiter.Given && !r.isStdoutData {
		return cmdline.Usagef("--delimiter is for --output and --template")
	}
	return cmp.Or(
		exclusive(r.output.format, r.output.template, r.hex, r.hideContent, r.showMetadata),
		exclusive(r.output.template, r.hex, r.hideContent, r.showMetadata))
}

// run calls prepare once, and receive on each link.
func (r *receiving) run(ctx context.Context, verb string, prepare func() error, receive func(*link) error) error {
	return r.counting(ctx, verb, func() int64 { return r.received }, func(ctx context.Context) (err error) {
		r.pace.rate = r.rate.Value
		r.format = formatter{
			hasTimes: r.config.Compat.HasMessageTimes(), asHex: r.hex.Value, isStable: r.isStable, asJSON: r.output.isWanted(),
		}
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
			if err := receive(l); !errors.Is(err, errEnough) {
				return err
			}
			return nil
		})
	})
}

// drain prints messages until there are enough.
func (r *receiving) drain(l *link, feeds []*feed, hasEnds bool) (err error) {
	ahead := 0
	if r.output.isWanted() {
		ahead = min(fetchAhead, cmp.Or(max(r.queueLength(), 0), fetchAhead))
	}
	for _, f := range feeds {
		if hasEnds {
			if err := r.findEnd(l, f); err != nil {
				return err
			}
		}
		f.start(l.welcome, ahead)
	}
	if hasEnds {
		err = r.catchUp(l, feeds)
	}
	if err == nil && !r.stopsAtEnd {
		err = r.follow(l, feeds)
	}
	if failed := r.flush(l); failed != nil || errors.Is(err, errEnough) {
		return failed
	}
	return err
}

// partitions returns nil if one feed of the whole topic will do.
func (r *receiving) partitions(l *link, topic names.Topic, needsEnds bool) ([]string, error) {
	switch {
	case needsEnds && !topic.IsPersistent():
		return nil, errors.New("a non-persistent topic stores nothing, so it has no past and no end: see --idle-timeout")
	case !needsEnds && !r.isStable || !topic.IsPersistent():
		return nil, nil
	}
	all, err := open(l, func() ([]string, error) { return l.TopicPartitions(topic.String()) })
	if len(all) == 1 && !needsEnds {
		return nil, err
	}
	return all, err
}

// queueLength has a ceiling because the library allocates the whole queue at once.
func (r *receiving) queueLength() int { return int(min(r.queueSize.Value, 1<<20)) }
