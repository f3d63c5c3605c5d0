package chaos

import (
	"fmt"
	"syscall"
)

const canLimitProcess = true

// processLimits has the limits with which the process started, of the resources whose limits have been changed.
type processLimits map[resource]syscall.Rlimit

// set changes a soft limit. With nil it puts the first back.
func (l processLimits) set(name resource, limit *uint64) error {
	number := syscall.RLIMIT_NOFILE
	if name == fileSize {
		number = syscall.RLIMIT_FSIZE
	}
	wanted, isKnown := l[name]
	if !isKnown {
		if err := syscall.Getrlimit(number, &wanted); err != nil {
			return fmt.Errorf("get the limit on %s: %w", name, err)
		}
		l[name] = wanted
	}
	if limit != nil {
		wanted.Cur = *limit
	}
	if err := syscall.Setrlimit(number, &wanted); err != nil {
		return fmt.Errorf("set the limit on %s: %w", name, err)
	}
	return nil
}
