package client

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"unicode/utf16"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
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

	options  pulsar.ProducerOptions
	template pulsar.ProducerMessage
	payloads [][]byte
	pace     pacer
	sent     int64
}

func texts(names, kind, help string) *cmdline.Value[[]string] {
	return cmdline.Repeated(names, kind, help, func(text string) (string, error) { return text, nil })
}

func (s *session) produceCommand() *cmdline.Command {
	p := &producing{
		messages:        texts("-m,--messages", "text", "Messages, with the separator between them; may be repeated"),
		files:           texts("-f,--files", "path", "A file to send as one message; may be repeated"),
		times:           cmdline.Int32("-n,--num-produce", "How often to send them all, up to 1000 messages in total").Default("1"),
		rate:            cmdline.Float("-r,--rate", "Messages a second; 0 is no limit").Default("0"),
		separator:       cmdline.String("-s,--separator", "The regular expression at which --messages is cut").Default(","),
		key:             cmdline.String("-k,--key", "The key of each message, which also picks its partition"),
		properties:      texts("-p,--properties", "key=value", "A property of each message; may be repeated"),
		disableBatching: cmdline.Bool("-db,--disable-batching", "Changes nothing: each message is always an entry of its own"),
		chunking:        cmdline.Bool("-c,--chunking", "Split a message that is larger than the broker allows"),
		isLocalOnly:     cmdline.Bool("-dr,--disable-replication", "Keep the messages from being replicated to other clusters"),
		schema:          newSchemaFlags(),
		keyName:         cmdline.String("-ekn,--encryption-key-name", "The name of the public key that encrypts the messages"),
		publicKey:       cmdline.String("-ekv,--encryption-key-value", "That RSA key in PEM form: a path, a file: URL or a data: URL"),
	}
	return &cmdline.Command{
		Name: "produce", Short: "Send messages to a topic", Args: []string{"topic"},
		Example: "pulsar-client produce my-topic -m hello,world\npulsar-client produce orders -f order.json -k customer-42",
		Flags: append([]cmdline.Flag{
			p.messages, p.files, p.times, p.rate, p.separator, p.key, p.properties, p.disableBatching, p.chunking, p.isLocalOnly,
			p.keyName, p.publicKey,
		}, p.schema.all()...),
		Run: func(ctx context.Context, args []string) error {
			pieces, err := p.check()
			if err != nil {
				return err
			}
			return s.counting(ctx, "produced", func() int64 { return p.sent }, func(ctx context.Context) error {
				if err := p.prepare(args[0], pieces); err != nil {
					return err
				}
				if p.options.Schema != nil && (p.chunking.Value || p.isLocalOnly.Value) {
					s.warn("With --chunking or --disable-replication, pulsar-client-go does not record the schema's version in a message")
				}
				return s.attend(ctx, p.send)
			})
		},
	}
}

// check returns the pieces of --messages.
func (p *producing) check() (pieces []string, err error) {
	if p.times.Value <= 0 {
		return nil, cmdline.Usagef("Number of times need to be positive number.")
	}
	separator, err := regexp.Compile(p.separator.Value)
	if err != nil {
		return nil, fmt.Errorf("--separator is a regular expression, in RE2 syntax: %w", err)
	}
	for _, text := range p.messages.Value {
		pieces = append(pieces, split(text, separator)...)
	}
	switch total := int64(len(pieces)+len(p.files.Value)) * int64(p.times.Value); {
	case total == 0:
		return nil, cmdline.Usagef("Please supply message content with either --messages or --files")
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
	if p.payloads, err = encodeAll(codec, pieces, p.files.Value); err != nil {
		return err
	}
	p.pace.rate = p.rate.Value
	p.options = pulsar.ProducerOptions{
		Topic: topic.String(), Schema: codec.schema, EnableChunking: p.chunking.Value, MessageRouter: newRouter(), SendTimeout: operationTimeout,
		// The library stamps a schema's version only on a batch, so a message with a schema is a batch of one.
		DisableBatching: codec.schema == nil || p.chunking.Value,
	}
	if p.options.Encryption, err = encryption(p.keyName.Value, p.publicKey.Value); err != nil {
		return err
	}
	p.template = pulsar.ProducerMessage{Key: codec.messageKey, DisableReplication: p.isLocalOnly.Value, Properties: map[string]string{}}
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

// send goes on from the first message that has no receipt.
func (p *producing) send(l *link) error {
	producer, err := open(l, func() (pulsar.Producer, error) { return l.CreateProducer(p.options) })
	if err != nil && p.options.Encryption != nil && strings.Contains(err.Error(), "Encryption is required") {
		return fmt.Errorf("%w: pulsar-client-go does not tell a broker that it encrypts, so it cannot write where that is required", err)
	} else if err != nil {
		return err
	}
	for total := int64(len(p.payloads)) * int64(p.times.Value); p.sent < total; p.sent++ {
		if err := p.pace.wait(l.welcome); err != nil {
			return err
		}
		if l.tap.wasCut.Swap(false) && l.isOrphaned() {
			return errMoved
		}
		message := p.template
		if message.Payload = p.payloads[p.sent%int64(len(p.payloads))]; message.Payload == nil {
			message.Payload = []byte{} // nil would be sent as null.
		}
		p.pace.count()
		if _, err := producer.Send(l.usable, &message); err != nil {
			if err = l.explain(err); errors.Is(err, errMoved) {
				return fmt.Errorf("process %d ended while it held the data directory, so it is unknown whether message %d was stored", l.lease.PID, p.sent+1)
			}
			return err
		}
	}
	return nil
}

// newRouter picks a key's partition as Pulsar's Java client does, and takes the partitions in turn for messages without a key.
func newRouter() func(*pulsar.ProducerMessage, pulsar.TopicMetadata) int {
	turn := uint64(rand.Uint32())
	return func(message *pulsar.ProducerMessage, topic pulsar.TopicMetadata) int {
		if message.Key != "" {
			return int(javaHash(message.Key) % topic.NumPartitions())
		}
		turn++
		return int(turn % uint64(topic.NumPartitions()))
	}
}

func javaHash(key string) uint32 {
	var hash uint32
	for _, unit := range utf16.Encode([]rune(key)) {
		hash = 31*hash + uint32(unit)
	}
	return hash & math.MaxInt32
}
