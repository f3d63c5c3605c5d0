package client

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

func (p *producing) socketLacks() []lack {
	schemas := []cmdline.Flag{p.schema.key, p.schema.layout, p.schema.keyText, p.schema.keyFile}
	if p.schema.value.Value != "bytes" {
		schemas = append(schemas, p.schema.value)
	}
	return []lack{
		needing("carries no schemas", schemas...), needing("sends no chunks", p.chunking), needing("carries no ordering key", p.orderingKey),
		needing("does not encrypt", p.keyName, p.publicKey),
	}
}

// socketProducer has of the library's interface only Send and SendAsync.
type socketProducer struct {
	pulsar.Producer
	*socket

	mu sync.Mutex
	// waiting is keyed by the context of each message, since the receipts of several partitions may overtake each other.
	waiting map[string]func(error)
	count   int64
	broken  error
}

func (p *producing) openSocket(l *link) (pulsar.Producer, error) {
	topic, err := names.ParseTopic(p.options.Topic)
	if err != nil {
		return nil, err
	}
	query := url.Values{
		"compressionType":    {strings.ToUpper(p.compression.Value)},
		"messageRoutingMode": {map[string]string{"round-robin": "RoundRobinPartition", "single": "SinglePartition"}[p.routing.Value]},
	}
	s, err := l.dialSocket(socketPath("producer", topic), query)
	if err != nil {
		return nil, err
	}
	producer := &socketProducer{socket: s, waiting: map[string]func(error){}}
	go producer.takeReceipts()
	l.leave = func() { s.close() }
	return producer, nil
}

// socketKey is the key that Pulsar's tool gives a message on a WebSocket, unless the user has chosen how messages are routed.
func (p *producing) socketKey() string {
	if p.key.Given || p.routing.Given {
		return p.template.Key
	}
	each := int64(len(p.payloads))
	return strconv.FormatInt(p.sent/each*10+p.sent%each, 10)
}

func (p *socketProducer) takeReceipts() {
	for {
		var receipt wsapi.Receipt
		_, err := p.read(&receipt)
		if err == nil && receipt.Context == nil {
			err = fmt.Errorf("the broker did not understand a message: %s", receipt.Error)
		}
		if err != nil {
			p.fail(err)
			return
		}
		if receipt.Result != wsapi.OK {
			err = fmt.Errorf("the broker refused a message: %s", receipt.Error)
		}
		p.settle(*receipt.Context, err)
	}
}

func (p *socketProducer) settle(context string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if done := p.waiting[context]; done != nil {
		delete(p.waiting, context)
		done(err)
	}
}

func (p *socketProducer) fail(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.broken = cause
	for context, done := range p.waiting {
		delete(p.waiting, context)
		done(fmt.Errorf("a message has no receipt, because %w", cause))
	}
}

// SendAsync needs a callback that does not block.
func (p *socketProducer) SendAsync(_ context.Context, message *pulsar.ProducerMessage, callback func(pulsar.MessageID, *pulsar.ProducerMessage, error)) {
	out, err := socketMessageOf(message)
	p.mu.Lock()
	p.count++
	if out.Context = new(strconv.FormatInt(p.count, 10)); err == nil {
		err = p.broken
	}
	// A broker gives up on a message after operationTimeout, and says why.
	timer := time.AfterFunc(operationTimeout+finishPatience, func() { p.settle(*out.Context, pulsar.ErrSendTimeout) })
	p.waiting[*out.Context] = func(err error) {
		timer.Stop()
		callback(nil, message, err)
	}
	if p.mu.Unlock(); err != nil {
		p.settle(*out.Context, err)
		return
	}
	ctx, cancel := context.WithTimeout(p.link.usable, operationTimeout)
	defer cancel()
	_ = p.write(ctx, out) // The read fails too, and may have the broker's reason.
}

func (p *socketProducer) Send(ctx context.Context, message *pulsar.ProducerMessage) (pulsar.MessageID, error) {
	outcome := make(chan error, 1)
	p.SendAsync(ctx, message, func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) { outcome <- err })
	return nil, <-outcome
}

func socketMessageOf(message *pulsar.ProducerMessage) (wsapi.ProducerMessage, error) {
	out := wsapi.ProducerMessage{
		Payload: new(base64.StdEncoding.EncodeToString(message.Payload)), Properties: message.Properties, DeliverAfterMillis: message.DeliverAfter.Milliseconds(),
	}
	isText := utf8.ValidString(message.Key)
	for key, value := range message.Properties {
		isText = isText && utf8.ValidString(key) && utf8.ValidString(value)
	}
	if !isText || message.Payload == nil || message.OrderingKey != "" {
		return out, errors.New("the WebSocket API carries no null value and no ordering key, and only UTF-8 in keys and properties")
	}
	if message.Key != "" {
		out.Key = &message.Key
	}
	if !message.EventTime.IsZero() {
		out.EventTime = message.EventTime.UTC().Format(time.RFC3339Nano)
	}
	if !message.DeliverAt.IsZero() {
		out.DeliverAt = message.DeliverAt.UnixMilli()
	}
	if message.DisableReplication { // Apache Pulsar ignores the field of that name.
		out.ReplicationClusters = []string{wsapi.LocalOnly}
	}
	return out, nil
}
