package subscription_test

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// This file adds to the model the batches that are acknowledged in part, and transactions.
// A mask has a bit for each message of an entry.

type mask = int64

// modelTxn is what a transaction has claimed. Its cumulative claim is of the entries before end.
type modelTxn struct {
	claimed map[subscription.Seq]mask
	end     subscription.Seq
}

func (m *model) whole(seq subscription.Seq) mask { return 1<<m.log[seq].Messages() - 1 }

// left is the messages that are neither acknowledged nor claimed.
func (m *model) left(seq subscription.Seq) mask {
	if m.acked[seq] {
		return 0
	}
	left := m.whole(seq) &^ m.ackedParts[seq]
	for _, x := range m.txns {
		left &^= x.claimed[seq]
	}
	return left
}

func (m *model) checkLeft(d subscription.Delivery) {
	if got := append(d.AckSet, m.whole(d.Seq))[0]; got != m.left(d.Seq) || got == 0 {
		m.t.Fatalf("the messages %03b of entry %d were delivered, and %03b are neither acknowledged nor claimed",
			got, d.Seq, m.left(d.Seq))
	}
}

func (m *model) ackPart(seq subscription.Seq, messages mask) {
	m.ackedParts[seq] |= messages
	if m.ackedParts[seq] == m.whole(seq) {
		m.ack(seq)
	}
}

// someMessage is an entry, or one message of a batch as the Java client names it.
func (m *model) someMessage(t *rapid.T) (subscription.Part, mask) {
	seq := m.someEntry(t)
	if size := m.log[seq].Messages(); size > 1 {
		message := mask(1) << rapid.IntRange(0, size-1).Draw(t, "index")
		return subscription.Part{Seq: seq, Set: subscription.AckSet{m.whole(seq) &^ message}, Size: size}, message
	}
	return subscription.Part{Seq: seq}, 1
}

func (m *model) someTxn(t *rapid.T) api.TxnID {
	id := api.TxnID{Number: rapid.Int64Range(0, 2).Draw(t, "transaction")}
	if m.txns[id] == nil {
		m.txns[id] = &modelTxn{claimed: map[subscription.Seq]mask{}}
	}
	return id
}

func (m *model) claim(t *rapid.T) {
	part, message := m.someMessage(t)
	id := m.someTxn(t)
	if err := m.sub.CanClaim(id, part); (err == nil) != (m.left(part.Seq)&message != 0) {
		t.Fatalf("claiming %03b of entry %d gave %v, with %03b left", message, part.Seq, err, m.left(part.Seq))
	} else if err != nil {
		return
	}
	m.sub.Claim(id, part)
	m.txns[id].claimed[part.Seq] |= message
	if m.left(part.Seq) == 0 {
		delete(m.holder, part.Seq)
	}
}

func (m *model) claimThrough(t *rapid.T) {
	seq := m.someEntry(t) / 2
	id := m.someTxn(t)
	if !m.isSingle() {
		t.Skip("no cumulative acknowledgements")
	}
	isFree := seq >= m.sub.Cursor().Start()
	for other, x := range m.txns {
		isFree = isFree && (x.end == 0 || other == id && x.end <= seq)
	}
	if err := m.sub.ClaimThrough(id, subscription.Part{Seq: seq}); (err == nil) != isFree {
		t.Fatalf("claiming through entry %d gave %v", seq, err)
	} else if err == nil {
		m.txns[id].end = seq + 1
	}
}

func (m *model) commit(id api.TxnID) {
	for seq := range m.txns[id].end {
		m.ack(seq)
	}
	for seq, messages := range m.txns[id].claimed {
		m.ackPart(seq, messages)
	}
	delete(m.txns, id)
	m.sub.Commit(id)
}

func (m *model) abort(id api.TxnID) {
	for seq := range m.txns[id].claimed {
		delete(m.holder, seq)
	}
	delete(m.txns, id)
	m.sub.Abort(id)
}

func (m *model) abortAll() {
	for _, id := range slices.SortedFunc(maps.Keys(m.txns), func(a, b api.TxnID) int { return int(a.Number - b.Number) }) {
		m.abort(id)
	}
}

// reload goes on from what a save holds.
func (m *model) reload(t *rapid.T) {
	saved, cursorErr := m.sub.Cursor().Save()
	claims, claimsErr := m.sub.SaveClaims()
	cursor, err := saved.Restore()
	if cursorErr != nil || claimsErr != nil || err != nil {
		t.Fatal(cursorErr, claimsErr, err)
	}
	m.sub = subscription.New(m.config, cursor)
	m.clients = nil
	m.inFlight = nil
	clear(m.holder)
	m.sub.SetLimits(m.limits)
	if err := m.sub.RestoreClaims(claims); err != nil {
		t.Fatal(err)
	}
}

func (m *model) claimActions() map[string]func(*rapid.T) {
	return map[string]func(*rapid.T){
		"claim": m.claim, "claim more": m.claim, "claim through": m.claimThrough, "reload": m.reload,
		"commit": func(t *rapid.T) { m.commit(m.someTxn(t)) },
		"abort":  func(t *rapid.T) { m.abort(m.someTxn(t)) },
		"ack a message": func(t *rapid.T) {
			part, message := m.someMessage(t)
			m.ackPart(part.Seq, message)
			m.sub.Ack(part.Seq, part.Set)
		},
	}
}

func TestAnAbortDoesNotBringADelayedEntryForward(t *testing.T) {
	r := newRig(defaultConfig())
	r.sub.SetLimits(subscription.Limits{DelayedDelivery: true})
	r.publish(&pb.MessageMetadata{DeliverAtTime: new(int64(500))})
	r.sub.Claim(api.TxnID{}, subscription.Part{Seq: 0})
	c := r.join("c", api.Shared)
	r.flow(10, c)
	r.sub.Abort(api.TxnID{})
	r.pump()
	early := c.take()
	r.now = 500
	r.pump()
	if len(early) != 0 || len(c.got) != 1 {
		t.Fatalf("%d entries came before their time, and %d at it", len(early), len(c.got))
	}
}
