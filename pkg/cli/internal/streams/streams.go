// Package streams makes the streams of a cli.Process safe for a command to use.
package streams

import (
	"io"
	"os"
	"strings"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
)

// Prepare replaces a nil stream, as os/exec does, and lets several goroutines write to Stderr.
// A file allows that as it is, and stays one, so that a command can tell whether it is a terminal.
func Prepare(process cli.Process) cli.Process {
	if process.Stdin == nil {
		process.Stdin = strings.NewReader("")
	}
	if process.Stdout == nil {
		process.Stdout = io.Discard
	}
	switch process.Stderr.(type) {
	case nil:
		process.Stderr = io.Discard
	case *os.File:
	default:
		process.Stderr = &lockedWriter{out: process.Stderr}
	}
	return process
}

// lockedWriter is shared by a command, pulsar-client-go's goroutines and an in-process broker.
type lockedWriter struct {
	mu  sync.Mutex
	out io.Writer
}

func (w *lockedWriter) Write(text []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.out.Write(text)
}
