package apache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// Prove returns nil only if the process is this installation's service, and so may be signalled.
// The number in a stale pid file may belong to the same service of another installation by now.
func (i *Installation) Prove(ctx context.Context, s Service, pid int) error {
	if runtime.GOOS != "linux" {
		return proveByPS(ctx, s, pid)
	}
	proc := filepath.Join("/proc", strconv.Itoa(pid))
	cmdline, err := os.ReadFile(filepath.Join(proc, "cmdline"))
	if err != nil {
		return err
	}
	isJVM := s.isJVM(strings.Split(string(cmdline), "\x00"))
	environ, err := os.ReadFile(filepath.Join(proc, "environ"))
	if isJVM && errors.Is(err, fs.ErrPermission) {
		return nil // Only its command line can be read, as when root in a container looks at another user's process.
	} else if err != nil {
		return err
	}
	if !isJVM && !strings.Contains(string(environ), LogVariable+"=pulsar-"+s.Name+"-") {
		return errors.New("it is another program")
	}
	// Either pulsar-daemon sends a service's output to the log directory, and bin/pulsar runs it in the home directory.
	stdout, _ := os.Readlink(filepath.Join(proc, "fd", "1")) // What cannot be read proves nothing.
	logsHere := filepath.IsAbs(stdout) && isSameFile(filepath.Dir(stdout), i.LogDir())
	if !logsHere && !isSameFile(filepath.Join(proc, "cwd"), i.Home) {
		return errors.New("it belongs to another installation")
	}
	return nil
}

// proveByPS is for a system without /proc.
func proveByPS(ctx context.Context, s Service, pid int) error {
	command, err := exec.CommandContext(ctx, "ps", "-ww", "-o", "command=", "-p", strconv.Itoa(pid)).Output()
	if err != nil {
		return fmt.Errorf("run ps: %w", err)
	}
	if !s.isJVM(strings.Fields(string(command))) {
		return errors.New("it is another program")
	}
	return nil
}

// isJVM reports whether a command line runs the service's main class, and does not only mention it.
func (s Service) isJVM(words []string) bool {
	isJava := func(word string) bool { return filepath.Base(word) == "java" }
	isClass := func(word string) bool { return strings.Contains(word, s.class) }
	return slices.ContainsFunc(words, isJava) && slices.ContainsFunc(words, isClass)
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
