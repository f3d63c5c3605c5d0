package topic

import (
	"errors"
	"fmt"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/txn"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// This file has what producers and consumers do within a transaction, and how its end reaches them.

// ErrMaybeInEndedTxn answers a send whose client would not pass a rejection on to its caller.
var ErrMaybeInEndedTxn = errors.New("the message names a transaction that has ended")

const notPersistent = "A non-persistent topic cannot take part in a transaction"

// readableEnd is the first entry that consumers must wait for.
func (t *Topic) readableEnd() storage.Seq {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.readableEndLocked()
}

func (t *Topic) readableEndLocked() storage.Seq {
	if t.txns == nil {
		return t.log.End()
	}
	return t.txns.ReadableEnd()
}

// committedOfLocked ends what was read at the readable end, and empties the entries of aborted transactions.
func (t *Topic) committedOfLocked(entries []Entry) []Entry {
	if t.txns == nil {
		return entries
	}
	end := t.txns.ReadableEnd()
	for i, entry := range entries {
		if entry.Seq >= end {
			return entries[:i]
		}
		if t.txns.Hides(entry.Entry) {
			entries[i].Entry = wire.Entry{}
		}
	}
	return entries
}

func (t *Topic) committedOf(entries []Entry) []Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.committedOfLocked(entries)
}

func (t *Topic) readCommitted(from storage.Seq, limits readLimits) ([]Entry, error) {
	entries, err := t.log.read(from, limits)
	return t.committedOf(entries), err
}

func (t *Topic) needBufferLocked() *txn.Buffer {
	if t.txns == nil {
		t.txns = txn.NewBuffer(t.log.End())
		t.markUnsavedLocked()
	}
	return t.txns
}

// PublishIn is Publish for an entry that consumers see only if the transaction commits.
func (p *Producer) PublishIn(id api.TxnID, entry wire.Entry, receipt Receipt) error {
	if err := p.prepareForTxn(entry); err != nil {
		p.Reject(err, receipt)
		return nil
	}
	return p.publish(&id, entry, receipt)
}

// prepareForTxn saves the topic's new buffer. Without one on disk, a restart would not look for open transactions.
func (p *Producer) prepareForTxn(entry wire.Entry) error {
	t := p.t
	switch err := t.env.Txns.CheckEnabled(); {
	case err != nil:
		return err
	case !t.IsPersistent():
		return refusal.NotAllowed(notPersistent)
	case entry.Metadata.MarkerType != nil:
		return refusal.NotAllowed("A marker cannot be part of a transaction")
	}
	t.mu.Lock()
	isSaved := t.isClosed || t.needBufferLocked().Stats().SavedAt != 0
	t.mu.Unlock()
	if isSaved {
		return nil
	}
	return t.env.Saver.Save(t)
}

// placeInTxnLocked makes an entry's metadata name the transaction that it is stored in, or none, since recovery goes by
// that. It refuses an entry that comes too late for its transaction.
func (p *Producer) placeInTxnLocked(id *api.TxnID, entry wire.Entry) (wire.Entry, error) {
	if id == nil {
		return entry.InTxn(nil)
	}
	t := p.t
	isOpen, outcome, err := t.env.Txns.Admits(*id, t.name, "")
	switch {
	case err != nil:
		return entry, err
	case isOpen:
		return entry.InTxn(id)
	case entry.Txn() != nil:
		return entry, refusal.NotAllowed("The transaction %s has ended", id)
	case !entry.IsBatch() || outcome == records.ForcedAbort || t.txns.MayBeLateIn(*id, entry, t.env.Now()):
		return entry, fmt.Errorf("%w: %s", ErrMaybeInEndedTxn, id)
	}
	// pulsar-client-go ends a transaction only after its last receipt,
	// but goes on naming it in every later batch's SEND.
	return entry.InTxn(nil)
}

// AckIn is Ack for entries that are acknowledged only if the transaction commits. It calls done once that is on disk.
func (c *Consumer) AckIn(id api.TxnID, positions []Position, isCumulative bool, done func(error)) {
	parts, err := c.partsToClaim(positions, isCumulative)
	if err != nil {
		done(err)
		return
	}
	if !c.act(func(_ *Subscription, now time.Time) { err = c.claimLocked(id, parts, isCumulative, now) }) {
		err = ConsumerNotFound()
	}
	if err != nil {
		done(err)
		return
	}
	c.sub.t.env.Txns.AfterSaving(c.sub.t, done)
}

