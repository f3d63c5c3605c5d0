package ws

import (
	"cmp"
	"maps"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/server/publish"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

// bury moves an entry's messages to the dead-letter topic, and acknowledges it once they are all on disk there.
func (c *consumer) bury(h *heldEntry, messages []message) {
	err := c.sendDeadLetters(messages)
	if err == nil {
		h.from.acknowledge(h.ids...)
		return
	}
	c.logger.Warn("a message was not moved to its dead-letter topic, and will be tried again",
		"topic", c.deadLetters.String(), "cause", err)
	c.hold(messages[0].id.MessageID, h)
	c.redeliverAt(h, time.Now().Add(max(c.nackDelay, retryPause)))
	c.endIfFinal(err)
}

func (c *consumer) sendDeadLetters(messages []message) (err error) {
	if c.deadSender == nil {
		spec := c.producerSpec(c.deadLetters)
		// The client's commands wait meanwhile, so a topic that holds producers back is not waited for long.
		spec.Encrypted = c.onEncrypted == "CONSUME"
		spec.RoundRobin = true
		spec.Timeout = time.Second
		sender, err := publish.New(c.engine, spec)
		if err != nil {
			return err
		}
		c.deadSender = sender
	}
	if err := c.deadSender.UseSchemaOf(messages[0].from.topic, messages[0].entry.SchemaVersion); err != nil {
		return err
	}
	receipts := make(chan error, len(messages))
	sent := 0
	for _, m := range messages {
		letter := m.deadLetter(c.subscription)
		if err = c.deadSender.Send(
			c.ending,
			c.deadSender.Route(letter),
			letter,
			m.payload,
			func(_ wsapi.ID, err error) { receipts <- err },
		); err != nil {
			break
		}
		sent++
	}
	for range sent {
		err = cmp.Or(err, <-receipts)
	}
	return err
}

// deadLetter has the properties by which Pulsar's clients say where a message came from.
func (m message) deadLetter(subscription string) *pb.MessageMetadata {
	own := m.own()
	entry := m.entry
	properties := map[string]string{
		"REAL_TOPIC": m.from.topic.Base().String(), "REAL_SUBSCRIPTION": subscription,
		"ORIGIN_MESSAGE_ID": m.id.String(), "ORIGIN_MESSAGE_IDY_TIME": m.id.String(),
	}
	maps.Copy(properties, byKey(own.Properties))
	letter := &pb.MessageMetadata{
		Properties:             publish.Pairs(properties),
		PartitionKey:           own.PartitionKey,
		PartitionKeyB64Encoded: own.PartitionKeyB64Encoded,
		OrderingKey:            own.OrderingKey,
		EventTime:              own.EventTime,
		NullValue:              own.NullValue,
	}
	if len(entry.EncryptionKeys) > 0 { // The payload is still as its producer packed it.
		letter.EncryptionKeys = entry.EncryptionKeys
		letter.EncryptionParam = entry.EncryptionParam
		letter.EncryptionAlgo = entry.EncryptionAlgo
		letter.Compression = entry.Compression
		letter.UncompressedSize = entry.UncompressedSize
		letter.NumMessagesInBatch = entry.NumMessagesInBatch
	}
	return letter
}
