package metadb

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/damage"
)

// maxFullyChecked is the size of a file beyond which Open leaves the index's checksums to those who read it.
const maxFullyChecked = 8 << 20

// Options configures a database.
type Options struct {
	// MakeRoom is told why a commit failed, and reports whether it has freed space for another try.
	MakeRoom func(error) bool
	// BeforeCommit lets a test fail one, and SkipSync is for a file that need not outlive a power cut.
	BeforeCommit func() error
	SkipSync     bool
}

// DB is an open file.
type DB struct {
	options Options
	bolt    *bbolt.DB
	failure atomic.Pointer[error]
}

func openBolt(path string, options Options) (*bbolt.DB, error) {
	return bbolt.Open(path, 0o600, &bbolt.Options{
		Timeout:      time.Second,
		FreelistType: bbolt.FreelistMapType,
		NoStatistics: true,
		NoSync:       options.SkipSync,
		NoGrowSync:   options.SkipSync,
	})
}

// Create makes an empty file.
func Create(path string) error {
	bolt, err := openBolt(path, Options{})
	if err != nil {
		return err
	}
	return bolt.Close()
}

// Open checks a file, puts right what it can, and opens it. The report says what it found.
func Open(path string, options Options) (*DB, Report, error) {
	report, err := checkAndMend(path)
	if err != nil {
		return nil, report, err
	}
	bolt, err := openBolt(path, options)
	if err != nil {
		return nil, report, err
	}
	return &DB{options: options, bolt: bolt}, report, nil
}

func checkAndMend(path string) (report Report, err error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	var prefetcher sync.WaitGroup
	prefetcher.Go(func() { prefetch(file) })
	in, err := inspect(file, nil)
	prefetcher.Wait()
	if err != nil {
		return report, err
	}
	if len(in.Broken) > 0 {
		first := in.Broken[:min(len(in.Broken), 3)]
		return in.Report, fmt.Errorf("%w: %s", damage.ErrCorrupt, strings.Join(first, "; "))
	}
	for _, p := range in.mended {
		if _, err := file.WriteAt(p.data, int64(p.id)*in.pageSize); err != nil {
			return report, err
		}
	}
	if len(in.mended) > 0 {
		err = file.Sync()
	}
	return in.Report, err
}

// prefetch reads a file from front to back. An inspection jumps about in it, which is slow unless it is cached.
func prefetch(file *os.File) {
	_, _ = io.Copy(io.Discard, file) // The inspection meets the same failure.
}

// Close closes the file.
func (db *DB) Close() error { return db.bolt.Close() }

// Failure is why commits are refused, or nil.
func (db *DB) Failure() error {
	if failure := db.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// View reads a consistent state. It must not be called from within another transaction.
func (db *DB) View(read func(*Tx) error) error {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	return db.bolt.View(func(bolt *bbolt.Tx) error { return (&Tx{bolt: bolt}).run(read) })
}

// Update makes all of a change durable, or none of it. A change that writes nothing costs no I/O.
func (db *DB) Update(change func(*Tx) error) error {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	tx := new(Tx)
	isRetryable, err := db.update(tx, change)
	for isRetryable && db.options.MakeRoom != nil && db.options.MakeRoom(err) {
		// The change may have had other effects, so only its writes are repeated.
		isRetryable, err = db.update(new(Tx), func(again *Tx) error { return again.apply(tx.writes...) })
	}
	return err
}

func (db *DB) update(tx *Tx, change func(*Tx) error) (isRetryable bool, err error) {
	tx.bolt, err = db.bolt.Begin(true)
	if err != nil {
		return false, err
	}
	defer func() { _ = tx.bolt.Rollback() }() // It fails only after a commit.
	if err := tx.run(change); err != nil || len(tx.writes) == 0 {
		return false, err
	}
	if err := db.Failure(); err != nil {
		return false, err
	}
	id := tx.bolt.ID()
	if db.options.BeforeCommit != nil {
		err = db.options.BeforeCommit()
	}
	if err == nil {
		err = guard(tx.bolt.Commit)
	}
	if err == nil {
		return false, nil
	}
	if errors.Is(err, damage.ErrCorrupt) || db.mayHaveCommitted(id) {
		err = fmt.Errorf("the metadata takes no changes until the broker restarts: %w", err)
		db.failure.Store(&err)
		return false, err
	}
	return true, err
}

// mayHaveCommitted is true if only the last sync failed. bbolt then shows the change, and the disk may not have it.
func (db *DB) mayHaveCommitted(id int) bool {
	var current int
	err := db.bolt.View(func(bolt *bbolt.Tx) error {
		current = bolt.ID()
		return nil
	})
	return err != nil || current >= id
}

// CopyTo writes a copy of the file as it is when begun is called, which is always done once.
// A commit that grows the file waits for the copy.
func (db *DB) CopyTo(w io.Writer, begun func()) error {
	bolt, err := db.bolt.Begin(false)
	begun()
	if err != nil {
		return err
	}
	_, err = bolt.WriteTo(w)
	return errors.Join(err, bolt.Rollback())
}

// guard turns into an error the panic, or the fault in mapped memory, with which bbolt meets a damaged page.
func guard(use func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: a page of the metadata: %v", damage.ErrCorrupt, cause)
		}
	}()
	return use()
}
