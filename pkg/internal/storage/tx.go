package storage

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"go.etcd.io/bbolt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/storage/seglog"
)

// The store's own buckets. Those of a Table have no leading dot.
const (
	rootBucket     = ".root"
	streamsBucket  = ".streams"
	linksBucket    = ".links"
	blocksBucket   = ".blocks"
	segmentsBucket = ".segments"

	rootKey = "root"
)

// root holds the counters, and the log position up to which the index is complete.
type root struct {
	LastStream StreamID
	LastBlock  uint64
	NextLedger int64
	Checkpoint seglog.Position
}

// Tx is a transaction on the metadata.
type Tx struct {
	store       *Store
	bolt        *bbolt.Tx
	root        root
	liveChanges map[uint32]int64
	afterCommit []func()
}

// View reads a consistent state. It must not be called from within another transaction.
func (s *Store) View(read func(*Tx) error) error {
	return s.db.View(func(bolt *bbolt.Tx) error { return read(&Tx{store: s, bolt: bolt}) })
}

// Update makes all of a change durable, or none of it.
func (s *Store) Update(change func(*Tx) error) error {
	s.commitMu.Lock()
	defer s.commitMu.Unlock()
	return s.commit(change)
}

func (s *Store) commit(change func(*Tx) error) error {
	tx := &Tx{store: s, root: s.root, liveChanges: map[uint32]int64{}}
	err := s.db.Update(func(bolt *bbolt.Tx) error {
		tx.bolt = bolt
		if err := change(tx); err != nil {
			return err
		}
		if err := tx.saveLiveBytes(); err != nil {
			return err
		}
		tx.root.NextLedger = s.nextLedger.Load()
		if err := tx.putFixed(rootBucket, rootKey, tx.root); err != nil || s.options.BeforeCommit == nil {
			return err
		}
		return s.options.BeforeCommit()
	})
	if err != nil {
		return err
	}
	s.root = tx.root
	for _, apply := range tx.afterCommit {
		apply()
	}
	return nil
}

// get returns nil if the key is missing. The bytes are valid only within the transaction.
func (tx *Tx) get(bucket, key string) ([]byte, error) {
	b := tx.bolt.Bucket([]byte(bucket))
	if b == nil {
		return nil, nil
	}
	stored := b.Get([]byte(key))
	if stored == nil {
		return nil, nil
	}
	return unseal(bucket, key, stored)
}

func (tx *Tx) put(bucket, key string, value []byte) error {
	b, err := tx.bolt.CreateBucketIfNotExists([]byte(bucket))
	if err != nil {
		return err
	}
	if bucket == linksBucket || bucket == blocksBucket {
		b.FillPercent = 1 // Their keys only grow.
	}
	sealed := binary.LittleEndian.AppendUint32(make([]byte, 0, 4+len(value)), valueSum(key, value))
	return b.Put([]byte(key), append(sealed, value...))
}

func (tx *Tx) delete(bucket, key string) error {
	if b := tx.bolt.Bucket([]byte(bucket)); b != nil {
		return b.Delete([]byte(key))
	}
	return nil
}

// getFixed and putFixed hold a value of fixed-size fields, little-endian.
func (tx *Tx) getFixed(bucket, key string, into any) (found bool, err error) {
	value, err := tx.get(bucket, key)
	if value == nil {
		return false, err
	}
	if _, err := binary.Decode(value, binary.LittleEndian, into); err != nil {
		return false, damaged(bucket, key)
	}
	return true, nil
}

func (tx *Tx) putFixed(bucket, key string, value any) error {
	encoded, err := binary.Append(nil, binary.LittleEndian, value)
	if err != nil {
		return err
	}
	return tx.put(bucket, key, encoded)
}

// valueSum covers the key too, so that a value is not taken for another's.
func valueSum(key string, value []byte) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli)
	return crc32.Update(crc32.Checksum([]byte(key), table), table, value)
}

func unseal(bucket, key string, stored []byte) ([]byte, error) {
	if len(stored) < 4 || binary.LittleEndian.Uint32(stored) != valueSum(key, stored[4:]) {
		return nil, damaged(bucket, key)
	}
	return stored[4:], nil
}

func damaged(bucket, key string) error {
	return fmt.Errorf("%w: the value of %q in %s", ErrCorrupt, key, bucket)
}

// numberKey sorts as the numbers do.
func numberKey[N ~uint32 | ~uint64](number N) string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(number)))
}
