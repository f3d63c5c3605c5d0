package runner

import (
	"errors"
	"os"
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"
)

// startInGroup starts the command in a job, whose processes Windows kills when this program's handle of it closes.
func startInGroup(command *exec.Cmd) (killGroup func(), err error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	killGroup = func() { _ = windows.CloseHandle(job) } // The handle is a valid one.
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		killGroup()
		return nil, err
	}
	var assignErr error
	err = command.Process.WithHandle(func(handle uintptr) {
		assignErr = windows.AssignProcessToJobObject(job, windows.Handle(handle))
	})
	if err := errors.Join(err, assignErr); err != nil {
		killGroup()
		return nil, errors.Join(err, command.Process.Kill(), command.Wait())
	}
	return killGroup, nil
}

// terminate has no gentler way on Windows. The messages that were not acknowledged come again.
func terminate(child *os.Process) error { return child.Kill() }
