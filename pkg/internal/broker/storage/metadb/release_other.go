//go:build !linux

package metadb

// ReleaseMemory does nothing here: the system takes the mapped pages back when it needs them.
func (db *DB) ReleaseMemory() {}
