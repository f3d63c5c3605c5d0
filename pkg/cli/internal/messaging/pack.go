package messaging

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// metadataRoom is more than an entry's metadata takes, apart from its keys and properties.
const metadataRoom = 1 << 10

// batch is the messages that wait for more. They have the same keys, schema and transaction.
type batch struct {
	payload []byte
	tags    []int64
	// shared and first are the attributes and the payload of the first message.
	shared        wire.Attributes
	first         []byte
	schemaVersion []byte
	txn           *Transaction
	due           time.Time
}

func (b *batch) takes(m *Message, version []byte) bool {
	same := func(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }
	hasSameKey := same(m.Key, b.shared.Key) && m.KeyIsBase64 == b.shared.KeyIsBase64
	hasSameKeys := hasSameKey && same(m.OrderingKey, b.shared.OrderingKey)
	return hasSameKeys && bytes.Equal(version, b.schemaVersion) && m.Txn == b.txn
}

func (p *producer) addToBatch(ctx context.Context, m *Message, version []byte, tag int64, weight int) error {
	s := p.sender
	b := &p.batch
	if len(b.tags) > 0 && (len(b.payload)+weight > s.batchBytes() || !b.takes(m, version)) {
		if err := p.sealBatch(ctx); err != nil {
			return err
		}
	}
	if b.payload == nil {
		b.payload = s.client.spareBatches.take()
	}
	attributes := m.Attributes
	attributes.SequenceID = p.nextSequence + int64(len(b.tags))
	before := len(b.payload)
	b.payload = wire.AppendBatched(b.payload, &attributes, m.Payload)
	b.tags = append(b.tags, tag)
	w := &s.client.window
	w.messages++
	w.bytes += len(b.payload) - before
	if len(b.tags) == 1 {
		p.openBatch(version, m.Txn)
	}
	if len(b.tags) >= s.options.Batching.MaxMessages {
		return p.sealBatch(ctx)
	}
	return nil
}

func (p *producer) openBatch(version []byte, txn *Transaction) {
	s := p.sender
	b := &p.batch
	b.shared = wire.Attributes{}
	first, _, _ := wire.CutBatched(b.payload, &b.shared) // It has just been written.
	b.first = first.Payload
	b.schemaVersion = version
	b.txn = txn
	if linger := s.options.Batching.Linger; linger > 0 {
		b.due = time.Now().Add(linger)
	}
	if !p.isListed {
		p.isListed = true
		s.client.window.open = append(s.client.window.open, p)
	}
}

// takeBatch empties the batch. The tags are valid until the next message is added.
func (p *producer) takeBatch() (payload []byte, tags []int64) {
	b := &p.batch
	w := &p.sender.client.window
	payload = b.payload
	tags = b.tags
	b.payload = nil
	b.tags = tags[:0]
	w.messages -= len(tags)
	w.bytes -= len(payload)
	return payload, tags
}

// sealBatch launches the batch, if there is one. A message that has found no company goes as a plain entry.
func (p *producer) sealBatch(ctx context.Context) error {
	s := p.sender
	b := &p.batch
	payload, tags := p.takeBatch()
	defer func() {
		b.shared = wire.Attributes{}
		b.first = nil
		s.client.spareBatches.give(payload)
	}()
	switch {
	case len(tags) == 0 || s.failure != nil:
		return s.failure
	case len(tags) == 1:
		return p.sendAlone(ctx, &Message{Attributes: b.shared, Payload: b.first, Txn: b.txn}, b.schemaVersion, tags[0])
	}
	e := wire.Envelope{
		Attributes: wire.Attributes{
			Key:         b.shared.Key,
			KeyIsBase64: b.shared.KeyIsBase64,
			OrderingKey: b.shared.OrderingKey,
		},
		SchemaVersion:     b.schemaVersion,
		HighestSequenceID: p.nextSequence + int64(len(tags)) - 1,
		Txn:               b.txn.wireID(),
		Packing:           wire.Packing{BatchSize: int32(len(tags))},
	}
	packed, err := p.pack(&e, payload)
	if err == nil {
		err = s.assemble(&e, packed)
	}
	if err != nil {
		return err
	}
	p.launch(&e, tags)
	p.onTrial = true
	err = p.awaitIfLargest(ctx)
	p.onTrial = false
	if err == nil && p.isRefused {
		p.isRefused = false
		s.options.Batching = Batching{}
		return p.sendEach(ctx, payload, tags)
	}
	p.nextSequence += int64(len(tags))
	return err
}

