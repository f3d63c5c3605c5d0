package topic

import (
	"errors"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

var (
	// ErrDisconnected answers a send by a producer that has been sent away. Its client resends after it reconnects.
	ErrDisconnected = errors.New("the producer is disconnected")
	// ErrFenced answers a send by a producer that another has displaced without its knowing.
	ErrFenced = errors.New("the producer is fenced")
)

// Receipt is called once for each send, in the order of the producer's sends. A duplicate gets api.Earliest as its id.
// It must not block, nor call back into the topic.
type Receipt func(api.MessageID, error)

// Publish stores an entry. If it returns an error, the receipt is not called.
// A persistent topic has done with the entry's bytes by the time of the receipt.
func (p *Producer) Publish(entry wire.Entry, receipt Receipt) error {
	return p.publish(nil, entry, receipt)
}

func (p *Producer) publish(txnID *api.TxnID, entry wire.Entry, receipt Receipt) error {
	t := p.t
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := p.checkActiveLocked(); err != nil {
		return err
	}
	err := p.checkEntryLocked(entry)
	if err == nil {
		entry, err = p.placeInTxnLocked(txnID, entry)
	}
	if errors.Is(err, ErrMaybeInEndedTxn) {
		return err
	}
	if err != nil {
		p.rejectLocked(err, receipt)
		return nil
	}
	receipt = p.disturbed(receipt)
	now := t.env.Now()
	t.publishLimit.Charge(now, int64(entry.Messages()), int64(entry.Size()))
	t.rules.Load().group.Charge(now, int64(entry.Messages()), int64(entry.Size()))
	switch {
	case !t.IsPersistent():
		p.broadcastLocked(entry, now)
		receipt(api.MessageID{}, nil)
		return nil
	case p.isDuplicateLocked(entry, now):
		// The original is before it in the log's queue, so its failure would be this one's too.
		return t.append(p.appender, wire.Entry{}, func(_ storage.Appended, err error) { receipt(api.Earliest(), err) })
	}
	return p.storeLocked(entry, now, receipt)
}

func (p *Producer) checkActiveLocked() error {
	switch p.state {
	case producerClosed:
		return ErrDisconnected
	case producerWaiting, producerFenced:
		return ErrFenced
	}
	if faults := p.t.env.Faults; faults != nil && faults.FailsPublish(p.t.name, p.spec.Name) {
		p.disconnectLocked("a test has made its publish fail")
		return ErrDisconnected
	}
	return nil
}

func (p *Producer) checkEntryLocked(entry wire.Entry) error {
	m := entry.Metadata
	r := p.t.rules.Load()
	isCompressed := m.GetCompression() != pb.CompressionType_NONE
	maxUncompressed := max(wire.MaxUncompressedSize, int64(r.Broker.MaxMessageSize))
	switch {
	case p.t.record.Terminated:
		return terminated()
	case r.maxMessageSize > 0 && entry.Size() > r.maxMessageSize && !entry.IsChunk():
		return refusal.NotAllowed("Exceed maximum message size")
	case isCompressed && !entry.IsChunk() && int64(m.GetUncompressedSize()) > maxUncompressed:
		// Every consumer would allocate what it claims.
		return refusal.NotAllowed("The entry claims %d bytes uncompressed, and the limit is %d",
			m.GetUncompressedSize(), maxUncompressed)
	case r.maxDelay > 0 && m.DeliverAtTime != nil && m.GetDeliverAtTime()-int64(m.GetPublishTime()) > r.maxDelay.Milliseconds():
		return refusal.NotAllowed("Exceeds max allowed delivery delay of %d milliseconds", r.maxDelay.Milliseconds())
	case r.mustEncrypt && len(m.GetEncryptionKeys()) == 0:
		return refusal.New(pb.ServerError_MetadataError, "Messages must be encrypted")
	}
	return nil
}

func (p *Producer) storeLocked(entry wire.Entry, arrivedAt time.Time, receipt Receipt) error {
	t := p.t
	if id := entry.Txn(); id != nil {
		t.txns.Expect(*id)
	}
	err := t.append(p.appender, entry, func(at storage.Appended, err error) {
		t.appends.inFlight--
		p.sequences.inFlight--
		if err == nil {
			now := t.env.Now()
			p.countLocked(entry, now)
			t.meters.addWrite(t.window(now), len(entry.Bytes), now.Sub(arrivedAt))
			t.noteStoredLocked(at.Seq, entry, p, now)
		}
		receipt(at.ID, err)
	})
	if err == nil {
		t.appends.inFlight++
		p.sequences.inFlight++
	}
	return err
}

// noteStoredLocked brings up to date what is derived from the entries. A marker has no producer.
func (t *Topic) noteStoredLocked(seq storage.Seq, entry wire.Entry, from *Producer, now time.Time) {
	if t.dedup != nil {
		t.dedup.noteFrom(from, seq, entry, now)
		if t.dedup.isWorthSaving() {
			t.saveMarksLocked()
		}
	}
	if t.txns != nil {
		t.txns.Note(seq, entry)
		t.markUnsavedLocked()
	}
}

func (p *Producer) countLocked(entry wire.Entry, now time.Time) {
	window := p.t.window(now)
	p.meters.add(window, entry)
	p.t.meters.in.add(window, entry)
}

// broadcastLocked gives an entry of a non-persistent topic to whoever can take it now.
func (p *Producer) broadcastLocked(entry wire.Entry, now time.Time) {
	t := p.t
	p.countLocked(entry, now)
	for _, s := range t.subs.byName {
		if !s.core.Push(subscription.Entry{Entry: entry}) {
			t.meters.dropped.Add(t.window(now), int64(entry.Messages()))
		}
	}
	for _, r := range t.replicators.byCluster {
		r.Push(entry)
	}
}

// Reject answers a send with an error, in its turn.
func (p *Producer) Reject(reason error, receipt Receipt) {
	p.t.mu.Lock()
	defer p.t.mu.Unlock()
	p.rejectLocked(reason, receipt)
}

// rejectLocked also disconnects a producer whose entries are deduplicated. Were its later entries stored,
// the rejected one would pass for a duplicate when the client sends it again.
func (p *Producer) rejectLocked(reason error, receipt Receipt) {
	p.afterReceiptsLocked(func() { receipt(api.MessageID{}, reason) })
	p.logEvent("refused a message", "cause", reason)
	keepsOrder := p.t.dedup != nil || p.origin != ""
	if keepsOrder && p.state == producerActive {
		p.disconnectLocked("it must send again in order, after a refused message")
	}
}

// Throttle returns how long the producer's connection should not be read, to keep to the publish rate.
func (p *Producer) Throttle() time.Duration {
	t := p.t
	group := t.rules.Load().group
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.publishLimit.IsSet() && group == nil {
		return 0
	}
	now := t.env.Now()
	return max(t.publishLimit.Wait(now), group.Wait(now))
}
