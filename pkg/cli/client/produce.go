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

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/codec"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

// maxMessages is the most that Pulsar's tool sends in one run.
const maxMessages = 1000

// producing is one run of produce.
type producing struct {
	*session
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

	options  messaging.SenderOptions
	template messaging.Message
	// pieces are those of --messages, and contents those of --files. values has both, once there is an encoder.
	pieces   []string
	contents [][]byte
	encoder  *encoder
	values   []codec.Encoded
	pace     pacer
	sent     int64
}

func compressionFlag(names string) *cmdline.Value[string] {
	return cmdline.EnumAnyCase(names, "How to compress the messages", "none", "lz4", "zlib", "zstd", "snappy").
		Default("none")
}

func compressionOf(flag *cmdline.Value[string]) pb.CompressionType {
	return pb.CompressionType(pb.CompressionType_value[strings.ToUpper(flag.Value)])
}

func rateFlag() *cmdline.Value[float64] {
	return cmdline.Float("-r,--rate", "Messages a second; 0 is no limit").Default("0")
}

func (s *session) newProducing() *producing {
	return &producing{
		session: s,
		messages: cmdline.RepeatedString("-m,--messages",
			"text", "Messages, with the separator between them; may be repeated"),
		files: cmdline.RepeatedString("-f,--files", "path", "A file to send as one message; may be repeated"),
		times: cmdline.Int32("-n,--num-produce", "How often to send them all, up to 1000 messages in total").
			Default("1"),
		rate:      rateFlag(),
		separator: cmdline.String("-s,--separator", "The regular expression at which --messages is cut").Default(","),
		key:       cmdline.String("-k,--key", "The key of each message, which also picks its partition"),
		properties: cmdline.RepeatedString("-p,--properties",
			"key=value", "A property of each message; may be repeated"),
		disableBatching: cmdline.Bool("-db,--disable-batching",
			"Make each line of stdin an entry of its own, as the messages of --messages and --files always are"),
		chunking: cmdline.Bool("-c,--chunking", "Split a message that is larger than the broker allows"),
		isLocalOnly: cmdline.Bool("-dr,--disable-replication",
			"Keep the messages from being replicated to other clusters"),
		schema:  newSchemaFlags(),
		keyName: cmdline.String("-ekn,--encryption-key-name", "The name of the public key that encrypts the messages"),
		publicKey: cmdline.String("-ekv,--encryption-key-value",
			"That RSA or EC key in PEM form: a path, a file: URL or a data: URL"),
		input:       newInputFlags(),
		isUnsplit:   cmdline.Bool("--no-split", "Send each --messages whole, commas and all"),
		orderingKey: cmdline.String("--ordering-key", "What Key_Shared subscriptions go by instead of the key"),
		compression: compressionFlag("--compression"),
		routing: cmdline.Enum("--routing",
			"Whether messages without a key take the partitions in turn, or all go to one",
			"round-robin", "single").
			Default("round-robin"),
		eventTime: cmdline.New("--event-time",
			"when", "The event time of each message: RFC 3339, or milliseconds since 1970", cmdline.ParseTime),
		deliverAt: cmdline.New("--deliver-at", "when",
			"Keep the messages from Shared and Key_Shared subscriptions until this time", cmdline.ParseMoment),
		deliverAfter: cmdline.Length("--deliver-after", "Keep each message from them for this long, such as 30s"),
	}
}

func (s *session) produceCommand() *cmdline.Command {
	p := s.newProducing()
	return &cmdline.Command{
		Name:  "produce",
		Short: "Send messages to a topic",
		Args:  []string{"topic"},
		Example: "pulsar-client produce my-topic -m hello,world\n" +
			"pulsar-client produce orders -f order.json -k customer-42\n" +
			"pulsar-client produce logs --stdin < app.log\npulsar-client produce users --stdin -vs auto < users.jsonl",
		Flags: slices.Concat([]cmdline.Flag{
			p.messages,
			p.files,
			p.times,
			p.rate,
			p.separator,
			p.key,
			p.properties,
			p.disableBatching,
			p.chunking,
			p.isLocalOnly,
			p.keyName,
			p.publicKey,
			p.isUnsplit,
			p.orderingKey,
			p.compression,
			p.routing,
			p.eventTime,
			p.deliverAt,
			p.deliverAfter,
		}, p.schema.all(), p.input.all()),
		Run: func(ctx context.Context, args []string) error {
			if err := p.check(); err != nil {
				return err
			}
			return s.counting(ctx, "produced", func() int64 { return p.sent }, func(ctx context.Context) error {
				if err := s.checkSockets(p.socketLacks()...); err != nil {
					return err
				}
				if err := p.prepare(args[0]); err != nil {
					return err
				}
				if p.input.isWanted() {
					return p.stream(ctx)
				}
				return s.broker.attend(ctx, p.send)
			})
		},
	}
}

