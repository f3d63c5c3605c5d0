package seglog

import (
	"errors"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// writePiece is how much of a large write the disk is given to start on while the rest is still being copied.
const writePiece = 256 << 10

func (f diskFile) WriteAt(data []byte, offset int64) (written int, err error) {
	for piece := range slices.Chunk(data, writePiece) {
		at := offset + int64(written)
		n, err := f.File.WriteAt(piece, at)
		written += n
		if err != nil {
			return written, err
		}
		if written < len(data) {
			// It does not wait, so a failure is left for Sync to report.
			_ = unix.SyncFileRange(int(f.Fd()), at, int64(n), unix.SYNC_FILE_RANGE_WRITE)
		}
	}
	return written, nil
}

func (f diskFile) Evict() { _ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) } // It is only advice.

func (f diskFile) Allocate(size int64) error {
	err := f.call("fallocate", func(fd int) error { return syscall.Fallocate(fd, 0, 0, size) })
	if errors.Is(err, errors.ErrUnsupported) {
		return f.Truncate(size)
	}
	return err
}

func (f diskFile) Sync() error { return f.call("fdatasync", syscall.Fdatasync) }

func (f diskFile) call(name string, call func(fd int) error) error {
	for {
		if err := call(int(f.Fd())); err == nil {
			return nil
		} else if !errors.Is(err, syscall.EINTR) {
			return &os.PathError{Op: name, Path: f.Name(), Err: err}
		}
	}
}
