package storage

import (
	"encoding/binary"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/metadb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
)

// The store's own tables. The name of a Table starts with a letter.
const (
	rootTable     = ".root"
	streamsTable  = ".streams"
	segmentsTable = ".segments"
	linksTable    = metadb.IndexMark + "l"
	blocksTable   = metadb.IndexMark + "b"
	countsTable   = metadb.IndexMark + "c"
)

// Key names a record of the metadata.
type Key = metadb.Key

func rootKey() Key { return Key{Table: rootTable} }

// numberKey sorts as the numbers do.
func numberKey[N ~uint32 | ~uint64](table string, number N) Key {
	return Key{Table: table, Name: string(binary.BigEndian.AppendUint64(nil, uint64(number)))}
}

func numberIn(name string) uint64 { return binary.BigEndian.Uint64([]byte(name)) }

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
	meta        *metadb.Tx
	root        root
	liveChanges map[uint32]int64
	afterCommit []func()
}

// View reads a consistent state. It must not be called from within another transaction.
func (s *Store) View(read func(*Tx) error) error {
	return s.db.View(func(meta *metadb.Tx) error { return read(&Tx{store: s, meta: meta}) })
}

// Update makes all of a change durable, or none of it.
func (s *Store) Update(change func(*Tx) error) error {
	s.commitMu.Lock()
	defer s.commitMu.Unlock()
	return s.commit(change)
}

func (s *Store) commit(change func(*Tx) error) error {
	tx := &Tx{store: s, root: s.root, liveChanges: map[uint32]int64{}}
	err := s.db.Update(func(meta *metadb.Tx) error {
		tx.meta = meta
		if err := change(tx); err != nil || !meta.HasWritten() && tx.root == s.root {
			return err
		}
		if err := tx.saveLiveBytes(); err != nil {
			return err
		}
		tx.root.NextLedger = s.nextLedger.Load()
		return tx.putFixed(rootKey(), tx.root)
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

// getFixed and putFixed hold a value of fixed-size fields, little-endian.
func (tx *Tx) getFixed(key Key, into any) (found bool, err error) {
	value, err := tx.meta.Get(key)
	if value == nil {
		return false, err
	}
	if _, err := binary.Decode(value, binary.LittleEndian, into); err != nil {
		return false, key.Damaged()
	}
	return true, nil
}

func (tx *Tx) putFixed(key Key, value any) error {
	encoded, err := binary.Append(nil, binary.LittleEndian, value)
	if err != nil {
		return err
	}
	return tx.meta.Put(key, encoded)
}
