//go:build !linux

package pidlock

// Prove accepts the pid that the holder of a lock has written, because only Linux has PID namespaces.
func Prove(string, int) error { return nil }
