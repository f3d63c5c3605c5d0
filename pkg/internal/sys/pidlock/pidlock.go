// Package pidlock is a file lock that says which process holds it.
//
// The operating system releases the lock when its process ends, however it ends, so a stale pid is never reported.
// But the pid is the holder's number in its own PID namespace. In another container it may name a stranger:
// whoever signals it calls Prove first.
package pidlock

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
)

// pidOffset leaves out the first byte, which Windows keeps others from reading while it is locked.
const pidOffset = 1

// ErrNotHolder says that the process which has that pid here does not hold the lock.
var ErrNotHolder = errors.New("it runs in another container or on another machine")

// Lock is a held lock.
type Lock struct{ file *flock.Flock }

// TryLock returns nil if the lock is held, or if Holder is looking at it just then.
func TryLock(path string) (*Lock, error) {
	file := flock.New(path, flock.SetPermissions(0o600))
	if isLocked, err := file.TryLock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	} else if !isLocked {
		return nil, nil
	}
	if err := writePID(path); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), file.Unlock())
	}
	return &Lock{file}, nil
}

func writePID(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(fmt.Appendf(nil, "%-10d\n", os.Getpid()), pidOffset)
	return errors.Join(err, file.Close())
}

// Unlock releases the lock. The file stays: removing it would let two processes lock two files of one name.
func (l *Lock) Unlock() error { return l.file.Unlock() }

// Holder reports whether the lock is held, and by which process.
// The pid is 0 in the moment before a first holder writes it.
func Holder(path string) (pid int, isHeld bool, err error) {
	probe := flock.New(path, flock.SetFlag(os.O_RDONLY))
	isFree, err := probe.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false, nil
	} else if err != nil {
		return 0, false, fmt.Errorf("inspect %s: %w", path, err)
	}
	if isFree {
		return 0, false, probe.Unlock()
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, true, err
	}
	text, err := io.ReadAll(io.NewSectionReader(file, pidOffset, 16))
	pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
	return pid, true, errors.Join(err, file.Close())
}
