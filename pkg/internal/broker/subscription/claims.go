package subscription

import (
	"errors"
	"maps"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// This file has the acknowledgements that wait for a transaction to end.
// What one has claimed is not delivered meanwhile.

// The reasons for which a claim is refused.
var (
	ErrAcked   = errors.New("already acked before")
	ErrClaimed = errors.New("in pending ack status")
)

// Part is an entry, or the messages of a batch that the set leaves out.
type Part struct {
	Seq Seq    `json:"seq"`
	Set AckSet `json:"set,omitempty"`
	// Size is how many messages the batch has. Without it, the parts of one batch are not checked against each other.
	Size int `json:"-"`
}

// overlaps reports whether the part has a message that is missing from those that are left.
func (p Part) overlaps(left AckSet) bool {
	if left == nil {
		return false
	}
	for i := range p.Size {
		if !p.Set.Has(i) && !left.Has(i) {
			return true
		}
	}
	return false
}

type claim struct {
	// each starts at -1, so it never takes a run of entries for a cumulative acknowledgement.
	each    *Cursor
	through *Part
}

func (c *claim) seqs() []Seq {
	seqs := slices.Collect(maps.Keys(c.each.batches))
	for it := c.each.beyond.Iterator(); it.HasNext(); {
		seqs = append(seqs, Seq(it.Next()))
	}
	slices.Sort(seqs)
	return seqs
}

func (s *Subscription) claimOf(id api.TxnID) *claim {
	if s.claims == nil {
		s.claims = map[api.TxnID]*claim{}
	}
	if s.claims[id] == nil {
		s.claims[id] = &claim{each: NewCursor(-1)}
	}
	return s.claims[id]
}

// unclaimed returns the messages of an entry that are neither acknowledged nor claimed.
// The set is nil if that is all of them.
func (s *Subscription) unclaimed(seq Seq) (left AckSet, isNone bool) {
	left = s.cursor.batches[seq]
	for _, c := range s.claims {
		if c.each.IsAcked(seq) {
			return nil, true
		}
		if set, ok := c.each.batches[seq]; ok {
			left = set.and(left)
		}
	}
	return left, left != nil && left.Count() == 0
}

func (s *Subscription) isClaimed(seq Seq) bool {
	if len(s.claims) == 0 {
		return false
	}
	_, isNone := s.unclaimed(seq)
	return isNone
}

// CanClaim reports why a transaction cannot acknowledge a part.
func (s *Subscription) CanClaim(id api.TxnID, p Part) error {
	if s.cursor.IsAcked(p.Seq) || len(p.Set) > 0 && p.overlaps(s.cursor.batches[p.Seq]) {
		return ErrAcked
	}
	for other, c := range s.claims {
		left, isInPart := c.each.batches[p.Seq]
		if c.each.IsAcked(p.Seq) || len(p.Set) > 0 && p.overlaps(left) || len(p.Set) == 0 && isInPart && other != id {
			return ErrClaimed
		}
	}
	return nil
}

// Claim acknowledges a part once the transaction commits. It no longer counts against its consumer's limit.
func (s *Subscription) Claim(id api.TxnID, p Part) {
	if each := s.claimOf(id).each; len(p.Set) == 0 || each.ackPart(p.Seq, p.Set) == 0 {
		each.ack(p.Seq)
	}
	m, ok := s.mode.(*multi)
	if !ok {
		return
	}
	if left, isNone := s.unclaimed(p.Seq); !isNone {
		m.acked(p.Seq, int64(left.Count()))
	} else if held, isPending := m.pending[p.Seq]; isPending {
		m.setAside(p.Seq, held.lane)
	}
}

// ClaimThrough is Claim for a cumulative acknowledgement, which one transaction at a time may have.
// As in Pulsar, it keeps nothing from being delivered again. Shared and Key_Shared ignore it.
func (s *Subscription) ClaimThrough(id api.TxnID, p Part) error {
	if _, ok := s.mode.(*multi); ok {
		return nil
	}
	if p.Seq < s.cursor.Start() {
		return ErrAcked
	}
	for other, c := range s.claims {
		if last := c.through; last != nil &&
			(other != id || p.Seq < last.Seq || p.Seq == last.Seq && p.Set.Count() >= last.Set.Count()) {
			return ErrClaimed
		}
	}
	s.claimOf(id).through = &p
	return nil
}

// Commit acknowledges what the transaction has claimed. A part of a batch is kept even without BatchIndexAcks,
// because it would otherwise be processed twice.
func (s *Subscription) Commit(id api.TxnID) {
	c := s.claims[id]
	delete(s.claims, id)
	if c == nil {
		return
	}
	if c.through != nil {
		s.SkipBefore(c.through.Seq)
		s.ack(c.through.Seq, c.through.Set)
	}
	for _, seq := range c.seqs() {
		s.ack(seq, c.each.batches[seq])
	}
}

// Abort delivers again what the transaction has claimed one by one.
func (s *Subscription) Abort(id api.TxnID) {
	c := s.claims[id]
	delete(s.claims, id)
	if c == nil {
		return
	}
	switch mode, seqs := s.mode, c.seqs(); mode := mode.(type) {
	case *multi:
		for _, seq := range seqs {
			mode.bringBack(seq)
		}
	case *single:
		if len(seqs) > 0 {
			mode.redeliver(mode.active, nil)
		}
	}
}

// Txns returns the transactions that have claims.
func (s *Subscription) Txns() []api.TxnID { return slices.Collect(maps.Keys(s.claims)) }

// ClaimedThrough returns a transaction's cumulative claim, or nil.
func (s *Subscription) ClaimedThrough(id api.TxnID) *Part {
	if c := s.claims[id]; c != nil {
		return c.through
	}
	return nil
}

// HasClaim reports whether a transaction has claimed a message of a batch or, for a negative index, any of the entry.
func (s *Subscription) HasClaim(seq Seq, index int) bool {
	for _, c := range s.claims {
		if left, isInPart := c.each.batches[seq]; c.each.IsAcked(seq) || isInPart && (index < 0 || !left.Has(index)) {
			return true
		}
	}
	return false
}

// SavedClaim is what one transaction has claimed, as it is stored.
type SavedClaim struct {
	Each    SavedCursor `json:"each"`
	Through *Part       `json:"through,omitempty"`
}

// SaveClaims returns a copy that later changes leave alone.
func (s *Subscription) SaveClaims() (saved map[api.TxnID]SavedClaim, err error) {
	for id, c := range s.claims {
		if saved == nil {
			saved = map[api.TxnID]SavedClaim{}
		}
		each, failure := c.each.Save()
		saved[id] = SavedClaim{each, c.through}
		err = errors.Join(err, failure)
	}
	return saved, err
}

// RestoreClaims is for a subscription that has no consumers yet.
func (s *Subscription) RestoreClaims(saved map[api.TxnID]SavedClaim) error {
	for id, c := range saved {
		each, err := c.Each.Restore()
		if err != nil {
			return err
		}
		*s.claimOf(id) = claim{each, c.Through}
	}
	return nil
}
