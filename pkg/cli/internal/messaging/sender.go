package messaging

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

const (
	defaultMaxMessageSize = 5 << 20
	// messageOverhead is about what a message takes beside its payload, keys and properties.
	messageOverhead = 32
	// refusalPatience is how long a sender that has failed waits for each further receipt.
	refusalPatience = 2 * time.Second
	// partitionCheckInterval is how often a topic is asked whether it has more partitions, as in Pulsar's clients.
	partitionCheckInterval = time.Minute
)

// SenderOptions is what a sender asks for.
type SenderOptions struct {
	Topic     names.Topic
	MustExist bool
	// Name is the producer's. If it is empty, the broker makes one up.
	Name       string
	AccessMode pb.ProducerAccessMode
	// Schema is announced when the producer is made. Each message still names its own.
	Schema      *schema.Schema
	Compression pb.CompressionType
	// Encryptor may be nil. SendsSealed announces messages that are encrypted already.
	Encryptor   *Encryptor
	SendsSealed bool
	// Chunking splits a message that is too large for the broker.
	Chunking bool
	Batching Batching
	Routing  Routing
	// IsCautious sends nothing after an entry that is the largest so far, until that is confirmed. A topic's limit on
	// size then leaves no gap in the order, and a batch that is refused for its size is sent again as single messages.
	IsCautious bool
	// Confirmed gets the tags of the messages of each entry that is stored. It must not keep the slice, nor use the
	// client.
	Confirmed func(tags []int64)
}

// Batching says which messages share an entry. Only neighbours in a partition do, and only if they have the same keys,
// so the order stays as it was and Key_Shared routes each message by its own key. The zero value batches nothing.
type Batching struct {
	MaxMessages, MaxBytes int
	// After is how many messages come first, each as an entry of its own.
	After int64
	// Linger is how long a Pause lets a batch wait for more.
	Linger time.Duration
}

// Routing says where messages without a key go. A key picks its partition as it does in Pulsar's Java client.
type Routing struct {
	// IsSingle sends them all to one partition, instead of to each in turn.
	IsSingle bool
	// StartsAtZero keeps the first from going anywhere, by which many short runs fill the partitions evenly.
	StartsAtZero bool
}

// sendWindow is what the senders of a client have accepted and not seen confirmed.
type sendWindow struct {
	messages, bytes int
	// entries counts those that have been launched. The other messages wait in the batches of the open producers.
	entries int
	open    []*producer
	// answers counts the receipts and refusals, by which a wait tells that it is getting on.
	answers int64
}

// entrySender is the Sender of the binary protocol.
type entrySender struct {
	client    *Client
	options   SenderOptions
	producers []*producer
	// limit is the smallest maxMessageSize of their brokers.
	limit       int
	turn        uint32
	nextRefresh time.Time

	compressor wire.Compressor
	// entry is the memory in which each is put together.
	entry    []byte
	versions map[*schema.Schema][]byte
	// accepted counts the messages so far, and largest is the size of the largest entry that has been confirmed.
	accepted int64
	largest  int
	// unanswered counts the entries that await an answer.
	unanswered int
	failure    error
}

func (c *Client) newEntrySender(ctx context.Context, options SenderOptions) (Sender, error) {
	s := &entrySender{
		client:     c,
		options:    options,
		compressor: wire.Compressor{Kind: options.Compression},
		versions:   map[*schema.Schema][]byte{},
	}
	if !options.Routing.StartsAtZero {
		s.turn = rand.Uint32N(1 << 30)
	}
	if err := s.addPartitions(ctx); err != nil {
		return nil, err
	}
	if options.Schema != nil {
		s.versions[options.Schema] = s.producers[0].schemaVersion
	}
	return s, nil
}

