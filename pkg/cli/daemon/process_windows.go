package daemon

import (
	"os"
	"syscall"
)

const detachedProcess = 0x8

// detached puts the broker out of reach of the console's signals.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP | detachedProcess}
}

// terminate has no gentler way on Windows. No confirmed message is lost, but the last second's acknowledgements may be.
func terminate(process *os.Process) error { return process.Kill() }
