package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// Reading keeps holders out of a directory while its files are read. It writes nothing, so the directory may be
// read-only, and any number of processes may read at once.
type Reading struct {
	dir string
	// lock is nil if the directory has no lock file, as a copy may not.
	lock *flock.Flock
}

// TryRead returns nil if a process holds the directory.
func TryRead(dir string) (*Reading, error) {
	lock := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDONLY))
	isLocked, err := lock.TryRLock()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return &Reading{dir: dir}, nil
	case err != nil:
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	case !isLocked:
		return nil, nil
	}
	return &Reading{dir: dir, lock: lock}, nil
}

// AwaitRead waits for the holder to leave, and returns a *BusyError if it does not.
func AwaitRead(ctx context.Context, dir string, patience time.Duration) (*Reading, error) {
	return await(ctx, dir, patience, TryRead)
}

// Release lets holders in again. It fails if one may have changed the files, for want of a lock file to keep it out.
func (r *Reading) Release() error {
	if r.lock != nil {
		return r.lock.Unlock()
	}
	if _, err := os.Stat(filepath.Join(r.dir, lockFile)); err == nil {
		return fmt.Errorf("a broker opened %s while it was read: try again", r.dir)
	}
	return nil
}
