package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// This file has what producers and consumers do within a transaction.

// PublishIn is Publish for an entry that consumers see only if the transaction commits.
func (p *Producer) PublishIn(id api.TxnID, entry wire.Entry, receipt Receipt) error {
	t := p.topic
	if err := t.checkForTxn(entry); err != nil {
		p.Reject(err, receipt)
		return nil
	}
	if err := t.saveNewBuffer(); err != nil {
		p.Reject(err, receipt)
		return nil
	}
	return p.publish(&id, entry, receipt)
}

func (t *topic) checkForTxn(entry wire.Entry) error {
	switch err := t.engine.checkTransactions(); {
	case err != nil:
		return err
	case t.stream == nil:
		return refuse(pb.ServerError_NotAllowedError, "A non-persistent topic cannot take part in a transaction")
	case entry.Metadata.MarkerType != nil:
		return refuse(pb.ServerError_NotAllowedError, "A marker cannot be part of a transaction")
	}
	return nil
}

func (t *topic) saveNewBuffer() error {
	t.mu.Lock()
	isSaved := t.closed || t.needBuffer().savedAt != 0
	t.mu.Unlock()
	if isSaved {
		return nil
	}
	return t.engine.save([]*topic{t})
}

// ErrMaybeInEndedTxn is the answer to a send whose client would not pass a rejection on to its caller.
var ErrMaybeInEndedTxn = errors.New("the message names a transaction that has ended")

// placeInTxn makes an entry's metadata name the transaction that it is stored in, or none, since recovery goes by that.
// It refuses an entry that comes too late for its transaction. The caller holds topic.mu.
func (t *topic) placeInTxn(id *api.TxnID, entry wire.Entry) (wire.Entry, error) {
	if id == nil {
		return entry.InTxn(nil)
	}
	isOpen, outcome, err := t.engine.txns.admits(*id, participant{topic: t.name})
	switch {
	case err != nil:
		return entry, err
	case isOpen:
		return entry.InTxn(id)
	case entry.Txn() != nil:
		return entry, refuse(pb.ServerError_NotAllowedError, "The transaction %s has ended", id)
	case !entry.IsBatch() || outcome == forcedAbort || t.txns.mayBeLateIn(*id, entry, t.engine.now()):
		return entry, fmt.Errorf("%w: %s", ErrMaybeInEndedTxn, id)
	}
	// pulsar-client-go ends a transaction only after its last receipt, but goes on naming it in the SEND of every later batch.
	return entry.InTxn(nil)
}

// AckIn is Ack for entries that are acknowledged only if the transaction commits. It calls done once that is on disk.
func (c *Consumer) AckIn(id api.TxnID, positions []Position, isCumulative bool, done func(error)) {
	t := c.sub.topic
	parts, err := c.partsAt(positions, isCumulative)
	if err == nil && !c.act(func(_ *sub, now time.Time) { err = c.claim(id, parts, isCumulative, now) }) {
		err = ConsumerNotFound()
	}
	if err != nil {
		done(err)
		return
	}
	t.engine.txns.afterRound(waiter{topic: t, done: done})
}

func (c *Consumer) partsAt(positions []Position, isCumulative bool) ([]subscription.Part, error) {
	t := c.sub.topic
	switch err := t.engine.checkTransactions(); {
	case err != nil:
		return nil, err
	case t.stream == nil:
		return nil, refuse(pb.ServerError_TransactionConflict, "A non-persistent topic cannot take part in a transaction")
	case isCumulative && len(positions) != 1:
		return nil, refuse(pb.ServerError_NotAllowedError, "A cumulative acknowledgement has one message id")
	}
	parts := make([]subscription.Part, len(positions))
	for i, position := range positions {
		seq, exact, err := t.find(position.ID, c.spec.ReadCompacted)
		if err != nil {
			return nil, err
		} else if !exact {
			return nil, refuse(pb.ServerError_TransactionConflict, "[%s][%s] The topic no longer has the message %s", t.name, c.sub.name, position.ID)
		}
		parts[i] = subscription.Part{Seq: seq, Set: position.AckSet, Size: position.BatchSize}
	}
	return parts, nil
}

// claim takes all of the parts or none. The caller holds topic.mu.
func (c *Consumer) claim(id api.TxnID, parts []subscription.Part, isCumulative bool, now time.Time) error {
	s, t := c.sub, c.sub.topic
	isOpen, _, err := t.engine.txns.admits(id, participant{t.name, s.name})
	if err != nil {
		return err
	}
	if !isOpen {
		// The client has let go of the messages, and counts on the abort to bring them back.
		seqs := make([]subscription.Seq, len(parts))
		for i, part := range parts {
			seqs[i] = part.Seq
		}
		if !isCumulative {
			s.core.Redeliver(&c.core, seqs, subscription.NoEpoch)
		}
		return txnNotFound(id)
	}
	check := s.core.CanClaim
	if isCumulative {
		check = s.core.ClaimThrough
	}
	for _, part := range parts {
		if err := check(id, part); err != nil {
			return refuse(pb.ServerError_TransactionConflict, "[%s][%s] Transaction:%s try to ack message:%s %s.", t.name, s.name, id, t.stream.ID(part.Seq), err)
		}
	}
	var messages int64
	for _, part := range parts {
		messages += int64(max(part.Size-part.Set.Count(), 1))
		if !isCumulative {
			s.core.Claim(id, part)
		}
	}
	c.countAcked(messages, now)
	s.markUnsaved()
	return nil
}

// endTxn is called with topic.mu held.
func (s *sub) endTxn(id api.TxnID, outcome txnOutcome) {
	start := s.core.Cursor().Start()
	if outcome == committed {
		s.core.Commit(id)
	} else {
		s.core.Abort(id)
	}
	s.markUnsaved()
	if s.core.Cursor().Start() != start {
		s.advanced(s.topic.engine.now())
	}
	s.wake()
}

// restoreClaims drops those of a transaction that the coordinator does not know, as restoreBuffer does.
func (s *sub) restoreClaims(saved map[api.TxnID]subscription.SavedClaim) error {
	err := s.core.RestoreClaims(saved)
	for id := range saved {
		if !s.topic.engine.txns.knows(id) {
			s.endTxn(id, forcedAbort)
		}
	}
	return err
}
