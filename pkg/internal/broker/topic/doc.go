// Package topic is one loaded topic: its producers, its subscriptions and their consumers, and what its policies do to
// them. It knows nothing of other topics, nor of how it came to be loaded.
//
// A message comes in through publish.go, waits for the disk in appends.go, is read in pump.go, and goes out through
// consumer.go. Its acknowledgement reaches the disk through save.go.
//
// Invariants:
//   - A change that returns success is on disk. An acknowledgement outside a transaction is saved later, by the Saver.
//   - A loaded topic is the only writer of its stream, its cursors and its record.
//   - No lock is held across a read of the log. The log's writer never waits for a topic's lock.
//   - Methods for the admin API refuse with an *api.Error. Those for clients fail with any error, to which
//     refusal.Of gives a code.
//
// The locks, in the order in which they are taken:
//   - Topic.adminMu serialises the topic's own admin changes and the arrival of its clients, and is held across their
//     commits. No send, acknowledgement or delivery takes it. Those of several partitions are taken in index order.
//   - Saver.saveMu, and then the store's transaction.
//   - Topic.mu guards the topic's state, and is never held across I/O. What is called under it takes only leaf locks.
//
// A function that needs Topic.mu held ends in Locked, and one that needs Topic.adminMu ends in AdminLocked.
//
// A topic has a goroutine for each subscription that has entries to read, for a running compaction, and for receipts
// that have had to wait for its lock. They end when it is closed, and Env.Wait waits for them.
package topic
