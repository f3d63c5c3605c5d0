package ws

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/memory"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/server/publish"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

const (
	// maxPendingBytes bounds the messages whose receipts have not been written.
	maxPendingBytes = 8 << 20
	sendTimeout     = 30 * time.Second
)

type producer struct {
	*socket
	spec publish.Spec
	// keys go into each message of a client that encrypts for itself.
	keys   []*pb.EncryptionKeys
	sender *publish.Producer

	// replies are written in the order of their messages.
	replies      chan *reply
	pendingBytes atomic.Int64
	written      chan struct{}
}

type reply struct {
	wsapi.Receipt
	size    int
	isReady chan struct{}
	// pool counts the message until it is stored or refused.
	pool *memory.Pool
	// isLost is set by a test control, and keeps the reply from being written.
	isLost bool
}

func (r *reply) finish() {
	r.pool.Release(r.size)
	close(r.isReady)
}

func (r *reply) fail(result string, cause error) {
	r.Result = result
	r.Error = cause.Error()
	r.finish()
}

func (r *reply) settle(id wsapi.ID, err error) {
	r.isLost = errors.Is(err, topic.ErrReceiptLost)
	if err != nil {
		r.fail(wsapi.NotPublished, err)
		return
	}
	r.Result = wsapi.OK
	r.MessageID = id.Encode()
	r.finish()
}

func newProducer(c *socket, topic names.Topic, q *query) *producer {
	spec := c.producerSpec(topic)
	spec.Name, spec.Timeout = q.text("producerName"), q.millis("sendTimeoutMillis", sendTimeout)
	spec.IsNameless = spec.Name == ""
	if q.has("initialSequenceId") {
		spec.LastSequence = new(q.between("initialSequenceId", 0, -1, math.MaxInt64-1))
	}
	spec.Murmur = q.choice("hashingScheme", "JavaStringHash", "Murmur3_32Hash") != "JavaStringHash"
	spec.RoundRobin = q.choice("messageRoutingMode", "SinglePartition", "RoundRobinPartition") != "SinglePartition"
	spec.Compression = pb.CompressionType(
		pb.CompressionType_value[q.choice("compressionType", "NONE", "LZ4", "ZLIB", "ZSTD", "SNAPPY")],
	)
	// These only tune a client's queue. The log syncs the messages that come together as one group, batched or not.
	q.flag("batchingEnabled")
	for _, hint := range []string{"batchingMaxMessages", "batchingMaxPublishDelay", "maxPendingMessages"} {
		q.number(hint, 0, math.MinInt32)
	}
	p := &producer{socket: c, written: make(chan struct{}, 1)}
	spec.Encrypted = q.has("encryptionKeys")
	if spec.Encrypted {
		p.keys = encryptionKeys(q)
		if spec.Compression != pb.CompressionType_NONE {
			q.refuse("a client that encrypts must compress first, and give compressionType in each message")
		}
	}
	p.spec = spec
	return p
}

func (c *socket) producerSpec(topic names.Topic) publish.Spec {
	permit := func(topic names.Topic) error { return c.authorize(auth.Produce, auth.OnTopic(topic, "")) }
	return publish.Spec{
		Topic:          topic,
		MayCreateTopic: true,
		Timeout:        sendTimeout,
		Role:           c.who.Role,
		Client:         c,
		Permit:         permit,
	}
}

func encryptionKeys(q *query) (keys []*pb.EncryptionKeys) {
	var given map[string]wsapi.EncryptionKey
	text, err := wsapi.DecodeBase64(strings.ReplaceAll(strings.TrimSpace(q.text("encryptionKeys")), " ", "+"))
	if err != nil || json.Unmarshal(text, &given) != nil || len(given) == 0 {
		q.err = api.Refuse(
			http.StatusInternalServerError,
			"Failed to create producer/consumer: the broker holds no keys to encrypt with. "+
				`Encrypt in the client, and give encryptionKeys as base64 of {"NAME":{"keyValue":"..."}}`,
		)
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if strings.TrimSpace(name) == "" || given[name].Value == nil {
			q.refuse("each of the encryptionKeys needs a name and a keyValue")
		}
		keys = append(
			keys,
			&pb.EncryptionKeys{
				Key:      new(strings.TrimSpace(name)),
				Value:    given[name].Value,
				Metadata: publish.Pairs(given[name].Metadata),
			},
		)
	}
	return keys
}

func (p *producer) open() (err error) {
	p.sender, err = publish.New(p.engine, p.spec)
	if err != nil {
		return err
	}
	return p.sender.Connect()
}

func (p *producer) close() { p.sender.Close() }

