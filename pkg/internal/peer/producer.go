package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/wire/pb"
)

// ProducerOptions is what a producer asks for.
type ProducerOptions struct {
	Topic names.Topic
	Name  string
	// Schema is needed only on a topic that enforces one.
	Schema *schema.Schema
}

// Producer sends entries to one topic or partition. The first failure ends it, and no later entry counts as confirmed.
type Producer struct {
	conn  *conn
	id    uint64
	topic names.Topic
	// ctx ends, with the cause, when the producer does.
	ctx           context.Context
	fail          context.CancelCauseFunc
	stopListening func()

	mu      sync.Mutex
	pending []func(api.MessageID)
}

// NewProducer creates the topic if the broker's policies allow.
func (c *Client) NewProducer(ctx context.Context, options ProducerOptions) (*Producer, error) {
	conn, err := c.owner(ctx, options.Topic)
	if err != nil {
		return nil, err
	}
	p := &Producer{conn: conn, id: conn.newID(), topic: options.Topic}
	p.ctx, p.fail = context.WithCancelCause(conn.ctx)
	p.stopListening = conn.listen(p.id, p.hear)
	request := &pb.CommandProducer{
		Topic: new(options.Topic.String()), ProducerId: &p.id, RequestId: new(conn.newID()), ProducerName: &options.Name,
		Encrypted: new(true), // A broker that requires encryption checks each entry too.
	}
	if options.Schema != nil {
		request.Schema = options.Schema.Wire(options.Topic.Base().Local)
	}
	if _, err := conn.ask(ctx, *request.RequestId, &pb.BaseCommand{Type: pb.BaseCommand_PRODUCER.Enum(), Producer: request}); err != nil {
		p.Close()
		return nil, fmt.Errorf("produce to %s: %w", options.Topic, err)
	}
	return p, nil
}

// Context ends when the producer fails or is closed, and has the cause.
func (p *Producer) Context() context.Context { return p.ctx }

// Addresses are those of the two ends of its connection.
func (p *Producer) Addresses() (local, remote net.Addr) {
	return p.conn.socket.LocalAddr(), p.conn.socket.RemoteAddr()
}

// SchemaVersion adds a schema to the topic's unless it is there, and returns what an entry's metadata says for it.
func (p *Producer) SchemaVersion(ctx context.Context, s schema.Schema) ([]byte, error) {
	id := p.conn.newID()
	answer, err := p.conn.ask(ctx, id, &pb.BaseCommand{Type: pb.BaseCommand_GET_OR_CREATE_SCHEMA.Enum(), GetOrCreateSchema: &pb.CommandGetOrCreateSchema{
		RequestId: &id, Topic: new(p.topic.String()), Schema: s.Wire(p.topic.Base().Local),
	}})
	response := answer.GetGetOrCreateSchemaResponse()
	if response != nil && response.ErrorCode != nil {
		err = &Error{response.GetErrorCode(), response.GetErrorMessage()}
	}
	if err != nil {
		return nil, fmt.Errorf("add a schema to %s: %w", p.topic, err)
	}
	return response.GetSchemaVersion(), nil
}

// Send is called by one goroutine at a time, and waits while the broker takes no more. Once the entry is stored, confirmed is
// called with its id, or with api.Earliest for a duplicate. Those calls come in order, and must not block.
func (p *Producer) Send(entry wire.Entry, confirmed func(api.MessageID)) error {
	if p.ctx.Err() != nil {
		return context.Cause(p.ctx)
	}
	if limit := p.conn.connected.GetMaxMessageSize(); limit > 0 && len(entry.Bytes) > int(limit)+wire.FrameOverhead/10*9 {
		// The broker would close the connection, which other producers share, without a word.
		p.fail(fmt.Errorf("an entry of %d bytes is larger than the maxMessageSize of %s, which is %d", entry.Size(), p.conn.route.address, limit))
		return context.Cause(p.ctx)
	}
	p.mu.Lock()
	p.pending = append(p.pending, confirmed)
	p.mu.Unlock()
	m := entry.Metadata
	return p.conn.send(&pb.BaseCommand{Type: pb.BaseCommand_SEND.Enum(), Send: &pb.CommandSend{
		ProducerId: &p.id, SequenceId: new(m.GetSequenceId()), HighestSequenceId: m.HighestSequenceId,
		NumMessages: new(int32(entry.Messages())), IsChunk: new(entry.IsChunk()),
	}}, entry.Bytes)
}

func (p *Producer) hear(frame wire.Frame) {
	switch command := frame.Command; {
	case p.ctx.Err() != nil:
	case command.SendError != nil:
		p.fail(&Error{command.SendError.GetError(), command.SendError.GetMessage()})
	case command.CloseProducer != nil:
		p.fail(errors.New("the broker has closed the producer"))
	case command.SendReceipt != nil:
		p.mu.Lock()
		if len(p.pending) == 0 {
			p.mu.Unlock()
			p.fail(errors.New("the broker has confirmed an entry that was not sent"))
			return
		}
		confirmed := p.pending[0]
		p.pending = p.pending[1:]
		p.mu.Unlock()
		id := command.SendReceipt.GetMessageId()
		confirmed(api.MessageID{Ledger: int64(id.GetLedgerId()), Entry: int64(id.GetEntryId())})
	}
}

// Close frees the producer's name. It does not wait for confirmations.
func (p *Producer) Close() {
	p.fail(net.ErrClosed)
	p.stopListening()
	// If this fails the connection has ended, and the producer with it.
	_ = p.conn.send(&pb.BaseCommand{Type: pb.BaseCommand_CLOSE_PRODUCER.Enum(), CloseProducer: &pb.CommandCloseProducer{
		ProducerId: &p.id, RequestId: new(p.conn.newID()),
	}}, nil)
}
