// Package cli holds what the three commands' Run functions share.
package cli

import (
	"io"
	"os"
)

// Process is what a command takes from the process that it runs in.
type Process struct {
	// Args leaves out the program's name.
	Args []string
	// Env has KEY=value strings.
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	_ struct{} // Fields may be added.
}

// ThisProcess returns the arguments, environment and streams of the running program.
func ThisProcess() Process {
	return Process{Args: os.Args[1:], Env: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
}