func (p *producer) run() {
	const maxReplies = 1000 // A reply that waits for its client is outside the budget.
	p.replies = make(chan *reply, min(p.engine.Settings().MaxPendingSends, maxReplies))
	var writer sync.WaitGroup
	writer.Go(p.writeReplies)
	defer writer.Wait()
	defer close(p.replies)
	defer p.sender.Detach()
	grown := make(chan struct{}, 1)
	if p.sender.Partitions() > 0 {
		defer p.engine.Catalog.Topics.Watch(p.spec.Topic.Namespace, func([]names.Topic) { signal(grown) })()
		signal(grown) // It may have grown since it was opened.
	}
	var retry <-chan time.Time
	for {
		incoming := p.incoming
		if p.isBusy() {
			incoming = nil
		}
		select {
		case <-p.ending.Done():
			return
		case text := <-incoming:
			if text != nil {
				p.publish(text)
			}
			continue
		case <-p.written:
			continue
		case <-p.sender.SentAway():
		case <-grown:
		case <-retry:
		}
		if err := p.sender.Connect(); err != nil && !p.endIfFinal(err) {
			retry = time.After(retryPause)
		}
	}
}

// isBusy stays true only until a reply is written.
func (p *producer) isBusy() bool {
	pending := p.pendingBytes.Load()
	isOverBudget := pending > memory.Small && p.engine.Memory.Sockets.IsExhausted()
	return isOverBudget || pending >= maxPendingBytes || len(p.replies) == cap(p.replies)
}

func (p *producer) writeReplies() {
	for r := range p.replies {
		<-r.isReady
		if !r.isLost {
			p.write(r.Receipt)
		}
		p.pendingBytes.Add(-int64(r.size))
		signal(p.written)
	}
}

func (p *producer) publish(text []byte) {
	r := &reply{size: len(text), isReady: make(chan struct{}), pool: p.engine.Memory.Sockets}
	r.pool.Overdraw(r.size)
	var message wsapi.ProducerMessage
	if err := api.UnmarshalMessage(text, &message); err != nil {
		r.fail(wsapi.BadJSON, err)
	} else {
		r.Context = message.Context
		p.send(message, r)
	}
	p.pendingBytes.Add(int64(r.size))
	p.replies <- r
}

func (p *producer) send(message wsapi.ProducerMessage, r *reply) {
	m, payload, err := decodeMessage(message, p.keys)
	if err != nil {
		r.fail(wsapi.BadPayload, err)
	} else if err := p.sender.Send(p.ending, p.sender.Route(m), m, payload, r.settle); err != nil {
		r.fail(wsapi.NotPublished, err)
		p.endIfFinal(err)
	}
}

func decodeMessage(
	message wsapi.ProducerMessage, keys []*pb.EncryptionKeys,
) (m *pb.MessageMetadata, payload []byte, err error) {
	if message.Payload == nil {
		return nil, nil, errors.New("the message has no payload")
	}
	payload, err = wsapi.DecodeBase64(*message.Payload)
	if err != nil {
		//nolint:staticcheck // It is Pulsar's text.
		return nil, nil, fmt.Errorf("Invalid Base64 message-payload error=%w", err)
	}
	var eventTime int64
	if message.EventTime != "" {
		eventTime, err = wsapi.ParseTime(message.EventTime)
		if err != nil {
			return nil, nil, fmt.Errorf("the eventTime %w", err)
		}
	}
	m, err = publish.Metadata(message, eventTime)
	if err != nil {
		return nil, nil, err
	}
	return m, payload, describeEncryption(m, message, keys)
}

func describeEncryption(m *pb.MessageMetadata, message wsapi.ProducerMessage, keys []*pb.EncryptionKeys) (err error) {
	kind, isKnown := pb.CompressionType_value[message.Compression]
	switch {
	case message.Compression != "" && !isKnown:
		return fmt.Errorf("the compressionType %.32q is none of NONE, LZ4, ZLIB, ZSTD and SNAPPY", message.Compression)
	case keys == nil && (kind != 0 || message.EncryptionParam != ""):
		return errors.New(
			"compressionType and encryptionParam are for the messages of a producer that has encryptionKeys",
		)
	case keys == nil:
		return nil
	case message.UncompressedSize == nil && kind != 0, message.UncompressedSize != nil && !isKnown:
		return errors.New("give both compressionType and uncompressedMessageSize, or neither")
	case message.UncompressedSize != nil:
		m.Compression = pb.CompressionType(kind).Enum()
		m.UncompressedSize = message.UncompressedSize
	}
	m.EncryptionKeys = keys
	if message.EncryptionParam != "" {
		m.EncryptionParam, err = wsapi.DecodeBase64(message.EncryptionParam)
		if err != nil {
			//nolint:staticcheck // It is Pulsar's text.
			return fmt.Errorf("Invalid Base64 encryptionParam error=%w", err)
		}
	}
	return nil
}
