package publish

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

// This file turns the messages of a REST request, whose keys and values are text, into what their schema stores.

// letter is a message that is ready to be sent.
type letter struct {
	metadata *pb.MessageMetadata
	payload  []byte
}

func (s *Poster) schemaOf(topic names.Topic, post wsapi.Post) (schema.Schema, error) {
	if version := post.SchemaVersion; version != nil && *version != schema.NoVersion {
		history, err := s.Engine.Catalog.Schemas.History(topic)
		at := slices.IndexFunc(history, func(known schema.Version) bool { return known.Number == *version })
		if at < 0 {
			return schema.Schema{}, cmp.Or(err, fmt.Errorf("the topic has no schema of version %d", *version))
		}
		return history[at].Schema, nil
	}
	valueName, value, err := parseSchema(
		cmp.Or(post.ValueSchema, `{"name":"String","type":"STRING","properties":{"__charset":"UTF-8"}}`),
	)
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
	s.Data, err = wsapi.DecodeBase64(given.Schema)
	if err != nil {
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
		key, s, err = s.Parts()
		if err != nil {
			return c, err
		}
		c.key, err = key.Encoder()
		if err != nil {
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
		letters[i], err = c.encode(message, eventTime)
		if err != nil {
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
	l.metadata, err = Metadata(message, eventTime)
	if err != nil {
		return l, err
	}
	l.payload, err = c.value(*message.Payload)
	if err != nil {
		return l, fmt.Errorf("its payload does not fit the schema: %w", err)
	} else if c.key == nil {
		return l, nil
	}
	var key []byte
	keySize := int32(-1)
	if message.Key != nil {
		key, err = c.key(*message.Key)
		if err != nil {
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
		l.metadata.PartitionKey = new(base64.StdEncoding.EncodeToString(key))
		l.metadata.PartitionKeyB64Encoded = new(true)
	}
	return l, nil
}
