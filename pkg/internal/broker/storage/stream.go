package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// StreamID names a stream. It is never 0, and never reused.
type StreamID uint64

var errNoStream = errors.New("no such stream")

// Stream is one topic's entries.
type Stream struct {
	store   *Store
	id      StreamID
	owner   string
	pending atomic.Int64
	// ledgerFloor is the lowest id of a ledger that may take new entries.
	ledgerFloor atomic.Int64

	users int // The store's streamsMu guards it.

	mu      sync.Mutex
	ledgers []*liveLedger // Never empty.
	trimmed []*liveLedger // Their blocks go at the next checkpoint.
	deleted bool
	// changes counts them, and savedChanges those that a checkpoint has saved.
	changes, savedChanges uint64
}

// Pending counts the appends that have not been answered yet.
func (s *Stream) Pending() int64 { return s.pending.Load() }

// CreateStream makes an empty stream, which Store.Stream opens once the transaction has committed.
// The owner names it in errors, and tells a repair whose it was.
func (tx *Tx) CreateStream(owner string) (StreamID, error) {
	tx.root.LastStream++
	first := storedLedger{Ledger: Ledger{ID: tx.store.newLedgerID(), CreatedAt: tx.store.nowMillis()}}
	return tx.root.LastStream, tx.putStream(tx.root.LastStream, storedStream{owner, []storedLedger{first}})
}

// DeleteStream removes a stream and its index. Reclaim gives back its space in the log.
func (tx *Tx) DeleteStream(id StreamID) error {
	stored, err := tx.getStream(id)
	if unlessDamaged(err) != nil {
		return err
	}
	for _, ledger := range stored.ledgers {
		if err := tx.deleteBlocks(ledger.Head); err != nil {
			return err
		}
	}
	tx.afterCommit = append(tx.afterCommit, func() { tx.store.forget(id) })
	return tx.meta.Delete(numberKey(streamsTable, id))
}

// storedStream is a stream's record: u16 the size of its owner | its owner | its ledgers.
type storedStream struct {
	owner   string
	ledgers []storedLedger
}

func (tx *Tx) getStream(id StreamID) (storedStream, error) {
	key := numberKey(streamsTable, id)
	value, err := tx.meta.Get(key)
	if err != nil {
		return storedStream{}, err
	}
	if value == nil {
		return storedStream{}, fmt.Errorf("%w: %d", errNoStream, id)
	}
	ownerEnd := 2 + int(binary.LittleEndian.Uint16(value))
	stored := storedStream{
		string(value[2:ownerEnd]),
		make([]storedLedger, len(value[ownerEnd:])/binary.Size(storedLedger{})),
	}
	if _, err := binary.Decode(value[ownerEnd:], binary.LittleEndian, stored.ledgers); err != nil ||
		len(stored.ledgers) == 0 {
		return storedStream{}, key.Damaged()
	}
	return stored, nil
}

func (tx *Tx) putStream(id StreamID, stored storedStream) error {
	value := append(binary.LittleEndian.AppendUint16(nil, uint16(len(stored.owner))), stored.owner...)
	value, err := binary.Append(value, binary.LittleEndian, stored.ledgers)
	if err != nil {
		return err
	}
	return tx.meta.Put(numberKey(streamsTable, id), value)
}

// StreamID is the number by which Store.Stream finds the stream.
func (s *Stream) StreamID() StreamID { return s.id }

// Owner is what the stream was created with.
func (s *Stream) Owner() string { return s.owner }

func (s *Stream) open() *liveLedger { return s.ledgers[len(s.ledgers)-1] }

// Bounds returns the number of the oldest stored entry, and the number that the next entry will get.
func (s *Stream) Bounds() (first, end Seq) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ledgers[0].First, s.open().End()
}

// FirstOnDisk is the oldest entry that a crash could leave, since a trim is durable only from the next checkpoint.
func (s *Stream) FirstOnDisk() Seq {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.trimmed) > 0 {
		return s.trimmed[0].First
	}
	return s.ledgers[0].First
}

// End is the number that the next entry will get.
func (s *Stream) End() Seq {
	_, end := s.Bounds()
	return end
}

