package messaging

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

// maxSocketPending is how many messages may await their receipts on a WebSocket.
const maxSocketPending = 1000

// socketSender is the Sender of the WebSocket API, where the broker batches, compresses and routes.
type socketSender struct {
	*socket
	confirmed func(tags []int64)
	// receipts has room for all that can come, and for the error that ends them.
	receipts chan socketReceipt
	// waiting is by the context of each message, since the receipts of several partitions may overtake each other.
	waiting map[string]socketPending
	bytes   int
	count   int64
	failure error
}

type socketPending struct {
	tag    int64
	weight int
}

type socketReceipt struct {
	wsapi.Receipt
	err error
}

func (c *Client) newSocketSender(ctx context.Context, options SenderOptions) (Sender, error) {
	query := url.Values{
		"compressionType":    {options.Compression.String()},
		"messageRoutingMode": {"RoundRobinPartition"},
	}
	if options.Routing.IsSingle {
		query.Set("messageRoutingMode", "SinglePartition")
	}
	socket, err := c.dialSocket(ctx, socketPath("producer", options.Topic), query)
	if err != nil {
		return nil, err
	}
	s := &socketSender{
		socket:    socket,
		confirmed: options.Confirmed,
		receipts:  make(chan socketReceipt, maxSocketPending+1),
		waiting:   map[string]socketPending{},
	}
	go s.readReceipts()
	return s, nil
}

func (s *socketSender) readReceipts() {
	for {
		var r socketReceipt
		_, r.err = s.read(&r.Receipt)
		if r.err == nil && r.Context == nil {
			r.err = fmt.Errorf("the broker did not understand a message: %s", r.Error)
		}
		select {
		case s.receipts <- r:
		case <-s.client.life.Done():
			return
		}
		if r.err != nil {
			return
		}
	}
}

func (s *socketSender) MaxMessageSize() int { return defaultMaxMessageSize }

func (s *socketSender) Send(ctx context.Context, m *Message, tag int64) error {
	out, err := socketMessageOf(m)
	if err != nil {
		return err
	}
	weight := weightOf(m)
	if err := s.AwaitRoom(ctx, weight); err != nil {
		return err
	}
	s.count++
	out.Context = new(strconv.FormatInt(s.count, 10))
	s.waiting[*out.Context] = socketPending{tag, weight}
	s.bytes += weight
	_ = s.write(ctx, out) // The read fails too, and may have the broker's reason.
	return nil
}

func (s *socketSender) AwaitRoom(ctx context.Context, size int) error {
	err := s.await(ctx, func() bool {
		fits := len(s.waiting) < maxSocketPending && s.bytes+size <= s.client.config.MaxPendingBytes
		return fits || len(s.waiting) == 0 || s.failure != nil
	})
	return cmp.Or(s.failure, err)
}

func (s *socketSender) settle(r socketReceipt) {
	if r.err != nil {
		s.failure = cmp.Or(s.failure, fmt.Errorf("a message has no receipt, because %w", r.err))
		clear(s.waiting)
		return
	}
	pending, ok := s.waiting[*r.Context]
	delete(s.waiting, *r.Context)
	s.bytes -= pending.weight
	if r.Result != wsapi.OK {
		s.failure = cmp.Or(s.failure, fmt.Errorf("the broker refused a message: %s", r.Error))
	} else if ok && s.confirmed != nil {
		s.confirmed([]int64{pending.tag})
	}
}

func (s *socketSender) await(ctx context.Context, isMet func() bool) error {
	for !isMet() {
		select {
		case r := <-s.receipts:
			s.settle(r)
		case <-ctx.Done():
			return context.Cause(ctx)
		// A broker gives up on a message after its own timeout, and says why.
		case <-time.After(s.client.config.OperationTimeout + refusalPatience):
			s.failure = cmp.Or(s.failure, s.client.noReceipt())
			clear(s.waiting)
		}
	}
	return nil
}

func (s *socketSender) Pause(ctx context.Context, until time.Time) error {
	for s.failure == nil && (len(s.receipts) > 0 || time.Now().Before(until)) {
		select {
		case r := <-s.receipts:
			s.settle(r)
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Until(until)):
		}
	}
	return s.failure
}

func (s *socketSender) Flush(ctx context.Context) error {
	err := s.await(ctx, func() bool { return len(s.waiting) == 0 })
	return cmp.Or(s.failure, err)
}

func (s *socketSender) Close(ctx context.Context) { s.close(ctx) }

func socketMessageOf(m *Message) (wsapi.ProducerMessage, error) {
	out := wsapi.ProducerMessage{
		Payload:             new(base64.StdEncoding.EncodeToString(m.Payload)),
		Properties:          map[string]string{},
		DeliverAt:           m.DeliverAt,
		ReplicationClusters: m.ReplicateTo,
	}
	isText := utf8.Valid(m.Key) && !m.KeyIsBase64 && m.Sealed == nil
	for _, property := range m.Properties {
		out.Properties[property.Name] = property.Value
		isText = isText && utf8.ValidString(property.Name) && utf8.ValidString(property.Value)
	}
	if !isText || m.ValueIsNull || m.OrderingKey != nil {
		return out, notSent{errors.New(
			"the WebSocket API carries no null value and no ordering key, and only UTF-8 in keys and properties")}
	}
	if m.Key != nil {
		out.Key = new(string(m.Key))
	}
	if m.EventTime != 0 {
		out.EventTime = time.UnixMilli(m.EventTime).UTC().Format(time.RFC3339Nano)
	}
	return out, nil
}