// addPartitions opens a producer for each partition that has none.
func (s *entrySender) addPartitions(ctx context.Context) error {
	s.nextRefresh = time.Now().Add(partitionCheckInterval)
	topics, err := s.client.Partitions(ctx, s.options.Topic, s.options.MustExist)
	if err != nil {
		return err
	}
	var added []*producer
	for _, topic := range topics[min(len(s.producers), len(topics)):] {
		added = append(
			added,
			&producer{sender: s, topic: topic, id: s.client.peer.NewID(), name: []byte(s.options.Name)},
		)
	}
	_, err = rest.Each(ctx, added, func(ctx context.Context, p *producer) (struct{}, error) {
		return struct{}{}, s.client.persist(ctx, func() error { return p.attach(ctx) })
	})
	for _, p := range added {
		if err != nil {
			p.close(ctx)
			continue
		}
		limit := cmp.Or(p.link.conn.MaxMessageSize(), defaultMaxMessageSize)
		s.limit = min(cmp.Or(s.limit, limit), limit)
		s.producers = append(s.producers, p)
	}
	return err
}

func (s *entrySender) MaxMessageSize() int { return s.limit }

func (s *entrySender) Send(ctx context.Context, m *Message, tag int64) error {
	const messagesBetweenRefreshes = 64
	weight := weightOf(m)
	if err := s.AwaitRoom(ctx, weight-messageOverhead); err != nil {
		return err
	}
	isPartitioned := s.producers[0].topic != s.options.Topic
	if isPartitioned && s.accepted%messagesBetweenRefreshes == 0 && time.Now().After(s.nextRefresh) {
		_ = s.addPartitions(ctx) // The partitions that it has still work, and it asks again later.
	}
	version, err := s.schemaVersion(ctx, m.Schema)
	if err != nil {
		return err
	}
	p := s.route(m)
	if m.Txn != nil {
		if err := m.Txn.enlist(ctx, p.topic.String(), ""); err != nil {
			return err
		}
	}
	s.accepted++
	if s.mayBatch(m, weight) {
		return p.addToBatch(ctx, m, version, tag, weight)
	}
	if err := p.sealBatch(ctx); err != nil {
		return err
	}
	return p.sendAlone(ctx, m, version, tag)
}

func weightOf(m *Message) int {
	weight := messageOverhead + len(m.Payload) + len(m.Key) + len(m.OrderingKey)
	for _, property := range m.Properties {
		weight += len(property.Name) + len(property.Value) + 8
	}
	return weight
}

// batchBytes leaves half of a small maxMessageSize for the metadata, and for what compression may add.
func (s *entrySender) batchBytes() int {
	return min(s.options.Batching.MaxBytes, s.limit/2-metadataRoom)
}

func (s *entrySender) mayBatch(m *Message, weight int) bool {
	batching := &s.options.Batching
	needsEntry := m.DeliverAt != 0 || len(m.ReplicateTo) > 0 || m.Sealed != nil
	return batching.MaxMessages > 1 && s.accepted > batching.After && !needsEntry && weight <= s.batchBytes()/2
}

func (s *entrySender) route(m *Message) *producer {
	count := uint32(len(s.producers))
	switch {
	case count == 1:
		return s.producers[0]
	case m.Key != nil:
		return s.producers[wire.JavaHash(string(m.Key))%count]
	case m.Sealed != nil && m.Sealed.Chunk.Count > 1:
		return s.producers[crc32.ChecksumIEEE([]byte(m.Sealed.Chunk.UUID))%count]
	}
	p := s.producers[s.turn%count]
	if !s.options.Routing.IsSingle {
		s.turn++
	}
	return p
}

func (s *entrySender) schemaVersion(ctx context.Context, of *schema.Schema) ([]byte, error) {
	if of == nil {
		return nil, nil
	}
	if version, ok := s.versions[of]; ok {
		return version, nil
	}
	topic := s.producers[0].topic
	var version []byte
	err := s.client.persist(ctx, func() error {
		conn, err := s.client.peer.Owner(ctx, topic)
		if err == nil {
			version, err = conn.SchemaVersion(ctx, topic, *of)
		}
		return err
	})
	if err != nil {
		return nil, notSent{fmt.Errorf("add a schema to %s: %w", s.options.Topic, err)}
	}
	s.versions[of] = version
	return version, nil
}

