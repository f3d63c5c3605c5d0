package storage

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
)

// Table is a named set of metadata records of one type, which are stored as JSON.
type Table[T any] string

// Get returns the record with the key.
func (t Table[T]) Get(tx *Tx, key string) (record T, found bool, err error) {
	value, err := tx.get(string(t), key)
	if value == nil {
		return record, false, err
	}
	if err := json.Unmarshal(value, &record); err != nil {
		return record, false, fmt.Errorf("decode %q in %s: %w", key, t, err)
	}
	return record, true, nil
}

// Has reports whether there is a record with the key.
func (t Table[T]) Has(tx *Tx, key string) bool {
	b := tx.bolt.Bucket([]byte(t))
	return b != nil && b.Get([]byte(key)) != nil
}

// Put stores a record.
func (t Table[T]) Put(tx *Tx, key string, record T) error {
	var value bytes.Buffer
	encoder := json.NewEncoder(&value)
	encoder.SetEscapeHTML(false) // Raw JSON inside a record comes back as it went in.
	if err := encoder.Encode(record); err != nil {
		return fmt.Errorf("encode %q in %s: %w", key, t, err)
	}
	return tx.put(string(t), key, value.Bytes())
}

// Delete removes a record, if it is there.
func (t Table[T]) Delete(tx *Tx, key string) error { return tx.delete(string(t), key) }

// DeleteAll removes the records whose keys have the prefix.
func (t Table[T]) DeleteAll(tx *Tx, prefix string) error {
	for _, key := range slices.Collect(t.Keys(tx, prefix)) {
		if err := t.Delete(tx, key); err != nil {
			return err
		}
	}
	return nil
}

// Keys yields, in order, the keys that have the prefix. The table must not change meanwhile.
func (t Table[T]) Keys(tx *Tx, prefix string) iter.Seq[string] {
	return func(yield func(string) bool) {
		b := tx.bolt.Bucket([]byte(t))
		if b == nil {
			return
		}
		cursor, start := b.Cursor(), []byte(prefix)
		for key, _ := cursor.Seek(start); key != nil && bytes.HasPrefix(key, start); key, _ = cursor.Next() {
			if !yield(string(key)) {
				return
			}
		}
	}
}

// All returns the records whose keys have the prefix, by the rest of their keys.
func (t Table[T]) All(tx *Tx, prefix string) (map[string]T, error) {
	records := map[string]T{}
	for key := range t.Keys(tx, prefix) {
		record, _, err := t.Get(tx, key)
		if err != nil {
			return nil, err
		}
		records[key[len(prefix):]] = record
	}
	return records, nil
}
