package publish

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/wsapi"
)

const (
	// maxPostMessages bounds what one request makes the broker hold.
	maxPostMessages = 100_000
	postTimeout     = 30 * time.Second
	// notPublished is Pulsar's errorCode for a message that was refused.
	notPublished = 2
)

// Poster serves the REST publish routes. Requests with the same topic and producer name take turns, since a name is one producer's.
type Poster struct {
	Engine *engine.Engine

	mu    sync.Mutex
	turns map[poster]chan struct{}
}

type poster struct {
	topic names.Topic
	name  string
}

// letter is a message that is ready to be sent.
type letter struct {
	metadata *pb.MessageMetadata
	payload  []byte
}

// failed has Pulsar's status, which is 500 whoever is at fault.
func failed(cause error) error {
	return api.Refuse(http.StatusInternalServerError, "Fail to publish message: %v", cause)
}

// Post stores nothing unless every message is well formed, and returns when each is on disk or refused. It creates no topic.
// The spec needs its topic, its client and its permit. A partition of -1 is any.
func (s *Poster) Post(ctx context.Context, spec Spec, partition int, post wsapi.Post) (receipts wsapi.Receipts, err error) {
	if len(post.Messages) > maxPostMessages {
		return receipts, api.Refuse(http.StatusRequestEntityTooLarge, "The request has more than %d messages", maxPostMessages)
	} else if post.Messages == nil {
		return receipts, failed(errors.New(`the request needs a list of messages, as in {"messages":[{"payload":"text"}]}`))
	}
	spec.Name, spec.IsNameless, spec.Timeout = cmp.Or(post.ProducerName, "RestProducer"), post.ProducerName == "", postTimeout
	p, err := New(s.Engine, spec, false)
	if err != nil {
		return receipts, failed(err)
	} else if partition >= p.Partitions() {
		return receipts, failed(fmt.Errorf("Topic %s not found", spec.Topic.Partition(partition))) //nolint:staticcheck // It is a reason.
	}
	described, err := s.schemaOf(spec.Topic, post)
	if err != nil {
		return receipts, failed(err)
	}
	letters, err := encodeAll(described, post.Messages)
	if err != nil {
		return receipts, err
	}
	if p.spec.Schema = &described; described.Type == schema.Bytes {
		described.Type = schema.None // Pulsar stores it so.
	}
	defer p.Close()
	done, err := s.awaitTurn(ctx, poster{spec.Topic.Base(), spec.Name})
	if err != nil {
		return receipts, failed(err)
	}
	defer done()
	defer p.Detach()
	return p.post(ctx, partition, letters)
}

// post returns receipts that are complete once the producer is closed.
func (p *Producer) post(ctx context.Context, partition int, letters []letter) (wsapi.Receipts, error) {
	first := p.links[max(partition, 0)]
	if err := p.connect(first); err != nil && engine.AsRefusal(err).Code != pb.ServerError_TopicTerminatedError {
		return wsapi.Receipts{}, failed(err)
	}
	receipts := wsapi.Receipts{Results: make([]wsapi.Receipt, len(letters)), SchemaVersion: first.events.grant.SchemaVersion}
	ctx, cancel := context.WithTimeoutCause(ctx, postTimeout, fmt.Errorf("the topic held the request back for %s", postTimeout))
	defer cancel()
	for i, l := range letters {
		at := partition
		if at < 0 && l.metadata.PartitionKey != nil {
			at = p.Route(l.metadata)
		} else if at < 0 {
			at = i % len(p.links)
		}
		settle := func(id wsapi.ID, err error) {
			if receipts.Results[i].MessageID = id.String(); err != nil {
				// Pulsar leaves the partition where the id would be.
				receipts.Results[i] = wsapi.Receipt{Error: err.Error(), MessageID: strconv.Itoa(min(at, p.Partitions()-1)), ErrorCode: notPublished}
			}
		}
		if err := p.Send(ctx, at, l.metadata, l.payload, settle); err != nil {
			settle(wsapi.ID{}, err)
		}
	}
	return receipts, nil
}

