// Package seglog is an append-only log of checksummed records, kept in numbered segment files.
//
// Invariants:
//   - Append returns only after fdatasync.
//   - Open drops a torn tail, and the bytes beyond it never come back. Damage to synced data is never taken for one.
//   - A refusal for lack of space leaves the log usable.
//     After a failed write or sync it refuses appends until it is reopened.
//   - Every segment but the last is synced, and ends exactly at its last record.
//
// All integers are little-endian:
//
//	segment: "PKLOG\x00\x00\x01" | u32 number | u32 salt | u32 CRC-32C of those | record...
//	record:  u32 head CRC | u32 body CRC | u32 body size | u32 group start | body
//
// The head CRC covers the rest of the head and the body's label,
// so a record with a damaged body still says what it was.
// It is XORed with the segment's salt and the record's offset, so bytes that look like a record,
// inside a user's message or left from another file, are not taken for one.
//
// The group start is the offset at which the record's Append began. Everything before it was synced by then,
// which tells damage from a torn tail. The last group has no later one to vouch for it,
// so Append follows its sync with a seal:
// a head with the size 0, which is not synced, and which the next group overwrites.
//
// One goroutine at a time calls Append, or another method that says so. Read and Remove may run beside it.
// Log.mu guards the open files; it is held for reading across a read, so that Remove waits for it.
package seglog
