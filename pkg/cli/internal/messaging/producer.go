package messaging

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// maxResends is how often in a row entries that the broker could not store are sent again.
const maxResends = 3

var errClosed = errors.New("the sender is closed")

// producer sends to one topic or partition, and keeps each frame until it is confirmed.
// It has the same id and name on each connection, so its frames can be sent again as they are, and a broker can
// deduplicate them.
type producer struct {
	sender *entrySender
	topic  names.Topic
	id     uint64
	name   []byte
	epoch  uint64
	link   *attachment
	// mustClose is a connection on which the broker still has the producer.
	mustClose     *peer.Conn
	schemaVersion []byte
	nextSequence  int64
	resends       int

	batch batch
	// isListed says that the client's window has it among the open producers.
	isListed bool

	// pending, frames and tags are in step.
	pending fifo[pendingEntry]
	frames  fifo[byte]
	tags    fifo[int64]
	// onTrial is set while a batch is waited for that can be sent again as single messages. isRefused is its outcome.
	onTrial, isRefused bool
}

// pendingEntry is an entry that has been launched.
type pendingEntry struct {
	firstSequence, lastSequence int64
	frameSize                   int
	// messages is 0 for all chunks but the last.
	messages int
	// isAnswered marks a refused entry behind some that await their receipts. isSpoilt marks a chunk whose sibling was
	// refused.
	isAnswered, isSpoilt bool
}

func (p *producer) attach(ctx context.Context) error {
	c := p.sender.client
	options := &p.sender.options
	conn, err := c.peer.Owner(ctx, p.topic)
	if err != nil {
		return err
	}
	request := &pb.CommandProducer{
		Topic:                    new(p.topic.String()),
		ProducerId:               &p.id,
		RequestId:                new(conn.NewID()),
		Encrypted:                new(options.Encryptor != nil || options.SendsSealed),
		Epoch:                    new(p.epoch),
		UserProvidedProducerName: new(options.Name != ""),
		ProducerAccessMode:       &options.AccessMode,
	}
	p.epoch++
	if len(p.name) > 0 {
		request.ProducerName = new(string(p.name))
	}
	if options.Schema != nil {
		request.Schema = options.Schema.Wire(p.topic.Base().Local)
	}
	link := c.attach(conn, p.id, p)
	answer, err := conn.Ask(ctx,
		*request.RequestId, &pb.BaseCommand{Type: pb.BaseCommand_PRODUCER.Enum(), Producer: request})
	if err != nil {
		link.detach()
		return err
	}
	success := answer.GetProducerSuccess()
	if p.link == nil {
		p.nextSequence = success.GetLastSequenceId() + 1
	}
	p.link = link
	p.name = []byte(success.GetProducerName())
	if len(success.GetSchemaVersion()) > 0 {
		p.schemaVersion = success.GetSchemaVersion()
	}
	return nil
}

func (p *producer) reattach(ctx context.Context) error {
	if p.sender.failure != nil {
		p.forget()
		return nil
	}
	if p.mustClose != nil {
		_ = p.mustClose.CloseProducer(ctx, p.id) // If this fails the connection has ended, and the producer with it.
		p.mustClose = nil
	}
	if s := p.sender; s.options.MustExist {
		// Its topic may have been deleted, and a new producer would bring that back without its subscriptions.
		if _, err := s.client.peer.Partitions(ctx, s.options.Topic); err != nil {
			return err
		}
	}
	if err := p.attach(ctx); err != nil {
		return err
	}
	p.link.conn.Queue(p.frames.items())
	p.link.conn.Push()
	return nil
}

func (p *producer) lose(error) {
	p.link.detach()
	p.sender.client.repairLater(p, firstRepairPause)
}

func (p *producer) giveUp(cause error) {
	p.sender.fail(cause)
	p.link.detach()
	p.forget()
}

func (p *producer) close(ctx context.Context) {
	if p.link.isLive() {
		p.link.detach()
		_ = p.link.conn.CloseProducer(ctx, p.id) // If this fails the connection has ended, and the producer with it.
	}
}

