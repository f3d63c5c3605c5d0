package seglog

import (
	"errors"
	"os"
	"path/filepath"
)

// ReadOnlyDir is a directory on disk that is only read, and so may be on a read-only mount.
type ReadOnlyDir string

// Open implements FS. It creates no file, and the file cannot be written.
func (d ReadOnlyDir) Open(name string) (File, error) {
	file, err := os.Open(filepath.Join(string(d), name))
	if err != nil {
		return nil, err
	}
	return diskFile{file}, nil
}

// Remove implements FS, and always fails.
func (ReadOnlyDir) Remove(string) error { return errors.ErrUnsupported }

// List implements FS.
func (d ReadOnlyDir) List() ([]string, error) { return Dir(d).List() }

// Sync implements FS. There is no change to make durable.
func (ReadOnlyDir) Sync() error { return nil }
