// Package engine is the broker without its network: clusters, tenants, namespaces, topics, producers and consumers.
//
// Invariants:
//   - A change that returns success is on disk. Acknowledgements outside a transaction are saved later: within a second, and at Close.
//   - A topic is loaded on first use. A loaded topic is the only writer of its cursors and its stream.
//   - Methods for the admin API refuse with an *api.Error, or with an error of package names or schema.
//     Those for producers and consumers fail with any error, to which AsRefusal gives a code.
//
// The locks, in the order in which they are taken:
//   - Engine.mu serialises the loading of topics and the changes to metadata, and is held across their commits. Cursors
//     and transactions are saved without it. No send, acknowledgement or delivery takes it.
//   - Engine.saveMu serialises those saves.
//   - The store's transaction.
//   - topic.mu guards a topic with its producers, subscriptions, consumers and replicators. The log's writer takes it,
//     so it is never held across I/O.
//   - Engine.unsavedMu, coordinators.mu, groupLimit.mu, and whatever a client's events take. None is taken under another.
//   - Controls.mu, which a test's clock takes.
//
// The engine owns three goroutines of maintenance, one for transactions, one for each replicator and each running compaction,
// and one for each subscription while it has entries to read. Close ends them all.
//
// records.go has the stored tables, load.go a topic's way into memory, and operate.go an admin operation's way to its topics.
// A message passes through publish.go, pump.go and consumer.go.
package engine
