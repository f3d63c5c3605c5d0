// Package metadb is a bbolt file in which damage is never taken for data. bbolt checksums only its two meta pages.
//
// The file has two buckets. "index" has the tables whose names start with IndexMark, and "records" has the others.
//
//	key:   table | 0x00 | name
//	value: u32 checksum of the key | u32 checksum of the key and the data | data
//
// A changed key or pointer would make a record look absent, which no checksum of that record can show. So the sequence
// number of "records" is the sum of the first eight bytes of all its values, and Open reads the file's pages itself
// before bbolt does: it checks the tree, the free list, the checksums and that sum.
// The index needs no sum, because a block is only asked for by a number that a checked record holds.
//
// Invariants:
//   - Open puts right a flipped bit that the checks pin down, and refuses a file in which records may be missing.
//   - A damaged value under a sound key is ErrCorrupt for that key alone.
//   - A failed commit changes nothing, or else stops all later ones.
//
// One goroutine at a time calls Update.
package metadb
