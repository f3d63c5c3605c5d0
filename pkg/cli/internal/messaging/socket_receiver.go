package messaging

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

// socketFetchAhead is how many messages wait between a WebSocket and its caller.
const socketFetchAhead = 128

// socketReceiver is the Receiver of the WebSocket API, which knows no end, no seek and no schema.
type socketReceiver struct {
	*socket
	options ReceiverOptions
	// sources are by partition. Only the reading goroutine uses them.
	sources  map[int32]*Source
	arrivals chan arrival
	// head has been waited for, and not returned yet.
	head    *arrival
	unsent  []string
	failure error
}

// arrival is a message, or the error that ends them.
type arrival struct {
	message *Message
	err     error
}

func (c *Client) newSocketReceiver(ctx context.Context, options ReceiverOptions) (Receiver, error) {
	path, query := socketRequest(options)
	socket, err := c.dialSocket(ctx, path, query)
	if err != nil {
		return nil, err
	}
	r := &socketReceiver{
		socket:   socket,
		options:  options,
		sources:  map[int32]*Source{},
		arrivals: make(chan arrival, socketFetchAhead),
	}
	go r.fetch()
	return r, nil
}

func socketRequest(options ReceiverOptions) (path string, query url.Values) {
	topic := options.Topics[0]
	start := options.Start
	query = url.Values{"cryptoFailureAction": {string(cmp.Or(options.Undecrypted, CryptoFail))}}
	if options.QueueSize > 0 {
		query.Set("receiverQueueSize", strconv.Itoa(options.QueueSize))
	}
	s := options.Subscription
	if s == nil {
		query.Set("messageId", socketStart(start))
		return socketPath("reader", topic), query
	}
	query.Set("subscriptionType", s.Type.String())
	query.Set("subscriptionMode", "Durable")
	if !s.IsDurable {
		query.Set("subscriptionMode", "NonDurable")
	}
	query.Set("subscriptionInitialPosition", "Earliest")
	if start.IsLatest() {
		query.Set("subscriptionInitialPosition", "Latest")
	}
	path = socketPath("consumer", topic)
	if options.Pattern != nil {
		query.Set("topicsPattern", topic.String())
		path = "/ws/v3/consumer"
	}
	return path + "/" + url.QueryEscape(s.Name), query
}

// socketStart names an entry to start after. Next leaves out the part of a batch that is before the start.
func socketStart(start Start) string {
	switch {
	case start.IsLatest():
		return "latest"
	case start.Ledger < 0:
		return "earliest"
	case start.IsInclusive || start.Index >= 0:
		start.Entry--
	}
	return wsapi.EntryID(start.MessageID, -1).Encode()
}

func (r *socketReceiver) fetch() {
	for {
		message, err := r.receive()
		select {
		case r.arrivals <- arrival{message, err}:
		case <-r.client.life.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

func (r *socketReceiver) receive() (*Message, error) {
	var given wsapi.ConsumerMessage
	text, err := r.read(&given)
	if err != nil {
		return nil, err
	}
	id, err := wsapi.ParseID(given.MessageID)
	if err != nil {
		return nil, notOfTheAPI(err)
	}
	m := &Message{Payload: given.Payload, Origin: Origin{
		Source:       r.sourceOf(id.Partition),
		ID:           ID{id.MessageID, id.BatchIndex},
		FirstChunk:   id.FirstChunk,
		BatchSize:    id.BatchSize,
		Redeliveries: given.RedeliveryCount,
		SocketText:   text,
		Ticket:       Ticket{socketID: &given.MessageID},
	}}
	m.PublishTime, err = wsapi.ParseTime(given.PublishTime)
	if err != nil {
		return nil, notOfTheAPI(err)
	}
	if given.EventTime != "" {
		m.EventTime, _ = wsapi.ParseTime(given.EventTime) // A producer may have given one beyond the year 9999.
	}
	if given.Key != nil {
		m.Key = append([]byte{}, *given.Key...)
	}
	for _, name := range slices.Sorted(maps.Keys(given.Properties)) {
		m.Properties = append(m.Properties, wire.Property{Name: name, Value: given.Properties[name]})
	}
	return m, nil
}

func (r *socketReceiver) sourceOf(partition int32) *Source {
	if r.sources[partition] == nil {
		r.sources[partition] = socketSource(r.options.Topics[0], r.options.Pattern != nil, int(partition))
	}
	return r.sources[partition]
}

func socketSource(topic names.Topic, isPattern bool, partition int) *Source {
	switch {
	case isPattern:
		return &Source{Partition: -1}
	case partition >= 0:
		return newSource(topic.Base().Partition(partition))
	}
	return newSource(topic)
}

func (r *socketReceiver) Next() (*Message, error) {
	for r.failure == nil {
		if r.head == nil {
			select {
			case a := <-r.arrivals:
				r.head = &a
			default:
				return nil, nil
			}
		}
		m := r.head.message
		start := r.options.Start
		r.failure = r.head.err
		r.head = nil
		switch {
		case r.failure != nil:
		case r.options.Until != nil && m.PublishTime > *r.options.Until:
			return nil, io.EOF
		case m.ID.MessageID == start.MessageID && !start.Admits(m.ID):
			r.Ack(m.Ticket)
		default:
			return m, nil
		}
	}
	return nil, r.failure
}

func (r *socketReceiver) Wait(ctx context.Context, deadline time.Time) error {
	r.Commit()
	if r.head != nil || r.failure != nil {
		return r.failure
	}
	var timeout <-chan time.Time
	if !deadline.IsZero() {
		timeout = time.After(time.Until(deadline))
	}
	select {
	case a := <-r.arrivals:
		r.head = &a
		return nil
	case <-timeout:
		return ErrIdle
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Ack is for a reader too, which asks for more by it.
func (r *socketReceiver) Ack(t Ticket) { r.unsent = append(r.unsent, *t.socketID) }

func (r *socketReceiver) Commit() {
	for _, id := range r.unsent {
		if r.failure == nil {
			r.failure = r.write(r.client.life, wsapi.Command{MessageID: id})
		}
	}
	r.unsent = r.unsent[:0]
}

func (r *socketReceiver) Close(ctx context.Context) error {
	r.Commit()
	go r.discard()
	isClosed := r.close(ctx)
	if s := r.options.Subscription; s != nil && s.IsDurable && !isClosed {
		return ErrUnconfirmed
	}
	return nil
}

// discard keeps the socket read, so that the broker's answer to the close gets through.
func (r *socketReceiver) discard() {
	for {
		select {
		case a := <-r.arrivals:
			if a.err != nil {
				return
			}
		case <-r.client.life.Done():
			return
		}
	}
}
