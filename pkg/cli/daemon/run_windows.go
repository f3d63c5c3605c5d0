package daemon

import (
	"io/fs"
	"os"
	"syscall"
)

func forwardedSignals() []os.Signal { return []os.Signal{os.Interrupt, syscall.SIGTERM} }

// terminalDelivers is always true, because the console tells every process that is attached to it.
func terminalDelivers(os.Signal) bool { return true }

// isOwn is always true, because each user has a temporary directory of their own.
func isOwn(fs.FileInfo) bool { return true }
