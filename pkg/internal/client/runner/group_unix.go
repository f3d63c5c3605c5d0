//go:build unix

package runner

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// startInGroup starts the command in a process group of its own, which is killed when this program ends.
//
// The group's leader is a shell that reads a pipe from this program.
// However the program ends, the pipe closes, and the
// shell kills its group. On Linux the kernel kills the command itself too, so an image needs no shell for that.
func startInGroup(command *exec.Cmd) (killGroup func(), err error) {
	keeper := exec.Command("/bin/sh", "-c", "trap '' HUP INT TERM; read line; kill -s KILL 0")
	keeper.Env = []string{}
	keeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.SysProcAttr = childAttributes()
	lifeline, err := keeper.StdinPipe()
	if err != nil {
		return nil, err
	}
	err = keeper.Start()
	if errors.Is(err, os.ErrNotExist) {
		return func() {}, command.Start()
	}
	if err != nil {
		return nil, err
	}
	killGroup = func() {
		_ = lifeline.Close() // The shell then kills the group, and so itself.
		_ = keeper.Wait()
	}
	command.SysProcAttr.Pgid = keeper.Process.Pid
	if err := command.Start(); err != nil {
		killGroup()
		return nil, err
	}
	return killGroup, nil
}

func terminate(child *os.Process) error { return child.Signal(syscall.SIGTERM) }
