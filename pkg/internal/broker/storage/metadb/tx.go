package metadb

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"

	"go.etcd.io/bbolt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/damage"
)

// Tx is a transaction.
type Tx struct {
	bolt           *bbolt.Tx
	records, index *bbolt.Bucket
	writes         []write
	// failure is damage that Has or Names met. It fails the whole transaction.
	failure error
}

// write deletes its key if it has no value.
type write struct {
	record
	isIndex bool
}

func (tx *Tx) run(use func(*Tx) error) error {
	if err := guard(tx.findBuckets); err != nil {
		return err
	}
	err := use(tx)
	return cmp.Or(tx.failure, err)
}

// findBuckets leaves them nil in a file that has had no commit.
func (tx *Tx) findBuckets() (err error) {
	tx.records, tx.index = tx.bolt.Bucket([]byte(recordsBucket)), tx.bolt.Bucket([]byte(indexBucket))
	if !tx.bolt.Writable() {
		return nil
	}
	if tx.records == nil {
		tx.records, err = tx.bolt.CreateBucket([]byte(recordsBucket))
		if err == nil {
			tx.index, err = tx.bolt.CreateBucket([]byte(indexBucket))
		}
	}
	if err == nil {
		tx.index.FillPercent = 1
	}
	return err
}

func (tx *Tx) bucket(isIndex bool) *bbolt.Bucket {
	if isIndex {
		return tx.index
	}
	return tx.records
}

func (tx *Tx) find(key Key) record {
	r := record{key: key.bytes()}
	if b := tx.bucket(key.isIndex()); b != nil {
		r.value = b.Get(r.key)
	}
	return r
}

// Get returns nil if the key is missing. The bytes are valid only within the transaction.
func (tx *Tx) Get(key Key) (data []byte, err error) {
	err = guard(func() error {
		switch r := tx.find(key); {
		case r.value == nil:
		case !r.isRight():
			return key.Damaged()
		default:
			data = r.value[sumsSize:]
		}
		return nil
	})
	return data, err
}

// Has reports whether there is a record with the key, even if its value is damaged.
func (tx *Tx) Has(key Key) (found bool) {
	tx.try(func() error {
		found = tx.find(key).value != nil
		return nil
	})
	return found
}

func (tx *Tx) try(use func() error) bool {
	tx.failure = cmp.Or(tx.failure, guard(use))
	return tx.failure == nil
}

// Names yields, in order, those of a table that have the prefix. The table must not change meanwhile.
func (tx *Tx) Names(prefix Key) iter.Seq[string] { return tx.NamesFrom(prefix, prefix.Name) }

// NamesFrom is Names for those that are not less than the first.
func (tx *Tx) NamesFrom(prefix Key, first string) iter.Seq[string] {
	return func(yield func(string) bool) {
		b := tx.bucket(prefix.isIndex())
		start := prefix.bytes()
		if b == nil {
			return
		}
		var r record
		cursor := b.Cursor()
		step := func() error {
			if r.key == nil {
				r.key, r.value = cursor.Seek(Key{prefix.Table, max(first, prefix.Name)}.bytes())
			} else {
				r.key, r.value = cursor.Next()
			}
			if !bytes.HasPrefix(r.key, start) {
				r.key = nil
			} else if !r.hasRightKey() {
				return fmt.Errorf("%w: the key %s", damage.ErrCorrupt, r.name())
			}
			return nil
		}
		for tx.try(step) && r.key != nil {
			if !yield(string(r.key[len(prefix.Table)+1:])) {
				return
			}
		}
	}
}

// Put stores a record.
func (tx *Tx) Put(key Key, data []byte) error { return tx.apply(write{seal(key, data), key.isIndex()}) }

// Delete removes a record, if it is there.
func (tx *Tx) Delete(key Key) error { return tx.apply(write{record{key: key.bytes()}, key.isIndex()}) }

// HasWritten reports whether there is anything to commit.
func (tx *Tx) HasWritten() bool { return len(tx.writes) > 0 }

func (tx *Tx) apply(writes ...write) error {
	return guard(func() (err error) {
		for _, w := range writes {
			b := tx.bucket(w.isIndex)
			if !w.isIndex {
				err = b.SetSequence(b.Sequence() - weight(b.Get(w.key)) + weight(w.value))
			}
			if err == nil && w.value == nil {
				err = b.Delete(w.key)
			} else if err == nil {
				err = b.Put(w.key, w.value)
			}
			if err != nil {
				return err
			}
			tx.writes = append(tx.writes, w)
		}
		return nil
	})
}
