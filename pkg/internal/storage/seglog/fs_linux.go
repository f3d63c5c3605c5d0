package seglog

import (
	"errors"
	"os"
	"syscall"
)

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
