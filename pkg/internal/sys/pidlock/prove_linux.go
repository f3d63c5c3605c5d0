package pidlock

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Prove asks the kernel whether the process that has this pid here holds the lock.
// It returns ErrNotHolder if not, and another error if that cannot be told.
func Prove(path string, pid int) error {
	lock, err := os.Stat(path)
	if err != nil {
		return err
	}
	name, err := nameInProc(pid)
	if err != nil {
		return err
	}
	isHolder, err := hasLockedDescriptor(name, lock)
	if errors.Is(err, fs.ErrPermission) {
		isHolder, err = isInLockTable(name, lock)
	}
	if err == nil && !isHolder {
		return ErrNotHolder
	}
	return err
}

// nameInProc returns the directory of a process in /proc, which may have been mounted for an outer PID namespace.
func nameInProc(pid int) (string, error) {
	self, err := os.Readlink("/proc/self")
	if err != nil {
		return "", err
	}
	if self == strconv.Itoa(os.Getpid()) {
		return strconv.Itoa(pid), nil
	}
	handle, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return "", ErrNotHolder
	} else if err != nil {
		return "", fmt.Errorf("look at process %d: %w", pid, err)
	}
	defer unix.Close(handle) //nolint:errcheck // It only frees a handle.
	info, err := os.ReadFile(fmt.Sprintf("/proc/self/fdinfo/%d", handle))
	if err != nil {
		return "", err
	}
	match := regexp.MustCompile(`(?m)^Pid:\s+(\d+)$`).FindSubmatch(info)
	if match == nil {
		return "", ErrNotHolder
	}
	return string(match[1]), nil
}

func hasLockedDescriptor(process string, lock fs.FileInfo) (bool, error) {
	dir := filepath.Join("/proc", process)
	descriptors, err := os.ReadDir(filepath.Join(dir, "fd"))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	for _, descriptor := range descriptors {
		file, err := os.Stat(filepath.Join(dir, "fd", descriptor.Name()))
		if errors.Is(err, fs.ErrPermission) {
			return false, err
		}
		if err == nil && os.SameFile(file, lock) && isLocked(filepath.Join(dir, "fdinfo", descriptor.Name())) {
			return true, nil
		}
	}
	return false, nil
}

// isLocked reads a descriptor's fdinfo. On a kernel that reports no locks, as in a sandbox, an open file has to do.
func isLocked(fdinfo string) bool {
	if _, err := os.Stat("/proc/locks"); errors.Is(err, fs.ErrNotExist) {
		return true
	}
	info, err := os.ReadFile(fdinfo)
	return err == nil && regexp.MustCompile(`(?m)^lock:.* WRITE `).Match(info)
}

// isInLockTable is for a process whose descriptors may not be looked at. It ignores the device,
// whose number in that table is not the one that stat gives on every file system.
func isInLockTable(process string, lock fs.FileInfo) (bool, error) {
	table, err := os.ReadFile("/proc/locks")
	if err != nil {
		return false, err
	}
	stat, ok := lock.Sys().(*syscall.Stat_t)
	if !ok {
		return false, errors.ErrUnsupported
	}
	return regexp.Match(fmt.Sprintf(`(?m)^\d+: \w+ +ADVISORY +WRITE +%s \w+:\w+:%d `, process, stat.Ino), table)
}