func (s *Poster) awaitTurn(ctx context.Context, who poster) (done func(), err error) {
	for {
		s.mu.Lock()
		over, isTaken := s.turns[who]
		if !isTaken {
			if over = make(chan struct{}); s.turns == nil {
				s.turns = map[poster]chan struct{}{}
			}
			s.turns[who] = over
		}
		if s.mu.Unlock(); !isTaken {
			return func() {
				s.mu.Lock()
				defer s.mu.Unlock()
				delete(s.turns, who)
				close(over)
			}, nil
		}
		select {
		case <-over:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (s *Poster) schemaOf(topic names.Topic, post wsapi.Post) (schema.Schema, error) {
	if version := post.SchemaVersion; version != nil && *version != engine.NoSchema {
		history, err := s.Engine.Schemas(topic)
		at := slices.IndexFunc(history, func(known schema.Version) bool { return known.Number == *version })
		if at < 0 {
			return schema.Schema{}, cmp.Or(err, fmt.Errorf("the topic has no schema of version %d", *version))
		}
		return history[at].Schema, nil
	}
	valueName, value, err := parseSchema(cmp.Or(post.ValueSchema, `{"name":"String","type":"STRING","properties":{"__charset":"UTF-8"}}`))
	if err != nil {
		return value, fmt.Errorf("the valueSchema: %w", err)
	} else if post.KeySchema == "" {
		return value, nil
	}
	keyName, key, err := parseSchema(post.KeySchema)
	if err != nil {
		return key, fmt.Errorf("the keySchema: %w", err)
	}
	return schema.Pair(keyName, key, valueName, value), nil
}

func parseSchema(text string) (name string, s schema.Schema, err error) {
	var given struct {
		Name, Schema string
		Type         schema.Type
		Properties   map[string]string
	}
	if err := api.Unmarshal([]byte(text), &given); err != nil {
		return "", s, err
	}
	s = schema.Schema{Type: given.Type, Properties: given.Properties}
	if s.Data, err = wsapi.DecodeBase64(given.Schema); err != nil {
		return "", s, fmt.Errorf("its definition is not base64: %w", err)
	}
	return cmp.Or(given.Name, string(given.Type)), s, s.Validate()
}

// codec has no encoder of keys unless the schema is that of a pair.
type codec struct {
	key, value schema.Encoder
	// isInline puts the key in the payload, before the value.
	isInline bool
}

func codecOf(s schema.Schema) (c codec, err error) {
	if s.Type == schema.KeyValue {
		var key schema.Schema
		c.isInline = s.Properties["kv.encoding.type"] != "SEPARATED"
		if key, s, err = s.Parts(); err != nil {
			return c, err
		}
		if c.key, err = key.Encoder(); err != nil {
			return c, err
		}
	}
	c.value, err = s.Encoder()
	return c, err
}

func encodeAll(s schema.Schema, messages []wsapi.ProducerMessage) ([]letter, error) {
	c, err := codecOf(s)
	if err != nil {
		return nil, api.Refuse(http.StatusBadRequest, "Fail to publish message: %v", err)
	}
	letters := make([]letter, len(messages))
	for i, message := range messages {
		eventTime, err := strconv.ParseInt(cmp.Or(message.EventTime, "0"), 10, 64)
		if err != nil {
			return nil, failed(fmt.Errorf("the eventTime of message %d is not milliseconds since 1970", i+1))
		}
		if letters[i], err = c.encode(message, eventTime); err != nil {
			return nil, api.Refuse(http.StatusBadRequest, "Message %d is refused, and none was stored: %v", i+1, err)
		}
	}
	return letters, nil
}

func (c codec) encode(message wsapi.ProducerMessage, eventTime int64) (l letter, err error) {
	switch {
	case message.Payload == nil:
		return l, errors.New("it has no payload")
	case message.EncryptionParam != "" || message.Compression != "" && message.Compression != "NONE":
		return l, errors.New("a payload that is encrypted or compressed needs the WebSocket API")
	}
	if l.metadata, err = Metadata(message, eventTime); err != nil {
		return l, err
	}
	if l.payload, err = c.value(*message.Payload); err != nil {
		return l, fmt.Errorf("its payload does not fit the schema: %w", err)
	} else if c.key == nil {
		return l, nil
	}
	var key []byte
	keySize := int32(-1)
	if message.Key != nil {
		if key, err = c.key(*message.Key); err != nil {
			return l, fmt.Errorf("its key does not fit the schema: %w", err)
		}
		keySize = int32(len(key))
	}
	switch {
	case c.isInline:
		head := append(binary.BigEndian.AppendUint32(nil, uint32(keySize)), key...)
		l.payload = append(binary.BigEndian.AppendUint32(head, uint32(len(l.payload))), l.payload...)
	case message.Key == nil:
		l.metadata.NullPartitionKey = new(true)
	default:
		l.metadata.PartitionKey, l.metadata.PartitionKeyB64Encoded = new(base64.StdEncoding.EncodeToString(key)), new(true)
	}
	return l, nil
}
