package chaos

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"

	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/load"
)

// The first arguments with which Run starts its own executable.
const (
	brokerArgument = "chaos-broker"
	loadArgument   = "chaos-load"
)

// IsChild reports whether Run has started this process, given its arguments without the program's name.
// A program that calls Run must ask that first, and if so call RunChild and exit.
func IsChild(args []string) bool {
	return len(args) > 0 && (args[0] == brokerArgument || args[0] == loadArgument)
}

// RunChild is a broker or a load, until its input ends. So no child outlives its parent.
func RunChild(ctx context.Context, args []string, input io.Reader, output, logs io.Writer) error {
	if args[0] == loadArgument {
		return load.Run(ctx, input, output, logs)
	}
	return serveBroker(ctx, input, output, logs)
}

// child is a process that takes lines and writes lines.
type child struct {
	command *exec.Cmd
	input   io.WriteCloser
	// ending is set before the process is asked or made to end.
	ending atomic.Bool
	// ended is closed when the process has ended and its output has been handled. Then exit is set.
	ended chan struct{}
	exit  error
}

// childSpec says how to start a child.
type childSpec struct {
	name string
	args []string
	// raceOptions is the variable GORACE, which matters to a child that was built with the race detector.
	raceOptions string
	log         io.Writer
	// onLine is called with each line of output, and onCrash if the process ends without having been told to.
	onLine  func([]byte)
	onCrash func(error)
}

func ownCommand(argument string) ([]string, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	return []string{path, argument}, nil
}

func startChild(spec childSpec) (*child, error) {
	command := exec.Command(spec.args[0], spec.args[1:]...)
	command.Env = append(command.Environ(), "GORACE=atexit_sleep_ms=0 "+spec.raceOptions)
	// Hiding the file makes the log go through a pipe, to which a limit on the size of files does not apply.
	command.Stderr = struct{ io.Writer }{spec.log}
	input, inputErr := command.StdinPipe()
	output, outputErr := command.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return nil, fmt.Errorf("start %s: %w", spec.name, err)
	}
	if err := command.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", spec.name, err)
	}
	c := &child{command: command, input: input, ended: make(chan struct{})}
	go c.watch(spec, output)
	return c, nil
}

func (c *child) watch(spec childSpec, output io.Reader) {
	defer close(c.ended)
	lines := bufio.NewReader(output)
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			break // A last line without an end was cut short by a kill.
		}
		spec.onLine(line)
	}
	c.exit = c.command.Wait()
	if !c.ending.Load() {
		spec.onCrash(fmt.Errorf("%s has ended by itself, with %s", spec.name, c.command.ProcessState))
	}
}

func (c *child) tell(line string) error {
	_, err := io.WriteString(c.input, line+"\n")
	return err
}

// kill may be called again.
func (c *child) kill() {
	c.ending.Store(true)
	_ = c.command.Process.Kill() // It fails if the process has ended.
	<-c.ended
}

// stop ends the input, and waits for the process to end by itself.
func (c *child) stop(ctx context.Context) error {
	c.ending.Store(true)
	_ = c.input.Close() // It fails if the process has ended.
	ctx, cancel := withPatience(ctx)
	defer cancel()
	select {
	case <-c.ended:
		return c.exit
	case <-ctx.Done():
		c.kill()
		return context.Cause(ctx)
	}
}
