package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// maxMessages is the most that Pulsar's tool sends in one run.
const maxMessages = 1000

// producing is one run of produce.
type producing struct {
	messages, files, properties            *cmdline.Value[[]string]
	times                                  *cmdline.Value[int32]
	rate                                   *cmdline.Value[float64]
	separator, key                         *cmdline.Value[string]
	disableBatching, chunking, isLocalOnly *cmdline.Value[bool]
	schema                                 schemaFlags
	keyName, publicKey                     *cmdline.Value[string]
	input                                  inputFlags
	isUnsplit                              *cmdline.Value[bool]
	orderingKey, compression, routing      *cmdline.Value[string]
	eventTime, deliverAt                   *cmdline.Value[time.Time]
	deliverAfter                           *cmdline.Value[time.Duration]

	options  pulsar.ProducerOptions
	template pulsar.ProducerMessage
	codec    codec
	payloads [][]byte
	pace     pacer
	sent     int64
}

func (s *session) produceCommand() *cmdline.Command {
	p := &producing{
		messages:        cmdline.RepeatedString("-m,--messages", "text", "Messages, with the separator between them; may be repeated"),
		files:           cmdline.RepeatedString("-f,--files", "path", "A file to send as one message; may be repeated"),
		times:           cmdline.Int32("-n,--num-produce", "How often to send them all, up to 1000 messages in total").Default("1"),
		rate:            cmdline.Float("-r,--rate", "Messages a second; 0 is no limit").Default("0"),
		separator:       cmdline.String("-s,--separator", "The regular expression at which --messages is cut").Default(","),
		key:             cmdline.String("-k,--key", "The key of each message, which also picks its partition"),
		properties:      cmdline.RepeatedString("-p,--properties", "key=value", "A property of each message; may be repeated"),
		disableBatching: cmdline.Bool("-db,--disable-batching", "Make each line of stdin an entry of its own, as the messages of --messages and --files always are"),
		chunking:        cmdline.Bool("-c,--chunking", "Split a message that is larger than the broker allows"),
		isLocalOnly:     cmdline.Bool("-dr,--disable-replication", "Keep the messages from being replicated to other clusters"),
		schema:          newSchemaFlags(),
		keyName:         cmdline.String("-ekn,--encryption-key-name", "The name of the public key that encrypts the messages"),
		publicKey:       cmdline.String("-ekv,--encryption-key-value", "That RSA key in PEM form: a path, a file: URL or a data: URL"),
		input:           newInputFlags(),
		isUnsplit:       cmdline.Bool("--no-split", "Send each --messages whole, commas and all"),
		orderingKey:     cmdline.String("--ordering-key", "What Key_Shared subscriptions go by instead of the key"),
		compression:     cmdline.EnumAnyCase("--compression", "How to compress the messages", "none", "lz4", "zlib", "zstd", "snappy").Default("none"),
		routing: cmdline.Enum("--routing", "Whether messages without a key take the partitions in turn, or all go to one",
			"round-robin", "single").Default("round-robin"),
		eventTime:    cmdline.New("--event-time", "when", "The event time of each message: RFC 3339, or milliseconds since 1970", parseTime),
		deliverAt:    cmdline.New("--deliver-at", "when", "Keep the messages from Shared and Key_Shared subscriptions until this time", parseMoment),
		deliverAfter: cmdline.Length("--deliver-after", "Keep each message from them for this long, such as 30s"),
	}
	return &cmdline.Command{
		Name: "produce", Short: "Send messages to a topic", Args: []string{"topic"},
		Example: "pulsar-client produce my-topic -m hello,world\npulsar-client produce orders -f order.json -k customer-42\n" +
			"pulsar-client produce logs --stdin < app.log",
		Flags: slices.Concat([]cmdline.Flag{
			p.messages, p.files, p.times, p.rate, p.separator, p.key, p.properties, p.disableBatching, p.chunking, p.isLocalOnly,
			p.keyName, p.publicKey, p.isUnsplit, p.orderingKey, p.compression, p.routing, p.eventTime, p.deliverAt, p.deliverAfter,
		}, p.schema.all(), p.input.all()),
		Run: func(ctx context.Context, args []string) error {
			pieces, err := p.check()
			if err != nil {
				return err
			}
			return s.counting(ctx, "produced", func() int64 { return p.sent }, func(ctx context.Context) error {
				if err := s.checkSockets(p.socketLacks()...); err != nil {
					return err
				}
				if err := p.prepare(args[0], pieces); err != nil {
					return err
				}
				p.options.MessageRouter = newRouter(p.routing.Value == "single", s.isStable).route
				if p.options.Schema != nil && p.needsPlainEntries() {
					s.warn("With --chunking, --disable-replication or a delay, pulsar-client-go does not record the schema's version in a message")
				}
				if p.input.isWanted() {
					return p.stream(ctx, s)
				}
				return s.attend(ctx, p.send)
			})
		},
	}
}

func (p *producing) needsPlainEntries() bool {
	return p.chunking.Value || p.isLocalOnly.Value || p.deliverAt.Given || p.deliverAfter.Given
}

