//go:build unix

package descriptors

import (
	"math"
	"syscall"
)

// limit reads the soft limit, which Go has raised to the hard one at start.
func limit() int {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return math.MaxInt32
	}
	return int(min(files.Cur, math.MaxInt32))
}