// TotalBytes is the size of all that the stream has taken in, trimmed or not.
func (s *Stream) TotalBytes() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open().BytesBefore + s.open().Bytes
}

// Ledgers returns the stream's ledgers, oldest first. There is always one.
func (s *Stream) Ledgers() []Ledger {
	s.mu.Lock()
	defer s.mu.Unlock()
	ledgers := make([]Ledger, len(s.ledgers))
	for i, ledger := range s.ledgers {
		ledgers[i] = ledger.Ledger
	}
	return ledgers
}

// ledgerOf returns the ledger that holds the entry, or else the nearest.
func (s *Stream) ledgerOf(seq Seq) *liveLedger {
	after := sort.Search(len(s.ledgers), func(i int) bool { return s.ledgers[i].First > seq })
	return s.ledgers[max(after-1, 0)]
}

// ID returns an entry's id. Anything before the oldest stored entry is entry -1 of its ledger.
func (s *Stream) ID(seq Seq) api.MessageID {
	s.mu.Lock()
	defer s.mu.Unlock()
	ledger := s.ledgerOf(seq)
	return api.MessageID{Ledger: ledger.ID, Entry: max(seq-ledger.First, -1)}
}

// Find returns the first stored entry whose id is not less than the given one, or the end, and whether it has that id.
func (s *Stream) Find(id api.MessageID) (seq Seq, exact bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := sort.Search(len(s.ledgers), func(i int) bool { return s.ledgers[i].ID >= id.Ledger })
	if at == len(s.ledgers) {
		return s.open().End(), false
	}
	switch ledger := s.ledgers[at]; {
	case ledger.ID > id.Ledger || id.Entry < 0:
		return ledger.First, false
	case id.Entry >= ledger.Entries:
		return ledger.End(), false
	default:
		return ledger.First + id.Entry, true
	}
}

// Roll closes the open ledger, if it has entries and is due or force is set.
func (s *Stream) Roll(force bool) {
	isDue := func() bool {
		return force && s.open().Entries > 0 || s.store.options.Rollover.isDue(s.open().Ledger, s.store.nowMillis())
	}
	s.changeIf(isDue, func() { s.startLedger(s.store.newLedgerID(), s.store.nowMillis()) })

	// The ages of the closed ledgers may count from the start of the open one, so that must not lie in the future.
	startsAhead := func() bool { return s.open().Entries == 0 && isAhead(s.open().CreatedAt, s.store.nowMillis()) }
	s.changeIf(startsAhead, func() { s.open().CreatedAt = s.store.nowMillis() })
}

// RollsAt returns when Roll would close the open ledger, in milliseconds, and false if that has no entries.
func (s *Stream) RollsAt() (int64, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ledger := s.open().Ledger
	rules := s.store.options.Rollover
	age := max(rules.MinAge, rules.MaxAge)
	if ledger.Entries >= rules.MaxEntries || ledger.Bytes >= rules.MaxBytes {
		age = rules.MinAge
	}
	return min(ledger.CreatedAt, s.store.nowMillis()) + age.Milliseconds(), ledger.Entries > 0
}

// Trim drops the closed ledgers that end at or before the entry. The next checkpoint makes that durable.
func (s *Stream) Trim(before Seq) {
	canTrim := func() bool { return len(s.ledgers) > 1 && s.ledgers[0].End() <= before }
	s.changeIf(canTrim, func() {
		for canTrim() {
			s.store.reclaimDue.Store(true)
			s.trimmed = append(s.trimmed, s.ledgers[0])
			s.ledgers = slices.Delete(s.ledgers, 0, 1)
		}
	})
}

// changeIf waits for the group that is being written only if there is something to change.
func (s *Stream) changeIf(isNeeded func() bool, change func()) {
	s.mu.Lock()
	needed := isNeeded()
	s.mu.Unlock()
	if !needed {
		return
	}
	s.store.logMu.Lock()
	defer s.store.logMu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if isNeeded() {
		change()
		s.changes++
		s.store.dirty[s.id] = s
	}
}

func (s *Stream) startLedger(id, millis int64) {
	s.open().ClosedAt = millis
	s.ledgers = append(s.ledgers, &liveLedger{storedLedger: storedLedger{Ledger: s.open().next(id, millis)}})
}
