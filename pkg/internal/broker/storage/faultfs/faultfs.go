// Package faultfs is a seglog.FS in memory, for tests. It can fail any operation, and lose what was not synced.
package faultfs

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
)

// ErrInjected is for a hook to fail with.
var ErrInjected = errors.New("injected fault")

// FS is one directory. The zero value is not usable.
type FS struct {
	mu sync.Mutex
	// files is what a running program sees, and durable the names that a power cut leaves.
	files, durable map[string]*file
	hook           func(operation string) error
	capacity       int // 0 is no limit.
	bytesRead      int
}

// New returns an empty directory.
func New() *FS { return &FS{files: map[string]*file{}, durable: map[string]*file{}} }

// Intercept calls the hook before each operation that changes something. If it fails, so does the operation.
// The operations are create, remove, syncdir, write, allocate, truncate and sync.
func (fs *FS) Intercept(hook func(operation string) error) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.hook = hook
}

// BytesRead counts what has been read from all the files so far.
func (fs *FS) BytesRead() int {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.bytesRead
}

// Try shows the hook an operation, which may be one of the test's own. The hook may block, so it runs without the lock.
func (fs *FS) Try(operation string) error {
	fs.mu.Lock()
	hook := fs.hook
	fs.mu.Unlock()
	if hook == nil {
		return nil
	}
	return hook(operation)
}

func (fs *FS) change(operation string, do func()) error {
	if err := fs.Try(operation); err != nil {
		return err
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	do()
	return nil
}

// PowerCut returns what a disk might hold after one: all that was synced,
// and any of the sectors and sizes that were not.
func (fs *FS) PowerCut(random *rand.Rand) *FS {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	after := New()
	all := maps.Clone(fs.durable)
	maps.Copy(all, fs.files)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if isSettled := fs.durable[name] == fs.files[name]; isSettled || random.IntN(2) == 0 {
			data := all[name].torn(random)
			after.files[name] = &file{fs: after, data: data, synced: slices.Clone(data)}
		}
	}
	after.durable = maps.Clone(after.files)
	return after
}

// Clone returns what a kill would leave, once the kernel has written it out.
func (fs *FS) Clone() *FS {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	clone := New()
	for name, f := range fs.files {
		clone.files[name] = &file{fs: clone, data: slices.Clone(f.data), synced: slices.Clone(f.data)}
	}
	clone.durable = maps.Clone(clone.files)
	return clone
}

// Find returns where a text first stands in a file, or -1.
func (fs *FS) Find(name, text string) int {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return bytes.Index(fs.files[name].data, []byte(text))
}

// Flip changes bits of a file's byte, as a failing disk would.
func (fs *FS) Flip(name string, offset int, mask byte) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.files[name].data[offset] ^= mask
	fs.files[name].synced[offset] ^= mask
}

// Limit makes the disk hold only so many bytes, or any number if that is 0.
func (fs *FS) Limit(capacity int) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.capacity = capacity
}

// Bytes is the size of all the files.
func (fs *FS) Bytes() int {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.bytes()
}

// grow resizes a file unless that takes more than the disk holds.
func (fs *FS) grow(f *file, size int) error {
	if size > len(f.data) && fs.capacity > 0 && fs.bytes()+size-len(f.data) > fs.capacity {
		return syscall.ENOSPC
	}
	f.resize(max(len(f.data), size))
	return nil
}

func (fs *FS) bytes() (total int) {
	for _, f := range fs.files {
		total += len(f.data)
	}
	return total
}

// Open implements seglog.FS.
func (fs *FS) Open(name string) (seglog.File, error) {
	fs.mu.Lock()
	f := fs.files[name]
	fs.mu.Unlock()
	if f != nil {
		return f, nil
	}
	f = &file{fs: fs}
	if err := fs.change("create", func() { fs.files[name] = f }); err != nil {
		return nil, err
	}
	return f, nil
}

// Remove implements seglog.FS.
func (fs *FS) Remove(name string) error {
	var missing error
	err := fs.change("remove", func() {
		if fs.files[name] == nil {
			missing = os.ErrNotExist
		}
		delete(fs.files, name)
	})
	return errors.Join(err, missing)
}

// List implements seglog.FS.
func (fs *FS) List() ([]string, error) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return slices.Sorted(maps.Keys(fs.files)), nil
}

// Sync implements seglog.FS.
func (fs *FS) Sync() error { return fs.change("syncdir", func() { fs.durable = maps.Clone(fs.files) }) }

type file struct {
	fs           *FS
	data, synced []byte
}

func (f *file) torn(random *rand.Rand) []byte {
	const sector = 64
	size := []int{len(f.synced), len(f.data)}[random.IntN(2)]
	data := make([]byte, size)
	copy(data, f.synced)
	for at := 0; at < min(size, len(f.data)); at += sector {
		if random.IntN(2) == 0 {
			copy(data[at:], f.data[at:min(at+sector, len(f.data))])
		}
	}
	return data
}

func (f *file) ReadAt(buf []byte, offset int64) (int, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	f.fs.bytesRead += len(buf)
	if n := copy(buf, f.data[min(int(offset), len(f.data)):]); n < len(buf) {
		return n, io.EOF
	}
	return len(buf), nil
}

func (f *file) WriteAt(buf []byte, offset int64) (int, error) {
	var full error
	err := f.fs.change("write", func() {
		full = f.fs.grow(f, int(offset)+len(buf))
		if full == nil {
			copy(f.data[offset:], buf)
		}
	})
	if err = errors.Join(err, full); err != nil {
		return 0, err
	}
	return len(buf), nil
}

func (f *file) resize(size int) {
	f.data = append(f.data[:min(size, len(f.data))], make([]byte, max(size-len(f.data), 0))...)
}

func (f *file) Size() (int64, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	return int64(len(f.data)), nil
}

func (f *file) Allocate(size int64) error {
	var full error
	err := f.fs.change("allocate", func() { full = f.fs.grow(f, int(size)) })
	return errors.Join(err, full)
}

func (f *file) Truncate(size int64) error {
	return f.fs.change("truncate", func() { f.resize(int(size)) })
}

func (f *file) Sync() error { return f.fs.change("sync", func() { f.synced = slices.Clone(f.data) }) }

func (f *file) Close() error { return nil }

func (f *file) Evict() {}
