package storage

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
)

// Table is a named set of metadata records of one type, which are stored as JSON.
type Table[T any] string

func (t Table[T]) key(name string) Key { return Key{Table: string(t), Name: name} }

// Get returns the record with the key.
func (t Table[T]) Get(tx *Tx, key string) (record T, found bool, err error) {
	value, err := tx.meta.Get(t.key(key))
	if value == nil {
		return record, false, err
	}
	if err := json.Unmarshal(value, &record); err != nil {
		return record, false, fmt.Errorf("decode %q in %s: %w", key, t, err)
	}
	return record, true, nil
}

// Has reports whether there is a record with the key.
func (t Table[T]) Has(tx *Tx, key string) bool { return tx.meta.Has(t.key(key)) }

// Put stores a record.
func (t Table[T]) Put(tx *Tx, key string, record T) error {
	var value bytes.Buffer
	encoder := json.NewEncoder(&value)
	encoder.SetEscapeHTML(false) // Raw JSON inside a record comes back as it went in.
	if err := encoder.Encode(record); err != nil {
		return fmt.Errorf("encode %q in %s: %w", key, t, err)
	}
	return tx.meta.Put(t.key(key), value.Bytes())
}

// PutAll stores records in the order of their keys. In any other, bbolt takes quadratic time.
func (t Table[T]) PutAll(tx *Tx, records map[string]T) error {
	for _, key := range slices.Sorted(maps.Keys(records)) {
		if err := t.Put(tx, key, records[key]); err != nil {
			return err
		}
	}
	return nil
}

// Delete removes those of the records that are there.
func (t Table[T]) Delete(tx *Tx, keys ...string) error {
	for _, key := range keys {
		if err := tx.meta.Delete(t.key(key)); err != nil {
			return err
		}
	}
	return nil
}

// DeleteAll removes the records whose keys have the prefix.
func (t Table[T]) DeleteAll(tx *Tx, prefix string) error {
	return t.Delete(tx, slices.Collect(t.Keys(tx, prefix))...)
}

// Keys yields, in order, the keys that have the prefix. The table must not change meanwhile.
func (t Table[T]) Keys(tx *Tx, prefix string) iter.Seq[string] { return tx.meta.Names(t.key(prefix)) }

// KeysFrom is Keys for those that are not less than the first.
func (t Table[T]) KeysFrom(tx *Tx, prefix, first string) iter.Seq[string] {
	return tx.meta.NamesFrom(t.key(prefix), first)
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
