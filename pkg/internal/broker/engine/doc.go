// Package engine is an open broker: its store, its catalog, its transaction coordinators, and the topics that are in
// memory. It loads and unloads topics, fans an operation out over partitions, and keeps the schedule of maintenance.
//
// Invariants:
//   - A name has at most one loaded topic. It is loaded once, while those who want the same topic wait.
//   - Work on one topic never waits for work on another.
//   - A topic that leaves memory because it is idle keeps its statistics,
//     and maintenance still reaches it when it is due.
//
// The locks, in the order in which they are taken:
//   - maintenance.sweeping lets one sweep run at a time.
//   - slot.gate is shared while a topic is worked on, and exclusive while it is closed.
//     Those of several topics are taken in the order of compareNames. Nobody takes a gate that it holds already.
//   - slot.loading, and then the locks of packages catalog and topic.
//   - registry.mu, sleepers.mu and replicationQueue.mu each guard a map or a list, and are leaves.
//
// The engine owns the goroutines of maintenance.go, and Close waits for them and for those of its parts.
package engine
