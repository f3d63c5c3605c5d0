// Package publish is a producer inside the broker, for clients that do not speak the binary protocol.
// It does what a client library would: it picks partitions, numbers and packs messages,
// and connects again after it was sent away.
//
// It starts no goroutine. A Producer belongs to one, and only its receipts and its events come on others.
// Poster.mu is a leaf lock.
package publish

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/murmur3"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

// retryStep is how soon a send that waits notices that a quota or a rate lets it go on.
const retryStep = 100 * time.Millisecond

// Spec is what a client asks for.
type Spec struct {
	Topic names.Topic
	// MayCreateTopic lets a missing topic be created, if its policies allow.
	MayCreateTopic bool
	// Name is generated if it is empty.
	Name string
	// IsNameless says that the client has given no name, so its sequence ids cannot show that a message is a repeat.
	IsNameless bool
	// LastSequence is the sequence id before the first. If it is nil, the topic's deduplication says what that was.
	LastSequence *int64
	// Murmur hashes keys with Murmur3, and not as Java hashes a string.
	Murmur bool
	// RoundRobin spreads the messages without a key, which otherwise all go to one partition.
	RoundRobin  bool
	Compression pb.CompressionType
	Encrypted   bool
	Schema      *schema.Schema
	// Timeout is how long a send waits while the topic holds producers back. 0 is no limit.
	Timeout time.Duration

	// Role is the client's, for the log.
	Role   string
	Client topic.Client
	// Permit is asked about each partition.
	Permit func(names.Topic) error
}

// Producer is for one goroutine.
type Producer struct {
	engine        *engine.Engine
	spec          Spec
	compressor    wire.Compressor
	isPartitioned bool
	links         []*link
	turn          int
	sentAway      chan struct{}
	closing       sync.WaitGroup
}

// link is the producer of one partition.
type link struct {
	topic names.Topic
	// open is nil while it is not connected.
	open   *topic.Producer
	events *events
	name   string
	next   int64
}

// events belongs to one topic.Producer.
type events struct {
	grant    topic.Grant
	isGone   atomic.Bool
	sentAway chan<- struct{}
}

func (e *events) Admitted(grant topic.Grant, _ bool) { e.grant = grant }

func (e *events) Refused(error) {} // Only an exclusive producer is refused later.

func (e *events) Disconnected() {
	e.isGone.Store(true)
	select {
	case e.sentAway <- struct{}{}:
	default:
	}
}

// New returns a producer that connects to a partition when it first sends to it.
func New(e *engine.Engine, spec Spec) (*Producer, error) {
	p := &Producer{
		engine:     e,
		spec:       spec,
		compressor: wire.Compressor{Kind: spec.Compression},
		turn:       int(rand.Int32N(1 << 30)),
		sentAway:   make(chan struct{}, 1),
	}
	return p, p.findPartitions()
}

func (p *Producer) findPartitions() error {
	if err := p.spec.Permit(p.spec.Topic); err != nil {
		return err
	}
	metadata, err := p.engine.Catalog.Topics.Metadata(p.spec.Topic, p.spec.MayCreateTopic)
	if err != nil {
		return err
	}
	count := max(int(metadata.Partitions), 1)
	isPartitioned := metadata.Partitions > 0
	if count < len(p.links) || isPartitioned != p.isPartitioned { // It was deleted, and made again in another shape.
		p.Detach()
		p.links = nil
		p.isPartitioned = isPartitioned
	}
	for i := len(p.links); i < count; i++ {
		l := &link{topic: p.spec.Topic, name: p.spec.Name}
		if isPartitioned {
			l.topic = l.topic.Partition(i)
		}
		if p.spec.LastSequence != nil {
			l.next = *p.spec.LastSequence + 1
		}
		p.links = append(p.links, l)
	}
	return nil
}

// Partitions is 0 for a topic that is not partitioned.
func (p *Producer) Partitions() int {
	if !p.isPartitioned {
		return 0
	}
	return len(p.links)
}

// SentAway signals that Connect should be called.
func (p *Producer) SentAway() <-chan struct{} { return p.sentAway }

// Connect connects to every partition that the topic has now.
func (p *Producer) Connect() error {
	err := p.findPartitions()
	for i := 0; err == nil && i < len(p.links); i++ {
		err = p.connect(p.links[i])
	}
	return err
}

func (p *Producer) connect(l *link) (err error) {
	if l.open != nil && !l.events.isGone.Load() {
		return nil
	}
	p.detach(l)
	l.events = &events{sentAway: p.sentAway}
	spec := topic.ProducerSpec{
		Topic:     l.topic,
		Name:      l.name,
		Encrypted: p.spec.Encrypted,
		Schema:    p.spec.Schema,
		Role:      p.spec.Role,
		Client:    p.spec.Client,
		Events:    l.events,
		Permit:    func() error { return p.spec.Permit(l.topic) },
	}
	l.open, err = refusal.Displacing(func() (*topic.Producer, error) { return p.engine.OpenProducer(spec) })
	if err != nil {
		return err
	}
	l.name = l.events.grant.Name
	if p.spec.LastSequence == nil {
		l.next = max(l.next, l.events.grant.LastSequence+1)
	}
	return nil
}

