package metadb

import (
	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// ReleaseMemory takes the pages that have been read out of the process's memory. They stay in the system's cache.
func (db *DB) ReleaseMemory() {
	// The transaction keeps the file from being mapped elsewhere meanwhile.
	// A failure only leaves the pages where they are.
	_ = db.bolt.View(func(tx *bbolt.Tx) error {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, db.bolt.Info().Data, uintptr(tx.Size()), unix.MADV_DONTNEED)
		return nil
	})
}