// check returns the pieces of --messages.
func (p *producing) check() (pieces []string, err error) {
	if err := cmp.Or(p.input.check(), exclusive(p.isUnsplit, p.separator), exclusive(p.deliverAt, p.deliverAfter)); err != nil {
		return nil, err
	}
	if p.deliverAfter.Value.Milliseconds() > lastMillis-time.Now().UnixMilli() {
		return nil, cmdline.Usagef("--deliver-after is too long")
	}
	if p.input.isWanted() {
		others := []cmdline.Flag{p.messages, p.files, p.times, p.separator, p.isUnsplit}
		return nil, cmp.Or(exclusive(p.input.stdin, others...), exclusive(p.input.format, others...), p.schema.check())
	}
	if p.times.Value <= 0 {
		return nil, cmdline.Usagef("Number of times need to be positive number.")
	}
	separator, err := regexp.Compile(p.separator.Value)
	if err != nil {
		return nil, fmt.Errorf("--separator is a regular expression, in RE2 syntax: %w", err)
	}
	for _, text := range p.messages.Value {
		if p.isUnsplit.Value {
			pieces = append(pieces, text)
		} else {
			pieces = append(pieces, split(text, separator)...)
		}
	}
	switch total := int64(len(pieces)+len(p.files.Value)) * int64(p.times.Value); {
	case total == 0:
		return nil, cmdline.Usagef("Please supply message content with either --messages or --files, or add --stdin")
	case total > maxMessages:
		return nil, fmt.Errorf("that makes %d messages, and one run sends at most %d", total, maxMessages)
	}
	return pieces, p.schema.check()
}

// split cuts as Java does: empty pieces vanish at the end, unless the text is empty.
func split(text string, separator *regexp.Regexp) []string {
	if text == "" {
		return []string{""}
	}
	pieces := separator.Split(text, -1)
	for len(pieces) > 0 && pieces[len(pieces)-1] == "" {
		pieces = pieces[:len(pieces)-1]
	}
	return pieces
}

// prepare does all that can fail without a broker, so that a mistake sends nothing and creates no topic.
func (p *producing) prepare(name string, pieces []string) error {
	topic, err := names.ParseTopic(names.Unquote(name))
	if err != nil {
		return err
	}
	codec, err := p.schema.codec(p.key)
	if err != nil {
		return err
	}
	p.codec = codec
	if p.payloads, err = encodeAll(codec, pieces, p.files.Value); err != nil {
		return err
	}
	p.pace.rate = p.rate.Value
	p.options = pulsar.ProducerOptions{
		Topic: topic.String(), Schema: codec.schema, EnableChunking: p.chunking.Value, SendTimeout: operationTimeout,
		CompressionType: map[string]pulsar.CompressionType{
			"lz4": pulsar.LZ4, "zlib": pulsar.ZLib, "zstd": pulsar.ZSTD, "snappy": pulsar.SNAPPY,
		}[p.compression.Value],
		// The library stamps a schema's version only on a batch, so a message with a schema is a batch of one.
		DisableBatching: codec.schema == nil || p.chunking.Value,
	}
	if p.options.Encryption, err = encryption(p.keyName.Value, p.publicKey.Value); err != nil {
		return err
	}
	p.template = pulsar.ProducerMessage{
		Key: codec.messageKey, OrderingKey: p.orderingKey.Value, Properties: map[string]string{}, DisableReplication: p.isLocalOnly.Value,
		EventTime: p.eventTime.Value, DeliverAt: p.deliverAt.Value, DeliverAfter: p.deliverAfter.Value,
	}
	for _, property := range p.properties.Value {
		key, value, ok := strings.Cut(property, "=")
		if !ok {
			return fmt.Errorf("the property %s is not key=value", cmdline.Quote(property))
		}
		p.template.Properties[key] = value
	}
	return nil
}

func encodeAll(codec codec, pieces, files []string) (payloads [][]byte, err error) {
	for _, piece := range pieces {
		payload, err := codec.fromText(piece)
		if err != nil {
			return nil, fmt.Errorf("the message %s does not fit the schema: %w", cmdline.Quote(piece), err)
		}
		payloads = append(payloads, payload)
	}
	for _, path := range files {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		payload, err := codec.fromFile(data)
		if err != nil {
			return nil, fmt.Errorf("the file %s does not fit the schema: %w", cmdline.Quote(path), err)
		}
		payloads = append(payloads, payload)
	}
	return payloads, nil
}

func (p *producing) open(l *link) (pulsar.Producer, error) {
	if l.isOnSockets() {
		return p.openSocket(l)
	}
	producer, err := open(l, func() (pulsar.Producer, error) { return l.CreateProducer(p.options) })
	if err != nil && p.options.Encryption != nil && strings.Contains(err.Error(), "Encryption is required") {
		return nil, fmt.Errorf("%w: pulsar-client-go does not tell a broker that it encrypts, so it cannot write where that is required", err)
	}
	return producer, err
}

// awaitTurn returns when the next message may be sent.
func (p *producing) awaitTurn(l *link) error {
	if err := p.pace.wait(l.welcome); err != nil {
		return err
	}
	if l.tap.wasCut.Swap(false) && l.isOrphaned() {
		return errMoved
	}
	p.pace.count()
	return nil
}

// send goes on from the first message that has no receipt.
func (p *producing) send(l *link) error {
	producer, err := p.open(l)
	if err != nil {
		return err
	}
	for total := int64(len(p.payloads)) * int64(p.times.Value); p.sent < total; p.sent++ {
		if err := p.awaitTurn(l); err != nil {
			return err
		}
		message := p.template
		if message.Payload = p.payloads[p.sent%int64(len(p.payloads))]; message.Payload == nil {
			message.Payload = []byte{} // nil would be sent as null.
		}
		if l.isOnSockets() {
			message.Key = p.socketKey()
		}
		if _, err := producer.Send(l.usable, &message); err != nil {
			if err = l.explain(err); errors.Is(err, errMoved) {
				return fmt.Errorf("process %d ended while it held the data directory, so it is unknown whether message %d was stored", l.lease.PID, p.sent+1)
			}
			return err
		}
	}
	return nil
}