// check also cuts --messages into pieces.
func (p *producing) check() error {
	err := cmp.Or(
		p.input.check(),
		exclusive(p.isUnsplit, p.separator),
		exclusive(p.deliverAt, p.deliverAfter),
	)
	if err != nil {
		return err
	}
	if p.deliverAfter.Value.Milliseconds() > cmdline.LastMillis-time.Now().UnixMilli() {
		return cmdline.Usagef("--deliver-after is too long")
	}
	if p.input.isWanted() {
		others := []cmdline.Flag{p.messages, p.files, p.times, p.separator, p.isUnsplit}
		return cmp.Or(exclusive(p.input.stdin, others...), exclusive(p.input.format, others...), p.schema.check())
	}
	if p.times.Value <= 0 {
		return cmdline.Usagef("Number of times need to be positive number.")
	}
	separator, err := regexp.Compile(p.separator.Value)
	if err != nil {
		return fmt.Errorf("--separator is a regular expression, in RE2 syntax: %w", err)
	}
	for _, text := range p.messages.Value {
		// No script of Pulsar's has auto, so none expects an object to be cut at its commas.
		isObject := p.schema.isAuto() && !p.separator.Given && strings.HasPrefix(strings.TrimSpace(text), "{")
		if p.isUnsplit.Value || isObject {
			p.pieces = append(p.pieces, text)
		} else {
			p.pieces = append(p.pieces, split(text, separator)...)
		}
	}
	switch total := int64(len(p.pieces)+len(p.files.Value)) * int64(p.times.Value); {
	case total == 0:
		return cmdline.Usagef("Please supply message content with either --messages or --files, or add --stdin")
	case total > maxMessages:
		return fmt.Errorf("that makes %d messages, and one run sends at most %d", total, maxMessages)
	}
	return p.schema.check()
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
func (p *producing) prepare(name string) (err error) {
	p.pace.rate = p.rate.Value
	p.options = messaging.SenderOptions{
		Compression: compressionOf(p.compression),
		Chunking:    p.chunking.Value,
		Routing:     messaging.Routing{IsSingle: p.routing.Value == "single", StartsAtZero: p.isStable},
		Confirmed:   func(tags []int64) { p.sent += int64(len(tags)) },
	}
	p.options.Topic, err = names.ParseTopic(names.Unquote(name))
	if err != nil {
		return err
	}
	p.options.Encryptor, err = newEncryptor(p.keyName.Value, p.publicKey.Value)
	if err != nil {
		return err
	}
	for _, path := range p.files.Value {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		p.contents = append(p.contents, content)
	}
	if err := p.prepareTemplate(); err != nil {
		return err
	}
	if p.schema.isAuto() {
		return p.schema.refusePairFlags()
	}
	dialect := codec.AvroFirst
	if p.input.isWanted() {
		dialect = codec.PlainFirst
	}
	encoder, err := p.schema.encoder(p.key, dialect)
	if err != nil {
		return err
	}
	return p.use(encoder)
}

func (p *producing) prepareTemplate() error {
	t := &p.template
	if p.key.Value != "" {
		t.Key = []byte(p.key.Value)
	}
	if p.orderingKey.Value != "" {
		t.OrderingKey = []byte(p.orderingKey.Value)
	}
	if p.eventTime.Given {
		t.EventTime = p.eventTime.Value.UnixMilli()
	}
	if p.deliverAt.Given {
		t.DeliverAt = p.deliverAt.Value.UnixMilli()
	}
	if p.isLocalOnly.Value {
		t.ReplicateTo = []string{wsapi.LocalOnly}
	}
	properties := map[string]string{}
	for _, property := range p.properties.Value {
		name, value, ok := strings.Cut(property, "=")
		if !ok {
			return fmt.Errorf("the property %s is not key=value", cmdline.Quote(property))
		}
		properties[name] = value
	}
	t.Properties = propertyList(properties)
	return nil
}

// use encodes --messages and --files.
func (p *producing) use(e *encoder) error {
	p.encoder = e
	p.options.Schema = e.announced
	if e.takesKey {
		p.template.Key = nil
	}
	for _, piece := range p.pieces {
		value, err := e.fromText([]byte(piece))
		if errors.Is(err, codec.ErrNotJSON) {
			err = fmt.Errorf("%w; if it has commas, add --no-split", err)
		}
		if err != nil {
			return fmt.Errorf("the message %s does not fit the schema: %w", cmdline.Quote(piece), err)
		}
		p.values = append(p.values, value)
	}
	for i, content := range p.contents {
		value, err := e.fromPayload(content)
		if err != nil {
			return fmt.Errorf("the file %s does not fit the schema: %w", cmdline.Quote(p.files.Value[i]), err)
		}
		p.values = append(p.values, value)
	}
	return nil
}

func (p *producing) open(l *link) (messaging.Sender, error) {
	if p.encoder == nil {
		encoder, err := autoEncoder(l, p.options.Topic)
		if err == nil {
			err = p.use(encoder)
		}
		if err != nil {
			return nil, err
		}
	}
	sender, err := l.NewSender(l.usable, p.options)
	return sender, l.orMoved(err)
}

// awaitTurn returns when the next message may be sent.
func awaitTurn(l *link, sender messaging.Sender, pace *pacer) error {
	if pace.isEarly() {
		if err := sender.Pause(l.welcome, pace.next); err != nil {
			return err
		}
	}
	if l.welcome.Err() != nil {
		return context.Cause(l.welcome)
	}
	pace.count()
	return nil
}

// begin starts a message with all that the flags say.
func (p *producing) begin(m *messaging.Message) {
	t := &p.template
	m.Attributes = t.Attributes
	m.DeliverAt = t.DeliverAt
	m.ReplicateTo = t.ReplicateTo
	m.Sealed = nil
	if p.deliverAfter.Value > 0 {
		m.DeliverAt = time.Now().Add(p.deliverAfter.Value).UnixMilli()
	}
}

// send goes on from the first message that has no receipt. Each waits for that of the one before, as in Pulsar's tool.
func (p *producing) send(l *link) error {
	sender, err := p.open(l)
	if err != nil {
		return err
	}
	defer l.closeSender(sender)
	var message messaging.Message
	for total := int64(len(p.values)) * int64(p.times.Value); p.sent < total; {
		if err := awaitTurn(l, sender, &p.pace); err != nil {
			return err
		}
		p.begin(&message)
		p.encoder.setValue(&message, p.values[p.sent%int64(len(p.values))])
		if l.config.IsSocket() {
			message.Key = p.socketKey(p.sent)
		}
		err := sender.Send(l.usable, &message, p.sent)
		if err == nil {
			err = sender.Flush(l.usable)
		}
		if errors.Is(err, errMoved) {
			return fmt.Errorf("%w, so it is unknown whether message %d was stored", l.holderEnded(), p.sent+1)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// propertyList sorts them, so that the same input gives the same bytes.
func propertyList(properties map[string]string) (list []wire.Property) {
	for name, value := range properties {
		list = append(list, wire.Property{Name: name, Value: value})
	}
	slices.SortFunc(list, func(a, b wire.Property) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// propertyMap keeps the last value of a name, as Pulsar's clients do. It is nil for none.
func propertyMap(list []wire.Property) map[string]string {
	if len(list) == 0 {
		return nil
	}
	properties := make(map[string]string, len(list))
	for _, property := range list {
		properties[property.Name] = property.Value
	}
	return properties
}
