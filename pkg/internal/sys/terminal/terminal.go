// Package terminal tells whether a person reads a stream, and on how large a screen.
package terminal

import (
	"io"
	"os"

	"golang.org/x/term"
)

// Is reports whether a stream is a terminal.
func Is(stream io.Writer) bool {
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// Size returns a terminal's columns and rows. They are 0 for any other stream.
func Size(stream io.Writer) (width, height int) {
	file, isFile := stream.(*os.File)
	if !isFile {
		return 0, 0
	}
	width, height, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0, 0
	}
	return width, height
}
