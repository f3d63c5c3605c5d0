package engine

import (
	"errors"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

var (
	// ErrDisconnected is the answer to a send by a producer that has been sent away. Its client resends after it reconnects.
	ErrDisconnected = errors.New("the producer is disconnected")
	// ErrFenced is the answer to a send by a producer that another has displaced without its knowing.
	ErrFenced = errors.New("the producer is fenced")
)

// Receipt is called once for each send, in the order of the producer's sends. It must not block.
// A duplicate gets api.Earliest as its id.
type Receipt func(api.MessageID, error)

// Publish stores an entry. If it returns an error, the receipt is not called.
// A persistent topic has done with the entry's bytes by the time of the receipt.
func (p *Producer) Publish(entry wire.Entry, receipt Receipt) error {
	return p.publish(nil, entry, receipt)
}

func (p *Producer) publish(txn *api.TxnID, entry wire.Entry, receipt Receipt) error {
	t := p.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	switch p.state {
	case producerActive:
	case producerClosed:
		return ErrDisconnected
	case producerWaiting, producerFenced:
		return ErrFenced
	}
	if t.engine.controls.failsPublish(p) {
		return ErrDisconnected
	}
	err := t.checkEntry(entry)
	if err == nil {
		entry, err = t.placeInTxn(txn, entry)
	}
	if errors.Is(err, ErrMaybeInEndedTxn) {
		return err
	}
	if err != nil {
		p.rejectLocked(err, receipt)
		return nil
	}
	now := t.engine.now()
	t.publishLimit.charge(now, int64(entry.Messages()), int64(entry.Size()))
	t.rules.group.charge(now, int64(entry.Messages()), int64(entry.Size()))
	if t.stream == nil {
		p.count(entry, now)
		t.broadcast(entry, now)
		receipt(api.MessageID{}, nil)
		return nil
	}
	if p.isRepeating(entry) {
		// The original is before it in the log's queue, so its failure would be this one's too.
		return p.appender.Append(nil, func(_ storage.Appended, err error) { receipt(api.Earliest(), err) })
	}
	if txn := entry.Txn(); txn != nil {
		if _, isOpen := t.txns.Open[*txn]; !isOpen {
			t.txns.Open[*txn] = notYetStored
		}
	}
	p.inFlight++
	return p.appender.Append(entry.Bytes, func(at storage.Appended, err error) {
		if err == nil {
			p.stored(entry, at.Seq)
		}
		receipt(at.ID, err)
	})
}

// Reject answers a send with an error, in its turn.
func (p *Producer) Reject(reason error, receipt Receipt) {
	p.topic.mu.Lock()
	defer p.topic.mu.Unlock()
	p.rejectLocked(reason, receipt)
}

// rejectLocked also disconnects a producer whose entries are deduplicated. Were its later entries stored,
// the rejected one would pass for a duplicate when the client sends it again.
func (p *Producer) rejectLocked(reason error, receipt Receipt) {
	p.afterReceipts(func() { receipt(api.MessageID{}, reason) })
	keepsOrder := p.topic.dedup != nil || p.origin != ""
	if keepsOrder && p.state == producerActive {
		p.disconnect()
	}
}

func (t *topic) checkEntry(entry wire.Entry) error {
	m := entry.Metadata
	switch r := t.rules; {
	case t.record.Terminated:
		return topicTerminated()
	case r.maxMessageSize > 0 && entry.Size() > r.maxMessageSize && !entry.IsChunk():
		return refuse(pb.ServerError_NotAllowedError, "Exceed maximum message size")
	case m.GetCompression() != pb.CompressionType_NONE && !entry.IsChunk() && int64(m.GetUncompressedSize()) > r.maxUncompressedSize():
		// Every consumer would allocate what it claims.
		return refuse(pb.ServerError_NotAllowedError, "The entry claims %d bytes uncompressed, and the limit is %d", m.GetUncompressedSize(), r.maxUncompressedSize())
	case r.maxDelay > 0 && m.DeliverAtTime != nil && m.GetDeliverAtTime()-int64(m.GetPublishTime()) > r.maxDelay.Milliseconds():
		return refuse(pb.ServerError_NotAllowedError, "Exceeds max allowed delivery delay of %d milliseconds", r.maxDelay.Milliseconds())
	case r.mustEncrypt && len(m.GetEncryptionKeys()) == 0:
		return refuse(pb.ServerError_MetadataError, "Messages must be encrypted")
	}
	return nil
}

func (r *rules) maxUncompressedSize() int64 {
	return max(wire.MaxUncompressedSize, int64(r.Broker.MaxMessageSize))
}

// stored runs on the log's writer.
func (p *Producer) stored(entry wire.Entry, seq storage.Seq) {
	t := p.topic
	now := t.engine.now()
	t.mu.Lock()
	defer t.mu.Unlock()
	p.count(entry, now)
	p.inFlight--
	t.noteStored(seq, p.markName(entry), entry, now, p.spec.MayReorder)
	t.wakeReaders()
}

func (t *topic) noteStored(seq storage.Seq, markName string, entry wire.Entry, now time.Time, mayReorder bool) {
	if t.dedup != nil {
		t.dedup.note(seq, markName, entry, now.UnixMilli(), mayReorder)
		t.markUnsaved()
	}
	if t.txns != nil {
		t.txns.note(seq, entry)
		t.markBufferUnsaved()
	}
}

func (t *topic) wakeReaders() {
	for _, s := range t.subscriptions {
		s.wake()
	}
	for _, r := range t.replicators {
		r.wake()
	}
}

func (p *Producer) count(entry wire.Entry, now time.Time) {
	t := p.topic
	window := t.window(now)
	p.meters.add(window, entry)
	t.meters.in.add(window, entry)
	t.dispatchLimit.credit(int64(entry.Messages()), int64(entry.Size()))
	for _, s := range t.subscriptions {
		s.dispatchLimit.credit(int64(entry.Messages()), int64(entry.Size()))
	}
}

// broadcast gives an entry of a non-persistent topic to whoever can take it now.
func (t *topic) broadcast(entry wire.Entry, now time.Time) {
	for _, s := range t.subscriptions {
		if !s.core.Push(subscription.Entry{Entry: entry}) {
			t.meters.dropped.add(t.window(now), int64(entry.Messages()))
		}
	}
	for _, r := range t.replicators {
		r.push(entry)
	}
}

// Throttle returns how long the producer's connection should not be read, to keep to the publish rate.
func (p *Producer) Throttle() time.Duration {
	t := p.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.publishLimit.isSet() && t.rules.group == nil {
		return 0
	}
	now := t.engine.now()
	return max(t.publishLimit.wait(now), t.rules.group.wait(now))
}
