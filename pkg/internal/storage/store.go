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

	"go.etcd.io/bbolt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/storage/seglog"
)

var (
	// ErrCorrupt marks damage to data that was synced.
	ErrCorrupt = seglog.ErrCorrupt
	// ErrClosed marks a write to a store that is closed, or to a stream that is deleted.
	ErrClosed = errors.New("the log is closed")
)

// Options configures a store.
type Options struct {
	Now      func() time.Time
	Logger   *slog.Logger
	Rollover Rollover

	// Tests set these.
	FS              seglog.FS
	SegmentSize     uint32
	CheckpointBytes int
	BeforeCommit    func() error
}

// Store is an open data directory. Its caller holds the directory's lock.
type Store struct {
	options    Options
	db         *bbolt.DB
	log        *seglog.Log
	nextLedger atomic.Int64

	commitMu sync.Mutex // Held across each bbolt commit and what follows from it in memory.
	root     root

	logMu          sync.Mutex // Held from writing a group until the streams have it.
	dirty          map[StreamID]*Stream
	unindexedBytes int

	streamsMu sync.Mutex
	streams   map[StreamID]*Stream

	queueMu sync.Mutex
	queue   []pendingAppend
	closing bool

	queued, checkpointDue chan struct{}
	workers               sync.WaitGroup
}

// Open opens or creates a store, and recovers from a crash.
func Open(dir string, options Options) (*Store, error) {
	options.SegmentSize = cmp.Or(options.SegmentSize, 64<<20)
	options.CheckpointBytes = cmp.Or(options.CheckpointBytes, 16<<20)
	if options.FS == nil {
		options.FS = seglog.Dir(filepath.Join(dir, logDir))
	}
	db, err := openDirectory(dir, options.FS)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	s := &Store{
		options: options, db: db, dirty: map[StreamID]*Stream{}, streams: map[StreamID]*Stream{},
		queued: make(chan struct{}, 1), checkpointDue: make(chan struct{}, 1),
	}
	if err := s.recover(); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", dir, err), db.Close())
	}
	s.workers.Go(s.runWriter)
	s.workers.Go(s.runCheckpointer)
	return s, nil
}

func (s *Store) recover() error {
	err := s.View(func(tx *Tx) error {
		_, err := tx.getFixed(rootBucket, rootKey, &s.root)
		return err
	})
	if err != nil {
		return err
	}
	s.nextLedger.Store(s.root.NextLedger)
	s.log, err = seglog.Open(s.options.FS, s.options.SegmentSize, s.root.Checkpoint, s.replay)
	return err
}

func (s *Store) replay(at seglog.Location, body []byte) error {
	head, err := parseRecord(body)
	if err != nil || head.kind == movedRecord { // A copy counts only once the index points at it.
		return err
	}
	stream, err := s.Stream(head.stream)
	if errors.Is(err, errNoStream) {
		return nil
	} else if err != nil {
		return err
	}
	if end := stream.End(); head.seq != end {
		return fmt.Errorf("%w: stream %d has entry %d where %d belongs", ErrCorrupt, head.stream, head.seq, end)
	}
	s.nextLedger.Store(max(s.nextLedger.Load(), head.id.Ledger+1))
	s.publish(stream, head, at)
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

// Health fails if the log has stopped taking writes, or if the metadata cannot be read.
func (s *Store) Health() error {
	s.logMu.Lock()
	failure := s.log.Failure()
	s.logMu.Unlock()
	return errors.Join(failure, s.View(func(tx *Tx) error {
		_, err := tx.get(rootBucket, rootKey)
		return err
	}))
}
