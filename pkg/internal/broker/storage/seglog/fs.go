package seglog

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
)

// FS is the directory that holds the segments. Tests put one in its place that fails, or forgets unsynced data.
type FS interface {
	// Open opens a file for reading and writing, and creates it if it is missing.
	Open(name string) (File, error)
	Remove(name string) error
	List() ([]string, error)
	// Sync makes creations and removals durable.
	Sync() error
}

// File is one segment.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	// Allocate reserves disk space up to the size. The new bytes read as zeros.
	Allocate(size int64) error
	Truncate(size int64) error
	// Sync makes the data and the size durable.
	Sync() error
	// Evict lets the system drop what it has cached of the synced data.
	Evict()
}

// Dir is a directory on disk.
type Dir string

// Open implements FS.
func (d Dir) Open(name string) (File, error) {
	file, err := os.OpenFile(filepath.Join(string(d), name), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return diskFile{file}, nil
}

// Remove implements FS.
func (d Dir) Remove(name string) error { return os.Remove(filepath.Join(string(d), name)) }

// List implements FS. A directory that is gone has no files.
func (d Dir) List() ([]string, error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// Sync implements FS.
func (d Dir) Sync() error {
	if runtime.GOOS == "windows" {
		return nil // A directory cannot be flushed there; NTFS journals its entries.
	}
	dir, err := os.Open(string(d))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

type diskFile struct{ *os.File }

func (f diskFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