func (c *Consumer) partsToClaim(positions []Position, isCumulative bool) ([]subscription.Part, error) {
	t := c.sub.t
	switch err := t.env.Txns.CheckEnabled(); {
	case err != nil:
		return nil, err
	case !t.IsPersistent():
		return nil, refusal.New(pb.ServerError_TransactionConflict, notPersistent)
	case isCumulative && len(positions) != 1:
		return nil, refusal.NotAllowed("A cumulative acknowledgement has one message id")
	}
	parts := make([]subscription.Part, len(positions))
	for i, position := range positions {
		seq, exact, err := t.log.find(position.ID, c.spec.ReadCompacted)
		if err != nil {
			return nil, err
		}
		if !exact {
			return nil, refusal.New(pb.ServerError_TransactionConflict,
				"[%s][%s] The topic no longer has the message %s", t.name, c.sub.name, position.ID)
		}
		parts[i] = subscription.Part{Seq: seq, Set: position.AckSet, Size: position.BatchSize}
	}
	return parts, nil
}

// claimLocked takes all of the parts or none.
func (c *Consumer) claimLocked(id api.TxnID, parts []subscription.Part, isCumulative bool, now time.Time) error {
	s := c.sub
	t := s.t
	isOpen, _, err := t.env.Txns.Admits(id, t.name, s.name)
	if err != nil {
		return err
	}
	if !isOpen {
		if !isCumulative {
			c.bringBackLocked(parts)
		}
		return txn.NotFound(id)
	}
	check := s.core.CanClaim
	if isCumulative {
		check = s.core.ClaimThrough
	}
	for _, part := range parts {
		if err := check(id, part); err != nil {
			return refusal.New(pb.ServerError_TransactionConflict,
				"[%s][%s] Transaction:%s try to ack message:%s %s.", t.name, s.name, id, t.log.stream.ID(part.Seq), err)
		}
	}
	var messages int64
	for _, part := range parts {
		messages += int64(max(part.Size-part.Set.Count(), 1))
		if !isCumulative {
			s.core.Claim(id, part)
		}
	}
	c.countAckedLocked(messages, now)
	s.markUnsavedLocked()
	return nil
}

// bringBackLocked delivers again what a client has let go of, counting on an abort that has happened already.
func (c *Consumer) bringBackLocked(parts []subscription.Part) {
	seqs := make([]subscription.Seq, len(parts))
	for i, part := range parts {
		seqs[i] = part.Seq
	}
	c.sub.core.Redeliver(&c.core, seqs, subscription.NoEpoch)
}

// EndTxn implements txn.Participant. The topic's entries are reached after those that are on their way to the disk.
// That does not depend on the marker being stored, so a full disk holds no consumer back.
func (t *Topic) EndTxn(ending txn.Ending, subscription string, done func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if subscription != "" {
		if s := t.subs.byName[subscription]; s != nil {
			s.endTxnLocked(ending.ID, ending.Outcome)
		}
		done()
		return
	}
	now := t.env.Now()
	var marker wire.Entry
	if t.needBufferLocked().IsOpen(ending.ID) && !t.record.Terminated {
		// Its required fields are set, so it cannot fail.
		marker, _ = wire.NewTxnMarker(ending.ID, ending.Outcome == records.Committed, now.UnixMilli())
	}
	err := t.append(t.log.stream.NewAppender(), marker, func(at storage.Appended, err error) {
		t.appends.inFlight--
		if err == nil && marker.Bytes != nil {
			t.noteStoredLocked(at.Seq, marker, nil, now)
		}
		t.txns.End(ending)
		t.markUnsavedLocked()
		done()
	})
	if err != nil { // Only a closed store refuses, and that comes after the coordinator's last round.
		done()
		return
	}
	t.appends.inFlight++
}

func (s *Subscription) endTxnLocked(id api.TxnID, outcome records.Outcome) {
	start := s.core.Cursor().Start()
	if outcome == records.Committed {
		s.core.Commit(id)
	} else {
		s.core.Abort(id)
	}
	s.markUnsavedLocked()
	if s.core.Cursor().Start() != start {
		s.advancedLocked(s.t.env.Now())
	}
	s.wakeLocked()
}

// restoreClaimsLocked drops those of a transaction that has no record, and so was aborted.
func (s *Subscription) restoreClaimsLocked(saved map[api.TxnID]subscription.SavedClaim) error {
	err := s.core.RestoreClaims(saved)
	for id := range saved {
		if !s.t.env.Txns.Knows(id) {
			s.endTxnLocked(id, records.ForcedAbort)
		}
	}
	return err
}
