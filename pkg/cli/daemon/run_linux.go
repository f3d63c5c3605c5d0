package daemon

import "syscall"

// endingWithParent passes on the one signal that cannot be caught.
func endingWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
