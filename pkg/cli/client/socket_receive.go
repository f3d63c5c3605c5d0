package client

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

func (r *receiving) socketLacks(own ...lack) []lack {
	if r.schemaType.Value != "bytes" {
		own = append(own, needing("carries no schemas", r.schemaType))
	}
	return append(own,
		needing("does not say where a topic ends", r.toEnd), needing("carries little metadata, all of which is printed anyway", r.showMetadata),
		needing("does not decrypt", r.privateKey), needing("joins chunks by itself", r.maxChunked, r.ackOldestChunks))
}

func (c *consuming) consumeSocket(l *link) error {
	query := url.Values{"subscriptionType": {c.kind.Value}, "subscriptionMode": {c.mode.Value}, "subscriptionInitialPosition": {c.position.Value}}
	path, topic := socketPath("consumer", c.topics.name), c.topics.name
	if c.isPattern.Value {
		query.Set("topicsPattern", topic.String())
		path, topic = "/ws/v3/consumer", names.Topic{}
	}
	isClosed, err := c.drainSocket(l, path+"/"+url.QueryEscape(c.name.Value), query, topic)
	if err == nil && !isClosed && c.progress.isDurable {
		return errUnconfirmed
	}
	return err
}

func (r *reading) readSocket(l *link) error {
	start := r.start.Value
	if at := r.progress.start; start != "earliest" && start != "latest" {
		if r.isInclusive.Value {
			at.entry--
		}
		start = wsapi.EntryID(api.MessageID{Ledger: at.ledger, Entry: at.entry}, -1).Encode()
	}
	_, err := r.drainSocket(l, socketPath("reader", r.topic), url.Values{"messageId": {start}}, r.topic)
	return err
}

func (r *reading) socketLacks() []lack {
	lacks := []lack{needing("cannot search a topic", r.selection.last, r.selection.since, r.selection.until)}
	if r.start.Value == "latest" {
		lacks = append(lacks, needing("cannot start at the last message", r.isInclusive))
	}
	return r.receiving.socketLacks(lacks...)
}

// drainSocket acknowledges as a reader too, which is how it asks for more.
func (r *receiving) drainSocket(l *link, path string, query url.Values, topic names.Topic) (isClosed bool, err error) {
	if query.Set("cryptoFailureAction", r.onUndecrypted.Value); r.queueSize.Value > 0 {
		query.Set("receiverQueueSize", strconv.Itoa(int(r.queueSize.Value)))
	}
	s, err := l.dialSocket(path, query)
	if err != nil {
		return false, err
	}
	err = r.drain(l, []*feed{{
		next: func(context.Context) (pulsar.Message, error) { return s.receive(topic) },
		ack: func(message pulsar.Message) error {
			return s.write(l.usable, wsapi.Command{MessageID: message.ID().(socketID).text})
		},
	}}, false)
	return s.close(), err
}

// socketMessage has of the library's interface only what is needed to select and to print it.
type socketMessage struct {
	pulsar.Message
	// text is the JSON as the broker sent it, which is what Pulsar's tool prints.
	text               []byte
	given              wsapi.ConsumerMessage
	id                 wsapi.ID
	topic              string
	published, eventAt int64
}

// receive leaves the topic's name empty for a pattern, because the broker does not send it.
func (s *socket) receive(topic names.Topic) (_ pulsar.Message, err error) {
	m := new(socketMessage)
	if m.text, err = s.read(&m.given); err != nil {
		return nil, err
	}
	if m.id, err = wsapi.ParseID(m.given.MessageID); err == nil {
		m.published, err = wsapi.ParseTime(m.given.PublishTime)
	}
	if err == nil && m.given.EventTime != "" {
		m.eventAt, _ = wsapi.ParseTime(m.given.EventTime) // A producer may have given one beyond the year 9999.
	}
	if err != nil {
		return nil, fmt.Errorf("the broker's message is not one of the WebSocket API: %w", err)
	}
	if topic != (names.Topic{}) {
		if m.topic = topic.String(); m.id.Partition >= 0 {
			m.topic = topic.Base().Partition(int(m.id.Partition)).String()
		}
	}
	return m, nil
}

func (m *socketMessage) ID() pulsar.MessageID {
	return socketID{pulsar.NewMessageID(m.id.Ledger, m.id.Entry, m.id.BatchIndex, m.id.Partition), m.id.BatchSize, m.given.MessageID}
}

func (m *socketMessage) Key() string {
	if m.given.Key == nil {
		return ""
	}
	return *m.given.Key
}

func (m *socketMessage) Topic() string                 { return m.topic }
func (m *socketMessage) Payload() []byte               { return m.given.Payload }
func (m *socketMessage) Properties() map[string]string { return m.given.Properties }
func (m *socketMessage) PublishTime() time.Time        { return time.UnixMilli(m.published) }
func (m *socketMessage) EventTime() time.Time          { return time.UnixMilli(m.eventAt) }
func (m *socketMessage) RedeliveryCount() uint32       { return m.given.RedeliveryCount }

// The WebSocket API does not carry these, or only inside the text.

func (*socketMessage) ProducerName() string                            { return "" }
func (*socketMessage) OrderingKey() string                             { return "" }
func (*socketMessage) IsNullValue() bool                               { return false }
func (*socketMessage) GetEncryptionContext() *pulsar.EncryptionContext { return nil }

// socketID has a batch's size, which the library's constructor does not take, and the text by which the broker knows it.
type socketID struct {
	pulsar.MessageID
	size int32
	text string
}

func (id socketID) BatchSize() int32 { return id.size }
