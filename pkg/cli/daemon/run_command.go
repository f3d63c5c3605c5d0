package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
)

// These exit codes are a shell's.
const (
	cannotExecute = 126
	notFound      = 127
	// bySignal is added to the number of the signal that has ended a command.
	bySignal = 128
)

// startError is a command that did not start.
type startError struct {
	error
	code int
}

// catchSignals leaves alone a signal that is ignored, as under nohup, so that the command inherits that.
func catchSignals() (caught <-chan os.Signal, stop func()) {
	signals := make(chan os.Signal, len(forwardedSignals()))
	for _, s := range forwardedSignals() {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	return signals, func() { signal.Stop(signals) }
}

// execute runs the user's command, and passes signals on to it. It returns an exitCode if the command fails.
func (d *daemon) execute(ctx context.Context, env []string, signals <-chan os.Signal) error {
	select {
	case s := <-signals:
		number, _ := s.(syscall.Signal)
		return startError{fmt.Errorf("the command was not started: %s", s), bySignal + int(number)}
	default:
	}
	command := exec.CommandContext(ctx, d.command[0], d.command[1:]...)
	if errors.Is(command.Err, exec.ErrDot) {
		command.Err = nil // The user's PATH asks for that, and a shell would run it.
	}
	command.Env = env
	command.Stdin = d.Stdin
	command.Stdout = d.Stdout
	command.Stderr = d.Stderr
	command.SysProcAttr = endingWithParent()
	// Linux takes the thread that starts a process for its parent, so that thread must live as long as the command.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := command.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return startError{err, notFound}
	} else if err != nil {
		return startError{err, cannotExecute}
	}
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	for {
		select {
		case err := <-ended:
			return exitCodeOf(err)
		case s := <-signals:
			if !terminalDelivers(s) {
				_ = command.Process.Signal(s) // It may have just ended.
			}
		}
	}
}

func exitCodeOf(err error) error {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitCode(bySignal + int(status.Signal()))
	}
	return exitCode(exit.ExitCode())
}
