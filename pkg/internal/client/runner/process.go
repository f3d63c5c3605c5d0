package runner

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"strings"
	"sync"
	"time"
)

// outputPatience is how long the log waits for a descendant that has left the process's group and kept
// its output open.
const outputPatience = time.Second

// process is a running child.
type process struct {
	command *exec.Cmd
	// exited is closed when the child and its group have gone, and all their output is in the log.
	exited chan struct{}
	// unwanted is closed by askToEnd.
	unwanted chan struct{}
	askToEnd func()
}

// startProcess sends the command's output to the log, unless it has another place.
func startProcess(command *exec.Cmd, log *logWriter) (*process, error) {
	command.Stderr = log
	if command.Stdout == nil {
		command.Stdout = log
	}
	command.WaitDelay = outputPatience
	p := &process{command: command, exited: make(chan struct{}), unwanted: make(chan struct{})}
	p.askToEnd = sync.OnceFunc(func() { close(p.unwanted) })
	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that started it ends, so this goroutine keeps that thread.
		goruntime.LockOSThread()
		defer goruntime.UnlockOSThread()
		defer close(p.exited)
		killGroup, err := startInGroup(command)
		started <- err
		if err != nil {
			return
		}
		_ = command.Wait() // Its ProcessState says how it ended.
		killGroup()
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// wait ends the process if the context ends first, or askToEnd is called. It returns how the process ended.
func (p *process) wait(ctx context.Context) string {
	select {
	case <-p.exited:
	case <-p.unwanted:
	case <-ctx.Done():
	}
	_ = terminate(p.command.Process) // It fails if the process has ended.
	select {
	case <-p.exited:
	case <-time.After(stopPatience):
		_ = p.command.Process.Kill() // As above.
		<-p.exited
	}
	state := p.command.ProcessState
	if state != nil && state.Exited() {
		return fmt.Sprintf("the process exited with code %d", state.ExitCode())
	}
	return fmt.Sprintf("the process was ended (%v)", state)
}

func variable(env []string, name string) (value string) {
	for _, entry := range env {
		key, text, _ := strings.Cut(entry, "=")
		if key == name || goruntime.GOOS == "windows" && strings.EqualFold(key, name) {
			value = text
		}
	}
	return value
}

// findProgram looks along the PATH of the given environment, which need not be this process's.
func findProgram(env []string, name string) (path string, found bool) {
	for _, dir := range filepath.SplitList(variable(env, "PATH")) {
		if !filepath.IsAbs(dir) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, true
		}
	}
	return "", false
}

// Essentials keeps of an environment only what finds an interpreter and its libraries, and sets its locale.
func Essentials(env []string) []string {
	kept := []string{} // A command takes nil for the whole environment.
	for name := range strings.FieldsSeq("PATH HOME TMPDIR TZ LANG LC_ALL LC_CTYPE JAVA_HOME PYTHONPATH PYENV_VERSION " +
		"SYSTEMROOT PATHEXT TEMP TMP USERPROFILE APPDATA") {
		if value := variable(env, name); value != "" {
			kept = append(kept, name+"="+value)
		}
	}
	return kept
}

func newCommand(spec Spec, code *Code, program string, args ...string) (*exec.Cmd, error) {
	command := exec.Command(program, args...)
	command.Env = append([]string{}, spec.Env...)
	command.Dir = cmp.Or(spec.Dir, code.dirOf(spec.ID))
	return command, os.MkdirAll(code.dirOf(spec.ID), 0o700)
}
