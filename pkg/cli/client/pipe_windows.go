package client

import (
	"errors"

	"golang.org/x/sys/windows"
)

// isClosedPipe knows the three errors by which Windows says that a pipe's reader has gone.
func isClosedPipe(err error) bool {
	return errors.Is(err, windows.ERROR_NO_DATA) ||
		errors.Is(err, windows.ERROR_BROKEN_PIPE) ||
		errors.Is(err, windows.ERROR_PIPE_NOT_CONNECTED)
}
