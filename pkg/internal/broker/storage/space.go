package storage

import (
	"errors"
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
)

// ErrFull marks an append that was refused for lack of space.
var ErrFull = errors.New("the broker's disk is full")

// appendToLog leaves a full disk alone until CheckRoom finds space, so that producers do not take what deletions need.
// The caller holds logMu.
func (s *Store) appendToLog(group *seglog.Group) ([]seglog.Location, error) {
	if full := s.full.Load(); full != nil {
		return nil, *full
	}
	locations, err := s.log.Append(group)
	if seglog.IsNoSpace(err) && s.log.Failure() == nil {
		err = s.noteFull(err)
	}
	return locations, err
}

func (s *Store) noteFull(cause error) error {
	err := fmt.Errorf("%w, so it stores no messages until there is space: %w", ErrFull, cause)
	if s.full.Swap(&err) == nil {
		s.options.Logger.Error("the disk is full; publishes are refused until there is space", "error", cause)
	}
	return err
}

// makeRoom spends some of the reserve for a commit that has failed.
func (s *Store) makeRoom(cause error) bool {
	if !seglog.IsNoSpace(cause) || s.log == nil {
		return false
	}
	s.logMu.Lock()
	defer s.logMu.Unlock()
	_ = s.noteFull(cause)
	return s.log.SpendReserve(cause)
}

// IsFull reports whether appends are refused for lack of space.
func (s *Store) IsFull() bool { return s.full.Load() != nil }

// CheckRoom returns ErrFull while the disk is full, and lets appends in again once it is not.
func (s *Store) CheckRoom() error {
	if !s.IsFull() {
		return nil
	}
	s.commitMu.Lock() // Looking for space takes all there is for a moment.
	defer s.commitMu.Unlock()
	s.logMu.Lock()
	defer s.logMu.Unlock()
	if err := s.log.CheckRoom(); err != nil {
		return s.noteFull(err)
	}
	if s.full.Swap(nil) != nil {
		s.options.Logger.Info("the disk has space again")
	}
	return nil
}
