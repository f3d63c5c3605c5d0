//go:build unix

package daemon

import (
	"os"
	"syscall"
)

// detached puts the broker out of reach of the terminal's signals.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func terminate(process *os.Process) error { return process.Signal(syscall.SIGTERM) }