// launch queues the entry that the sender has put together.
func (p *producer) launch(e *wire.Envelope, tags []int64) {
	s := p.sender
	if p.frames.all == nil {
		p.frames.all = s.client.spareFrames.take()
	}
	start := len(p.frames.all)
	p.frames.all = e.AppendSend(p.frames.all, p.id, s.entry)
	frame := p.frames.all[start:]
	p.tags.all = append(p.tags.all, tags...)
	p.pending.push(pendingEntry{
		firstSequence: e.SequenceID,
		lastSequence:  max(e.SequenceID, e.HighestSequenceID),
		frameSize:     len(frame),
		messages:      len(tags),
	})
	w := &s.client.window
	w.entries++
	w.messages += len(tags)
	w.bytes += len(frame)
	s.unanswered++
	if p.link.isLive() {
		s.client.queue(p.link.conn, frame)
	}
}

func (p *producer) hear(answer *wire.Answer) {
	switch answer.Type {
	case pb.BaseCommand_SEND_RECEIPT:
		p.confirm(int64(answer.Receipt.SequenceID))
	case pb.BaseCommand_SEND_ERROR:
		p.refuse(answer.Command.SendError)
	case pb.BaseCommand_CLOSE_PRODUCER:
		p.lose(nil)
	case pb.BaseCommand_TOPIC_MIGRATED:
		p.giveUp(migrated(answer.Command.TopicMigrated, p.topic))
	}
}

func (p *producer) confirm(sequence int64) {
	if p.pending.len() == 0 || sequence < p.pending.front().firstSequence {
		return // It is a second receipt for an entry that was sent twice.
	}
	entry := p.pending.front()
	if sequence > entry.lastSequence {
		p.restart() // The broker has passed over an entry.
		return
	}
	p.resends = 0
	if confirmed := p.sender.options.Confirmed; confirmed != nil && entry.messages > 0 && !entry.isSpoilt {
		confirmed(p.tags.items()[:entry.messages])
	}
	p.settle(entry)
}

func (p *producer) restart() {
	p.mustClose = p.link.conn
	p.lose(nil)
}

func (p *producer) refuse(refused *pb.CommandSendError) {
	s := p.sender
	code := refused.GetError()
	mayPass := code == pb.ServerError_PersistenceError || code == pb.ServerError_ChecksumError ||
		code == pb.ServerError_ServiceNotReady
	if mayPass && p.resends < maxResends && s.failure == nil {
		p.resends++
		p.restart()
		return
	}
	cause := refusal{&peer.Error{Code: code, Message: refused.GetMessage()}}
	// A refusal may overtake the receipts of earlier entries, and names a batch by either of its sequence ids.
	sequence := int64(refused.GetSequenceId())
	entries := p.pending.items()
	at, _ := slices.BinarySearchFunc(
		entries,
		sequence,
		func(e pendingEntry, id int64) int { return cmp.Compare(e.lastSequence, id) },
	)
	var first *pendingEntry
	for i := at; i < len(entries) && entries[i].firstSequence <= sequence; i++ {
		entries[i].isSpoilt = true
		if first == nil && !entries[i].isAnswered {
			first = &entries[i]
		}
	}
	if p.onTrial && at == len(entries)-1 && code == pb.ServerError_NotAllowedError {
		p.isRefused = true
	} else {
		s.fail(cause)
	}
	if first != nil {
		p.settle(first)
	}
}

// settle notes an entry's answer, and frees the entries at the front that have theirs.
func (p *producer) settle(entry *pendingEntry) {
	s := p.sender
	w := &s.client.window
	entry.isAnswered = true
	w.answers++
	for p.pending.len() > 0 && p.pending.front().isAnswered {
		done := *p.pending.front()
		p.pending.drop(1)
		p.frames.drop(done.frameSize)
		p.tags.drop(done.messages)
		w.entries--
		w.messages -= done.messages
		w.bytes -= done.frameSize
		s.unanswered--
	}
	if p.pending.len() == 0 {
		s.client.spareFrames.give(p.frames.all)
		p.frames = fifo[byte]{}
	}
}

// forget gives up on all that is unconfirmed.
func (p *producer) forget() {
	p.takeBatch()
	for p.pending.len() > 0 {
		p.settle(p.pending.front())
	}
}
