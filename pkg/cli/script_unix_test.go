//go:build unix

package cli_test

import (
	"os"
	"syscall"
)

func suspend(process *os.Process) error { return process.Signal(syscall.SIGSTOP) }