// UseSchemaOf makes the next messages have the schema that another topic knows by that version, or none.
func (p *Producer) UseSchemaOf(topic names.Topic, version []byte) (err error) {
	var (
		history schema.History
		wanted  *schema.Schema
	)
	if len(version) > 0 {
		history, err = p.engine.Catalog.Schemas.History(topic)
		if err != nil {
			return err
		}
	}
	for _, known := range history {
		if bytes.Equal(wire.SchemaVersion(known.Number), version) {
			wanted = &known.Schema
		}
	}
	if !reflect.DeepEqual(wanted, p.spec.Schema) {
		p.Detach()
		p.spec.Schema = wanted
	}
	return nil
}

// Route returns the partition that Pulsar's Java client would pick, or 0 if there are none.
func (p *Producer) Route(m *pb.MessageMetadata) int {
	switch {
	case m.PartitionKey != nil && p.spec.Murmur:
		return int(murmur3.StringSum32(m.GetPartitionKey())&math.MaxInt32) % len(p.links)
	case m.PartitionKey != nil:
		return int(wire.JavaHash(m.GetPartitionKey())) % len(p.links)
	case p.spec.RoundRobin:
		p.turn = (p.turn + 1) % len(p.links)
	}
	return p.turn % len(p.links)
}

// Send fills in the metadata, and waits while the topic's rate or quota holds the message back.
// Unless it fails, the receipt is called once the message is on disk or refused. That must not block.
func (p *Producer) Send(
	ctx context.Context,
	partition int,
	m *pb.MessageMetadata,
	payload []byte,
	receipt func(wsapi.ID, error),
) error {
	l := p.links[partition]
	if !p.isPartitioned {
		partition = -1
	}
	var entry wire.Entry
	for start := time.Now(); ; {
		err := p.connect(l)
		if err == nil && entry.Bytes == nil {
			entry, err = p.pack(l, m, payload)
		}
		wait := retryStep
		switch {
		case err != nil && !isPassing(err):
			return err
		case err != nil:
		case l.open.Throttle() > 0:
			wait = min(l.open.Throttle(), wait)
			err = errors.New("the topic's publish rate is exceeded")
		default:
			err = l.open.Publish(
				entry,
				func(id api.MessageID, err error) { receipt(wsapi.EntryID(id, partition), err) },
			)
			if !errors.Is(err, topic.ErrDisconnected) && !errors.Is(err, topic.ErrFenced) {
				return err
			}
			p.detach(l)
			wait = time.Millisecond
		}
		if p.spec.Timeout > 0 && time.Since(start) >= p.spec.Timeout {
			return fmt.Errorf("the message was not sent within %s: %w", p.spec.Timeout, err)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return fmt.Errorf("the message was not sent: %w", context.Cause(ctx))
		}
	}
}

// isPassing reports whether a client library would try again.
func isPassing(err error) bool {
	code := refusal.Of(err).Code
	return code == pb.ServerError_ServiceNotReady || code == pb.ServerError_ProducerBlockedQuotaExceededError
}

// pack leaves a payload alone if its metadata describes it already.
func (p *Producer) pack(l *link, m *pb.MessageMetadata, payload []byte) (entry wire.Entry, err error) {
	if m.SequenceId == nil || p.spec.IsNameless && l.events.grant.Deduplicates {
		m.SequenceId = new(uint64(l.next))
	}
	l.next = max(l.next, int64(m.GetSequenceId())+1)
	m.ProducerName, m.PublishTime = new(l.name), new(uint64(time.Now().UnixMilli()))
	if p.spec.Schema != nil {
		m.SchemaVersion = wire.SchemaVersion(l.events.grant.SchemaVersion)
	}
	if m.UncompressedSize == nil {
		m.UncompressedSize = new(uint32(len(payload)))
		if p.compressor.Kind != pb.CompressionType_NONE && len(payload) > 0 {
			m.Compression = p.compressor.Kind.Enum()
			payload, err = p.compressor.Compress(payload)
			if err != nil {
				return entry, fmt.Errorf("compress a message: %w", err)
			}
		}
	}
	entry, err = wire.NewEntry(m, payload)
	if limit := int(p.engine.Settings().MaxMessageSize); err == nil && entry.Size() > limit {
		return wire.Entry{}, fmt.Errorf("the message has %d bytes with its metadata, and maxMessageSize is %d",
			entry.Size(), limit)
	}
	return entry, err
}

func (p *Producer) detach(l *link) {
	if l.open != nil {
		p.closing.Add(1)
		l.open.Close(p.closing.Done)
		l.open = nil
	}
}

// Detach frees the producer's name. Receipts may still be on their way.
func (p *Producer) Detach() {
	for _, l := range p.links {
		p.detach(l)
	}
}

// Close returns after the last receipt.
func (p *Producer) Close() {
	p.Detach()
	p.closing.Wait()
}
