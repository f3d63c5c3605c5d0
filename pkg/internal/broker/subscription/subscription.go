// Package subscription decides which consumer is sent which entry, and keeps what has been acknowledged.
//
// It does no I/O, reads no clock and takes no lock: its owner serialises the calls,
// and passes in the time in milliseconds.
// The owner loops: Plan says which entries to read, and Dispatch hands them out.
//
// Invariants:
//   - An entry that is acknowledged is never delivered again, until Reset.
//   - On Shared and Key_Shared, each entry before the read position is acknowledged, or is exactly one of:
//     pending on a consumer, waiting for replay, delayed, or set aside for a transaction.
//   - The entries of a lane (a Key_Shared slot, or the chunks of one message) are pending on one consumer at most,
//     and none overtakes an earlier one that waits for replay.
package subscription

import (
	"fmt"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// Config is what does not change in a subscription's life.
type Config struct {
	// Topic is the full name, and Partition its index or -1. They decide which Failover consumer is active.
	Topic     string
	Partition int

	BatchIndexAcks      bool
	FailoverDelayMillis int64
	FailoverRing        bool
	KeySharedRing       bool
	RingPoints          int
	RoundRobinEntries   int
}

// Limits is what policies can change. A limit of 0 is none.
type Limits struct {
	UnackedPerConsumer, Unacked int64
	DelayedDelivery             bool
}

// BusyError is why a consumer cannot join those that are attached. Clients match its text.
type BusyError string

func (e BusyError) Error() string { return string(e) }

// AssignError is why a consumer cannot have its slots.
type AssignError string

func (e AssignError) Error() string { return string(e) }

// Subscription is a cursor and the consumers that share it.
type Subscription struct {
	config    Config
	limits    Limits
	cursor    *Cursor
	claims    map[api.TxnID]*claim
	consumers []*Consumer
	// mode is nil while no consumer is attached.
	mode mode
	// next is the first entry that has not been looked at since the last rewind.
	next Seq
	// generation outdates the plans that were made before it changed.
	generation uint64
	// batchSize is the average number of messages in the entries that were last read.
	batchSize int64
}

// mode is the behaviour of a subscription type: *single or *multi.
type mode interface {
	add(c *Consumer, now int64) error
	remove(c *Consumer, now int64)
	plan(most int, now int64) (Plan, bool)
	// offer hands out one entry. It returns false if this entry, and those after it, must be read again later.
	offer(entry Entry, isReplay bool, now int64) bool
	// push hands out an entry that is not stored.
	push(entry Entry) bool
	redeliver(c *Consumer, seqs []Seq) int64
	// wakeAt is the time at which something falls due, or 0.
	wakeAt() int64
}

// New returns a subscription without consumers.
func New(config Config, cursor *Cursor) *Subscription {
	return &Subscription{config: config, cursor: cursor, next: cursor.Start()}
}

// Cursor is for reading and saving only.
func (s *Subscription) Cursor() *Cursor { return s.cursor }

// Next is the read position.
func (s *Subscription) Next() Seq { return max(s.next, s.cursor.Start()) }

// Type is that of the attached consumers, or "" if there are none.
func (s *Subscription) Type() api.SubscriptionType {
	if len(s.consumers) == 0 {
		return ""
	}
	return s.consumers[0].Type
}

// Active is the consumer that an Exclusive or Failover subscription delivers to, or nil.
func (s *Subscription) Active() *Consumer {
	if m, ok := s.mode.(*single); ok {
		return m.active
	}
	return nil
}

// SetLimits applies to the consumers that are attached, too.
func (s *Subscription) SetLimits(limits Limits) {
	s.limits = limits
	if m, ok := s.mode.(*multi); ok {
		m.applyLimits()
	}
}

// CanAdd reports why a consumer cannot join those that are attached, apart from a conflict over slots.
func (s *Subscription) CanAdd(c *Consumer) error {
	if len(s.consumers) == 0 {
		return nil
	}
	switch first := s.consumers[0]; {
	case first.Type != c.Type:
		return BusyError(fmt.Sprintf("Subscription is of different type. Active subscription type of '%s' "+
			"is different than the connecting consumer's type '%s'.", first.Type, c.Type))
	case c.Type == api.Exclusive:
		return BusyError("Exclusive consumer is already connected")
	case c.Type == api.KeyShared && first.Keys.Sticky != c.Keys.Sticky:
		return BusyError("Subscription is of different type. Its consumers use another key_shared mode.")
	case c.Type == api.KeyShared && first.Keys.OutOfOrder != c.Keys.OutOfOrder:
		return BusyError("Subscription is of different type. Its consumers differ on out of order delivery.")
	}
	return nil
}

// Add attaches a consumer, which starts without permits.
func (s *Subscription) Add(c *Consumer, now int64) error {
	if err := s.CanAdd(c); err != nil {
		return err
	}
	mode := s.mode
	if mode == nil && (c.Type == api.Exclusive || c.Type == api.Failover) {
		mode = &single{Subscription: s}
	} else if mode == nil {
		mode = newMulti(s, c)
	}
	s.consumers = append(s.consumers, c)
	if err := mode.add(c, now); err != nil {
		s.consumers = s.consumers[:len(s.consumers)-1]
		return err
	}
	s.mode = mode
	return nil
}

// Remove detaches a consumer. What it had not acknowledged is delivered again.
func (s *Subscription) Remove(c *Consumer, now int64) {
	at := slices.Index(s.consumers, c)
	if at < 0 {
		return
	}
	s.consumers = slices.Delete(s.consumers, at, at+1)
	if len(s.consumers) > 0 {
		s.mode.remove(c, now)
		return
	}
	s.mode = nil
	s.rewind()
}

func (s *Subscription) rewind() {
	s.next = s.cursor.Start()
	s.generation++
}

// Flow gives a consumer more permits.
func (s *Subscription) Flow(c *Consumer, permits int64) {
	c.permits += permits
	s.Resume()
}

// Resume says that a sink may have become writable.
func (s *Subscription) Resume() {
	if m, ok := s.mode.(*multi); ok {
		m.isStalled = false
	}
}

// Redeliver sends again what a consumer holds of the entries, or all that it holds if seqs is nil.
// It returns how many messages that is, where the type keeps count.
func (s *Subscription) Redeliver(c *Consumer, seqs []Seq, epoch int64) int64 {
	c.Epoch = max(c.Epoch, epoch)
	return s.mode.redeliver(c, seqs)
}

// Reset makes the entry the next one to be delivered, and forgets the acknowledgements after it.
// No consumer may be attached.
func (s *Subscription) Reset(seq Seq, set AckSet) {
	s.cursor = NewCursor(seq)
	if s.config.BatchIndexAcks && set.Count() > 0 {
		s.cursor.ackPart(seq, set)
	}
	s.rewind()
}