// AwaitRoom waits until the client's window can take a message. An empty one takes any.
func (s *entrySender) AwaitRoom(ctx context.Context, size int) error {
	w := &s.client.window
	config := &s.client.config
	weight := size + messageOverhead
	hasRoom := func() bool {
		fits := w.messages < config.MaxPending && w.bytes+weight <= config.MaxPendingBytes
		return fits || w.entries == 0 && len(w.open) == 0 || s.failure != nil
	}
	for !hasRoom() {
		if w.entries == 0 {
			if err := s.client.sealBatches(ctx, time.Time{}); err != nil {
				return err
			}
		}
		if err := s.await(ctx, func() bool { return hasRoom() || w.entries == 0 }); err != nil {
			return err
		}
	}
	return s.failure
}

// sealBatches launches the open batches that are due by a time, or all for the zero time.
// A sender that fails by this tells its own caller.
func (c *Client) sealBatches(ctx context.Context, by time.Time) error {
	open := c.window.open
	c.window.open = nil
	for _, p := range open {
		if !by.IsZero() && len(p.batch.tags) > 0 && p.batch.due.After(by) {
			c.window.open = append(c.window.open, p)
			continue
		}
		p.isListed = false
		if err := p.sealBatch(ctx); err != nil && ctx.Err() == nil {
			p.sender.fail(err)
		}
	}
	return context.Cause(ctx)
}

// await takes receipts until a condition holds. If none comes for too long, the sender fails.
func (s *entrySender) await(ctx context.Context, isMet func() bool) error {
	c := s.client
	c.dispatch()
	answers := c.window.answers
	since := time.Now()
	for !isMet() {
		if c.window.answers != answers {
			answers = c.window.answers
			since = time.Now()
		}
		patience := c.config.OperationTimeout
		if s.failure != nil {
			patience = min(patience, refusalPatience)
		}
		if time.Since(since) >= patience {
			s.abandon(c.noReceipt())
			return s.failure
		}
		if err := c.wait(ctx, since.Add(patience)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) noReceipt() error {
	err := fmt.Errorf("no receipt came within %s, so it is unknown whether the message was stored",
		c.config.OperationTimeout)
	if c.outage != nil {
		return fmt.Errorf("%w: %w", err, c.outage)
	}
	return err
}

func (s *entrySender) Pause(ctx context.Context, until time.Time) error {
	c := s.client
	for s.failure == nil {
		now := time.Now()
		if err := c.sealBatches(ctx, now); err != nil {
			return err
		}
		if !now.Before(until) {
			c.push()
			c.dispatch()
			c.mend(ctx)
			break
		}
		next := until
		for _, p := range c.window.open {
			next = earlier(next, p.batch.due)
		}
		if err := c.wait(ctx, next); err != nil {
			return err
		}
	}
	return s.failure
}

func (s *entrySender) Flush(ctx context.Context) error {
	err := s.client.sealBatches(ctx, time.Time{})
	if err == nil {
		err = s.await(ctx, func() bool { return s.unanswered == 0 })
	}
	return cmp.Or(s.failure, err)
}

// fail stops the sending. What is on its way may still be confirmed.
func (s *entrySender) fail(cause error) {
	if s.failure == nil {
		s.failure = cause
	}
}

// abandon also stops waiting for what is on its way.
func (s *entrySender) abandon(cause error) {
	s.fail(cause)
	for _, p := range s.producers {
		p.link.detach()
		p.forget()
	}
}

func (s *entrySender) Close(ctx context.Context) {
	defer s.client.inbox.lift()()
	_, _ = rest.Each(ctx, s.producers, func(ctx context.Context, p *producer) (struct{}, error) {
		p.close(ctx)
		return struct{}{}, nil
	})
	s.abandon(errClosed)
}
