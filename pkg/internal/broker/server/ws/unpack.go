package ws

import (
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

// message is one message of an entry. It is written as a wsapi.ConsumerMessage.
type message struct {
	from         *source
	id           wsapi.ID
	redeliveries uint32
	entry        *pb.MessageMetadata
	// single is nil unless the entry is a batch that could be opened.
	single  *pb.SingleMessageMetadata
	payload []byte
}

// accept makes an entry's messages ready to be sent, unless they go elsewhere or nowhere.
func (c *consumer) accept(d delivery) {
	ids := []api.MessageID{d.ID}
	id := wsapi.EntryID(d.ID, d.from.partition)
	isEncrypted := len(d.Metadata.EncryptionKeys) > 0
	switch {
	case isEncrypted && c.onEncrypted == "DISCARD":
		d.from.acknowledge(d.ID)
		return
	case isEncrypted && c.onEncrypted == "FAIL":
		c.warn("an encrypted message is left out: a WebSocket client is sent those with cryptoFailureAction=CONSUME",
			d, nil)
		return
	case d.IsChunk() && !isEncrypted: // Each chunk is encrypted by itself, so the client must join those.
		whole, err := c.chunks.add(d)
		if err != nil {
			c.warn("a chunked message is left out, and stays unacknowledged", d, err)
		}
		if whole == nil {
			return
		}
		ids = whole.ids
		id.FirstChunk = &whole.ids[0]
		d.Payload = whole.payload
	}
	messages, left, err := unpack(d, id)
	if err != nil {
		c.logger.Error("an entry that cannot be unpacked is discarded, as client libraries discard it",
			"topic", d.from.topic.String(), "subscription", c.subscription, "entry", d.ID.String(), "error", err)
	}
	if skip := d.from.skip; skip != nil && skip.MessageID == d.ID {
		messages = slices.DeleteFunc(messages, func(m message) bool { return m.id.BatchIndex <= skip.BatchIndex })
		for i := range skip.BatchIndex + 1 {
			remove(left, i)
		}
	}
	d.from.skip = nil
	h := &heldEntry{from: d.from, ids: ids, left: left}
	switch {
	case len(messages) == 0:
		d.from.acknowledge(ids...)
	case c.maxRedeliveries > 0 && d.Redeliveries > c.maxRedeliveries:
		c.bury(h, messages)
	default:
		c.ready = messages
		if !c.isReader && d.from.topic.IsPersistent() {
			c.hold(d.ID, h)
		}
	}
}

func (c *consumer) hold(id api.MessageID, h *heldEntry) {
	if earlier := c.held[id]; earlier != nil { // A Failover subscription has come back to this consumer.
		c.answered(earlier.unanswered)
	}
	c.held[id] = h
}

func (c *consumer) warn(what string, d delivery, cause error) {
	c.warnOnce.Do(func() {
		c.logger.Warn(what, "client", c.address, "topic", d.from.topic.String(), "entry", d.ID.String(), "cause", cause)
	})
}

// unpack leaves out what is acknowledged or compacted away. For a batch it also returns the set of the others.
func unpack(d delivery, id wsapi.ID) (messages []message, left subscription.AckSet, err error) {
	whole := message{from: d.from, id: id, redeliveries: d.Redeliveries, entry: d.Metadata, payload: d.Payload}
	if len(d.Metadata.EncryptionKeys) > 0 {
		return []message{whole}, nil, nil
	}
	whole.payload, err = d.Uncompressed()
	if err != nil {
		return nil, nil, err
	} else if !d.IsBatch() {
		return []message{whole}, nil, nil
	}
	batch, err := wire.SplitBatch(whole.payload, d.Messages())
	if err != nil {
		return nil, nil, err
	}
	left = fullSet(len(batch))
	for i, part := range batch {
		m := whole
		m.id.BatchIndex = int32(i)
		m.id.BatchSize = int32(len(batch))
		m.single = part.Metadata
		m.payload = part.Payload
		if part.Metadata.GetCompactedOut() || d.AckSet != nil && !isIn(d.AckSet, m.id.BatchIndex) {
			remove(left, m.id.BatchIndex)
		} else {
			messages = append(messages, m)
		}
	}
	return messages, left, nil
}

// own returns what the producer said about this message, be it in a batch or not.
func (m message) own() *pb.SingleMessageMetadata {
	e := m.entry
	if m.single != nil {
		return m.single
	}
	return &pb.SingleMessageMetadata{
		Properties: e.Properties, PartitionKey: e.PartitionKey, PartitionKeyB64Encoded: e.PartitionKeyB64Encoded,
		OrderingKey: e.OrderingKey, EventTime: e.EventTime, NullValue: e.NullValue,
	}
}

// document runs on the writer.
func (m message) document() wsapi.ConsumerMessage {
	own := m.own()
	out := wsapi.ConsumerMessage{
		MessageID:       m.id.Encode(),
		Payload:         m.payload,
		Properties:      byKey(own.Properties),
		PublishTime:     wsapi.FormatTime(m.entry.GetPublishTime()),
		RedeliveryCount: m.redeliveries,
		Encryption:      encryptionContext(m.entry),
		Key:             own.PartitionKey,
	}
	if m.payload == nil {
		out.Payload = []byte{}
	}
	if at := own.GetEventTime(); at != 0 {
		out.EventTime = wsapi.FormatTime(at)
	}
	return out
}

func byKey(pairs []*pb.KeyValue) map[string]string {
	values := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		values[pair.GetKey()] = pair.GetValue()
	}
	return values
}

func encryptionContext(m *pb.MessageMetadata) *wsapi.EncryptionContext {
	if len(m.EncryptionKeys) == 0 {
		return nil
	}
	described := &wsapi.EncryptionContext{
		Keys:      map[string]wsapi.EncryptionKey{},
		Param:     m.EncryptionParam,
		Algorithm: m.GetEncryptionAlgo(),
		Compression: m.GetCompression().
			String(),
		UncompressedSize: m.GetUncompressedSize(),
		BatchSize:        m.NumMessagesInBatch,
	}
	for _, key := range m.EncryptionKeys {
		described.Keys[key.GetKey()] = wsapi.EncryptionKey{Value: key.Value, Metadata: byKey(key.Metadata)}
	}
	return described
}
