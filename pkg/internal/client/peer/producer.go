package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// ErrTooLarge marks an entry that was not sent.
var ErrTooLarge = errors.New("an entry is larger than maxMessageSize")

// ProducerOptions is what a producer asks for.
type ProducerOptions struct {
	Topic names.Topic
	Name  string
	// Schema is needed only on a topic that enforces one.
	Schema *schema.Schema
	// Renumbers sends the entries under new, rising sequence ids, by which a broker deduplicates. Their metadata keeps
	// the old ones.
	Renumbers bool
}

// Producer sends entries to one topic or partition. The first failure ends it, and no later entry counts as confirmed.
type Producer struct {
	conn  *Conn
	id    uint64
	topic names.Topic
	// ctx ends, with the cause, when the producer does.
	ctx           context.Context
	fail          context.CancelCauseFunc
	stopListening func()

	// Only Send uses these. lastSequence is nil unless it renumbers.
	lastSequence *int64
	accepted     demands

	mu      sync.Mutex
	pending []sent
	// progressed gets a signal with each confirmation.
	progressed chan struct{}
}

type sent struct {
	sequence  uint64
	confirmed func(api.MessageID)
}

// demands is what a topic's policies may refuse an entry for.
type demands struct {
	size    int
	delay   int64
	isPlain bool
}

func (d demands) with(entry wire.Entry) demands {
	m := entry.Metadata
	if !entry.IsChunk() {
		d.size = max(d.size, entry.Size())
	}
	if m.DeliverAtTime != nil {
		d.delay = max(d.delay, m.GetDeliverAtTime()-int64(m.GetPublishTime()))
	}
	d.isPlain = d.isPlain || len(m.EncryptionKeys) == 0
	return d
}

// NewProducer creates the topic if the broker's policies allow.
func (c *Client) NewProducer(ctx context.Context, options ProducerOptions) (*Producer, error) {
	conn, err := c.Owner(ctx, options.Topic)
	if err != nil {
		return nil, err
	}
	p := &Producer{conn: conn, id: conn.NewID(), topic: options.Topic, progressed: make(chan struct{}, 1)}
	p.ctx, p.fail = context.WithCancelCause(conn.ctx)
	p.stopListening = conn.Listen(p.id, p.hear)
	request := &pb.CommandProducer{
		Topic:        new(options.Topic.String()),
		ProducerId:   &p.id,
		RequestId:    new(conn.NewID()),
		ProducerName: &options.Name,
		Encrypted:    new(true), // A broker that requires encryption checks each entry too.
	}
	if options.Schema != nil {
		request.Schema = options.Schema.Wire(options.Topic.Base().Local)
	}
	answer, err := conn.Ask(ctx,
		*request.RequestId, &pb.BaseCommand{Type: pb.BaseCommand_PRODUCER.Enum(), Producer: request})
	if err != nil {
		p.Close()
		return nil, fmt.Errorf("produce to %s: %w", options.Topic, err)
	}
	if options.Renumbers {
		p.lastSequence = new(answer.GetProducerSuccess().GetLastSequenceId())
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
	return p.conn.SchemaVersion(ctx, p.topic, s)
}

// Send is called by one goroutine at a time, and waits while the broker takes no more. Once the entry is stored,
// confirmed is called with its id, or with api.Earliest for a duplicate. Those calls come in order, and must not block.
func (p *Producer) Send(ctx context.Context, entry wire.Entry, confirmed func(api.MessageID)) error {
	if p.ctx.Err() != nil {
		return context.Cause(p.ctx)
	}
	if limit := p.conn.connected.GetMaxMessageSize(); limit > 0 &&
		len(entry.Bytes) > int(limit)+wire.FrameOverhead/10*9 {
		// The broker would close the connection, which other producers share, without a word.
		p.fail(
			fmt.Errorf("%w: it has %d bytes, and that of %s is %d",
				ErrTooLarge, entry.Size(), p.conn.route.address, limit),
		)
		return context.Cause(p.ctx)
	}
	request := &pb.CommandSend{
		ProducerId:        &p.id,
		SequenceId:        new(entry.Metadata.GetSequenceId()),
		HighestSequenceId: entry.Metadata.HighestSequenceId,
		NumMessages:       new(int32(entry.Messages())),
		IsChunk:           new(entry.IsChunk()),
	}
	if p.lastSequence != nil {
		*p.lastSequence++
		request.SequenceId = new(uint64(*p.lastSequence))
		request.HighestSequenceId = nil
	}
	p.mu.Lock()
	p.pending = append(p.pending, sent{*request.SequenceId, confirmed})
	p.mu.Unlock()
	err := p.conn.send(&pb.BaseCommand{Type: pb.BaseCommand_SEND.Enum(), Send: request}, entry.Bytes)
	// Apache's broker stores what follows an entry that it has refused, which leaves a gap that no second try can fill.
	// So nothing follows an entry that asks for more than any before it, until that is confirmed.
	if asked := p.accepted.with(entry); err == nil && asked != p.accepted {
		p.accepted = asked
		return p.Flush(ctx)
	}
	return err
}

// Flush waits until all that was sent is confirmed.
func (p *Producer) Flush(ctx context.Context) error {
	for {
		p.mu.Lock()
		isDone := len(p.pending) == 0
		p.mu.Unlock()
		if isDone {
			return nil
		}
		select {
		case <-p.progressed:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-p.ctx.Done():
			return context.Cause(p.ctx)
		case <-time.After(stallTimeout):
			p.fail(fmt.Errorf("the broker has confirmed nothing on %s for %v", p.topic, stallTimeout))
		}
	}
}

func (p *Producer) hear(answer *wire.Answer) {
	if p.ctx.Err() != nil {
		return
	}
	switch answer.Type {
	case pb.BaseCommand_SEND_ERROR:
		refusal := answer.Command.SendError
		p.fail(&Error{refusal.GetError(), refusal.GetMessage()})
	case pb.BaseCommand_CLOSE_PRODUCER:
		p.fail(errors.New("the broker has closed the producer"))
	case pb.BaseCommand_SEND_RECEIPT:
		p.confirm(answer.Receipt)
	}
}

// confirm drops the entry from pending only after its function has run, so Flush waits for that too.
func (p *Producer) confirm(receipt wire.Receipt) {
	p.mu.Lock()
	pending := p.pending
	p.mu.Unlock()
	if len(pending) == 0 || p.lastSequence != nil && receipt.SequenceID != pending[0].sequence {
		p.fail(errors.New("the broker has confirmed an entry out of turn"))
		return
	}
	pending[0].confirmed(receipt.ID)
	p.mu.Lock()
	p.pending = p.pending[1:]
	p.mu.Unlock()
	select {
	case p.progressed <- struct{}{}:
	default:
	}
}

// Close frees the producer's name. It does not wait for confirmations.
func (p *Producer) Close() {
	p.fail(net.ErrClosed)
	p.stopListening()
	// If this fails the connection has ended, and the producer with it.
	_ = p.conn.send(&pb.BaseCommand{Type: pb.BaseCommand_CLOSE_PRODUCER.Enum(), CloseProducer: &pb.CommandCloseProducer{
		ProducerId: &p.id, RequestId: new(p.conn.NewID()),
	}}, nil)
}
