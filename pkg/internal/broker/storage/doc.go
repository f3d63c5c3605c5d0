// Package storage keeps a broker's metadata and the entries of all its topics. docs/durability.md has the format.
//
// Entries go to one shared log (package seglog), in which each topic is a Stream.
// bbolt holds the metadata and the index.
//
// Invariants:
//   - An append is confirmed, and can be read, only after the log has synced it.
//   - bbolt never refers to log bytes that are not synced. A checkpoint indexes everything before one log position,
//     and Open replays what follows it.
//   - A stream's entries are numbered without gaps.
//     Streams, ledgers and index blocks never reuse a number that was stored.
//   - Every value in bbolt carries a checksum. Damage is ErrCorrupt, never data.
//
// The store owns two goroutines, which Close ends: the writer, which also runs the callbacks of appends,
// and the checkpointer.
//
// Lock order: Store.commitMu, Store.logMu, Stream.mu.
// Store.streamsMu also comes before Stream.mu, and Store.queueMu is a leaf.
// Stream.mu is never held across I/O.
package storage