func (p *producer) sendEach(ctx context.Context, payload []byte, tags []int64) error {
	for _, tag := range tags {
		m := Message{Txn: p.batch.txn}
		batched, rest, err := wire.CutBatched(payload, &m.Attributes)
		if err != nil {
			return err
		}
		m.Payload = batched.Payload
		payload = rest
		if err := p.sendAlone(ctx, &m, p.batch.schemaVersion, tag); err != nil {
			return err
		}
	}
	return nil
}

func (p *producer) sendAlone(ctx context.Context, m *Message, version []byte, tag int64) error {
	s := p.sender
	e := wire.Envelope{
		Attributes:    m.Attributes,
		DeliverAt:     m.DeliverAt,
		ReplicateTo:   m.ReplicateTo,
		SchemaVersion: version,
		Txn:           m.Txn.wireID(),
	}
	if m.Sealed != nil {
		e.Packing = *m.Sealed
	}
	packed, err := p.pack(&e, m.Payload)
	if err != nil {
		return err
	}
	err = ErrTooLarge
	if len(packed) <= s.limitFor(&e) {
		err = s.assemble(&e, packed)
	}
	if s.options.Chunking && m.Sealed == nil && errors.Is(err, ErrTooLarge) {
		return p.sendChunks(ctx, e, packed, tag)
	}
	if err != nil {
		return err
	}
	p.launch(&e, []int64{tag})
	p.nextSequence += int64(max(e.BatchSize, 1))
	return p.awaitIfLargest(ctx)
}

// pack signs the metadata, and compresses the payload unless that is cipher text.
func (p *producer) pack(e *wire.Envelope, payload []byte) ([]byte, error) {
	e.Producer = p.name
	e.SequenceID = p.nextSequence
	e.PublishTime = time.Now().UnixMilli()
	if e.Encryption != nil {
		return payload, nil
	}
	e.UncompressedSize = uint32(len(payload))
	if len(payload) == 0 {
		return payload, nil // Not all clients can unpack nothing.
	}
	e.Compression = p.sender.compressor.Kind
	packed, err := p.sender.compressor.Compress(payload)
	if err != nil {
		return nil, fmt.Errorf("compress a message: %w", err)
	}
	return packed, nil
}

// limitFor lets cipher text that is passed on use the room that a frame has beyond maxMessageSize.
// Pulsar's clients cut their chunks to that size before they encrypt them.
func (s *entrySender) limitFor(e *wire.Envelope) int {
	if e.Encryption != nil {
		return s.limit + wire.FrameOverhead - metadataRoom
	}
	return s.limit
}

// assemble encrypts a payload, if the sender does, and puts its entry together.
func (s *entrySender) assemble(e *wire.Envelope, payload []byte) (err error) {
	const checksumSize = 6
	sealed := *e
	if s.options.Encryptor != nil && e.Encryption == nil {
		sealed.Encryption, payload, err = s.options.Encryptor.encrypt(payload)
		if err != nil {
			return err
		}
	}
	s.entry = sealed.AppendEntry(s.entry[:0], payload)
	if len(s.entry)-checksumSize > s.limitFor(e) {
		return ErrTooLarge
	}
	return nil
}

// sendChunks encrypts each chunk by itself, as Pulsar's clients expect.
func (p *producer) sendChunks(ctx context.Context, e wire.Envelope, packed []byte, tag int64) error {
	s := p.sender
	total := int32(len(packed))
	e.Chunk = wire.Chunk{
		UUID:      fmt.Sprintf("%s-%d", p.name, e.SequenceID),
		Index:     total,
		Count:     max(total, 2),
		TotalSize: total,
	}
	if err := s.assemble(&e, nil); err != nil {
		return err
	}
	size := s.limit - len(s.entry)
	if size <= 0 {
		return ErrTooLarge
	}
	e.Chunk.Count = int32((len(packed) + size - 1) / size)
	p.nextSequence++
	for index := range e.Chunk.Count {
		chunk := packed[:min(size, len(packed))]
		packed = packed[len(chunk):]
		if err := s.AwaitRoom(ctx, len(chunk)); err != nil {
			return err
		}
		e.Chunk.Index = index
		if err := s.assemble(&e, chunk); err != nil {
			return err
		}
		var tags []int64
		if len(packed) == 0 {
			tags = []int64{tag}
		}
		p.launch(&e, tags)
	}
	return nil
}

// awaitIfLargest is for the entry that was launched last.
func (p *producer) awaitIfLargest(ctx context.Context) error {
	s := p.sender
	size := len(s.entry)
	if !s.options.IsCautious || size <= s.largest {
		return nil
	}
	if err := s.await(ctx, func() bool { return p.pending.len() == 0 }); err != nil {
		return err
	}
	if !p.isRefused {
		s.largest = size
	}
	return s.failure
}
