package storage

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/damage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/metadb"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
)

var (
	// ErrCorrupt marks damage to data that was synced.
	ErrCorrupt = damage.ErrCorrupt
	// ErrClosed marks a write to a store that is closed, or to a stream that is deleted.
	ErrClosed = errors.New("the log is closed")
)

// Options configures a store.
type Options struct {
	Now      func() time.Time
	Logger   *slog.Logger
	Rollover Rollover
	// BurstInterval is the least average time between the syncs of a producer that sends in bursts.
	BurstInterval time.Duration
	// Scratch skips the syncs. It is for a directory that the process has made, and that is deleted when that ends.
	Scratch bool
	// CountMessages says how many messages an entry holds. Without it, each holds one.
	CountMessages func(data []byte) int32

	// Tests set these.
	FS              seglog.FS
	SegmentSize     uint32
	CheckpointBytes int
	BeforeCommit    func() error
	SkipSync        bool // of the metadata
}

// Store is an open data directory. Its caller holds the directory's lock.
type Store struct {
	options    Options
	db         *metadb.DB
	log        *seglog.Log
	nextLedger atomic.Int64
	// The times are in microseconds.
	openedAt, restoredAt int64
	found                metadb.Report
	full                 atomic.Pointer[error] // It changes under logMu.
	backups              atomic.Int32          // While any runs, no segment is removed.
	reclaimDue           atomic.Bool           // Something has been trimmed or deleted since space was last reclaimed.

	commitMu sync.Mutex // Held across each bbolt commit and what follows from it in memory.
	root     root

	logMu          sync.Mutex // Held from writing a group until the streams have it.
	dirty          map[StreamID]*Stream
	unindexedBytes int

	streamsMu     sync.Mutex
	streams       map[StreamID]*Stream
	closedUnsaved int

	queueMu sync.Mutex
	queue   []pendingAppend
	takes   uint64 // How often the writer has emptied the queue.

	nextBurstSync time.Time // It belongs to the writer goroutine.
	closing       bool

	queued, loneQueued, checkpointDue chan struct{}
	workers                           sync.WaitGroup

	// deferredMu is a leaf. It guards the changes that wait for a checkpoint.
	deferredMu sync.Mutex
	deferred   []func(*Tx) error
}

func newStore(dir string, options Options) *Store {
	options.SegmentSize = cmp.Or(options.SegmentSize, 64<<20)
	options.CheckpointBytes = cmp.Or(options.CheckpointBytes, 16<<20)
	if options.FS == nil {
		options.FS = seglog.Dir(filepath.Join(dir, logDir))
	}
	if options.Scratch {
		options.FS = unsyncedDir{options.FS}
		options.SkipSync = true
		options.BurstInterval = 0
	}
	return &Store{
		options: options, dirty: map[StreamID]*Stream{}, streams: map[StreamID]*Stream{},
		queued: make(chan struct{}, 1), loneQueued: make(chan struct{}, 1), checkpointDue: make(chan struct{}, 1),
	}
}

// Open opens or creates a store, and recovers from a crash.
func Open(dir string, options Options) (*Store, error) {
	s := newStore(dir, options)
	if err := s.open(dir); errors.Is(err, ErrCorrupt) {
		return nil, fmt.Errorf(
			"open %s: %w; `pulsar-daemon verify` says what that costs, and `pulsar-daemon repair` mends it",
			dir, err,
		)
	} else if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	if err := s.log.CheckReserve(); err != nil {
		_ = s.noteFull(err) // It has been logged, and appends return it.
	}
	if s.unindexedBytes > 0 {
		signal(s.checkpointDue) // Recovery has dropped the seal that vouched for the last group.
	}
	s.workers.Go(s.runWriter)
	s.workers.Go(s.runCheckpointer)
	return s, nil
}

func (s *Store) open(dir string) (err error) {
	if s.options.Scratch {
		err = prepareScratch(dir)
	} else {
		err = prepare(dir, s.options.FS)
	}
	if err != nil {
		return err
	}
	s.openedAt = s.options.Now().UnixMicro()
	s.restoredAt, err = readRestoredAt(dir)
	if err != nil {
		return err
	}
	s.db, s.found, err = metadb.Open(filepath.Join(dir, metaFile), metadb.Options{
		MakeRoom: s.makeRoom, BeforeCommit: s.options.BeforeCommit, SkipSync: s.options.SkipSync,
	})
	if err != nil {
		return fmt.Errorf("%s: %w", metaFile, err)
	}
	if err := s.recover(); err != nil {
		return errors.Join(err, s.db.Close())
	}
	return nil
}

// FoundAtOpen returns the records in which Open put a flipped bit right, and those that it could not.
// The zero Key stands for the store's own.
func (s *Store) FoundAtOpen() (mended, damaged []Key) {
	shown := func(keys []Key) (list []Key) {
		for _, key := range keys {
			if isOwn(key) {
				key = Key{}
			}
			list = append(list, key)
		}
		return list
	}
	return shown(s.found.Mended), shown(s.found.Damaged)
}

func (s *Store) recover() error {
	err := s.View(func(tx *Tx) error {
		_, err := tx.getFixed(rootKey(), &s.root)
		return err
	})
	if err != nil {
		return err
	}
	s.nextLedger.Store(max(s.root.NextLedger, s.restoredAt))
	s.log, err = seglog.Open(s.options.FS, s.options.SegmentSize, s.root.Checkpoint, s.replay)
	return err
}

func (s *Store) replay(at seglog.Location, body []byte, flaw seglog.Flaw) error {
	if flaw == seglog.Unreadable {
		return fmt.Errorf("%w: the records at %s", ErrCorrupt, at.Position)
	}
	head, err := parseRecord(body)
	if err != nil || head.kind != entryRecord { // The others count only once the index points at them.
		return err
	}
	stream, err := s.Stream(head.stream)
	if errors.Is(err, errNoStream) {
		return nil
	} else if err != nil {
		return err
	}
	defer stream.Close()
	if end := stream.End(); head.seq != end {
		return fmt.Errorf("%w: stream %d has entry %d where %d belongs", ErrCorrupt, head.stream, head.seq, end)
	}
	if flaw != seglog.Intact { // It keeps its place, and reading it fails.
		s.options.Logger.Error("a stored entry is damaged",
			"topic", stream.owner, "entry", head.id.String(), "at", at.String())
	}
	s.nextLedger.Store(max(s.nextLedger.Load(), head.id.Ledger+1))
	s.publish(stream, head, at, s.countMessages(body[recordHeadSize:]))
	return nil
}

// Close answers every queued append, indexes the log and closes the files.
func (s *Store) Close() error {
	s.queueMu.Lock()
	s.closing = true
	s.queueMu.Unlock()
	signal(s.queued)
	s.workers.Wait()
	return errors.Join(s.Checkpoint(), s.log.Close(), s.db.Close())
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func (s *Store) nowMillis() int64 { return s.options.Now().UnixMilli() }

func (s *Store) newLedgerID() int64 { return s.nextLedger.Add(1) - 1 }

// ReleaseMemory takes the pages of the metadata out of the process's memory. They are read again when they are needed.
func (s *Store) ReleaseMemory() { s.db.ReleaseMemory() }

// Health fails if the store takes no writes, or if the metadata cannot be read.
func (s *Store) Health() error {
	s.logMu.Lock()
	failure := s.log.Failure()
	s.logMu.Unlock()
	return errors.Join(failure, s.db.Failure(), s.CheckRoom(), s.View(func(tx *Tx) error {
		_, err := tx.meta.Get(rootKey())
		return err
	}))
}
