package storage

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
)

// streamSnapshot is a changed stream as it was at the checkpoint's position.
type streamSnapshot struct {
	stream  *Stream
	ledgers []ledgerSnapshot
	changes uint64
	trimmed []uint64 // The heads of the chains to delete.
}

type ledgerSnapshot struct {
	live   *liveLedger
	stored storedLedger
	tail   []seglog.Location
	counts []int32
}

func (s *Store) runCheckpointer() {
	for range s.checkpointDue {
		if err := s.Checkpoint(); err != nil {
			s.options.Logger.Error("checkpoint failed; the next one covers its entries", "error", err)
		}
	}
}

// Checkpoint indexes everything that is in the log, and makes rolls and trims durable.
func (s *Store) Checkpoint() error {
	s.commitMu.Lock()
	defer s.commitMu.Unlock()
	return s.checkpoint()
}

// UpdateAtCheckpoint makes a change in the commit of the next checkpoint, and so at Close at the latest.
// It is for what may be lost: a crash drops the change, and so does a checkpoint that fails. It takes only a leaf lock.
func (s *Store) UpdateAtCheckpoint(change func(*Tx) error) {
	s.deferredMu.Lock()
	defer s.deferredMu.Unlock()
	s.deferred = append(s.deferred, change)
}

func (s *Store) takeDeferred() []func(*Tx) error {
	s.deferredMu.Lock()
	defer s.deferredMu.Unlock()
	changes := s.deferred
	s.deferred = nil
	return changes
}

func (s *Store) checkpoint() error {
	deferred := s.takeDeferred()
	s.logMu.Lock()
	position := s.log.End()
	dirty := s.dirty
	s.dirty = map[StreamID]*Stream{}
	s.unindexedBytes = 0
	var snapshots []streamSnapshot
	for _, id := range slices.Sorted(maps.Keys(dirty)) {
		if snapshot, ok := dirty[id].snapshot(); ok {
			snapshots = append(snapshots, snapshot)
		}
	}
	s.logMu.Unlock()
	if len(snapshots) == 0 && len(deferred) == 0 && position == s.root.Checkpoint {
		s.dropSaved(nil)
		return nil
	}
	err := s.commit(func(tx *Tx) error {
		tx.root.Checkpoint = position
		for _, snapshot := range snapshots {
			if err := snapshot.save(tx); err != nil {
				return err
			}
		}
		for _, change := range deferred {
			if err := change(tx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		s.logMu.Lock()
		maps.Copy(s.dirty, dirty)
		s.logMu.Unlock()
		return fmt.Errorf("checkpoint: %w", err)
	}
	s.dropSaved(snapshots)
	return nil
}

func (s *Stream) snapshot() (streamSnapshot, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	snapshot := streamSnapshot{stream: s, changes: s.changes}
	for _, ledger := range s.ledgers {
		snapshot.ledgers = append(
			snapshot.ledgers,
			ledgerSnapshot{ledger, ledger.storedLedger, ledger.tail, ledger.tailCounts},
		)
	}
	for _, ledger := range s.trimmed {
		snapshot.trimmed = append(snapshot.trimmed, ledger.Head)
	}
	return snapshot, !s.deleted
}

func (snapshot streamSnapshot) save(tx *Tx) error {
	stream := snapshot.stream
	for _, head := range snapshot.trimmed {
		if err := tx.deleteBlocks(head); err != nil {
			return err
		}
	}
	stored := make([]storedLedger, len(snapshot.ledgers))
	for i, ledger := range snapshot.ledgers {
		stored[i] = ledger.stored
		if len(ledger.tail) == 0 {
			continue
		}
		links, err := tx.extendChain(ledger.stored, ledger.tail, ledger.counts)
		if err != nil {
			return err
		}
		stored[i].Head = links[len(links)-1].Block
		tx.afterCommit = append(tx.afterCommit, func() { stream.indexed(ledger.live, links) })
	}
	tx.afterCommit = append(tx.afterCommit, func() {
		stream.mu.Lock()
		defer stream.mu.Unlock()
		stream.savedChanges = snapshot.changes
		stream.trimmed = slices.Delete(stream.trimmed, 0, len(snapshot.trimmed))
	})
	return tx.putStream(stream.id, storedStream{stream.owner, stored})
}

// indexed moves the start of a ledger's tail into the new blocks.
// Readers may hold the old slices, so they are left alone.
func (s *Stream) indexed(ledger *liveLedger, links []link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	newest := links[len(links)-1]
	ledger.Head = newest.Block
	indexed := newest.end() - ledger.tailStart()
	ledger.tail = append([]seglog.Location(nil), ledger.tail[indexed:]...)
	ledger.tailCounts = append([]int32(nil), ledger.tailCounts[indexed:]...)
	if kept := ledger.links; kept != nil {
		if len(kept) > 0 && kept[len(kept)-1].First == links[0].First {
			kept = kept[:len(kept)-1]
		}
		ledger.links = slices.Concat(kept, links)
	}
}
