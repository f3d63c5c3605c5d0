//go:build !linux

package daemon

import "syscall"

// endingWithParent has no way to do that outside Linux.
func endingWithParent() *syscall.SysProcAttr { return nil }
