package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

const (
	// scratchPrefix is followed by the digits that os.MkdirTemp chooses.
	scratchPrefix  = "pulsarkit-run-"
	scratchLock    = "run.lock"
	keptLogPattern = "pulsarkit-broker-*.log"
)

// scratch is the temporary directory of a run.
// Whoever holds its lock owns it: the run, or else one that clears it away.
type scratch struct {
	dir  string
	lock *flock.Flock
}

// newScratch tries again if another run has taken the new directory for an abandoned one, before it was locked.
func newScratch() (*scratch, error) {
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	for {
		dir, err := os.MkdirTemp(parent, scratchPrefix)
		if err != nil {
			return nil, fmt.Errorf("create a temporary directory: %w", err)
		}
		s, err := claimScratch(dir)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("lock the temporary directory: %w", err), os.RemoveAll(dir))
		}
		if s != nil {
			return s, nil
		}
	}
}

// claimScratch returns nil if the directory is another's, or gone.
func claimScratch(dir string) (*scratch, error) {
	lock := flock.New(filepath.Join(dir, scratchLock), flock.SetPermissions(0o600))
	isLocked, err := lock.TryLock()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if !isLocked {
		return nil, err
	}
	// The last owner may have deleted the file between our opening and our locking it.
	locked, lockedErr := lock.Stat()
	named, namedErr := os.Stat(lock.Path())
	if lockedErr != nil || namedErr != nil || !os.SameFile(locked, named) {
		return nil, errors.Join(lockedErr, lock.Unlock())
	}
	return &scratch{dir: dir, lock: lock}, nil
}

func (s *scratch) path(name string) string { return filepath.Join(s.dir, name) }

// keep moves a log out of the directory.
func (s *scratch) keep(log string) (string, error) {
	kept, err := os.CreateTemp(filepath.Dir(s.dir), keptLogPattern)
	if err == nil {
		err = errors.Join(kept.Close(), os.Rename(log, kept.Name()))
	}
	if err != nil {
		return "", fmt.Errorf("keep the broker's log: %w", err)
	}
	return kept.Name(), nil
}

// remove deletes the lock last, and after that only an empty directory, so it never deletes a later owner's files.
func (s *scratch) remove() error {
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return s.lock.Unlock()
	}
	for _, entry := range entries {
		if entry.Name() != scratchLock {
			err = errors.Join(err, os.RemoveAll(s.path(entry.Name())))
		}
	}
	isStillThere := os.Remove(s.lock.Path()) != nil
	err = errors.Join(err, s.lock.Unlock())
	if isStillThere {
		_ = os.Remove(s.lock.Path()) // Windows deletes no open file. If it is open again, that run clears it away.
	}
	_ = os.Remove(s.dir) // So does one that has just put a new lock into it.
	if err != nil {
		return fmt.Errorf("delete the temporary directory: %w", err)
	}
	return nil
}

// sweepOthers deletes the directories of this user's runs that were killed. What it cannot delete is left to the next.
func (s *scratch) sweepOthers() {
	parent := filepath.Dir(s.dir)
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		digits, isScratch := strings.CutPrefix(entry.Name(), scratchPrefix)
		if !isScratch || digits == "" || strings.Trim(digits, "0123456789") != "" {
			continue
		}
		dir := filepath.Join(parent, entry.Name())
		info, err := entry.Info()
		if dir == s.dir || err != nil || !info.IsDir() || !isOwn(info) {
			continue
		}
		if abandoned, _ := claimScratch(dir); abandoned != nil {
			_ = abandoned.remove()
		}
	}
}
