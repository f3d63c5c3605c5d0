package daemon

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
)

// saveBaseline archives the data that a held directory has from before the run, which a reset must not cost.
// It returns what puts that data back, or nil if there is none.
func saveBaseline(dir, archive string) (restore func() error, err error) {
	if storage.CheckExists(dir) != nil {
		return nil, nil // Opening it will say if more is wrong than that it is empty.
	}
	snapshot, err := storage.SnapshotOf(dir, time.Now())
	if err != nil {
		return nil, fmt.Errorf("copy the data for resets: %w", err)
	}
	file, err := os.OpenFile(archive, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = errors.Join(snapshot.Archive(file), file.Close())
	}
	if err != nil {
		return nil, fmt.Errorf("copy the data for resets: %w", err)
	}
	return func() error {
		file, err := os.Open(archive)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }() // It was only read.
		if err := storage.Wipe(dir); err != nil {
			return err
		}
		return storage.Restore(dir, bufio.NewReader(file), time.Now())
	}, nil
}
