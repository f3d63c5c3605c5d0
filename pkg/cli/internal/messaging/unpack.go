package messaging

import (
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// unpacking is the entry whose messages a feed is handing over.
type unpacking struct {
	envelope wire.Envelope
	message  Message
	// batch has the messages that are left, from nextIndex on. It is empty between entries.
	batch     []byte
	nextIndex int32
	chunks    chunks
}

// advance makes the feed's next message its current one. It returns false if that has not come, or lies beyond the end.
func (f *feed) advance() bool {
	for f.receiver.failure == nil {
		if f.nextIndex < f.message.BatchSize {
			if f.advanceInBatch() {
				return true
			}
			continue
		}
		if f.queue.len() == 0 || f.receiver.isCatchingUp && f.end.isReached {
			return false
		}
		delivery := *f.queue.front()
		isWanted := !f.receiver.isCatchingUp || f.isWithinEnd(delivery.ID)
		if !isWanted && f.end.isReached {
			return false
		}
		f.queue.drop(1)
		if f.take(&delivery, isWanted) {
			return true
		}
	}
	return false
}

func (f *feed) handOver() *Message {
	if f.handed.Admits(f.message.ID) && f.tracksPlace() {
		f.handed = Start{ID: f.message.ID}
		if f.receiver.isReader() {
			f.floor = f.handed // A broker sends again what a failed read may have lost.
		}
	}
	return &f.message
}

// tracksPlace is false where the broker remembers it, and where all ids are the same.
func (f *feed) tracksPlace() bool { return !f.receiver.isDurable() && f.source.Topic.IsPersistent() }

// take opens an entry, and reports whether it is one whole message. A batch is left to advanceInBatch.
func (f *feed) take(d *wire.Delivery, isWanted bool) bool {
	e := &f.envelope
	payload, err := wire.OpenEnvelope(d.Entry, e)
	f.last = d.ID
	f.acks.held++
	f.spend(int(max(e.BatchSize, 1)), len(d.Entry))
	f.end.noteDelivery(d.ID, e.DeliverAt)
	if !isWanted {
		return false
	}
	if meter := f.receiver.options.Meter; meter != nil {
		meter.Advance()
	}
	f.describe(d)
	isChunk := e.Chunk.Count > 1
	switch {
	case err != nil:
		return f.leaveUnread(err)
	case e.IsMarker, !isChunk && !f.floor.admitsPartOf(d.ID):
		return f.passOver()
	case f.receiver.options.isRaw:
		return f.floor.Admits(f.message.ID)
	}
	if e.Encryption != nil {
		plain, err := f.receiver.options.Decryptor.decrypt(e.Encryption, payload)
		if err != nil {
			return f.takeUndecrypted(payload)
		}
		payload = plain
	}
	if isChunk {
		whole, isComplete := f.joinChunk(payload)
		if !isComplete {
			return false
		}
		payload = whole
	}
	payload, err = f.receiver.decompressor.Decompress(e.Compression, payload, e.UncompressedSize)
	if err != nil {
		return f.leaveUnread(err)
	}
	if e.BatchSize > 0 && !isChunk {
		f.openBatch(d, payload)
		return false
	}
	f.message.Payload = payload
	return f.floor.Admits(f.message.ID) || f.passOver()
}

// describe sets all of the current message that its entry's metadata says.
func (f *feed) describe(d *wire.Delivery) {
	e := &f.envelope
	m := &f.message
	m.Attributes = e.Attributes
	m.DeliverAt = e.DeliverAt
	m.ReplicateTo = e.ReplicateTo
	m.Sealed = nil
	m.Origin = Origin{
		Source:         f.source,
		ID:             ID{d.ID, -1},
		Producer:       e.Producer,
		ReplicatedFrom: e.ReplicatedFrom,
		PublishTime:    e.PublishTime,
		Redeliveries:   d.Redeliveries,
		SchemaVersion:  e.SchemaVersion,
		Broker:         e.Broker,
		Ticket:         Ticket{feed: f, id: ID{d.ID, -1}, generation: f.generation},
	}
	f.nextIndex = 0
}

// passOver acknowledges the current message, which is none for the caller.
func (f *feed) passOver() bool {
	f.acknowledge(f.message.Ticket)
	return false
}

func (f *feed) leaveUnread(cause error) bool {
	r := f.receiver
	f.message.BatchSize = 0
	err := fmt.Errorf("the entry %s of %s cannot be read: %w", f.last, f.source.Name, cause)
	if r.options.IsStrict {
		r.fail(err)
	} else {
		r.warn("Left where it is: " + err.Error())
	}
	return false
}

func (f *feed) takeUndecrypted(payload []byte) bool {
	const advice = ": give the private key with --encryption-key-value, or see --crypto-failure-action"
	r := f.receiver
	switch {
	case !f.floor.Admits(f.message.ID):
		return f.passOver()
	case r.options.Undecrypted == CryptoConsume:
		f.message.Payload = payload
		f.message.Sealed = new(f.envelope.Packing)
		return true
	case r.options.Undecrypted == CryptoDiscard:
		r.warn("A message that cannot be decrypted was discarded")
		return f.passOver()
	case r.isReader():
		r.warnOnce("Encrypted messages are left out" + advice)
	default:
		r.warnOnce("An encrypted message stays unacknowledged" + advice)
	}
	return false
}

func (f *feed) openBatch(d *wire.Delivery, payload []byte) {
	f.batch = payload
	f.message.BatchSize = f.envelope.BatchSize
	if !f.receiver.isReader() && f.envelope.BatchSize > 1 && f.source.Topic.IsPersistent() {
		f.message.Ticket.group = f.groupOf(d)
	}
}

// advanceInBatch reports whether the batch's next message is one for the caller.
func (f *feed) advanceInBatch() bool {
	m := &f.message
	index := f.nextIndex
	f.nextIndex++
	m.Attributes = wire.Attributes{EventTime: f.envelope.EventTime, SequenceID: f.envelope.SequenceID + int64(index)}
	batched, rest, err := wire.CutBatched(f.batch, &m.Attributes)
	if err != nil {
		return f.leaveUnread(err)
	}
	f.batch = rest
	m.Payload = batched.Payload
	m.ID.Index = index
	m.Ticket.id = m.ID
	if g := m.Ticket.group; g != nil && !g.isUnacknowledged(index) {
		return false
	}
	if batched.IsCompactedOut || !f.floor.Admits(m.ID) {
		return f.passOver()
	}
	return true
}
