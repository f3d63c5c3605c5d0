package functions

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

const (
	// maxLogBytes is the size at which a log takes the place of the one before it, and a new one begins.
	maxLogBytes = 10 << 20
	olderSuffix = ".1"
	// maxLogPiece bounds one answer to a reader.
	maxLogPiece = 1 << 20
)

// logFile is the path of an instance's log. The file is opened for each write, so nothing needs closing,
// and a user may delete it at any time.
type logFile string

func (w *Worker) logDirOf(name function.Name) string {
	return filepath.Join(w.options.LogDir, name.Namespace.Tenant, name.Namespace.Name, name.Local)
}

func (w *Worker) logOf(name function.Name, instance int) logFile {
	return logFile(filepath.Join(w.logDirOf(name), fmt.Sprintf("%s-%d.log", name.Local, instance)))
}

// removeLogs is for a new function, whose log should not begin with that of a deleted namesake.
func (w *Worker) removeLogs(name function.Name) error { return os.RemoveAll(w.logDirOf(name)) }

func (l logFile) Write(data []byte) (int, error) {
	path := string(l)
	info, err := os.Stat(path)
	if err != nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	} else if info.Size() >= maxLogBytes {
		// Windows renames no file while it is being read. The log then grows, and the next write tries again.
		_ = os.Rename(path, path+olderSuffix)
	}
	if err != nil {
		return 0, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	written, err := file.Write(data)
	return written, errors.Join(err, file.Close())
}

// read returns what follows an offset, and the next offset. One past the end is from before the log was replaced.
func (l logFile) read(offset int64) (piece []byte, next int64, err error) {
	piece, size, err := readFrom(string(l), offset)
	if err != nil || offset <= size {
		return piece, offset + int64(len(piece)), err
	}
	piece, _, err = readFrom(string(l)+olderSuffix, offset)
	if err != nil || len(piece) > 0 {
		return piece, offset + int64(len(piece)), err
	}
	return l.read(0)
}

// readFrom takes a missing file for an empty one.
func readFrom(path string, offset int64) (piece []byte, size int64, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	size, err = file.Seek(0, io.SeekEnd)
	if err == nil && offset < size {
		piece, err = io.ReadAll(io.NewSectionReader(file, offset, min(size-offset, maxLogPiece)))
	}
	return piece, size, errors.Join(err, file.Close())
}

// Log returns a piece of an instance's log, which is empty at its end, and the offset from which to go on.
func (w *Worker) Log(name function.Name, instance int, offset int64) (piece []byte, next int64, err error) {
	d, err := w.find(name)
	if err != nil {
		return nil, 0, err
	}
	if _, err := d.selected(Target{Name: name, Instance: &instance}); err != nil {
		return nil, 0, err
	}
	return w.logOf(name, instance).read(offset)
}
