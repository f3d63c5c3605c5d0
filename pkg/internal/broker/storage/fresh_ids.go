package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// A directory that is restored, copied or wiped does not know which ids its broker went on to give out, and clients and
// other clusters still have those. So where that matters, new ledgers are numbered from the time in microseconds,
// which no earlier counter can have reached.

// restoredFile has the time at which a backup was restored into the directory.
const restoredFile = "RESTORED"

func markRestored(dir string, now time.Time) error {
	text := strconv.FormatInt(now.UnixMicro(), 10) + "\n"
	return createWhole(
		filepath.Join(dir, restoredFile),
		func(path string) error { return writeFile(path, strings.NewReader(text)) },
	)
}

// readRestoredAt returns 0 for a directory that was never restored.
func readRestoredAt(dir string) (int64, error) {
	text, err := os.ReadFile(filepath.Join(dir, restoredFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	micros, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s should have the time of the restore, in microseconds since 1970: %w",
			restoredFile, err)
	}
	return micros, nil
}

// RestoredAt is when the store was restored from a backup, in microseconds, or 0. Other counters can go on from it too.
func (s *Store) RestoredAt() int64 { return s.restoredAt }

// UseFreshIDs makes the ledgers that start from now on have higher ids than any that an earlier run gave out.
func (s *Store) UseFreshIDs() { s.raiseLedgerIDs(s.openedAt) }

// UseFreshIDs makes the stream's next entries have higher ids than any that an earlier run gave out.
func (s *Stream) UseFreshIDs() {
	s.store.UseFreshIDs()
	s.ledgerFloor.Store(max(s.store.openedAt, s.store.restoredAt))
}

func (s *Store) raiseLedgerIDs(floor int64) {
	for {
		next := s.nextLedger.Load()
		if next >= floor || s.nextLedger.CompareAndSwap(next, floor) {
			return
		}
	}
}
