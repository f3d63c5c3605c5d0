package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// ErrBusy says that no space can be reclaimed while a snapshot is open.
var ErrBusy = errors.New("a backup is running")

// isWorthEmptying bounds the copying: each byte that is copied frees at least three. A full disk settles for a third.
func (s *Store) isWorthEmptying(live, size int64) bool {
	return live <= size/4 || s.IsFull() && live <= size/4*3
}

// Reclaim gives back the space of trimmed and deleted entries. It removes every dead segment, and copies the survivors
// out of at most one that is mostly dead. It reports whether another call would find more to do.
func (s *Store) Reclaim() (more bool, err error) {
	s.commitMu.Lock()
	defer s.commitMu.Unlock()
	if s.backups.Load() > 0 {
		return false, ErrBusy
	}
	// What is dead already goes even if there is no space for a checkpoint or a new segment.
	err = errors.Join(s.checkpoint(), s.retireActiveSegment())
	if s.db.Failure() != nil {
		return false, err // The disk may have an older index, which needs what this one does not.
	}
	type use struct {
		segment uint32
		live    int64
	}
	var sparse []use
	for _, segment := range s.log.Segments() {
		if segment >= s.root.Checkpoint.Segment {
			break // The index does not cover it yet.
		}
		live, size, failure := s.usage(segment)
		if failure == nil && live == 0 {
			failure = s.log.Remove(segment)
		} else if failure == nil && s.isWorthEmptying(live, size) {
			sparse = append(sparse, use{segment, live})
		}
		err = errors.Join(err, reclaimFailed(segment, failure))
	}
	// A segment that cannot be emptied does not keep the others from it.
	slices.SortStableFunc(sparse, func(a, b use) int { return cmp.Compare(a.live, b.live) })
	for i, c := range sparse {
		failure := s.evacuate(c.segment)
		if err = errors.Join(err, reclaimFailed(c.segment, failure)); !errors.Is(failure, ErrCorrupt) {
			return failure == nil && i < len(sparse)-1, err
		}
	}
	return false, err
}

// ExpectGarbage makes the next ReclaimIfDue look for dead segments, such as a crash may have left.
func (s *Store) ExpectGarbage() { s.reclaimDue.Store(true) }

// ReclaimIfDue calls Reclaim while there is more to do, if anything has been trimmed or deleted, or the disk is full.
func (s *Store) ReclaimIfDue(ctx context.Context) (err error) {
	more := s.reclaimDue.Swap(false) || s.IsFull()
	for more && ctx.Err() == nil {
		more, err = s.Reclaim()
	}
	if errors.Is(err, ErrBusy) {
		s.reclaimDue.Store(true)
		return nil
	}
	if s.CheckRoom() != nil {
		return nil // That has been logged once, and would otherwise fill the broker's log.
	}
	return err
}

// FindRoom is CheckRoom that first reclaims the space that a deletion has just freed.
func (s *Store) FindRoom() error {
	if s.IsFull() && s.reclaimDue.Load() {
		_ = s.ReclaimIfDue(context.Background()) // What it has failed at, CheckRoom reports.
	}
	return s.CheckRoom()
}

func reclaimFailed(segment uint32, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("reclaim space in segment %d: %w", segment, cause)
}

func (s *Store) usage(segment uint32) (live, size int64, err error) {
	err = s.View(func(tx *Tx) (err error) {
		live, err = tx.liveBytes(segment)
		return err
	})
	if err != nil || live == 0 {
		return 0, 0, err
	}
	size, err = s.log.Size(segment)
	return live, size, err
}

// retireActiveSegment starts a new segment if the active one is worth emptying.
func (s *Store) retireActiveSegment() error {
	end := s.root.Checkpoint
	if end.Offset < s.options.SegmentSize/64 {
		return nil
	}
	if live, _, err := s.usage(end.Segment); err != nil || !s.isWorthEmptying(live, int64(end.Offset)) {
		return err
	}
	s.logMu.Lock()
	var err error
	if s.log.End().Segment == end.Segment {
		for err = s.log.Roll(); s.log.SpendReserve(err); {
			err = s.log.Roll()
		}
	}
	s.logMu.Unlock()
	if err != nil {
		return err
	}
	return s.checkpoint()
}
