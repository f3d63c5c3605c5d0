package apache

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"syscall"
)

// LogVariable names the service's log file.
// Pulsar's own pulsar-daemon sets it too, so it marks a process that either has started.
const LogVariable = "PULSAR_LOG_FILE"

// RunsAs reports whether the process lives.
// Where there is a /proc, it must also be the service: a pid file outlives a reboot.
func (s Service) RunsAs(pid int) bool {
	process, err := os.FindProcess(pid)
	if err != nil || pid <= 0 {
		return false
	}
	defer process.Release() //nolint:errcheck // It only frees a handle.
	if err := process.Signal(syscall.Signal(0)); err != nil && !errors.Is(err, os.ErrPermission) {
		return false
	}
	read := func(name string) []byte {
		data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name)) // What cannot be read proves nothing.
		return data
	}
	switch status := read("status"); {
	case isThread(status, pid):
		return false
	case bytes.Contains(status, []byte("\nState:\tZ")):
		return !bytes.Contains(status, []byte("\nThreads:\t1\n")) // Its last thread frees its ports.
	}
	words := read("cmdline")
	return len(words) == 0 || bytes.Contains(words, []byte(s.class)) ||
		bytes.Contains(read("environ"), []byte(LogVariable+"=pulsar-"+s.Name+"-"))
}

// isThread finds an id that is no program's own.
// A JVM has hundreds of threads, each of which shows its command line and passes it a signal.
// The kernel's have no command line.
func isThread(status []byte, pid int) bool {
	isOfAnother := bytes.Contains(status, []byte("\nTgid:\t")) &&
		!bytes.Contains(status, fmt.Appendf(nil, "\nTgid:\t%d\n", pid))
	return isOfAnother || bytes.Contains(status, []byte("\nKthread:\t1\n"))
}
